//! A `[dialect]` table to start from, guessed by the names in an unknown writer's records.

use std::collections::BTreeMap;

use restante_core::Record;

use crate::fields::{self, Kind};

/// Each key, with how the names of its place end. A place goes to the first key that it fits.
#[rustfmt::skip]
const GUESSES: [(&str, &[&str]); 12] = [
    ("trace", &["stacktrace", "stack", "traceback", "backtrace"]),
    ("type", &["errortype", "errorclass", "exceptiontype", "exceptionclass", "errorname", "classname", "fqcn"]),
    ("message", &["errormessage", "exceptionmessage", "errormsg", "reason", "error", "exception", "cause"]),
    ("topic", &["topic"]),
    ("partition", &["partition"]),
    ("offset", &["offset"]),
    ("group", &["group", "groupid"]),
    ("attempts", &["attempts", "attempt"]),
    ("retries", &["retries", "retrycount"]),
    ("failed_at", &["failedat", "errortime", "failuretime"]),
    ("key", &["originalkey", "sourcekey"]),
    ("value", &["payload", "originalvalue", "originalmessage", "originalrecord", "body"]),
];

/// Nothing unless all of the records seem to name an error or an origin.
pub fn suggest(topic: &str, records: &[Record]) -> Option<String> {
    let mut places = BTreeMap::<String, usize>::new();
    for record in records {
        let mut own = std::collections::BTreeSet::new();
        fields::of_record(record, &mut |path, field| {
            let is_near =
                path.starts_with("header.") || path.starts_with("value.") && path.matches('.').count() <= 2;
            own.extend(
                (is_near && !path.contains('*') && field.kind != Kind::Null && path.len() < 100)
                    .then(|| path.to_owned()),
            );
            own.len() < 500
        });
        own.into_iter().for_each(|path| *places.entry(path).or_default() += 1);
    }
    places.retain(|_, count| *count == records.len());
    let guess = |(key, ends): (&'static str, &[&str])| {
        let letters = |path: &str| path.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphabetic(), "");
        let is_leaf = |path: &str| {
            key == "value"
                || !places
                    .keys()
                    .any(|other| other.strip_prefix(path).is_some_and(|rest| rest.starts_with('.')))
        };
        let place = ends
            .iter()
            .find_map(|end| places.keys().find(|path| letters(path).ends_with(end) && is_leaf(path)))?
            .clone();
        places.retain(|other, _| *other != place);
        Some((key, place))
    };
    let mut found = Vec::from_iter(GUESSES.into_iter().filter_map(guess));
    let quoted = |text: &str| toml::Value::from(text).to_string();
    let detect = found.iter().find(|(key, _)| ["trace", "type", "message", "topic"].contains(key))?.1.clone();
    // Where headers tell the error, the value is the record itself.
    found.retain(|(_, place)| place.starts_with("header.") == detect.starts_with("header."));
    let lines = String::from_iter(found.iter().map(|(key, place)| format!("\n{key} = {}", quoted(place))));
    Some(format!(
        "[dialect.{}]\ndlt = {}\ndetect = [{}]{lines}",
        quoted(topic),
        quoted(topic),
        quoted(&detect)
    ))
}
