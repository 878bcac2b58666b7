use super::*;

fn parsing(format: &str) -> Settings {
    Settings { parse: Some(format.parse().unwrap()), ..Settings::default() }
}

/// The output, `filtered`, or the stage and the message.
fn outcome(settings: &Settings, record: Record) -> String {
    match stages(settings).unwrap().apply(&record, None) {
        Ok(Staged::Kept(value)) => String::from_utf8(value.unwrap().into()).unwrap(),
        Ok(Staged::Filtered) => "filtered".into(),
        Err(Rejection { stage, failure, .. }) => format!("{stage}: {}", failure.message),
    }
}

#[track_caller]
fn check(settings: &Settings, cases: &[(&str, &str)]) {
    for (line, expected) in cases {
        assert_eq!(outcome(settings, Record::new((*line).to_owned())), *expected, "{line}");
    }
}

fn with_schema(format: &str, schema: &str) -> (Settings, tempfile::NamedTempFile) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, schema).unwrap();
    (Settings { schema: Some(file.path().into()), ..parsing(format) }, file)
}

#[test]
fn json_keeps_its_digits_and_order() {
    let deep = "[".repeat(1 << 19) + &"]".repeat(1 << 19);
    check(
        &parsing("json"),
        &[
            (r#" {"z":9007199254740993,"a":1.10} "#, r#"{"z":9007199254740993,"a":1.10}"#),
            (r#"{"a":1}{"a":2}"#, "parse: trailing characters at column 8"),
            ("{\0}\0", "parse: it holds NUL bytes; if it is UTF-16, give --encoding utf-16"),
            (&deep, &deep),
        ],
    );
}

#[test]
fn an_encoding_is_named_and_never_guessed() {
    let gbk = || Record::new(&b"\"\xb6\xa9\xb5\xa5\""[..]);
    assert!(outcome(&parsing("json"), gbk()).contains("not UTF-8; --encoding"));
    assert_eq!(outcome(&Settings { encoding: "gbk".parse().unwrap(), ..parsing("json") }, gbk()), "\"订单\"");
}

#[test]
fn csv_follows_its_header() {
    for (header, row, expected) in [
        ("id, note", "1,\"a,\"\"b\"\"\r\nc\"", r#"{"id":"1","note":"a,\"b\"\nc"}"#),
        ("id;\"a,b,c\"", "1;2,5", r#"{"id":"1","a,b,c":"2,5"}"#),
        ("id\tsize\t", "1\t5\" disk\t", r#"{"id":"1","size":"5\" disk"}"#),
        ("id, note", "1, \" a, b\"", r#"{"id":"1","note":" a, b"}"#),
        ("id,note", "1, a", r#"{"id":"1","note":" a"}"#),
        (
            "#Fields: date s-ip cs-username ",
            "2026-12-29 10.0.0.1 - ",
            r#"{"date":"2026-12-29","s-ip":"10.0.0.1"}"#,
        ),
        ("#Fields: date s-ip", "2026-12-29\t10.0.0.1", r#"{"date":"2026-12-29","s-ip":"10.0.0.1"}"#),
        ("id,note", "id,note", "filtered"),
        ("id,note", "1", "parse: the row has too few fields: 1 for 2 columns"),
        ("id,note", "1,\"a", "parse: the quote of field 2 is not closed"),
        ("id,note", "1,\"a\"b", "parse: field 2 has text after its closing quote"),
        ("Orders of May", "1;2", "parse: the header has one column, and the row more; the first line must"),
        ("Orders of May,,", "1,2,3", "parse: column 2 has no name; the first line must"),
        ("id,id", "1,2", "parse: the header names the column `id` twice"),
    ] {
        let found = outcome(&parsing("csv"), Record::new(row).with_header(csv::HEADER, header));
        assert!(found.starts_with(expected), "{header}: {found}");
    }
}

#[test]
fn logfmt_has_quotes_flags_and_repeats() {
    check(
        &parsing("logfmt"),
        &[
            (
                r#"at=warn msg="a \"b\"\n" url=/?a=b none= retry"#,
                r#"{"at":"warn","msg":"a \"b\"\n","url":"/?a=b","none":"","retry":true}"#,
            ),
            (r#"tag=a dir="C:\data" tag=b"#, r#"{"tag":["a","b"],"dir":"C:\\data"}"#),
            ("just some words", "parse: it has no pair of key and value"),
            (r#"msg="订单"#, "parse: a quote is not closed"),
            ("a=1 =2", "parse: expected a key at column 5"),
        ],
    );
}

const UNCLEAR: &str = "parse: its fields before the time are not those of the combined format; give its log_format as nginx:FORMAT";

#[test]
fn nginx_takes_a_log_format_alone_or_as_its_directive() {
    let format = r#"$http_x_forwarded_for [$time_local] $host$request_uri "$http_user_agent" $status rt=${request_time}s $upstream_addr"#;
    let (first, second) = format.split_at(35);
    for written in [format.to_owned(), format!("log_format main escape=default '{first}'\n    '{second}';")] {
        check(
            &parsing(&format!("nginx:{written}")),
            &[
                (
                    r#"10.0.0.1, 10.0.0.2 [25/Dec/2026:20:26:06 +0800] shop/a?b "x \"y\"" 502 rt=0.250s 10.1.0.1:80, 10.1.0.2:80"#,
                    r#"{"http_x_forwarded_for":"10.0.0.1, 10.0.0.2","time":"2026-12-25T20:26:06+08:00","host":"shop","request_uri":"/a?b","http_user_agent":"x \\\"y\\\"","status":502,"request_time":0.250,"upstream_addr":"10.1.0.1:80, 10.1.0.2:80"}"#,
                ),
                (
                    r#"- [25/Dec/2026:20:26:06 +0800] shop/ "-" 200 rt=0s - one more"#,
                    "parse: it does not have the log_format",
                ),
            ],
        );
    }
    for (format, reason) in
        [("nginx:$a$b", "nothing stands between $a and $b"), ("nginx: - ", "names no variable")]
    {
        assert!(stages(&parsing(format)).err().unwrap().contains(reason));
    }
}

#[test]
fn nginx_has_an_access_and_an_error_log() {
    check(
        &parsing("nginx"),
        &[
            (
                r#"::1 - ann [25/Dec/2026:20:26:06 +0800] "GET /a?b HTTP/1.1" 200 61 "-" "curl/8 (x)" "10.0.0.1" rt=0.1"#,
                r#"{"remote_addr":"::1","remote_user":"ann","time":"2026-12-25T20:26:06+08:00","request_method":"GET","request_uri":"/a?b","server_protocol":"HTTP/1.1","status":200,"body_bytes_sent":61,"http_user_agent":"curl/8 (x)","http_x_forwarded_for":"10.0.0.1","extra":"rt=0.1"}"#,
            ),
            (
                r#"10.0.0.2 - - [01/Jan/2026:00:00:00 +0000] "\x16\x03" 400 0"#,
                r#"{"remote_addr":"10.0.0.2","time":"2026-01-01T00:00:00+00:00","request":"\\x16\\x03","status":400,"body_bytes_sent":0}"#,
            ),
            (
                "2026/12/25 20:26:06 [error] 7#8: *9 no live upstreams",
                r#"{"time":"2026/12/25 20:26:06","level":"error","pid":7,"tid":8,"connection":9,"message":"no live upstreams"}"#,
            ),
            (
                r#"www.example.com:443 127.0.0.1 - frank [10/Oct/2000:13:55:36 -0700] "GET / HTTP/1.0" 200 2"#,
                r#"{"host":"www.example.com","server_port":443,"remote_addr":"127.0.0.1","remote_user":"frank","time":"2000-10-10T13:55:36-07:00","request_method":"GET","request_uri":"/","server_protocol":"HTTP/1.0","status":200,"body_bytes_sent":2}"#,
            ),
            (
                r#"10.0.0.1, 10.0.0.2 - Ann Berg [10/Oct/2000:13:55:36 -0700] "-" 400 0"#,
                r#"{"remote_addr":"10.0.0.1","http_x_forwarded_for":"10.0.0.1, 10.0.0.2","remote_user":"Ann Berg","time":"2000-10-10T13:55:36-07:00","status":400,"body_bytes_sent":0}"#,
            ),
            (r#"10.0.0.1 10.0.0.2 - - [10/Oct/2000:13:55:36 -0700] "-" 400 0"#, UNCLEAR),
            (r#"10.0.0.1 - - - [10/Oct/2000:13:55:36 -0700] "-" 400 0"#, UNCLEAR),
            ("GET /", "parse: it is a line of neither an access log nor an error log"),
        ],
    );
}

#[test]
fn syslog_is_old_or_new() {
    check(
        &parsing("syslog"),
        &[
            (
                r#"<165>1 2026-12-25T20:26:06Z db1 shop - ID7 [a@1 b="]"][c@1] sold out"#,
                r#"{"facility":20,"severity":"notice","time":"2026-12-25T20:26:06Z","host":"db1","app":"shop","msgid":"ID7","data":"[a@1 b=\"]\"][c@1]","message":"sold out"}"#,
            ),
            (
                "Dec  5 20:26:06 db1 sshd[41]: bye: now",
                r#"{"time":"Dec  5 20:26:06","host":"db1","app":"sshd","pid":"41","message":"bye: now"}"#,
            ),
            (
                "2026-12-25T20:26:06.1+01:00 db1 kernel: up",
                r#"{"time":"2026-12-25T20:26:06.1+01:00","host":"db1","app":"kernel","message":"up"}"#,
            ),
            (
                "<30>Mar  2 10:00:01 scaled[412]: back",
                r#"{"facility":3,"severity":"info","time":"Mar  2 10:00:01","app":"scaled","pid":"412","message":"back"}"#,
            ),
            (
                "Mar  2 10:00:01 kernel: eth0: up",
                r#"{"time":"Mar  2 10:00:01","app":"kernel","message":"eth0: up"}"#,
            ),
            (
                "Mar  2 10:00:01 mac Google Chrome Helper[7]: a: b",
                r#"{"time":"Mar  2 10:00:01","host":"mac","app":"Google Chrome Helper","pid":"7","message":"a: b"}"#,
            ),
            (
                "Mar  2 10:00:01 pc Backup Agent: done",
                r#"{"time":"Mar  2 10:00:01","host":"pc","app":"Backup Agent","message":"done"}"#,
            ),
            (
                "Mar  2 10:00:01.250 2026 fe80::1 Connection from a: closed",
                r#"{"time":"Mar  2 10:00:01.250 2026","host":"fe80::1","message":"Connection from a: closed"}"#,
            ),
            ("<999>Dec  5 20:26:06 db1 a: b", "parse: its priority is above 191"),
        ],
    );
}

#[test]
fn a_containers_parts_are_joined() {
    let whole = r#"{"time":"2026-12-25T20:26:06Z","stream":"stderr","message":"a b"}"#;
    let docker = |log| format!(r#"{{"log":"{log}","stream":"stderr","time":"2026-12-25T20:26:06Z"}}"#);
    check(
        &parsing("cri"),
        &[
            ("2026-12-25T20:26:06Z stderr P a \n2026-12-25T20:26:07Z stderr F b", whole),
            (&format!("{}\n{}", docker("a "), docker("b\\n")), whole),
            (&format!("{}\n{}", docker("a\\n"), docker("b\\n")), &whole.replace("a b", "a\\nb")),
            ("2026-12-25T20:26:06Z stderr P a", &format!("parse: {}", container::PARTIAL)),
            ("today stderr F b", "parse: it is a line of neither a CRI log nor a Docker JSON log"),
        ],
    );
}

#[test]
fn grok_has_the_standard_patterns_and_ends_on_any_line() {
    let no_match = "parse: the grok pattern does not match from the start of the line";
    check(
        &parsing("grok:%{IP:client} (?:%{NUMBER:ms:float}ms|took %{INT:ms:int}) %{GREEDYDATA:rest}"),
        &[
            ("10.0.0.1 1.50ms a\n  b", r#"{"client":"10.0.0.1","ms":1.50,"rest":"a\n  b"}"#),
            ("10.0.0.1 took 7 a", r#"{"client":"10.0.0.1","ms":7,"rest":"a"}"#),
            (&"1".repeat(1 << 20), no_match),
        ],
    );
    for (pattern, reason) in [("grok:%{NOPE:a}", "NOPE"), ("grok:%{WORD}", "names no field")] {
        assert!(stages(&parsing(pattern)).err().unwrap().contains(reason));
    }
}

#[test]
fn a_containers_line_may_be_cut_inside_a_character() {
    let parts = b"2026-12-25T20:26:06Z stdout P \xe8\n2026-12-25T20:26:06Z stdout P \xae\r\n2026-12-25T20:26:06Z stdout F \xa2 a\n\
                  2026-12-25T20:26:07Z stdout F  b";
    let expected = r#"{"time":"2026-12-25T20:26:06Z","stream":"stdout","message":"订 a\n b"}"#;
    assert_eq!(outcome(&parsing("cri"), Record::new(&parts[..])), expected);
}

#[test]
fn grok_has_logstashs_names_and_types() {
    check(
        &parsing(
            r"grok:%{WORD:[http][method]} %{NUMBER:[http][body][bytes]:long} (?<[is]:boolean>\w+) %{NOTSPACE:n:int} %{NOTSPACE:n:double}",
        ),
        &[
            (
                "GET 9007199254740993 True 007.9 +.50",
                r#"{"http":{"body":{"bytes":9007199254740993},"method":"GET"},"is":true,"n":[7,0.50]}"#,
            ),
            ("GET -0 no - 1e3", r#"{"http":{"body":{"bytes":-0},"method":"GET"},"is":"no","n":["-",1e3]}"#),
        ],
    );
    for (pattern, reason) in
        [("grok:%{WORD:a:date}", "`date` is not one of the types"), ("grok:%{WORD:a[b]}", "[outer][inner]")]
    {
        assert!(stages(&parsing(pattern)).err().unwrap().contains(reason));
    }
}

#[test]
fn grok_takes_a_list_of_patterns_and_files_of_them() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("shop"), "\u{feff}# Ours\r\n\r\nORDER\to-(?<[order][id]>[0-9]+)\r\n")
        .unwrap();
    let table = serde_json::json!({"parse": ["grok:paid %{ORDER}$", "grok:%{GREEDYDATA:rest}"], "patterns": folder.path()});
    check(
        &serde_json::from_value(table).unwrap(),
        &[("paid o-17", r#"{"order":{"id":"17"}}"#), ("paid", r#"{"rest":"paid"}"#)],
    );
    assert!(serde_json::from_value::<Settings>(serde_json::json!({"parse": ["json", "csv"]})).is_err());
}

#[test]
fn a_schemas_error_names_the_field() {
    let schema =
        r#"{"required": ["id"], "properties": {"items": {"items": {"properties": {"n": {"minimum": 1}}}}}}"#;
    let (settings, _file) = with_schema("json", schema);
    check(
        &settings,
        &[
            (r#"{"id":1}"#, r#"{"id":1}"#),
            ("{}", "validate: .id is required"),
            (r#"{"id":1,"items":[{},{"n":0}]}"#, "validate: .items[1].n: 0 is less than the minimum of 1"),
        ],
    );
}

#[test]
fn a_schema_gives_text_its_types() {
    let schema = r#"{"properties": {"n": {"type": ["integer", "null"]}, "ok": {"type": "boolean"}}}"#;
    let (settings, _file) = with_schema("logfmt", schema);
    check(&settings, &[("n=7 ok=true zip=01", r#"{"n":7,"ok":true,"zip":"01"}"#), ("n=", r#"{"n":null}"#)]);
    assert!(outcome(&settings, Record::new("n=1,5")).starts_with(r#"validate: .n: "1,5" is not of type"#));
}

#[test]
fn a_schema_refers_to_nothing_outside_itself() {
    let (_, other) = with_schema("json", "{}");
    for target in [format!("file://{}", other.path().display()), "other.json".into()] {
        let (settings, _file) = with_schema("json", &format!(r#"{{"$ref": "{target}"}}"#));
        assert!(stages(&settings).err().unwrap().contains("must stay inside the file"));
    }
}

#[test]
fn jq_transforms_and_filters() {
    check(
        &Settings { jq: Some(r#"select(.at != "debug") | .n += 1"#.into()), ..Settings::default() },
        &[
            (r#"{"n":1,"amt":1.10}"#, r#"{"n":2,"amt":1.10}"#),
            (r#"{"at":"debug"}"#, "filtered"),
            (r#"{"n":"a"}"#, r#"transform: cannot calculate "a" + 1"#),
        ],
    );
}

fn stages(settings: &Settings) -> Result<Stages, String> {
    Stages::new(settings, &Schemas::default())
}
