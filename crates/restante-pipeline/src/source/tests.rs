use serde_json::{Value, json};

use crate::{ByteSize, Format, Probe, Settings};

/// Each record's line, offset and bytes, which must not depend on how the input was cut into reads.
fn records(settings: &Settings, input: &[u8]) -> Vec<(u64, u64, String)> {
    let probe = Probe::new(settings).unwrap();
    let whole = probe.split(input, input.len()).unwrap();
    (1..12).for_each(|size| assert_eq!(probe.split(input, size).unwrap(), whole, "in reads of {size}"));
    for size in 1..12 {
        assert_eq!(
            probe.split_resuming(input, size, true).unwrap(),
            whole,
            "with restarts, in reads of {size}"
        );
    }
    let text = |bytes: &[u8]| settings.encoding.decode_lossy(bytes).into_owned();
    whole.iter().map(|one| (one.line, one.offset, text(one.record.value.as_ref().unwrap()))).collect()
}

#[track_caller]
fn check(settings: Settings, input: impl AsRef<[u8]>, expected: &[(u64, u64, &str)]) {
    let found = records(&settings, input.as_ref());
    assert_eq!(Vec::from_iter(found.iter().map(|(line, at, text)| (*line, *at, text.as_str()))), expected);
}

#[test]
fn marks_line_ends_and_blank_lines_are_no_part_of_a_record() {
    check(
        Settings::default(),
        "\u{feff}a\r\n\r\n \t\nb\n\u{feff}c",
        &[(1, 3, "a"), (4, 11, "b"), (5, 16, "c")],
    );
}

#[test]
fn a_long_line_keeps_its_beginning_and_its_neighbours_their_places() {
    let settings = Settings { max_record: Some(ByteSize::b(16)), ..Settings::default() };
    let (full, long) = ("x".repeat(16), "y".repeat(100));
    check(settings, format!("{full}\r\n{long}\r\nz"), &[(1, 0, &full), (2, 18, &long[..16]), (3, 120, "z")]);
}

#[test]
fn a_hole_at_the_start_is_no_part_of_the_first_record() {
    let settings = || Settings { max_record: Some(ByteSize::b(16)), ..Settings::default() };
    check(settings(), "\0".repeat(101) + "a\nb", &[(1, 101, "a"), (2, 103, "b")]);
    check(settings(), "\0\0a", &[(1, 0, "\0\0a")]);
}

#[test]
fn a_line_feed_inside_a_utf16_character_ends_no_line() {
    for (name, bytes) in [("utf-16le", u16::to_le_bytes as fn(_) -> _), ("utf-16be", u16::to_be_bytes)] {
        let input: Vec<_> = "\u{feff}上\u{a00}\u{100}\r\nb".encode_utf16().flat_map(bytes).collect();
        let settings = Settings { encoding: name.parse().unwrap(), ..Settings::default() };
        check(settings, input, &[(1, 2, "上\u{a00}\u{100}"), (2, 12, "b")]);
    }
}

#[test]
fn a_stack_trace_stays_with_its_first_line() {
    let settings = Settings { multiline: Some(r"^\d".into()), ..Settings::default() };
    check(
        settings,
        "x\n1 a\n at b\r\n\n at c\n\n2 d",
        &[(1, 0, "x"), (2, 2, "1 a\n at b\r\n\n at c"), (7, 21, "2 d")],
    );
}

#[test]
fn a_stray_quote_costs_only_its_own_row() {
    let settings = Settings { parse: Some(Format::Csv), ..Settings::default() };
    let rows =
        [(3, 10, "1;\"x\ny\""), (6, 20, "2;\"open"), (7, 28, "3;z"), (8, 32, "4;\"w\""), (9, 38, "5;\"end")];
    check(settings, "sep=;\na;b\n1;\"x\ny\"\n;\n2;\"open\n3;z\n4;\"w\"\n5;\"end\n", &rows);
}

#[test]
fn the_parts_of_a_containers_line_are_one_record() {
    let line = |rest| format!("2026-12-25T20:26:06Z {rest}");
    let lines =
        ["stdout P a", "stderr P 1", "stdout F b", "stdout F c", "stderr F 2", "stdout P d"].map(line);
    let settings = Settings { parse: Some(Format::Container), ..Settings::default() };
    let found = Probe::new(&settings).unwrap().split(lines.join("\n").as_bytes(), 1).unwrap();
    assert_eq!(Vec::from_iter(found.iter().map(|one| one.is_whole)), [true, true, true, false]);
    let [out, err] = [[0, 2], [1, 4]].map(|parts| parts.map(|index| lines[index].as_str()).join("\n"));
    check(
        settings,
        lines.join("\n"),
        &[(1, 0, &out), (2, 32, &err), (4, 96, &lines[3]), (6, 160, &lines[5])],
    );
}

#[test]
fn a_containers_stack_trace_is_one_record() {
    let line = |rest| format!("2026-12-25T20:26:06Z {rest}");
    let lines = ["stdout P 1", "stdout F 2", "stderr F x", "stdout F  ", "stdout F 3"].map(line);
    let settings =
        Settings { parse: Some(Format::Container), multiline: Some(r"^\d".into()), ..Settings::default() };
    check(
        settings,
        lines.join("\n"),
        &[
            (1, 0, &[0, 1, 3].map(|index| lines[index].as_str()).join("\n")),
            (3, 64, &lines[2]),
            (5, 128, &lines[4]),
        ],
    );
}

/// What the sink would get of each record, or `letter`.
fn staged(format: &str, input: impl AsRef<[u8]>) -> Vec<String> {
    staged_with(&Settings { parse: Some(format.parse().unwrap()), ..Settings::default() }, input.as_ref())
}

fn staged_with(settings: &Settings, input: &[u8]) -> Vec<String> {
    records(settings, input);
    let probe = Probe::new(settings).unwrap();
    let found = probe.split(input, input.len()).unwrap().into_iter();
    let json = found.map(|one| probe.staged(&one.record).filter(|_| one.is_whole));
    json.map(|json| {
        json.map_or("letter".into(), |json| serde_json::from_slice::<Value>(&json).unwrap().to_string())
    })
    .collect()
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
}

#[test]
fn the_header_is_found_below_a_title_or_comments() {
    let (table, rows) =
        ("id,user\n1,Ann\n2,Li\n", [r#"{"id":"1","user":"Ann"}"#, r#"{"id":"2","user":"Li"}"#]);
    for above in [
        "Weekly export\r\n\r\n",
        "Weekly export\nShop\n",
        "Weekly export,\n,\n",
        "Orders of Dec 29, 2026\n\n",
        "# Exported: 2026-12-29\n# Source: web-1, web-2\n",
        "# By ann, today\n",
        "#TYPE System.Management.Automation.PSCustomObject\n",
        "sep=,\n\"A title, in quotes\"\n",
    ] {
        assert_eq!(staged("csv", format!("{above}{table}")), rows, "{above}");
        assert_eq!(staged("csv", utf16(&format!("{above}{table}"), u16::to_le_bytes)), rows, "{above}");
    }
    assert_eq!(
        staged("csv", "Exported:,2026-12-29,,\na,b,c,d\nw,x,y,z\n"),
        [r#"{"a":"w","b":"x","c":"y","d":"z"}"#]
    );
    assert_eq!(staged("csv", "Sales\n\nshop,2025\nmugs,7\n"), [r#"{"2025":"7","shop":"mugs"}"#]);
    assert_eq!(staged("csv", "# One column\nid\n1\n"), [r#"{"id":"1"}"#]);
}

#[test]
fn a_first_line_that_may_be_the_header_is_not_passed_over() {
    assert_eq!(staged("csv", "#,user\n1,Ann\n"), [r##"{"#":"1","user":"Ann"}"##]);
    assert_eq!(
        staged("csv", "#id,user\n1,Ann\n#2,Li\n"),
        [r##"{"#id":"1","user":"Ann"}"##, r##"{"#id":"#2","user":"Li"}"##]
    );
    assert_eq!(staged("csv", "from,to\n\nAnn,Li\n\nLi,Eve\n").len(), 2);
    assert_eq!(staged("csv", "name\nAnn\nBerg, Eve\nWei, Li\n"), [r#"{"name":"Ann"}"#, "letter", "letter"]);
    assert_eq!(staged("csv", "a,b,c\nw,x,y,z\ns,t,u,v\n"), ["letter", "letter"]);
}

#[test]
fn a_web_servers_log_is_read_by_its_latest_fields() {
    let block = |fields: &str, row: &str| {
        format!("#Software: IIS 10.0\r\n#Date: 2026-12-29 00:00:01\r\n#Fields: {fields}\r\n{row}\r\n")
    };
    let log = [
        block("date cs-method", "2026-12-29 GET"),
        block("date cs-method", "2026-12-30 PUT"),
        block("s-ip date", "::1 2026-12-31"),
    ];
    assert_eq!(
        staged("csv", log.concat()),
        [
            r#"{"cs-method":"GET","date":"2026-12-29"}"#,
            r#"{"cs-method":"PUT","date":"2026-12-30"}"#,
            r#"{"date":"2026-12-31","s-ip":"::1"}"#
        ]
    );
}

#[test]
fn each_item_of_a_json_array_is_a_record() {
    let items = [
        json!({"n": 1, "text": "]},\\\"\u{5c22}", "tags": ["web", {}]}),
        json!([2, [3]]),
        json!("four"),
        json!(5),
        json!({}),
    ];
    let expected = items.clone().map(|item| item.to_string());
    let (flat, indented) = (json!(items).to_string(), format!("{:#}\n", json!(items)));
    for text in [
        &flat,
        &indented,
        &indented.replace('\n', "\r\n"),
        &format!("\u{feff}\n {flat}"),
        &indented.replace("  ", ""),
    ] {
        assert_eq!(staged("json", text), expected, "{text}");
        assert_eq!(staged("json", utf16(text, u16::to_be_bytes)), expected, "{text}");
    }
    assert_eq!(staged("json", format!("{flat}\n{flat}\n")), [expected.clone(), expected].concat());
    assert_eq!(staged("json", format!("{:#}\n{:#}", items[0], items[0])), vec![items[0].to_string(); 2]);
    assert_eq!(staged("json", "[\"a\", 2]\n"), ["\"a\"", "2"]);
    assert!(staged("json", "[]").is_empty());
    assert_eq!(
        staged("json", "// \"a, 5\n```json\n[\n  [\n    7\n  ]\n]\n```"),
        ["letter", "letter", "[7]", "letter"]
    );
    // Its second byte is a backslash.
    let gbk = Settings { parse: Some(Format::Json), encoding: "gbk".parse().unwrap(), ..Settings::default() };
    assert_eq!(
        staged_with(&gbk, b"[{\"a\":\"\x81\x5c\"},{\"a\":\"\\\"\"}]"),
        [r#"{"a":"乗"}"#, r#"{"a":"\""}"#]
    );
}

#[test]
fn lines_that_begin_with_a_bracket_stay_lines() {
    assert_eq!(staged("json", "[1,2]\n[3]\n"), ["[1,2]", "[3]"]);
    assert_eq!(staged("json", "[2026-12-25] 1\n{}\n"), ["letter", "{}"]);
    assert_eq!(staged("json", "[INFO] {}\n"), ["letter"]);
}

#[test]
fn a_broken_item_costs_no_other_and_no_part_of_it_is_a_record() {
    let item =
        |n: u8| format!("  {{\n    \"n\": {n},\n    \"tags\": [\n      \"web\",\n      {{}}\n    ]\n  }}");
    let whole = |n| json!({"n": n, "tags": ["web", {}]}).to_string();
    for (lost, added) in
        [("\n  }", ""), ("    ]\n", ""), ("[", ""), ("web\"", "web"), ("2,", "2"), ("\"web\"", "\"w\neb\"")]
    {
        let array = format!("[\n{},\n{},\n{}\n]\n", item(1), item(2).replace(lost, added), item(3));
        assert_eq!(staged("json", &array), [whole(1), "letter".into(), whole(3)], "{array}");
    }
    assert_eq!(staged("json", "[{\"n\":1},{\"n\":"), [r#"{"n":1}"#, "letter"]);
    let small =
        Settings { parse: Some(Format::Json), max_record: Some(ByteSize::b(16)), ..Settings::default() };
    assert_eq!(
        staged_with(&small, format!("[{{}},[\"{}\"],7]", "x".repeat(99)).as_bytes()),
        ["{}", "letter", "7"]
    );
}
