use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

/// A letter's place in the list of the newest. Letters that arrive meanwhile do not move it.
#[derive(Clone, Copy, Debug)]
pub struct Cursor {
    pub(crate) failed_at: i64,
    pub(crate) seq: i64,
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.failed_at, self.seq)
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts = text.split_once('.').and_then(|(at, seq)| at.parse().ok().zip(seq.parse().ok()));
        let refusal = || Error::Query("the cursor is not the `next` of an earlier page".into());
        parts.map(|(failed_at, seq)| Self { failed_at, seq }).ok_or_else(refusal)
    }
}
