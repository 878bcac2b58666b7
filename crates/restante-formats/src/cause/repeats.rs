//! Where a message repeats its record.

use std::ops::Range;

use restante_core::Record;
use serde::de::IgnoredAny;

use super::words::{is_identifier, is_letter};
use crate::fields::{self, Kind};

/// Of a record. An error seldom quotes what lies further on.
const MOST_VALUES: usize = 1000;
const MOST_BYTES: usize = 64 << 10;

/// A record's values, each with its field's name.
pub(super) struct Values<'a> {
    record: &'a Record,
    text: String,
    /// The places in `text` of the name and the value, and whether that is a number.
    all: Vec<(Range<usize>, Range<usize>, bool)>,
}

pub(super) struct Repeat<'a> {
    pub(super) at: Range<usize>,
    pub(super) name: &'a str,
}

impl<'a> Values<'a> {
    pub(super) fn of(record: &'a Record) -> Self {
        let (mut text, mut all) = (String::with_capacity(512), Vec::with_capacity(16));
        fields::of_record(record, &mut |path, field| {
            let value = Some(field)
                .filter(|field| {
                    (Kind::Number..Kind::Object).contains(&field.kind) && field.raw.len() < MOST_BYTES
                })
                .map(|field| field.text());
            if let Some(value) = value
                .as_deref()
                .and_then(|value| str::from_utf8(value).ok())
                .map(str::trim)
                .filter(|value| !value.is_empty())
            {
                let (start, name) = (text.len(), path.strip_prefix("value.").unwrap_or(path));
                text.extend([name, value]);
                all.push((
                    start..start + name.len(),
                    start + name.len()..text.len(),
                    field.kind == Kind::Number,
                ));
            }
            all.len() < MOST_VALUES && text.len() < MOST_BYTES
        });
        Self { record, text, all }
    }

    fn each(&self, are_numbers: bool) -> impl Iterator<Item = (&str, &str)> {
        self.all
            .iter()
            .filter(move |(.., is_number)| *is_number == are_numbers)
            .map(|(name, value, _)| (&self.text[name.clone()], &self.text[value.clone()]))
    }

    pub(super) fn has(&self, text: &str) -> bool {
        self.each(false).any(|(_, value)| value == text)
    }

    /// Whether the word leads into the record, as `items.0.sku` and `#/items/0/sku` do.
    pub(super) fn is_path(&self, word: &str) -> bool {
        let mut steps = word.trim_start_matches(['#', '$', '.', '/']).split(['.', '/']);
        let is_field = |first: &str| {
            self.all.iter().any(|(name, ..)| self.text[name.clone()].split('.').next() == Some(first))
        };
        steps.next().is_some_and(is_field)
            && steps.all(|step| is_identifier(step) || step.len() < 5 && step.parse::<u16>().is_ok())
    }

    /// The name of the one field that has this number.
    pub(super) fn number(&self, word: &str) -> Option<&str> {
        let mut names =
            self.each(true).filter(|(_, value)| *value == word && word.len() > 1).map(|(name, _)| name);
        names.next().filter(|_| names.next().is_none())
    }

    /// In order, and the longer of two that overlap.
    pub(super) fn repeats(&self, message: &str) -> Vec<Repeat<'_>> {
        let mut found = Vec::new();
        for (name, value) in self
            .each(false)
            .filter(|(_, value)| message.contains(value) && value.chars().any(char::is_alphanumeric))
        {
            // A short one could be any little word.
            let is_distinct =
                value.len() > 2 || value.len() == 2 && !value.bytes().all(|byte| byte.is_ascii_lowercase());
            let is_repeat = |at: &Range<usize>| {
                let (before, after) = (&message[..at.start], &message[at.end..]);
                let is_joined = before.ends_with(is_letter) && value.starts_with(is_letter)
                    || after.starts_with(is_letter) && value.ends_with(is_letter);
                let is_last = after.is_empty() && before.ends_with(['.', ' ']);
                !is_joined && (is_distinct || is_last || before.ends_with(['=', '/', '(', '[']))
            };
            let places = message.match_indices(value).map(|(at, _)| at..at + value.len()).filter(is_repeat);
            found.extend(places.take(16).map(|at| Repeat { at, name }));
        }
        found.sort_by_key(|repeat| (repeat.at.start, std::cmp::Reverse(repeat.at.end)));
        let mut end = 0;
        found.retain(|repeat| {
            repeat.at.start >= end && {
                end = repeat.at.end;
                true
            }
        });
        found.retain(|repeat| !self.is_listed(message, &repeat.at));
        found
    }

    /// Whether it is one of the choices in `A, B, C`, of which the record happens to have one.
    pub(super) fn is_listed(&self, message: &str, at: &Range<usize>) -> bool {
        let is_of_list = |c: char| is_letter(c) || ",| \"'".contains(c);
        let (before, after) = (
            message[..at.start].trim_end_matches(is_of_list),
            message[at.end..].trim_start_matches(is_of_list),
        );
        let (own, list) = (&message[at.clone()], &message[before.len()..message.len() - after.len()]);
        let is_like = |word: &&str| {
            is_identifier(word) && word.contains(char::is_lowercase) == own.contains(char::is_lowercase)
        };
        let last = list.matches([',', '|']).count();
        let items = list.split([',', '|']).enumerate().filter_map(|(index, item)| {
            let mut words = item.split([' ', '"', '\'']).filter(|word| !word.is_empty());
            if index == 0 {
                words.next_back()
            } else {
                words.next().filter(|_| index == last || words.next().is_none())
            }
        });
        let (owns, others): (Vec<_>, Vec<_>) = items
            .filter(is_like)
            .partition(|item| self.each(false).any(|(_, value)| value.eq_ignore_ascii_case(item)));
        owns == [own] && others.len() >= 2 && others.len() == last
    }

    /// The name of the field that a quotation is from: all of it in any case, or a part.
    pub(super) fn quoted(&self, text: &str) -> Option<&str> {
        let part = text.trim_end_matches(['.', '…']);
        if part.is_empty() || ["null", "true", "false"].contains(&part) {
            return None;
        }
        let is_part = |value: &str| {
            part.len() > 2
                && (!is_identifier(part) || part.starts_with(char::is_uppercase) && value.starts_with(part))
                && value.contains(part)
        };
        let whole = self.each(false).find(|(_, value)| value.eq_ignore_ascii_case(text));
        whole.or_else(|| self.each(false).find(|(_, value)| is_part(value))).map(|(name, _)| name).or_else(
            || {
                // What is no JSON has no fields, so any part of it is data.
                let value = self.record.value.as_deref()?;
                let has_it = part.chars().any(char::is_alphanumeric)
                    && memchr::memmem::find(&value[..value.len().min(MOST_BYTES)], part.as_bytes()).is_some();
                (has_it && serde_json::from_slice::<IgnoredAny>(value).is_err()).then_some("value")
            },
        )
    }
}
