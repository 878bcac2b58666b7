use std::ops::Range;

use regex::bytes::Regex;
use restante_core::Letter;
use serde::Deserialize;

use super::builtin::Builtin;
use crate::text::Plain;
use crate::{Glob, Selector};

/// A `[[mask]]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Table")]
pub struct Rule {
    pub(super) topic: Option<String>,
    glob: Option<Glob>,
    pub(super) from: Option<Part>,
    pub(super) pattern: Option<Regex>,
    builtin: Option<Builtin>,
    pub(super) redact: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Part {
    Record(Selector),
    Label(String),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    topic: Option<String>,
    from: Option<String>,
    pattern: Option<String>,
    builtin: Option<Builtin>,
    #[serde(default)]
    redact: bool,
}

impl TryFrom<Table> for Rule {
    type Error = String;

    fn try_from(Table { topic, from, pattern, builtin, redact }: Table) -> Result<Self, String> {
        if [from.is_some(), pattern.is_some(), builtin.is_some()].iter().filter(|given| **given).count() != 1
        {
            return Err("a mask needs exactly one of `from`, `pattern` and `builtin`".into());
        }
        let part = |from: String| match from.strip_prefix("label.") {
            Some(name) => Ok(Part::Label(name.into())),
            None => from.try_into().map(Part::Record),
        };
        let pattern = pattern.as_deref().or(builtin.map(Builtin::pattern));
        Ok(Self {
            glob: topic.clone().map(Glob::try_from).transpose().map_err(|error| error.to_string())?,
            topic,
            from: from.map(part).transpose()?,
            pattern: pattern.map(Regex::new).transpose().map_err(|error| error.to_string())?,
            builtin,
            redact,
        })
    }
}

impl Rule {
    /// All that decides what it hides.
    pub(super) fn describe(&self) -> String {
        format!("{:?}", (&self.topic, &self.from, self.pattern.as_ref().map(Regex::as_str)))
    }

    pub(super) fn covers(&self, letter: &Letter) -> bool {
        self.glob.as_ref().is_none_or(|glob| glob.matches_topic_of(letter))
    }

    /// What its pattern finds, in the bytes as they are and with their escapes read.
    pub(super) fn find(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut found = Vec::from_iter(self.find_as_is(bytes));
        if self.pattern.is_some() && bytes.contains(&b'\\') {
            let plain = Plain::unescaped(bytes);
            let escaped = Vec::from_iter(self.find_as_is(&plain.bytes).map(|found| plain.source(found)));
            // As it is, a match can begin in the middle of an escape.
            found.retain(|raw| {
                escaped
                    .get(escaped.partition_point(|other| other.end <= raw.start))
                    .is_none_or(|other| other.start >= raw.end)
            });
            found.extend(escaped);
        }
        found
    }

    fn find_as_is<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = Range<usize>> + 'a {
        let found = self.pattern.iter().flat_map(|pattern| pattern.find_iter(bytes));
        found
            .filter(|found| self.builtin.is_none_or(|builtin| builtin.confirms(found.as_bytes())))
            .map(|found| found.range())
    }
}
