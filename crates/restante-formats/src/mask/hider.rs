//! Hiding, in any text of one letter, what its rules have hidden in its fields and what their patterns find.

use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};
use serde::de::IgnoredAny;

use super::rule::Rule;
use super::{MASKED, Secrets};
use crate::text::Plain;

/// Hiding shorter text wherever it recurs would garble the letter, and such text identifies nobody.
const SHORTEST_SECRET: usize = 3;

pub(super) struct Hider<'a> {
    rules: &'a [&'a Rule],
    /// The secrets as they are, and in lower case.
    secrets: Option<[AhoCorasick; 2]>,
}

impl<'a> Hider<'a> {
    pub(super) fn new(rules: &'a [&'a Rule], mut secrets: Secrets) -> Self {
        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        // It fails only past billions of bytes, which no letter has.
        let build = |secrets: Vec<Vec<u8>>| {
            let mut builder = AhoCorasick::builder();
            builder
                .match_kind(MatchKind::LeftmostLongest)
                .kind(Some(aho_corasick::AhoCorasickKind::NoncontiguousNFA))
                .build(secrets)
                .ok()
        };
        let folded = Vec::from_iter(secrets.iter().map(|secret| Plain::folded(secret).bytes));
        let secrets =
            (!secrets.is_empty()).then(|| Some([build(Vec::from_iter(secrets))?, build(folded)?])).flatten();
        Self { rules, secrets }
    }

    /// The bytes with that hidden, if they have any.
    pub(super) fn hide(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        hide(bytes, self.find(bytes))
    }

    /// The same for a key or a value, which stays JSON if it is.
    pub(super) fn hide_in_record(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let is_json = |bytes: &[u8]| serde_json::from_slice::<IgnoredAny>(bytes).is_ok();
        let hidden = self.hide(bytes)?;
        let is_broken =
            matches!(bytes.trim_ascii_start(), [b'{' | b'[', ..]) && !is_json(&hidden) && is_json(bytes);
        Some(if is_broken { quote_bare(&hidden) } else { hidden })
    }

    fn find(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut found = Vec::from_iter(self.rules.iter().flat_map(|rule| rule.find(bytes)));
        let Some([exact, folded]) = &self.secrets else { return found };
        found.extend(exact.find_iter(bytes).map(|found| found.range()));
        if bytes.contains(&b'\\') {
            let plain = Plain::unescaped(bytes);
            found.extend(exact.find_iter(&plain.bytes).map(|found| plain.source(found.range())));
        }
        // In another case only as a word, or `Ann` would hide a part of `cannot`.
        let plain = Plain::folded(bytes);
        let words = folded
            .find_iter(&plain.bytes)
            .filter(|found| plain.is_boundary(found.start()) && plain.is_boundary(found.end()));
        found.extend(words.map(|found| plain.source(found.range())));
        found
    }
}

/// Makes a string of each number in which something is hidden.
fn quote_bare(json: &[u8]) -> Vec<u8> {
    static TOKEN: std::sync::LazyLock<regex::bytes::Regex> = std::sync::LazyLock::new(|| {
        let pattern = r#"(?s-u)("(?:[^"\\]|\\.)*")|(?:[\w.+-]*\[masked\])+[\w.+-]*"#;
        regex::bytes::Regex::new(pattern).expect("the pattern is a constant")
    });
    let quoted = |found: &regex::bytes::Captures<'_>| {
        found.get(1).map_or_else(|| format!("\"{MASKED}\"").into(), |string| string.as_bytes().to_vec())
    };
    TOKEN.replace_all(json, quoted).into()
}

/// The bytes with these ranges hidden, if there are any.
pub(super) fn hide(bytes: &[u8], mut ranges: Vec<Range<usize>>) -> Option<Vec<u8>> {
    ranges.retain(|range| !range.is_empty() && range.end <= bytes.len());
    ranges.sort_unstable_by_key(|range| range.start);
    let (mut hidden, mut done) = (Vec::new(), 0);
    for range in &ranges {
        if range.start >= done {
            hidden.extend([&bytes[done..range.start], MASKED.as_bytes()].concat());
        }
        done = done.max(range.end);
    }
    (!ranges.is_empty()).then(|| [&hidden, &bytes[done..]].concat())
}
