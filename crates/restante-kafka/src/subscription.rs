//! Which topics a consumer reads.
//!
//! Patterns are matched here, not by librdkafka or the broker: the two group protocols match differently, and neither
//! could leave out the dead-letter topics.

use regex::RegexSet;

use crate::naming::{Naming, check_name};
use crate::{Error, ErrorKind};

#[derive(Clone, Debug)]
pub(crate) struct Subscription {
    named: Vec<String>,
    patterns: RegexSet,
    naming: Naming,
    receipts: Option<String>,
}

impl Subscription {
    pub(crate) fn new(named: Vec<String>, patterns: &[String], naming: Naming) -> Result<Self, Error> {
        let wrong = |message: String| Error::new(ErrorKind::Settings, message);
        if named.is_empty() && patterns.is_empty() {
            return Err(wrong("the consumer has no topic; call `topic` or `topics_matching`".into()));
        }
        if naming.of("topic") == "topic" && naming.of("other") == "other" {
            return Err(wrong("a topic cannot be its own dead-letter topic".into()));
        }
        for topic in &named {
            let dead_letters = naming.of(topic);
            check_name(topic).and_then(|()| check_name(&dead_letters))?;
            if named.contains(&dead_letters) {
                return Err(wrong(format!(
                    "the consumer would read {dead_letters}, where it writes the dead letters of {topic}"
                )));
            }
        }
        let whole = patterns.iter().map(|pattern| format!("^(?:{pattern})$"));
        let patterns = RegexSet::new(whole).map_err(|error| wrong(error.to_string()))?;
        Ok(Self { named, patterns, naming, receipts: None })
    }

    /// No pattern takes this topic.
    pub(crate) fn except(self, receipts: Option<String>) -> Self {
        Self { receipts, ..self }
    }

    pub(crate) fn has_patterns(&self) -> bool {
        !self.patterns.is_empty()
    }

    /// The topics to read, given those that exist.
    pub(crate) fn among(&self, existing: impl Iterator<Item = String>) -> Vec<String> {
        let wanted = |name: &String| {
            let feeds_a_named_topic = self.named.contains(&self.naming.of(name));
            self.patterns.is_match(name)
                && !name.starts_with("__")
                && !self.naming.covers(name)
                && !feeds_a_named_topic
                && self.receipts.as_ref() != Some(name)
        };
        let mut topics: Vec<_> = existing.filter(wanted).chain(self.named.iter().cloned()).collect();
        topics.sort();
        topics.dedup();
        topics
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn subscription(named: &[&str], patterns: &[&str], template: &str) -> Result<Subscription, Error> {
        let owned = |names: &[&str]| names.iter().map(|name| name.to_string()).collect::<Vec<_>>();
        Subscription::new(owned(named), &owned(patterns), Naming::new(template, "billing")?)
    }

    #[test]
    fn a_pattern_matches_whole_names_and_no_dead_letter_topic() {
        let existing =
            ["orders", "orders.DLT", "dlq.billing.orders", "dead", "__consumer_offsets", "my-orders"];
        let read = |pattern, template| {
            subscription(&[], &[pattern], template).unwrap().among(existing.map(String::from).into_iter())
        };
        assert_eq!(read("^orders.*", "{topic}.DLT"), ["orders"]);
        assert_eq!(read("orders|dea", "{topic}.DLT"), ["orders"]);
        assert_eq!(read(".*", "dlq.{group}.{topic}"), ["dead", "my-orders", "orders", "orders.DLT"]);
        assert_eq!(read("d.*", "dead"), ["dlq.billing.orders"]);
    }

    #[test]
    fn settings_that_cannot_work_are_refused() {
        for (named, patterns, template, reason) in [
            (&[][..], &[][..], "{topic}.DLT", "no topic"),
            (&["orders", "orders.DLT"], &[], "{topic}.DLT", "would read orders.DLT"),
            (&["dead"], &[], "dead", "would read dead"),
            (&[], &[".*"], "{topic}", "its own dead-letter topic"),
            (&["^orders.*"], &[], "{topic}.DLT", "not a topic's name"),
            (&["orders"], &[], "{Topic}.DLT", "not a topic's name"),
            (&[], &["orders("], "{topic}.DLT", "unclosed group"),
        ] {
            let error = subscription(named, patterns, template).unwrap_err();
            assert!(error.to_string().contains(reason), "{error}");
            assert_eq!(error.kind(), ErrorKind::Settings);
        }
    }
}
