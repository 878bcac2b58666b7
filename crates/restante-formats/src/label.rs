//! Labels: business fields that rules take from a record.

use std::collections::BTreeMap;

use regex::Regex;
use restante_core::{Letter, Record};
use serde::Deserialize;

use crate::{Glob, Selector, glob};

/// A `[[label]]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Table")]
pub struct Rule {
    topic: Option<Glob>,
    from: Selector,
    /// Each named group is a label.
    pattern: Regex,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    topic: Option<Glob>,
    from: Selector,
    name: Option<String>,
    pattern: Option<String>,
}

impl TryFrom<Table> for Rule {
    type Error = String;

    fn try_from(Table { topic, from, name, pattern }: Table) -> Result<Self, String> {
        let regex = match (name, pattern) {
            (Some(name), None) => group(&name, ".+")?,
            (None, Some(pattern)) => pattern_regex(&pattern)?,
            _ => return Err("a label rule needs either `name` or `pattern`".into()),
        };
        let pattern = Regex::new(&format!("(?s)^{regex}$")).map_err(|error| error.to_string())?;
        Ok(Self { topic, from, pattern })
    }
}

impl Rule {
    pub(crate) fn from(&self) -> &Selector {
        &self.from
    }

    /// The labels that it can give.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.pattern.capture_names().flatten()
    }
}

fn group(name: &str, body: &str) -> Result<String, String> {
    if !name.starts_with(char::is_alphabetic)
        || !name.chars().all(|c| c.is_alphanumeric() || "_.".contains(c))
    {
        return Err(format!("the label name `{name}` must be a letter, then letters, digits, `_` or `.`"));
    }
    Ok(format!("(?<{name}>{body})"))
}

fn pattern_regex(pattern: &str) -> Result<String, String> {
    let refusal = || format!("the pattern `{pattern}` needs a {{name}}, and a `}}` for each `{{`");
    let (start, rest) = pattern.split_once('{').ok_or_else(refusal)?;
    rest.split('{').try_fold(glob::to_regex(start), |regex, part| {
        let (name, literal) = part.split_once('}').ok_or_else(refusal)?;
        Ok(regex + &group(name, "[^/]+")? + &glob::to_regex(literal))
    })
}

/// The letter's own labels, and those that the rules add. The first to give a name wins.
pub fn labels(rules: &[Rule], letter: &Letter) -> BTreeMap<String, String> {
    let mut labels = letter.labels.clone();
    let applies = |glob: &Glob| glob.matches_topic_of(letter);
    let record = letter.readable();
    for rule in rules.iter().filter(|rule| rule.topic.as_ref().is_none_or(applies)) {
        let Some(text) = rule.from.text(&record).filter(|_| !is_undecoded(&rule.from, letter)) else {
            continue;
        };
        let Some(found) = rule.pattern.captures(&text) else { continue };
        for name in rule.names() {
            labels.entry(name.into()).or_insert_with(|| found[name].into());
        }
    }
    labels
}

/// Whether the part is yet to be decoded. Its bytes would make a label of nonsense.
fn is_undecoded(from: &Selector, letter: &Letter) -> bool {
    let decoding = letter.decoded.as_ref().and_then(|decoded| match from {
        Selector::Key(_) => decoded.key.as_ref(),
        Selector::Value(_) => decoded.value.as_ref(),
        Selector::Header(_) => None,
    });
    decoding.is_some_and(|decoding| decoding.waiting)
}

/// The trace id in a W3C `traceparent` header.
pub fn trace_id(record: &Record) -> Option<String> {
    let id = str::from_utf8(record.header("traceparent")?).ok()?.split('-').nth(1)?;
    (id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| id.into())
}

#[cfg(test)]
mod tests {
    use restante_core::{Failure, KafkaOrigin, Origin};

    use super::*;

    fn rule(toml: &str) -> Result<Rule, toml::de::Error> {
        toml::from_str(toml)
    }

    #[test]
    fn rules_take_labels_from_key_header_path_and_pattern() {
        let value = r#"{"topic": "iot/d-17/telemetry", "payload": "{\"firmware\": \"1.2\"}"}"#;
        let record = Record::new(value).with_key("o-1").with_header("tenant", "acme");
        let mut letter = Letter::new("ingest", record, Failure::new("m"));
        letter.origin = Some(Origin::Kafka(KafkaOrigin::new("iot.raw", 0, 0)));
        letter.labels.insert("tenant".into(), "given".into());
        let rules = [
            "topic = 'iot.*'\nfrom = 'value.topic'\npattern = 'iot/{device_id}/{kind}'",
            "name = 'firmware'\nfrom = 'value.payload.firmware'",
            "name = 'tenant'\nfrom = 'header.tenant'",
            "name = 'order_id'\nfrom = 'key'",
            "topic = 'order.*'\nname = 'elsewhere'\nfrom = 'key'",
        ];
        let found = labels(&rules.map(|toml| rule(toml).unwrap()), &letter);
        let expected = [
            ("device_id", "d-17"),
            ("firmware", "1.2"),
            ("kind", "telemetry"),
            ("order_id", "o-1"),
            ("tenant", "given"),
        ];
        assert!(found.iter().map(|(name, value)| (name.as_str(), value.as_str())).eq(expected), "{found:?}");
    }

    #[test]
    fn a_rule_that_cannot_work_is_refused() {
        for toml in [
            "from = 'key'",
            "from = 'body'\nname = 'a'",
            "from = 'key'\npattern = 'a/{b'",
            "from = 'key'\nname = 'a b'",
        ] {
            assert!(rule(toml).is_err(), "{toml}");
        }
    }
}
