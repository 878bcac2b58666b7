use regex::bytes::{Regex, RegexBuilder};
use restante_core::Letter;
use serde::Deserialize;

/// A whole-text pattern in which `*` stands for any run of characters.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Glob(Regex);

impl Glob {
    pub fn matches(&self, text: impl AsRef<[u8]>) -> bool {
        self.0.is_match(text.as_ref())
    }

    /// Whether it matches the letter's origin topic or file, or its dead-letter topic.
    pub(crate) fn matches_topic_of(&self, letter: &Letter) -> bool {
        let topics = [letter.source(), letter.found_at.as_ref().map(|found| found.topic.as_str())];
        topics.iter().flatten().any(|topic| self.matches(topic))
    }
}

impl TryFrom<String> for Glob {
    type Error = regex::Error;

    fn try_from(glob: String) -> Result<Self, regex::Error> {
        RegexBuilder::new(&format!("^{}$", to_regex(&glob))).dot_matches_new_line(true).build().map(Self)
    }
}

pub(crate) fn to_regex(glob: &str) -> String {
    glob.split('*').map(regex::escape).collect::<Vec<_>>().join(".*")
}
