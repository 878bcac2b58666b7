//! The input is a record: its key, its value, and each header's name and value, with a separator between them.

use std::sync::LazyLock;

use restante_core::{FoundAt, Header, Letter, Record};
use restante_formats::dialect::Dialects;

const SEPARATOR: u8 = 0x1f;
const ENVELOPE: &str = r#"{"original_log":"x","error_type":"E","error_message":"m","timestamp":1798224948}"#;

pub(crate) static DIALECTS: LazyLock<Dialects> =
    LazyLock::new(|| Dialects::new(Default::default(), Vec::new()));

/// Dead letters that real frameworks wrote.
pub(crate) fn samples() -> impl Iterator<Item = Record> {
    include_str!("../../../tests/fixtures/dead-letters.jsonl").lines().map(|line| {
        let mut sample: serde_json::Value = serde_json::from_str(line).unwrap();
        sample["timestamp"].take();
        serde_json::from_value(sample).unwrap()
    })
}

pub(crate) fn read(record: Record) -> Letter {
    DIALECTS.read(record, FoundAt::new("error.orders.billing", 0, 0))
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let embedded = Record::new(&b"\xff\x01\x10x-original-topic\0\0\0\x03\"a\"payload"[..]);
    let flatten = |Record { key, value, headers, .. }| {
        let headers = headers.into_iter().flat_map(|header| [Some(header.name), header.value]);
        Vec::from_iter([key, value].into_iter().chain(headers).map(Option::unwrap_or_default))
            .join(&SEPARATOR)
    };
    samples().chain([Record::new(ENVELOPE), embedded]).map(flatten).collect()
}

pub(crate) fn check(input: &[u8]) {
    let mut parts = input.split(|byte| *byte == SEPARATOR).map(|part| part.to_vec().into());
    let mut record = Record::default();
    (record.key, record.value) = (parts.next(), parts.next());
    while let Some(name) = parts.next() {
        record.headers.push(Header::nullable(name, parts.next()));
    }
    let letter = read(record.clone());
    assert_eq!(letter.found_at.as_ref().unwrap().as_found(&letter.record), record);
    assert!(!letter.consumer.is_empty() && !letter.record.headers.iter().any(|kept| DIALECTS.is_own(kept)));
    // What is exported can be imported.
    let imported: Letter = serde_json::from_slice(&serde_json::to_vec(&letter).unwrap()).unwrap();
    assert_eq!((imported.identity(), imported.record), (letter.identity(), letter.record));
}
