use super::*;

/// As fastavro 1.14 writes it.
const ALL: &str = "Af///////////wEIzczMPQAAAIAAAIB/AADAfwAEAP//////zhI+RWfomxLTpFZCZhQXQAABAAAAAgAAAAMAAAABiq\
                   2XHQQB/v//////////AQCAyLuTpNyxBgIKAAICBAIGAAgCUwACBAJ6BuiuogJhAAACAAA=";

fn avro(text: &str) -> Schema {
    schema("AVRO", text, &[]).unwrap()
}

fn all() -> (Schema, Bytes) {
    (avro(include_str!("all.avsc")), framed(&from_base64(ALL)))
}

#[test]
fn every_type_reads_naturally_and_passes_through_jq_unchanged() {
    let (schema, bytes) = all();
    let json = concat!(
        r#"{"flag":true,"long":-9223372036854775808,"floats":[0.1,-0.0,"Infinity","NaN"],"bytes":"AP8=","#,
        r#""price":-0.050,"id":"123e4567-e89b-12d3-a456-426614174000","#,
        r#""wait":{"months":1,"days":2,"milliseconds":3},"day":"1969-12-31","time":"08:30:00.005","#,
        r#""at":["1969-12-31T23:59:59.999Z",9223372036854775807],"local":"2026-12-25T08:30:00","size":"L","#,
        r#""mixed":[null,1,1,"S","S"],"next":{"tags":{"z":"订","a":""},"next":{"tags":{},"next":null}}}"#
    );
    assert_eq!(schema.read(&bytes).unwrap().json, json);
    assert_eq!(fix(&schema, &bytes, ".").unwrap(), bytes);
    assert_eq!(fix(&schema, &bytes, ".flag = false").unwrap()[6..], bytes[6..]);
}

#[test]
fn a_fix_may_spell_a_value_in_several_ways() {
    let (schema, bytes) = all();
    for (field, given, shown) in [
        (".long", "1.5 * 2", "3"),
        (".price", r#""12.5""#, "12.500"),
        (".price", "1e3", "1000.000"),
        (".at[0]", r#""2026-12-25T16:30:00+08:00""#, r#""2026-12-25T08:30:00Z""#),
        (".at[0]", r#""9999-12-31T23:59:59Z""#, r#""9999-12-31T23:59:59Z""#),
        (".at[0]", "1000", r#""1970-01-01T00:00:01Z""#),
        (".next", r#"{tags: {}}"#, r#"{"next":null,"tags":{}}"#),
    ] {
        assert_eq!(after(&schema, &bytes, &format!("{field} = {given}"), field), shown);
    }
}

#[test]
fn a_union_keeps_its_branch_while_the_value_fits() {
    let schema = avro(r#"{"type": "array", "items": ["null", "int", "long", "string"]}"#);
    let fixed = |code| fix(&schema, &framed(b"\x04\x04\x02\x02\x04\0"), code).unwrap().slice(5..);
    assert_eq!(fixed("map(. + 1)"), &b"\x04\x04\x04\x02\x06\0"[..]);
    assert_eq!(fixed("reverse"), &b"\x04\x02\x04\x04\x02\0"[..]);
    assert_eq!(fixed(r#"["a", {long: 2}]"#), &b"\x04\x06\x02a\x04\x04\0"[..]);
}

#[test]
fn what_does_not_fit_is_refused_by_its_field() {
    let (schema, bytes) = all();
    for (code, words) in [
        (r#".long = "2""#, ".long must be a whole number, not this string"),
        (".long = 1.5", ".long must be a whole number"),
        (".long = 9223372036854775808", ".long is out of the range of 64 bits"),
        (".floats[1] = 1e39", ".floats[1] must be a number of 32 bits"),
        (".price = 0.0001", ".price has more than 3 digits after the point"),
        (".price = 1000000", ".price has more than 9 digits"),
        (r#".id = "7""#, ".id must be a UUID"),
        (r#".day = "25.12.2026""#, ".day must be a date such as"),
        (r#".time = "08:30:00.0001""#, ".time has a finer fraction"),
        (r#".size = "M""#, ".size must be one of S, L"),
        (".mixed[0] = true", ".mixed[0] must be null or int or long or t.Size or string, not a boolean"),
        (".next.next.tags.a = 1", ".next.next.tags.a must be a string"),
        (".flag = null", ".flag must be true or false, not null"),
        ("del(.bytes)", ".bytes is missing, and has no default"),
        (".falg = true", ".falg is not a field of t.All"),
    ] {
        says(fix(&schema, &bytes, code), words);
    }
}

#[test]
fn a_newer_schema_gives_defaults_and_follows_aliases() {
    let record = |fields: &str| avro(&format!(r#"{{"type": "record", "name": "R", "fields": [{fields}]}}"#));
    let was = record(r#"{"name": "n", "type": "int"}"#).read(&framed(b"\x02")).unwrap();
    let newer = record(
        r#"{"name": "count", "aliases": ["n"], "type": "double"},
           {"name": "fee", "type": {"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2}, "default": "\u00ff"},
           {"name": "note", "type": ["null", "string"], "default": null}"#,
    );
    let written = newer.write(&was.json, Some(&was)).unwrap();
    assert_eq!(newer.read(&written).unwrap().json, r#"{"count":1.0,"fee":-0.01,"note":null}"#);
}

#[test]
fn blocks_with_sizes_and_lone_bytes_are_read() {
    let numbers = avro(r#"{"type": "array", "items": "int"}"#);
    assert_eq!(numbers.read(&framed(b"\x03\x04\x02\x04\x02\x06\0")).unwrap().json, "[1,2,3]");
    assert_eq!(avro(r#""bytes""#).read(&framed(b"\xff")).unwrap().json, r#""/w==""#);
}

#[test]
fn no_claim_is_trusted() {
    let huge = b"\xfe\xff\xff\xff\xff\xff\xff\xff\x7f";
    let itself = r#"{"type": "record", "name": "R", "fields": [{"name": "r", "type": "R"}]}"#;
    let decimal = r#"{"type": "bytes", "logicalType": "decimal", "precision": 9}"#;
    for (text, body, words) in [
        (r#""string""#, &huge[..], "it is cut short: it claims 4611686018427387903 bytes, and 0 are left"),
        (r#""string""#, b"\x01", "negative length"),
        (r#""long""#, &[0xff; 11], "more than 64 bits"),
        (r#""int""#, b"\x02\x02", "has 1 more bytes"),
        (r#"{"type": "array", "items": "null"}"#, huge, "makes the decoded form larger than 66 KiB"),
        (r#"{"type": "array", "items": "int"}"#, huge, "[0] is cut short"),
        (r#"["null"]"#, b"\x02", "has a branch that the schema does not"),
        (itself, b"", "nests deeper than 60"),
        (decimal, &[&b"\x80\x10"[..], &[1; 1024]].concat(), "more than 1000 digits"),
    ] {
        says(avro(text).read(&framed(body)), words);
    }
    let (schema, bytes) = all();
    (0..bytes.len()).for_each(|length| says(schema.read(&bytes.slice(..length)), "is cut short"));
    survives_damage(&schema, &bytes);
}

#[test]
fn references_may_come_in_any_order_and_none_may_be_missing() {
    let record = |name: &str, r#type: &str| {
        format!(r#"{{"type": "record", "name": "t.{name}", "fields": [{{"name": "x", "type": "{type}"}}]}}"#)
    };
    let (a, b) = (record("A", "B"), record("B", "int"));
    let whole = schema("AVRO", r#"["null", "t.A"]"#, &[("a", &a), ("b", &b)]).unwrap();
    assert_eq!(whole.read(&framed(b"\x02\x02")).unwrap().json, r#"{"x":{"x":1}}"#);
    says(schema("AVRO", &a, &[]), "the type t.B is not defined");
}

#[test]
fn a_decimal_that_is_not_valid_is_the_type_beneath() {
    let shown = |r#type: &str, body: &[u8]| {
        let field = format!(r#"{{"logicalType": "decimal", {type}}}"#);
        avro(&format!(r#"["null", {field}]"#)).read(&framed(&[b"\x02", body].concat())).unwrap().json
    };
    // Each is as Java's Avro 1.11 takes it.
    for (numbers, json) in [
        (r#""precision": 4"#, "7"),
        (r#""precision": 4, "scale": 4"#, "0.0007"),
        (r#""precision": 2147483647"#, "7"),
        (r#""precision": 4, "scale": -2"#, r#""Bw==""#),
        (r#""precision": 4, "scale": 5"#, r#""Bw==""#),
        (r#""precision": 4, "scale": "2""#, r#""Bw==""#),
        (r#""precision": 4, "scale": 2.0"#, r#""Bw==""#),
        (r#""precision": 4, "scale": null"#, r#""Bw==""#),
        (r#""precision": 0"#, r#""Bw==""#),
        (r#""precision": 2147483648"#, r#""Bw==""#),
    ] {
        assert_eq!(shown(&format!(r#""type": "bytes", {numbers}"#), b"\x02\x07"), json, "{numbers}");
    }
    for (size, most) in [(1, 2), (2, 4), (3, 6), (5, 11), (16, 38)] {
        let fixed =
            |precision| format!(r#""type": "fixed", "name": "F", "size": {size}, "precision": {precision}"#);
        assert_eq!(shown(&fixed(most), &vec![0; size]), "0");
        assert!(shown(&fixed(most + 1), &vec![0; size]).starts_with("\"AA"), "{size}");
    }
}

#[test]
fn a_schema_may_have_comments() {
    let other = r#"/** Its "size". **/ {"type": "enum", "name": "Size", "symbols": ["S"]} // 订"#;
    let text = r#"// An order.
        {"type": "record", "name": "R", /* with
        two fields */ "fields": [{"name": "size", "type": "Size"},
          {"name": "url", "type": "string", "default": "http://a/\"/*b*/"}]}"#;
    let whole = schema("AVRO", text, &[("size", other)]).unwrap();
    let written = whole.write(r#"{"size":"S"}"#, None).unwrap();
    assert_eq!(whole.read(&written).unwrap().json, r#"{"size":"S","url":"http://a/\"/*b*/"}"#);
    says(schema("AVRO", "/* one\ntwo */\n{\"type\": }", &[]), "line 3");
    says(schema("AVRO", "\"int", &[]), "EOF while parsing a string");
    says(schema("AVRO", "/ \"int\"", &[]), "it is not JSON: a `/` begins no comment");
    says(schema("AVRO", "# one\n\"int\"", &[]), "it is not JSON");
}

#[test]
fn the_last_entry_of_a_key_counts() {
    let map = avro(r#"{"type": "map", "values": "int"}"#);
    assert_eq!(map.read(&framed(b"\x06\x02a\x02\x02b\x04\x02a\x06\0")).unwrap().json, r#"{"a":3,"b":2}"#);
}

#[test]
fn a_value_that_breaks_its_logical_type_is_kept_while_it_is_unchanged() {
    let list = |items: &str| avro(&format!(r#"{{"type": "array", "items": {items}}}"#));
    let decimal =
        |scale| format!(r#"{{"type": "bytes", "logicalType": "decimal", "precision": 2, "scale": {scale}}}"#);
    let uuid = r#"{"type": "string", "logicalType": "uuid"}"#;
    for (items, body) in [
        (decimal(0), &b"\x02\x02\x7f\0"[..]),
        (format!(r#"[{}, "double"]"#, decimal(0)), b"\x02\0\x02\x7f\0"),
        (uuid.into(), b"\x02\x08none\0"),
        (format!(r#"[{uuid}, "bytes"]"#), b"\x02\0\x08none\0"),
    ] {
        assert_eq!(fix(&list(&items), &framed(body), "."), Ok(framed(body)), "{items}");
    }
    let was = list(&decimal(0)).read(&framed(b"\x02\x02\x7f\0")).unwrap();
    says(was.rewrite("[126]"), "[0] has more than 2 digits");
    says(list(&decimal(1)).write(&was.json, Some(&was)), "[0] has more than 2 digits");
}
