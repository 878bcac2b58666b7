//! What reading must remember of a file, to go on in its middle. Checkpoints hold it.

use serde::{Deserialize, Serialize};

use crate::source::lines::Mark;
use crate::stage::container::Stream;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::source) struct Layout {
    pub(super) header: Option<Header>,
    /// A web server writes a new one when its fields change.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) later_headers: Vec<Header>,
    /// Whether it holds JSON arrays or indented values, and not a record on each line.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_document: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) cut_lines: Vec<CutLine>,
}

/// The header of a CSV file, and the offset after it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Header {
    pub(super) text: String,
    pub(super) end: u64,
}

/// A container's line whose beginning has become a letter, so that its later parts are no record either.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct CutLine {
    pub(super) stream: Stream,
    /// The offsets of the letter's last part, and of the line's last, once that has come.
    pub(super) after: u64,
    pub(super) last: Option<u64>,
}

impl Layout {
    /// Without the headers that reading from here will meet again.
    pub(super) fn before(mut self, at: Mark) -> Self {
        self.header.take_if(|header| header.end > at.offset);
        self.later_headers.retain(|header| header.end <= at.offset);
        self
    }

    pub(super) fn last_header(&self) -> Option<&str> {
        self.later_headers.last().or(self.header.as_ref()).map(|header| header.text.as_str())
    }

    pub(super) fn add_header(&mut self, header: Header) {
        match self.last_header() {
            None => self.header = Some(header),
            Some(last) if last == header.text => {}
            Some(_) => self.later_headers.push(header),
        }
    }
}
