//! Writes the letter for a record that was given up.

use std::panic::{self, AssertUnwindSafe};

use super::Run;
use crate::ticket::{Notes, Stream, Ticket};
use crate::{Failure, Header, Incomplete, Letter, Record, Timestamp, headers, replay};

/// Bounds the memory of a waiting letter. A place may cut further.
const LONGEST_TRACE: usize = 32 << 10;

pub(super) fn write(run: &Run, ticket: &Ticket, mut failure: Failure, notes: Notes) -> Letter {
    let entry = ticket.entry();
    failure.stage = Some(notes.stage.unwrap_or("handle").into());
    failure.attempts = Some(ticket.attempt());
    failure.failed_at = Some(Timestamp::now());
    let mut letter = Letter::new(&run.consumer, entry.record.clone(), failure);
    letter.record.headers.retain(is_applications);
    letter.replay_id =
        entry.record.header(replay::ID_HEADER).map(|id| String::from_utf8_lossy(id).into_owned());
    letter.origin = (ticket.stream().origin)(entry);
    letter.processor = run.processor.clone();
    letter.labels = notes.labels;
    letter.trace_id = notes.trace_id;
    letter.incomplete = entry.unreadable.as_ref().map(|unreadable| unreadable.1);
    if let Some(hook) = &run.policy.redact {
        redact(&mut letter, &**hook);
    }
    // After the hook, which might not know half a secret.
    letter.failure.cut(LONGEST_TRACE);
    letter
}

pub(super) fn counter(run: &Run, stream: &Stream) -> metrics::Counter {
    metrics::counter!("restante_letters_total", "consumer" => run.consumer.clone(), "topic" => stream.topic.clone())
}

/// The headers of an earlier failure or replay are left out, so that a record does not grow with each round.
fn is_applications(Header { name, .. }: &Header) -> bool {
    let mut ours = headers::ALL.iter().chain(&[replay::ID_HEADER, replay::FOR_HEADER]);
    !name.starts_with(b"kafka_dlt-") && !ours.any(|own| name == own)
}

fn redact(letter: &mut Letter, hook: &dyn Fn(&mut Letter)) {
    let record = letter.record.clone();
    if panic::catch_unwind(AssertUnwindSafe(|| hook(letter))).is_err() {
        let failed_at = letter.failure.failed_at;
        let message = "the redaction hook panicked, so the record and its failure are withheld";
        letter.failure = Failure { stage: Some("redact".into()), failed_at, ..Failure::new(message) };
        letter.record = Record { timestamp: record.timestamp, ..Record::default() };
        letter.labels.clear();
    }
    if letter.record != record {
        letter.incomplete = Some(Incomplete::Redacted);
    }
}
