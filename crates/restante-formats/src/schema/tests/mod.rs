mod avro;
mod files;
mod oracles;
mod protobuf;

use base64::Engine;
use restante_core::Bytes;

use crate::jq::Filter;
use crate::schema::registered::Definition;
use crate::schema::{Reading, Schema};

fn schema(r#type: &str, text: &str, references: &[(&str, &str)]) -> Result<Schema, String> {
    let references = references.iter().map(|(name, text)| ((*name).into(), (*text).into())).collect();
    Schema::compile(Definition {
        id: 7,
        r#type: r#type.into(),
        schema: text.into(),
        references,
        versions: [].into(),
    })
}

fn framed(body: &[u8]) -> Bytes {
    [b"\0\0\0\0\x07", body].concat().into()
}

fn from_base64(text: &str) -> Vec<u8> {
    base64::engine::general_purpose::STANDARD.decode(text).unwrap()
}

fn jq(code: &str, reading: &Reading) -> String {
    Filter::compile(code).unwrap().transform(&reading.json).unwrap().unwrap()
}

fn fix(schema: &Schema, bytes: &Bytes, code: &str) -> Result<Bytes, String> {
    let reading = schema.read(bytes)?;
    reading.rewrite(&jq(code, &reading))
}

/// What `shown` picks of the record once it is fixed and read again.
#[track_caller]
fn after(schema: &Schema, bytes: &Bytes, code: &str, shown: &str) -> String {
    jq(shown, &schema.read(&fix(schema, bytes, code).unwrap()).unwrap())
}

#[track_caller]
fn says<T: std::fmt::Debug>(result: Result<T, String>, words: &str) {
    let error = result.unwrap_err();
    assert!(error.contains(words), "{error}");
}

/// A copy with a few bytes added, removed or changed.
fn damage(random: &mut fastrand::Rng, bytes: &[u8]) -> Vec<u8> {
    let mut damaged = bytes.to_vec();
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..=damaged.len());
        match random.u8(0..5) {
            kind if kind == 0 || at == damaged.len() => damaged.insert(at, random.u8(..)),
            1 => drop(damaged.remove(at)),
            2 => damaged[at] = random.u8(..),
            _ => damaged[at] ^= 1 << random.u8(..8),
        }
    }
    damaged
}

/// Damaged copies of a record give an error, or JSON that is written and read back the same.
fn survives_damage(schema: &Schema, bytes: &Bytes) {
    let (mut random, mut read) = (fastrand::Rng::with_seed(10), 0);
    for _ in 0..4000 {
        let Ok(reading) = schema.read(&framed(&damage(&mut random, &bytes[5..]))) else { continue };
        assert_eq!(schema.read(&reading.rewrite(&reading.json).unwrap()).unwrap().json, reading.json);
        read += 1;
    }
    assert!((200..3800).contains(&read), "{read}");
}

#[test]
fn json_keeps_its_text_and_a_fix_is_checked_with_references() {
    let text = r#"{"properties": {"customer": {"$ref": "customer.json"}}}"#;
    let schema = schema("JSON", text, &[("customer.json", r#"{"required": ["name"]}"#)]).unwrap();
    let bytes = framed(br#"{"n": 1.10, "customer": {}}"#);
    assert_eq!(schema.read(&bytes).unwrap().json, r#"{"n": 1.10, "customer": {}}"#);
    assert_eq!(
        fix(&schema, &bytes, ".customer.name = 1").unwrap(),
        framed(br#"{"n":1.10,"customer":{"name":1}}"#)
    );
    says(fix(&schema, &bytes, ".n = 2"), ".customer.name is required");
    says(schema.read(&framed(b"{\"n\"")), "it is not JSON");
}

#[test]
fn a_json_schema_leads_nowhere_but_to_its_references() {
    let schema = schema("JSON", r#"{"$ref": "file:///missing.json"}"#, &[]).unwrap();
    says(schema.write("{}", None), "not one of the schema's references");
}
