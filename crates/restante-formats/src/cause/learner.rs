//! Finds the places in which patterns differ by many values. Those vary, although neither the record nor their looks said so.

use std::collections::{BTreeMap, HashSet};

use super::pattern::{QUOTES, VARIABLE, quotation};
use super::words::{self, is_identifier, is_unspaced};

/// In a template, a place that takes any token.
const ANY: &str = "<?>";
/// So many values make a place vary. A quoted name needs more, and a code more still, since each may be a fault of its own.
const MANY: usize = 6;
const MANY_NAMES: usize = 16;
const MANY_CODES: usize = 32;

/// A pattern's or a template's words, quotations and signs.
pub struct Tokens<'a>(Vec<&'a str>);

impl<'a> Tokens<'a> {
    pub fn of(text: &'a str) -> Self {
        let (mut tokens, mut rest) = (Vec::new(), text.trim_start());
        while let Some(first) = rest.chars().next() {
            let placeholder = rest
                .strip_prefix('<')
                .and_then(|name| name.bytes().take(64).position(|byte| b"> <".contains(&byte)))
                .map(|at| at + 2);
            let is_free =
                text.len() == rest.len() || !text[..text.len() - rest.len()].ends_with(words::is_letter);
            let mut length = placeholder
                .filter(|length| rest[..*length].ends_with('>'))
                .or_else(|| is_free.then(|| quotation(rest)).flatten())
                .unwrap_or_else(|| words::first(rest).len().max(first.len_utf8()));
            // A name can be several words. A sentence's first word has its capital anyway.
            while is_capitalized(rest)
                && !tokens.is_empty()
                && let Some(next) = rest[length..].strip_prefix([' ', '\'']).filter(|next| {
                    is_capitalized(next)
                        || rest[length..].starts_with('\'') && next.starts_with(char::is_uppercase)
                })
            {
                length += 1 + words::first(next).len().max(next.chars().next().map_or(0, char::len_utf8));
            }
            tokens.push(&rest[..length]);
            rest = rest[length..].trim_start();
        }
        Self(tokens)
    }

    /// Whether this template takes the pattern, or all that the other template does.
    pub fn takes(&self, other: &Self) -> bool {
        self.0.len() == other.0.len()
            && self.0.iter().zip(&other.0).all(|(own, other)| own == other || *own == ANY)
    }

    /// Whether two templates differ only in how many tokens their places take.
    pub fn is_like(&self, other: &Self) -> bool {
        let squeezed = |tokens: &Self| {
            let mut tokens = tokens.0.clone();
            tokens.dedup_by(|a, b| *a == ANY && *b == ANY);
            tokens
        };
        squeezed(self) == squeezed(other)
    }

    /// The text, whose tokens stand where this template's do, with `by` in the places that vary.
    fn over(&self, text: &str, by: &str) -> String {
        let (mut written, mut done) = (String::new(), 0);
        for (token, _) in Tokens::of(text).0.into_iter().zip(&self.0).filter(|(_, own)| **own == ANY) {
            let start = token.as_ptr().addr() - text.as_ptr().addr();
            written.extend([&text[done..start], by]);
            done = start + token.len();
        }
        written + &text[done..]
    }

    /// This template's title, from that of a pattern which it takes.
    pub fn title(&self, of_pattern: &str) -> String {
        let mut title = self.over(of_pattern, VARIABLE);
        while title.contains("<*><*>") {
            title = title.replace("<*><*>", VARIABLE);
        }
        title
    }
}

fn is_capitalized(text: &str) -> bool {
    let mut chars = text.chars();
    chars.next().is_some_and(char::is_uppercase)
        && chars.next().is_some_and(|c| c.is_lowercase() || c == '\'')
}

/// New templates, each of which takes several of these patterns and templates.
pub fn learn(patterns: &[&str]) -> Vec<String> {
    let all = Vec::from_iter(patterns.iter().map(|text| (*text, Tokens::of(text))));
    let mut by_length: BTreeMap<usize, Vec<_>> = BTreeMap::new();
    all.iter().for_each(|pattern| by_length.entry(pattern.1.0.len()).or_default().push(pattern));
    let (mut groups, mut templates) = (Vec::from_iter(by_length.into_values()), Vec::new());
    while let Some(group) = groups.pop() {
        let [(text, first), ..] = group[..] else { continue };
        if group.len() < MANY {
            continue;
        }
        let values = Vec::from_iter(
            (0..first.0.len())
                .map(|at| HashSet::<&str>::from_iter(group.iter().map(|(_, tokens)| tokens.0[at]))),
        );
        let differing = || values.iter().enumerate().filter(|(_, values)| values.len() > 1);
        let is_word = |token: &&&str| token.chars().any(char::is_alphabetic) && **token != ANY;
        let weight = |token: &&str| if token.starts_with(is_unspaced) { 1 } else { 2 };
        let fixed: usize =
            values.iter().filter(|values| values.len() == 1).flatten().filter(is_word).map(weight).sum();
        let varying: usize = differing().map(|(at, _)| weight(&first.0[at])).sum();
        let few = differing()
            .filter(|(_, values)| values.len() < needed(values))
            .min_by_key(|(_, values)| values.len());
        // With few words that stay, as in `no stock` and `no card`, these are more likely several messages than one.
        let Some((at, _)) = few.or_else(|| {
            differing()
                .min_by_key(|(_, values)| values.len())
                .filter(|_| fixed < varying || fixed == varying && group.len() < MANY_NAMES)
        }) else {
            let template = Tokens(
                first
                    .0
                    .iter()
                    .zip(&values)
                    .map(|(token, values)| if values.len() > 1 { ANY } else { *token })
                    .collect(),
            );
            templates.extend((varying > 0).then(|| template.over(text, ANY)));
            continue;
        };
        let mut parts: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        group.iter().for_each(|pattern| parts.entry(pattern.1.0[at]).or_default().push(*pattern));
        groups.extend(parts.into_values());
    }
    templates.retain(|template| !patterns.contains(&template.as_str()));
    templates
}

fn needed(values: &HashSet<&str>) -> usize {
    let are_most =
        |is: &dyn Fn(&str) -> bool| values.iter().filter(|value| is(value)).count() * 2 > values.len();
    let is_name = |value: &str| {
        let inner = value.trim_matches(|c| QUOTES.iter().any(|(open, close)| [*open, *close].contains(&c)));
        is_identifier(inner)
            && (inner.len() < value.len()
                || inner.contains('_')
                || inner.starts_with(char::is_lowercase) && inner.contains(char::is_uppercase))
    };
    match () {
        () if are_most(&|value| value.contains(|c: char| c.is_ascii_digit())) => MANY_CODES,
        () if are_most(&is_name) => MANY_NAMES,
        () => MANY,
    }
}
