//! Which schema reads a record, and what comes of it.

use std::fmt;
use std::sync::Arc;

use restante_core::{Bytes, Decoding, Header};

use crate::schema::naming::FRAME;
use crate::schema::{File, Format, Frame, Name, Part, Reading, Schema};

/// Why there is no JSON.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unread {
    /// The registry may give the schema later.
    Waiting(String),
    /// The registry does not have it, or it cannot be used.
    NoSchema(String),
    /// The bytes do not fit it.
    Damaged(String),
}

impl fmt::Display for Unread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Waiting(reason) | Self::NoSchema(reason) | Self::Damaged(reason)) = self;
        f.write_str(reason)
    }
}

/// What became of bytes that a schema should read.
#[derive(Debug)]
pub struct Attempt {
    /// Which schema that is.
    pub about: Decoding,
    pub format: Option<Format>,
    pub reading: Result<Reading, Unread>,
}

impl Attempt {
    /// As a letter holds it.
    pub fn into_decoding(self) -> Decoding {
        let mut decoding = self.about;
        decoding.format = self.format.map(|format| format.to_string());
        decoding.waiting = matches!(self.reading, Err(Unread::Waiting(_)));
        match self.reading {
            Ok(reading) => decoding.json = Some(reading.json),
            Err(unread) => decoding.error = Some(unread.to_string()),
        }
        decoding
    }
}

/// Reads by the first of the topics' files that can, else by the schema that `find` gives for a frame's name and the usual subject.
/// Gives nothing if no file is for these topics, and there is no frame or `find` has no registry.
pub fn read(
    files: &[File],
    has_registry: bool,
    (bytes, headers): (&Bytes, &[Header]),
    part: Part,
    topics: &[&str],
    find: impl FnOnce(Name, &str) -> Option<Result<Arc<Schema>, Unread>>,
) -> Option<Attempt> {
    let is_for_it = |file: &&File| file.part == part && topics.iter().any(|topic| file.topic.matches(topic));
    let mut failed = None;
    for file in files.iter().filter(is_for_it) {
        let (about, reading) = (Decoding::new(&file.name), file.read(bytes).map_err(Unread::Damaged));
        let attempt = Attempt { about, format: Some(file.format()), reading };
        if attempt.reading.is_ok() {
            return Some(attempt);
        }
        failed.get_or_insert(attempt);
    }
    let usual = || format!("{}-{part}", topics.first().unwrap_or(&""));
    let framed = Frame::of(bytes, part, headers).and_then(|frame| {
        let usual = usual();
        Some(framed(bytes, &frame, find(frame.name, &usual)?, &usual))
    });
    // A key of a few bytes is far more often a number.
    let is_cut = part == Part::Value && bytes.len() < FRAME && bytes.starts_with(&[0]);
    let cut = || Attempt {
        about: Decoding::new(Decoding::UNKNOWN),
        format: None,
        reading: Err(Unread::Damaged("it is cut short within its schema id".into())),
    };
    framed.or(failed).or_else(|| (is_cut && has_registry).then(cut))
}

fn framed(bytes: &Bytes, frame: &Frame, schema: Result<Arc<Schema>, Unread>, usual: &str) -> Attempt {
    let version = schema.as_ref().ok().and_then(|schema| schema.version(usual));
    let place = version.map(|(subject, version)| format!("{subject}/v{version}/"));
    let mut about = Decoding::new(format!("{}{}", place.unwrap_or_default(), frame.name));
    about.schema_id = if let Name::Id(id) = frame.name { Some(id) } else { None };
    (about.subject, about.version) = version.map(|(subject, version)| (subject.clone(), *version)).unzip();
    let format = schema.as_ref().ok().map(|schema| schema.format());
    Attempt {
        about,
        format,
        reading: schema.and_then(|schema| schema.read_framed(bytes, frame).map_err(Unread::Damaged)),
    }
}
