//! The input is one byte that chooses a format and a task, then a record for a fixed schema, or a schema.

use std::sync::{Arc, LazyLock};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use prost_reflect::prost::Message;
use restante_formats::schema::{Part, Reading, Schema};
use serde_json::json;

/// With the id of [`compile`].
const FRAME: &[u8] = b"\0\0\0\0\x01";

/// Each format, with its schema and a sound record.
const FORMATS: [(&str, &str, &str); 2] = [
    (
        "AVRO",
        include_str!("codecs.avsc"),
        r#"{"paid": true, "total": 12.50, "token": "123e4567-e89b-12d3-a456-426614174000", "seen": ["2026-12-25T08:30:00Z"],
            "any": {"a": "OPEN", "b": 7, "c": 0.5, "d": "AP8=", "e": [1.5], "f": {"months": 1, "days": 2, "milliseconds": 3}},
            "times": ["08:30:00", "2026-12-25", "123e4567-e89b-12d3-a456-426614174000", null],
            "parent": {"paid": false, "total": -1, "token": "00000000-0000-0000-0000-000000000000"}}"#,
    ),
    (
        "PROTOBUF",
        include_str!("codecs.proto"),
        r#"{"id": "o-17", "counts": [-1, 300], "weights": [0.5], "state": "OPEN", "cents": 0, "raw": "AP8=",
            "lines": [{"sku": "订", "price": 12.50}], "flags": {"true": {"sku": "a"}}, "parent": {"voucher": {"sku": "b"}},
            "seen": "2026-12-25T08:30:00.5Z", "took": "-1.5s", "any": {"k": [null, 1.5, "x", {"t": true}]}, "size": 7,
            "day": "2026-12-25", "time": "08:30:00"}"#,
    ),
];

/// Each format's schema, and its record with no frame.
static SOUND: LazyLock<[(Arc<Schema>, Vec<u8>); 2]> = LazyLock::new(|| {
    FORMATS.map(|(format, text, json)| {
        let schema = compile(format, text).unwrap();
        let record = schema.write(json, None).unwrap()[FRAME.len()..].to_vec();
        (schema, record)
    })
});

fn compile(format: &str, text: &str) -> Result<Arc<Schema>, String> {
    let stored = json!({"id": 1, "type": format, "schema": text, "references": {}, "versions": {}});
    Schema::from_stored(&stored.to_string()).map(Arc::new)
}

fn read(schema: &Arc<Schema>, record: &[u8]) -> Option<Reading> {
    let (bytes, find) = ([FRAME, record].concat().into(), |_, _: &str| Some(Ok(Arc::clone(schema))));
    restante_formats::schema::read(&[], false, (&bytes, &[]), Part::Value, &[], find).unwrap().reading.ok()
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let mut compiled = protox_parse::parse("codecs.proto", FORMATS[1].1).unwrap();
    compiled.source_code_info = None;
    let inputs = [
        &SOUND[0].1,
        &SOUND[1].1,
        FORMATS[0].1.as_bytes(),
        FORMATS[1].1.as_bytes(),
        &compiled.encode_to_vec(),
    ];
    (0..).zip(inputs).map(|(choice, input)| [&[choice], input].concat()).collect()
}

pub(crate) fn check(input: &[u8]) {
    let Some((choice, input)) = input.split_first() else { return };
    match usize::from(choice % 5) {
        format @ 0..2 => check_record(&SOUND[format].0, input),
        choice @ 2..4 => check_schema(choice - 2, &String::from_utf8_lossy(input)),
        // Some registries give a Protobuf schema compiled.
        _ => check_schema(1, &STANDARD.encode(input)),
    }
}

fn check_record(schema: &Arc<Schema>, record: &[u8]) {
    let Some(reading) = read(schema, record) else { return };
    let written = reading.rewrite(&reading.json).unwrap();
    assert_eq!(read(schema, &written[FRAME.len()..]).unwrap().json, reading.json);
}

/// A schema that is accepted is used too.
fn check_schema(format: usize, text: &str) {
    let (name, _, json) = FORMATS[format];
    let Ok(schema) = compile(name, text) else { return };
    let written = [json, "{}"].into_iter().filter_map(|json| schema.write(json, None).ok());
    for record in written.map(|framed| framed[FRAME.len()..].to_vec()).chain([SOUND[format].1.clone()]) {
        if let Some(reading) = read(&schema, &record) {
            serde_json::from_str::<&serde_json::value::RawValue>(&reading.json).unwrap();
        }
    }
}
