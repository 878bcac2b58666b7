//! Tests of text, on one field or on one whole letter.

use std::borrow::Cow;

use restante_core::{Letter, Record};
use restante_formats::fields::{Field, Kind};
use restante_formats::label;
use restante_formats::mask::MASKED;
use restante_formats::text::{Needle, Plain, fold};

use super::{Pattern, Test, View, Wanted};

/// Of the text around a search's match.
const LONGEST_SHOWN: usize = 40;

impl Wanted {
    pub(super) fn matches(&self, field: Field<'_>) -> bool {
        match self {
            Self::Range(range) => field.number().is_some_and(|number| range.contains(&number)),
            Self::Text(pattern, _) if pattern.takes_all() => field.kind != Kind::Null,
            Self::Text(_, Some(number)) if field.kind == Kind::Number => field.number() == Some(*number),
            Self::Text(pattern, _) => {
                field.kind < Kind::Object && pattern.matches(&String::from_utf8_lossy(&fold(&field.text())))
            }
        }
    }

    /// The longest text that a matching field must have.
    pub(super) fn literal(&self) -> Option<&str> {
        let Self::Text(Pattern(parts), None) = self else { return None };
        parts.iter().map(String::as_str).max_by_key(|part| part.len())
    }
}

impl Pattern {
    pub(super) fn takes_all(&self) -> bool {
        self.0.len() > 1 && self.0.iter().all(String::is_empty)
    }
}

/// What stands for hidden text must match nothing, or a match would tell of what it hides.
fn blinded(bytes: &[u8]) -> Cow<'_, [u8]> {
    match str::from_utf8(bytes) {
        Ok(text) if text.contains(MASKED) => text.replace(MASKED, "\u{fffe}").into_bytes().into(),
        _ => bytes.into(),
    }
}

impl Test {
    /// The text by which it takes the letter, if it does. For the masked view, the letter has been masked.
    pub(super) fn matched(&self, letter: &Letter, view: Option<&View>) -> Option<String> {
        let is_erasure = matches!(view, Some(View::Erasure(_)));
        let seen =
            |bytes| if matches!(view, Some(View::Masked)) { blinded(bytes) } else { Cow::Borrowed(bytes) };
        let readable = letter.readable();
        let mut records = [&*readable]
            .into_iter()
            .chain(letter.original.as_deref().filter(|_| is_erasure || readable.value.is_none()));
        let lossy = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let is_any = |patterns: &[Pattern], text: &[u8]| {
            let text = lossy(&blinded(text));
            patterns.iter().any(|pattern| pattern.matches(&text))
        };
        match self {
            Self::Search(needle, _) => {
                texts(letter, &readable, is_erasure).into_iter().find_map(|text| around(needle, &seen(text)))
            }
            Self::Key(patterns) => records
                .filter_map(|record| record.key.as_deref())
                .find(|key| is_any(patterns, key))
                .map(lossy),
            Self::Label(name, patterns) => {
                let mut values = Vec::from_iter(letter.labels.get(name).cloned());
                if let Some(View::Erasure(rules)) = view {
                    let mut bare = letter.clone();
                    bare.labels.clear();
                    values.extend(label::labels(rules, &bare).remove(name));
                    if let Some(original) = bare.original.take() {
                        (bare.record, bare.decoded) = (*original, None);
                        values.extend(label::labels(rules, &bare).remove(name));
                    }
                }
                values.into_iter().find(|value| is_any(patterns, value.as_bytes()))
            }
            Self::Path(selector, wanted) => records.find_map(|record| {
                let mut found = None;
                selector.any(record, &mut |field| {
                    let raw = if matches!(view, Some(View::Masked)) {
                        blinded(field.raw)
                    } else {
                        field.raw.into()
                    };
                    found = wanted
                        .iter()
                        .any(|wanted| wanted.matches(Field { raw: &raw, ..field }))
                        .then(|| lossy(&field.text()));
                    found.is_some()
                });
                found
            }),
            _ => None,
        }
    }
}

/// What a search sees. An erasure also sees headers, labels and undecoded bytes.
fn texts<'l>(letter: &'l Letter, readable: &'l Record, is_erasure: bool) -> Vec<&'l [u8]> {
    let records =
        [readable].into_iter().chain(letter.original.as_deref()).chain(is_erasure.then_some(&letter.record));
    let mut texts = Vec::from_iter(
        records.clone().flat_map(|record| [&record.key, &record.value]).flatten().map(|bytes| &bytes[..]),
    );
    let failure = &letter.failure;
    let links = failure.chain.iter().flat_map(|link| link.r#type.iter().chain([&link.message]));
    texts.extend(
        [&failure.message]
            .into_iter()
            .chain(&failure.r#type)
            .chain(links)
            .chain(&failure.trace)
            .map(String::as_bytes),
    );
    if is_erasure {
        let headers = records
            .flat_map(|record| &record.headers)
            .chain(letter.found_at.iter().flat_map(|found| &found.headers));
        texts.extend(
            headers
                .filter_map(|header| header.value.as_deref())
                .chain(letter.labels.values().map(String::as_bytes)),
        );
    }
    texts
}

/// The first match, with the rest of its word or address.
fn around(needle: &Needle, text: &[u8]) -> Option<String> {
    let found = needle.find(text).into_iter().next()?;
    let joins = |byte: &&u8| byte.is_ascii_alphanumeric() || b"-_.@+".contains(byte);
    let before = text[..found.start].iter().rev().take(LONGEST_SHOWN).take_while(joins).count();
    let after = text.get(found.end..)?.iter().take(LONGEST_SHOWN).take_while(joins).count();
    Some(
        String::from_utf8_lossy(&Plain::unescaped(&text[found.start - before..found.end + after]).bytes)
            .trim_end_matches('.')
            .into(),
    )
}
