//! From a request's body to its records.

use std::sync::Arc;

use restante_core::source::Entry;
use restante_http::Unreadable;

use super::otlp;
use super::refusal::Refusal;
use crate::source::framer::{Framer, Rest};
use crate::source::{CHUNK, Framing};

/// As it is sent, and unpacked.
pub(super) const MOST_BYTES: usize = 16 << 20;
const MOST_RECORDS: usize = 200_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// Read as a file is.
    Text,
    OtlpJson,
    OtlpProtobuf,
}

pub(super) fn too_large() -> Refusal {
    Refusal::too_large(format_args!("{} MiB", MOST_BYTES >> 20))
}

pub(super) fn entries(framing: &Arc<Framing>, kind: Kind, body: &[u8]) -> Result<Vec<Entry>, Refusal> {
    let mut body = restante_http::unpacked(body, MOST_BYTES).map_err(|fault| match fault {
        Unreadable::TooLarge => too_large(),
        Unreadable::Damaged(error) => Refusal::bad(format_args!("the body's gzip is damaged: {error}")),
    })?;
    if kind != Kind::Text {
        body = otlp::records(&body, kind == Kind::OtlpJson)?.into();
    }
    let (mut framer, mut entries) = (Framer::new(framing), Vec::new());
    let chunks = body.chunks(CHUNK).map(|chunk| (chunk, Rest::More));
    for (chunk, rest) in chunks.chain([(&[][..], Rest::End)]) {
        framer.feed(chunk).map_err(|error| Refusal::bad(format_args!("the body cannot be read: {error}")))?;
        entries.extend(framer.records(rest).entries);
        if entries.len() > MOST_RECORDS {
            return Err(Refusal::too_large(format_args!("{MOST_RECORDS} records")));
        }
    }
    Ok(entries)
}
