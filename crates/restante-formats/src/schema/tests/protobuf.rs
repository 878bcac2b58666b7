use super::*;

/// As Google's Python library writes it, with a field that the schema lacks in the record and in each item.
const ALL: &str = "CP///////////wEQ////////////ARoCAQIlBwAAAC3NzMw9MgIA/zoCAQVAAFAAWgcKAWEQARgBWgcKAWIQARgCYh\
                   AI/f//////////ARIDCgFjahEI////////////ARCAyrXuAXIWCP///////////wEQgLbKkf7/////AXoAggEqCigK\
                   AWsSIzIhCgIIAAoJEQAAAAAAAPg/CgMaAXgKCyoJCgcKAXQSAiABigEHCOoPEAwYGZIBBwoDRVVSEAOaBgRnaWZ0";

fn proto(body: &str) -> Schema {
    schema("PROTOBUF", &format!("syntax = 'proto3'; {body}"), &[]).unwrap()
}

/// In a frame for the first message.
fn first(body: &[u8]) -> Bytes {
    framed(&[b"\0", body].concat())
}

fn all() -> (Schema, Bytes) {
    (schema("PROTOBUF", include_str!("all.proto"), &[]).unwrap(), first(&from_base64(ALL)))
}

#[test]
fn every_type_reads_naturally_and_passes_through_jq_unchanged() {
    let (schema, bytes) = all();
    let json = concat!(
        r#"{"int":-1,"big":18446744073709551615,"deltas":[-1,1],"fixed":7,"ratio":0.1,"bytes":"AP8=","#,
        r#""sizes":["L",5],"flag":false,"points":0,"items":[{"sku":"a","count":1},{"sku":"b","count":1}],"#,
        r#""by_slot":{"-3":{"sku":"c","count":0}},"at":"1969-12-31T23:59:59.5Z","wait":"-1.5s","note":"","#,
        r#""extra":{"k":[null,1.5,"x",{"t":true}]},"day":"2026-12-25","#,
        r#""price":{"currency_code":"EUR","units":3,"nanos":0},"empty":""}"#
    );
    assert_eq!(schema.read(&bytes).unwrap().json, json);
    assert_eq!(fix(&schema, &bytes, ".").unwrap(), bytes);
    // With no record to take them from, only the unknown fields are missing.
    assert_eq!(schema.write(json, None).unwrap().len(), bytes.len() - 11);
    assert_eq!(schema.read(&schema.write(json, None).unwrap()).unwrap().json, json);
}

#[test]
fn unknown_fields_follow_their_item() {
    let schema = proto("message M { repeated Item items = 1; } message Item { string sku = 1; }");
    let item = |sku: u8, unknown: u8| [0x0a, 5, 0x0a, 1, sku, 0x18, unknown];
    let bytes = first(&[item(b'a', 1), item(b'b', 2)].concat());
    for (code, items) in [
        (".items[].sku |= ascii_upcase", &[item(b'A', 1), item(b'B', 2)][..]),
        (".items |= reverse", &[item(b'b', 2), item(b'a', 1)]),
        (r#".items[0].sku = "b""#, &[item(b'b', 1), item(b'b', 2)]),
        ("del(.items[0])", &[item(b'b', 2)]),
    ] {
        assert_eq!(fix(&schema, &bytes, code).unwrap(), first(&items.concat()), "{code}");
    }
    for code in [r#".items = [{sku: "B"}]"#, r#".items |= reverse | .items[0].sku = "B""#] {
        says(fix(&schema, &bytes, code), ".items has items with fields that the schema does not know");
    }
}

#[test]
fn a_newer_schema_finds_the_message_by_name_and_knows_more_fields() {
    let was = proto("message M { string a = 1; }").read(&first(b"\x0a\x01x\x10\x05")).unwrap();
    let newer = proto("message Other {} message M { string a = 1; int32 b = 2; }");
    assert_eq!(newer.write(&was.json, Some(&was)).unwrap(), framed(b"\x02\x02\x0a\x01x\x10\x05"));
    assert_eq!(newer.write(r#"{"b":6}"#, Some(&was)).unwrap(), framed(b"\x02\x02\x10\x06"));
    says(proto("message Other {}").write("{}", Some(&was)), "it has no message M");
}

#[test]
fn what_does_not_fit_is_refused_by_its_field() {
    let (schema, bytes) = all();
    for (code, words) in [
        (".big = -1", ".big is out of the range of 64 bits and no sign"),
        (r#".sizes[1] = "M""#, ".sizes[1] must be one of S, L"),
        (r#".card = "x""#, ".card and .points are of the oneof payment"),
        (".items[1].cuont = 2", ".items[1].cuont is not a field of t.All.Item"),
        (".by_slot.x = {}", ".by_slot.x must be a whole number"),
        (r#".at = "noon""#, ".at must be a time such as"),
        (".note = 1", ".note must be a string"),
        (".deltas = 1", ".deltas must be an array"),
    ] {
        says(fix(&schema, &bytes, code), words);
    }
    assert_eq!(
        after(&schema, &bytes, r#".card = "x" | .points = null"#, "[.card, .points]"),
        r#"["x",null]"#
    );
}

#[test]
fn indexes_count_only_the_messages_that_a_schema_declares() {
    let nested = "message A { int32 a = 1; } message B { int32 b = 1; }";
    let entry = "repeated MEntry m = 1; message MEntry { option map_entry = true; string key = 1; string value = 2; }";
    let read = |before: &str, indexes: &[u8]| {
        proto(&format!("message M {{ {before} {nested} }}")).read(&framed(indexes)).map(|read| read.json)
    };
    assert_eq!(read("map<string, string> m = 1;", b"\x04\0\x02").unwrap(), r#"{"b":0}"#);
    assert_eq!(read(entry, b"\x04\0\x02").unwrap(), r#"{"a":0}"#);
    assert_eq!(read(entry, b"\0\x0a\x03\x0a\x01k").unwrap(), r#"{"m":{"k":""}}"#);
    says(read("", b"\x02\x02"), "name no message");
    says(read("", b"\xfe\xff\xff\xff\x0f\0"), "indexes are cut short");
}

#[test]
fn pieces_merge_and_proto2_has_groups_and_required_fields() {
    let text = "message M { required int32 id = 1; optional group G = 2 { optional int32 a = 3; optional int32 b = 4; }
                repeated int32 n = 5; extensions 100 to 199; } extend M { optional int32 x = 100; }";
    let schema = schema("PROTOBUF", text, &[]).unwrap();
    let bytes = first(b"\x08\x01\x13\x18\x01\x14\x08\0\x13\x20\x02\x14\x28\x01\x2a\x01\x02\xa0\x06\x09");
    assert_eq!(schema.read(&bytes).unwrap().json, r#"{"id":0,"g":{"a":1,"b":2},"n":[1,2]}"#);
    assert_eq!(
        fix(&schema, &bytes, ".").unwrap(),
        first(b"\x08\0\x13\x18\x01\x20\x02\x14\x28\x01\x28\x02\xa0\x06\x09")
    );
    says(fix(&schema, &bytes, "del(.id)"), ".id is required");
}

#[test]
fn confluents_decimal_and_options_need_no_reference() {
    let schema = proto(
        "import 'confluent/meta.proto'; import 'confluent/type/decimal.proto'; option java_package = 'x';
         message M { confluent.type.Decimal d = 1 [(confluent.field_meta) = { params: [{ key: 'scale', value: '2' }] }]; }",
    );
    let bytes = first(b"\x0a\x06\x0a\x02\x04\xe2\x18\x02");
    assert_eq!(schema.read(&bytes).unwrap().json, r#"{"d":12.50}"#);
    assert_eq!(fix(&schema, &bytes, ".").unwrap(), bytes);
    assert_eq!(fix(&schema, &bytes, ".d = -1.5").unwrap(), first(b"\x0a\x07\x0a\x01\xf1\x10\x02\x18\x01"));
}

#[test]
fn a_schema_that_cannot_be_used_says_why() {
    let compile = |body: &str, references| schema("PROTOBUF", body, references);
    says(compile("import 'a.proto';\nmessage M { optional A a = 1; }", &[]), "were not found: a.proto");
    says(compile("\nmessage M { optional int32 a 1; }", &[]), "id7:2:");
    says(compile("import 'a.proto';", &[("a.proto", "import 'a.proto';")]), "imports itself");
}

#[test]
fn no_claim_is_trusted() {
    let (schema, bytes) = all();
    let nested = (0..70).fold(Vec::new(), |inner: Vec<u8>, _| {
        let mut outer = vec![0xa2, 0x01];
        crate::schema::wire::put_varint(&mut outer, inner.len() as u64);
        [outer, inner].concat()
    });
    for (body, words) in [
        (
            &b"\x32\xff\xff\xff\xff\xff\xff\xff\xff\x7f"[..],
            ".bytes is cut short: it claims 9223372036854775807 bytes",
        ),
        (b"\x4a\x01\xff", ".card is not UTF-8"),
        (b"\0", "no proper number"),
        (b"\x0f", "no proper wire type"),
        (&[0x0b; 100_000], "nests deeper than 60"),
        (&nested, "nests deeper than 60"),
    ] {
        says(schema.read(&first(body)), words);
    }
    let fields = String::from_iter((2..200).map(|number| format!("int32 field_{number} = {number};")));
    let wide = proto(&format!("message M {{ repeated M m = 1; {fields} }}"));
    says(wide.read(&first(&b"\x0a\0".repeat(500))), "makes the decoded form larger");
    survives_damage(&schema, &bytes);
}

#[test]
fn an_enum_value_with_aliases_has_its_first_name() {
    let schema = proto(
        "message M { repeated E e = 1; }
         enum E { option allow_alias = true; NEW = 0; FRESH = 0; STARTED = 1; RUNNING = 1; BUSY = 1; DONE = 2; }",
    );
    assert_eq!(schema.read(&first(b"\x0a\x03\0\x01\x02")).unwrap().json, r#"{"e":["NEW","STARTED","DONE"]}"#);
}

#[test]
fn damage_counts_even_in_a_value_that_a_later_one_replaces() {
    let schema = proto("message M { string name = 1; oneof o { M inner = 2; int32 n = 3; } }");
    assert_eq!(
        schema.read(&first(b"\x0a\x01a\x0a\x01b\x12\0\x18\x01")).unwrap().json,
        r#"{"name":"b","n":1}"#
    );
    says(schema.read(&first(b"\x0a\x01\xff\x0a\x01b")), ".name is not UTF-8");
    says(schema.read(&first(b"\x12\x01\x18\x18\x01")), ".inner.n is cut short");
}

#[test]
fn a_compiled_schema_of_an_edition_is_refused() {
    let compiled = |syntax: &str| {
        let file = [b"\x22\x03\x0a\x01M\x62", &[syntax.len() as u8][..], syntax.as_bytes()].concat();
        schema("PROTOBUF", &base64::engine::general_purpose::STANDARD.encode(file), &[])
    };
    assert_eq!(compiled("proto3").unwrap().read(&first(b"")).unwrap().json, "{}");
    says(compiled("editions"), "id7 is neither proto2 nor proto3");
}

#[test]
fn a_compiled_schemas_defaults_are_not_read() {
    // message M { optional bytes b = 1 [default = "\777"]; }
    let file = b"\x22\x14\x0a\x01M\x12\x0f\x0a\x01b\x18\x01\x20\x01\x28\x0c\x3a\x04\\777";
    let schema = schema("PROTOBUF", &base64::engine::general_purpose::STANDARD.encode(file), &[]).unwrap();
    assert_eq!(schema.read(&first(b"\x0a\x01\xff")).unwrap().json, r#"{"b":"/w=="}"#);
}
