//! Masks: rules that hide personal data in what is shown or sent. The stored letter stays whole unless a rule
//! redacts it.

mod broken;
mod builtin;
mod decoded;
mod hider;
mod path;
mod restore;
mod rule;
mod secrets;

use std::borrow::Cow;
use std::collections::BTreeSet;

use hider::{Hider, hide};
use restante_core::{Bytes, Header, Incomplete, Letter};
pub use restore::restore;
use rule::Part;
pub use rule::Rule;

use crate::{Selector, label};

/// What stands for hidden text.
pub const MASKED: &str = "[masked]";

type Secrets = BTreeSet<Vec<u8>>;

#[derive(Clone, Debug, Default)]
pub struct Masks {
    rules: Vec<Rule>,
    /// Labels that are taken from a masked part, or that a rule names.
    labels: BTreeSet<String>,
    /// Labels that are taken from the key, which often repeats a field that a rule names.
    of_key: BTreeSet<String>,
}

impl Masks {
    pub fn new(rules: Vec<Rule>, labels: &[label::Rule]) -> Self {
        let named = rules.iter().filter_map(|rule| match &rule.from {
            Some(Part::Label(name)) => Some(name.clone()),
            _ => None,
        });
        let masks = Self { labels: named.collect(), rules, of_key: BTreeSet::new() };
        masks.with_labels(labels.iter().flat_map(|label| label.names().map(|name| (name, label.from()))))
    }

    /// Knows these labels too, each with the part that it is taken from.
    #[must_use]
    pub fn with_labels<'a>(mut self, labels: impl Iterator<Item = (&'a str, &'a Selector)>) -> Self {
        for (name, from) in labels {
            for part in self.rules.iter().filter_map(|rule| rule.from.as_ref()) {
                if matches!(part, Part::Record(masked) if overlap(from, masked)) {
                    self.labels.insert(name.into());
                } else if matches!(from, Selector::Key(_)) {
                    self.of_key.insert(name.into());
                }
            }
        }
        self
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// It changes when they would hide something else. Nothing if there are none.
    pub fn description(&self) -> Option<String> {
        (!self.is_empty())
            .then(|| self.rules.iter().map(Rule::describe).chain(self.labels.iter().cloned()).collect())
    }

    /// The topics that rules are confined to; nothing if a rule covers every letter.
    pub fn topics(&self) -> Option<Vec<&str>> {
        self.rules.iter().map(|rule| rule.topic.as_deref()).collect()
    }

    /// Whether a rule covers the letter, whether or not it finds anything there.
    pub fn cover(&self, letter: &Letter) -> bool {
        self.rules.iter().any(|rule| rule.covers(letter))
    }

    /// Whether a rule that redacts covers the letter.
    pub fn redacts(&self, letter: &Letter) -> bool {
        self.rules.iter().any(|rule| rule.redact && rule.covers(letter))
    }

    /// Whether keys may hold hidden text. A key often repeats a field that a rule names, and is then hidden with it.
    pub fn hide_key(&self) -> bool {
        self.rules.iter().any(|rule| rule.from.is_some())
    }

    /// Whether a rule names the label, or the part of the record that it is taken from.
    pub fn hide_label(&self, name: &str) -> bool {
        self.labels.contains(name)
    }

    /// Whether the label's values, apart from their letters, may be text that a rule hides.
    pub fn hide_values_of(&self, name: &str) -> bool {
        self.hide_label(name) || self.of_key.contains(name)
    }

    /// Text that belongs to no one letter, with what the patterns find hidden.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let found = self.rules.iter().flat_map(|rule| rule.find(text.as_bytes()));
        match hide(text.as_bytes(), found.collect()) {
            Some(hidden) => String::from_utf8_lossy(&hidden).into_owned().into(),
            None => text.into(),
        }
    }

    /// A label's value, apart from its letter.
    pub fn label<'a>(&self, name: &str, value: &'a str) -> Cow<'a, str> {
        if self.labels.contains(name) { MASKED.into() } else { self.text(value) }
    }

    /// Hides what the rules name, and the same text wherever else the letter has it.
    pub fn letter(&self, letter: &mut Letter) {
        let rules: Vec<_> = self.rules.iter().filter(|rule| rule.covers(letter)).collect();
        if rules.is_empty() {
            return;
        }
        apply(&rules, letter);
        for (_, value) in letter.labels.iter_mut().filter(|(name, _)| self.labels.contains(*name)) {
            *value = MASKED.into();
        }
        drop_wrapping(letter);
    }

    /// The letter's root message, masked as it is when the letter is shown.
    pub fn message<'a>(&self, letter: &'a Letter) -> Cow<'a, str> {
        if !self.cover(letter) {
            return letter.failure.message.as_str().into();
        }
        let failure = restante_core::Failure::new(&letter.failure.message);
        let mut bare = Letter::new("", letter.record.clone(), failure);
        bare.labels.clone_from(&letter.labels);
        bare.decoded.clone_from(&letter.decoded);
        apply(&Vec::from_iter(self.rules.iter().filter(|rule| rule.covers(letter))), &mut bare);
        bare.failure.message.into()
    }

    /// Text that was made of the letter's message, such as its cause's, without the words that are hidden there.
    pub fn made_of(&self, letter: &Letter, text: &str) -> String {
        let (mut quoting, masked) = (letter.clone(), self.message(letter));
        quoting.failure.message = text.into();
        let text = self.message(&quoting).into_owned();
        if masked == letter.failure.message {
            return text;
        }
        let words = |text| BTreeSet::from_iter(str::split(text, |c: char| !c.is_alphanumeric()));
        let hidden = &words(&letter.failure.message) - &words(&masked);
        let shown = text.split_inclusive(|c: char| !c.is_alphanumeric()).map(|piece| {
            let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric());
            if !word.is_empty() && hidden.contains(word) {
                format!("{MASKED}{}", &piece[word.len()..])
            } else {
                piece.into()
            }
        });
        shown.collect()
    }

    /// Applies the rules that redact. A letter that Kafka could not give back is left whole.
    pub fn redact(&self, letter: &mut Letter) {
        let rules: Vec<_> = self.rules.iter().filter(|rule| rule.redact && rule.covers(letter)).collect();
        if rules.is_empty() || letter.kafka_origin().is_none_or(|origin| origin.position().is_none()) {
            return;
        }
        letter.original = None;
        let before = letter.clone();
        decoded::give_up_waiting(letter);
        apply(&rules, letter);
        if *letter != before {
            drop_wrapping(letter);
            letter.incomplete.get_or_insert(Incomplete::Redacted);
        }
    }
}

/// What a dialect had wrapped the record in holds it again, perhaps as base64; and so does a kept original.
fn drop_wrapping(letter: &mut Letter) {
    letter.original = None;
    if let Some(found) = &mut letter.found_at {
        (found.key, found.value) = (None, None);
    }
}

fn overlap(a: &Selector, b: &Selector) -> bool {
    match (a, b) {
        (Selector::Key(a), Selector::Key(b)) | (Selector::Value(a), Selector::Value(b)) => {
            a.iter().zip(b).all(|(a, b)| a == b || b == crate::fields::ANY)
        }
        (Selector::Header(a), Selector::Header(b)) => a.eq_ignore_ascii_case(b),
        _ => false,
    }
}

fn apply(rules: &[&Rule], letter: &mut Letter) {
    let mut secrets = Secrets::new();
    let parts = || rules.iter().filter_map(|rule| rule.from.as_ref());
    let hide_all_of = |part, letter: &mut Letter, secrets: &mut Secrets| {
        hide_part(part, letter, secrets);
        decoded::hide_part(part, letter, secrets);
    };
    // Each from the letter as it is: hiding one field of broken JSON takes the others with it.
    parts().for_each(|part| hide_all_of(part, &mut letter.clone(), &mut secrets));
    parts().for_each(|part| hide_all_of(part, letter, &mut Secrets::new()));
    let hider = Hider::new(rules, secrets);
    decoded::hide_text(letter, |json| hider.hide_in_record(json));
    let Letter { record, found_at, failure, labels, history, .. } = letter;
    for bytes in [&mut record.key, &mut record.value].into_iter().flatten() {
        *bytes = hider.hide_in_record(bytes).map_or_else(|| bytes.clone(), Bytes::from);
    }
    let headers = record.headers.iter_mut().chain(found_at.iter_mut().flat_map(|found| &mut found.headers));
    for bytes in headers.flat_map(|header| &mut header.value) {
        *bytes = hider.hide(bytes).map_or_else(|| bytes.clone(), Bytes::from);
    }
    let texts = [&mut failure.message].into_iter().chain(&mut failure.trace).chain(labels.values_mut());
    let links = failure.chain.iter_mut().map(|link| &mut link.message);
    for text in texts.chain(links).chain(history.iter_mut().flat_map(|event| &mut event.detail)) {
        if let Some(new) = hider.hide(text.as_bytes()) {
            *text = String::from_utf8_lossy(&new).into_owned();
        }
    }
}

fn hide_part(part: &Part, letter: &mut Letter, secrets: &mut Secrets) {
    let mut hide_at = |bytes: &mut Option<Bytes>, path: &[String]| {
        if let Some(new) = bytes.as_deref().and_then(|bytes| path::hide(bytes, path, secrets)) {
            *bytes = Some(new.into());
        }
    };
    match part {
        Part::Record(Selector::Key(path)) => hide_at(&mut letter.record.key, path),
        Part::Record(Selector::Value(path)) => hide_at(&mut letter.record.value, path),
        Part::Record(Selector::Header(name)) => {
            let named = |header: &&mut Header| header.name.eq_ignore_ascii_case(name.as_bytes());
            let own = letter.found_at.iter_mut().flat_map(|found| &mut found.headers);
            for header in letter.record.headers.iter_mut().chain(own).filter(named) {
                hide_at(&mut header.value, &[]);
            }
        }
        Part::Label(name) => {
            let value = letter.labels.get_mut(name);
            secrets.extend(value.map(|value| std::mem::replace(value, MASKED.into()).into_bytes()));
        }
    }
}

#[cfg(test)]
mod tests;
