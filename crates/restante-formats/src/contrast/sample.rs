//! One record, as far as it can be compared with others.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use restante_core::Record;

use crate::fields::{self, ANY, Field, Kind};
use crate::mask::MASKED;

const MOST_FIELDS: usize = 1000;
const LONGEST_VALUE: usize = 120;
const LONGEST_PATH: usize = 200;

#[derive(Default)]
pub struct Sample {
    pub(super) fields: BTreeMap<String, Seen>,
    /// Whether it has more fields than were looked at.
    is_cut: bool,
}

/// What one record has at one path.
#[derive(Default)]
pub(super) struct Seen {
    count: usize,
    /// How many of them are objects that are not cut short.
    objects: usize,
    pub(super) types: BTreeSet<&'static str>,
    pub(super) values: BTreeSet<(String, Kind)>,
    pub(super) shapes: BTreeSet<String>,
    pub(super) numbers: Vec<f64>,
}

impl Sample {
    /// Of a record that is decoded and masked.
    pub fn of(record: &Record) -> Self {
        let (mut sample, mut room) = (Self::default(), MOST_FIELDS);
        fields::of_record(record, &mut |path, field| {
            sample.is_cut |= room == 0;
            room = room.saturating_sub(1);
            if !sample.is_cut && path.len() <= LONGEST_PATH && !path.contains(MASKED) {
                sample.see(path, field);
            }
            !sample.is_cut
        });
        sample
    }

    /// Adds what is not in the record, such as its partition.
    #[must_use]
    pub fn with(mut self, name: &str, value: Option<String>) -> Self {
        if let Some(value) = value {
            let kind = if name == "partition" { Kind::Number } else { Kind::Text };
            self.fields.entry(name.into()).or_default().values.insert((value, kind));
        }
        self
    }

    fn see(&mut self, path: &str, field: Field<'_>) {
        let (seen, text) = (self.fields.entry(path.into()).or_default(), field.text());
        seen.count += 1;
        seen.objects += usize::from(field.kind == Kind::Object && field.is_whole);
        let is_empty = || field.kind == Kind::Array && fields::members(field.raw).next().is_none();
        let text = str::from_utf8(&text).ok().filter(|text| !text.contains('\0'));
        if field.kind < Kind::Object && text.is_some_and(|text| text.contains(MASKED)) {
            return;
        }
        seen.types.insert(match field.kind {
            _ if !field.is_whole => "cut short",
            Kind::Text if text.is_none() => "bytes",
            kind => kind.into(),
        });
        let is_scalar = field.kind > Kind::Null && field.kind < Kind::Object;
        let Some(text) = text.filter(|text| text.len() <= LONGEST_VALUE && (is_scalar || is_empty())) else {
            return;
        };
        seen.values.insert((text.into(), field.kind));
        match field.kind {
            Kind::Number => seen.numbers.extend(field.number()),
            Kind::String | Kind::Text => _ = seen.shapes.insert(shape(text)),
            _ => {}
        }
    }

    /// Whether an object that could have the field has not.
    pub(super) fn lacks(&self, path: &str, parent: &str) -> bool {
        let count = self.fields.get(path).map(|seen| seen.count);
        match parent {
            _ if self.is_cut => false,
            _ if !path.contains('.') || path.starts_with("header.") => count.is_none(),
            _ => {
                !path.ends_with(ANY)
                    && self.fields.get(parent).is_some_and(|parent| parent.objects > count.unwrap_or(0))
            }
        }
    }
}

/// Each digit as `9`, and each word as `A`, `a` or `Aa`.
fn shape(text: &str) -> String {
    let mut shape = String::new();
    for c in text.chars() {
        match c {
            _ if c.is_numeric() => shape.push('9'),
            _ if c.is_uppercase() => shape.extend((!shape.ends_with('A')).then_some('A')),
            _ if c.is_alphabetic() => shape.extend((!shape.ends_with('a')).then_some('a')),
            _ => shape.push(c),
        }
    }
    shape
}

/// A date, a time of day, or a count of seconds or their parts since 1970.
pub(super) fn is_time(path: &str, text: &str) -> bool {
    static TIME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)\b(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d:\d\d:\d\d)|^(1[2-9]|20)\d{8}(\d{3}){0,3}(\.\d+)?$|^20\d\d[01]\d[0-3]\d$")
            .expect("the pattern is a constant")
    });
    let name = path.rsplit('.').next().unwrap_or_default();
    let is_named = ["time", "timestamp", "date", "_at", "_ts"]
        .iter()
        .any(|end| name.to_ascii_lowercase().ends_with(end))
        || name.ends_with("At");
    TIME.is_match(text) || is_named && text.starts_with(|c: char| c.is_ascii_digit()) && text.len() > 4
}
