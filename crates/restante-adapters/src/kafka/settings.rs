use std::str::FromStr;

use regex::Regex;
use restante_core::replay::RECEIPTS_TOPIC;
use restante_formats::topic;
use serde::Deserialize;

/// `[collect]`: which topics are dead-letter topics.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Collect {
    /// Replaces the usual names.
    pub topics: Names,
    /// Adds to `topics`.
    pub include: Vec<Names>,
    pub exclude: Vec<Names>,
    /// Where positions are copied for lag monitors.
    pub group: Option<String>,
    /// Where consumers write their receipts.
    pub receipts: String,
    /// Object stores that dead-letter chains write to.
    pub stores: Vec<crate::Address>,
}

impl Default for Collect {
    fn default() -> Self {
        let topics = topic::DEAD_LETTER_NAMES.parse().expect("a test compiles this pattern");
        Self {
            topics,
            include: Vec::new(),
            exclude: Vec::new(),
            group: None,
            receipts: RECEIPTS_TOPIC.into(),
            stores: Vec::new(),
        }
    }
}

impl Collect {
    pub fn takes(&self, topic: &str) -> bool {
        let matches = |names: &Names| names.0.is_match(topic);
        (matches(&self.topics) || self.include.iter().any(matches))
            && !self.exclude.iter().any(matches)
            && !topic::is_internal(topic)
            && topic != self.receipts
    }

    pub(crate) fn is_dead_letter_topic_of(&self, source: &str, name: &str) -> bool {
        name.starts_with(source) && topic::without_suffix(name) == Some(source) && self.takes(name)
    }

    /// Whether a pattern spells the name out, as `^name$` and `^(name|other)$` do.
    pub(crate) fn names_exactly(&self, topic: &str) -> bool {
        self.spelled().any(|name| name == topic)
    }

    /// Whether `topics` is as it comes.
    pub(crate) fn is_usual(&self) -> bool {
        self.topics.0.as_str() == topic::DEAD_LETTER_NAMES
    }

    /// Whether the patterns leave a queue or stream in, that has been found to hold dead letters.
    pub(crate) fn allows(&self, name: &str) -> bool {
        if self.is_usual() { !self.excludes(name) } else { self.takes(name) }
    }

    /// Whether a pattern that the user has given matches.
    pub(crate) fn asks_for(&self, name: &str) -> bool {
        let mut given = self.include.iter().chain((!self.is_usual()).then_some(&self.topics));
        given.any(|names| names.0.is_match(name)) && !self.excludes(name)
    }

    fn excludes(&self, name: &str) -> bool {
        self.exclude.iter().any(|names| names.0.is_match(name))
    }

    pub(crate) fn spelled(&self) -> impl Iterator<Item = String> {
        let patterns = self.include.iter().chain([&self.topics]).map(|names| names.0.as_str());
        let spelled = patterns.filter_map(|pattern| pattern.strip_prefix('^')?.strip_suffix('$'));
        spelled.flat_map(|names| names.split('|')).map(|name| name.replace(['^', '$', '(', ')', '\\'], ""))
    }
}

/// A regular expression that is looked for anywhere in a topic's name.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Names(Regex);

impl FromStr for Names {
    type Err = regex::Error;

    fn from_str(text: &str) -> Result<Self, regex::Error> {
        Regex::new(text).map(Self)
    }
}

impl TryFrom<String> for Names {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<Self, regex::Error> {
        text.parse()
    }
}
