//! A pipeline's letter in a queue or a stream: its JSON, with a header that says so.

use restante_core::{FoundAt, Letter, Record, Timestamp};

const HEADER: &str = "restante-letter";

pub fn wrap(letter: &Letter) -> serde_json::Result<Record> {
    Ok(Record::new(serde_json::to_vec(letter)?).with_header(HEADER, "1"))
}

pub(super) fn unwrap(record: &Record, at: &FoundAt) -> Option<Letter> {
    record.header(HEADER)?;
    read(record.value.as_deref().or(record.header("payload"))?, at, record.timestamp)
}

pub(super) fn read(json: &[u8], at: &FoundAt, time: Option<Timestamp>) -> Option<Letter> {
    let mut letter: Letter = serde_json::from_slice(json).ok()?;
    // What was done with a letter is for the ledger to say.
    (
        letter.state,
        letter.cause,
        letter.parent,
        letter.stored_at,
        letter.replays,
        letter.repeats,
        letter.history,
    ) = Default::default();
    let found = letter.found_at.insert(at.clone());
    (found.dialect, found.timestamp) = (Some(super::name::RESTANTE.into()), time);
    Some(letter)
}
