//! The query language: parsed once, with its times fixed, and compiled to SQL.

mod compile;
mod cursor;
mod field;
mod inspect;
mod matching;
mod parse;
mod paths;
mod scope;
mod tally;
mod views;
mod words;

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

pub use compile::TYPE_SEPARATORS;
pub(crate) use compile::begins_with;
pub use cursor::Cursor;
pub(crate) use field::Field;
use jiff::Timestamp;
pub use parse::{parse_duration, parse_time};
use restante_core::{LetterId, State};
use restante_formats::text::Needle;
use restante_formats::{Selector, label};
pub use scope::Scope;
pub use views::Inspection;
pub use words::Word;

use crate::Result;

#[derive(Clone, Debug, Default)]
pub struct Query {
    text: String,
    terms: Vec<Term>,
}

#[derive(Clone, Debug)]
struct Term {
    negated: bool,
    test: Test,
}

/// Each list means any of its items.
#[derive(Clone, Debug)]
enum Test {
    Ids(Vec<LetterId>),
    Seqs(Vec<i64>),
    /// Further down the list of the newest letters.
    Before(Cursor),
    States(Vec<State>),
    /// The origin topic, the dead-letter topic or the file.
    Source(Vec<Pattern>),
    /// Of the failure, in milliseconds.
    Times(Vec<Range<i64>>),
    Numbers(&'static str, Vec<Range<i64>>),
    Dimensions(field::Column, Vec<Pattern>),
    Key(Vec<Pattern>),
    TraceId(Vec<Pattern>),
    Replay(Vec<Pattern>),
    /// The new letters that these replays' sends failed as.
    BounceOf(Vec<Pattern>),
    Label(String, Vec<Pattern>),
    /// With whether it has no wildcard at its start and at its end.
    Search(Needle, [bool; 2]),
    Path(Selector, Vec<Wanted>),
    /// A test of text, on whole letters.
    Viewed(Box<Test>, View),
    /// The letters that a test of their contents was found to take, in order.
    Found(Arc<[i64]>),
    /// Not any of these, but all.
    All(Vec<Term>),
    /// Letters that automatic rules may act on.
    ForRules,
    /// Letters that a replay could not send.
    Refused,
    /// Letters that wait for the schema of this id.
    Awaits(u32),
    /// Letters that wait for any schema.
    Undecoded,
}

/// How whole letters are seen.
#[derive(Clone, Debug)]
enum View {
    /// Without what the masks hide.
    Masked,
    /// With all that they hold, and the labels that these rules would give them.
    Erasure(Arc<[label::Rule]>),
}

/// One of a path's values.
#[derive(Clone, Debug)]
enum Wanted {
    /// In lower case; with its number, if it is one that a float holds exactly enough.
    Text(Pattern, Option<f64>),
    Range(RangeInclusive<f64>),
}

/// The literal parts of a value, between its wildcards.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Pattern(Vec<String>);

impl Test {
    fn bare(&self) -> &Self {
        if let Self::Viewed(test, _) = self { test } else { self }
    }

    /// Whether it is about state and dimensions only.
    fn is_counted(&self) -> bool {
        match self {
            Self::States(_) | Self::Dimensions(..) | Self::Source(_) => true,
            Self::All(terms) => terms.iter().all(|term| term.test.is_counted()),
            _ => false,
        }
    }

    /// Whether SQL alone cannot tell.
    fn needs_inspection(&self) -> bool {
        match self {
            Self::Search(..) | Self::Path(..) | Self::Viewed(..) | Self::Key(_) | Self::TraceId(_) => true,
            Self::All(terms) => terms.iter().any(|term| term.test.needs_inspection()),
            _ => false,
        }
    }
}

impl Pattern {
    fn matches_bytes(&self, bytes: &[u8]) -> bool {
        if let [text] = &self.0[..] {
            text.as_bytes() == bytes
        } else {
            self.matches(&String::from_utf8_lossy(bytes))
        }
    }

    fn matches(&self, text: &str) -> bool {
        let [first, middle @ .., last] = &self.0[..] else { return self.0.concat() == text };
        let after = |rest: &'_ str, part: &String| rest.find(part.as_str()).map(|at| at + part.len());
        let rest = text.strip_prefix(first.as_str());
        let rest = rest
            .and_then(|rest| middle.iter().try_fold(rest, |rest, part| Some(&rest[after(rest, part)?..])));
        rest.is_some_and(|rest| rest.ends_with(last.as_str()))
    }
}

impl Query {
    /// Relative times such as `since:24h` are fixed now.
    pub fn parse(text: &str) -> Result<Self> {
        Self::parse_at(text, Timestamp::now())
    }

    pub fn parse_at(text: &str, now: Timestamp) -> Result<Self> {
        Ok(Self { text: text.trim().into(), terms: parse::terms(text, now)? })
    }

    /// The term for letters whose field or label has exactly this value.
    pub fn term(field: &str, value: &str) -> String {
        let word = |text: &str| {
            let is_plain = |c: char| c.is_alphanumeric() || "._-/@$+".contains(c);
            if !text.is_empty() && !text.contains("..") && text.chars().all(is_plain) {
                text.into()
            } else {
                format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
            }
        };
        let is_plain = |c: char| c.is_alphanumeric() || "._-*".contains(c);
        format!("{}:{}", if field.chars().all(is_plain) { field.into() } else { word(field) }, word(value))
    }

    /// What a label is called in queries, where a field may have its name.
    pub fn label_field(name: &str) -> String {
        match Field::named(name) {
            Field::Label(label) if label == name && name != "not" => label,
            _ => format!("label.{name}"),
        }
    }

    /// The label that a name in a query stands for, unless it is a field.
    pub fn label_named(name: &str) -> Option<String> {
        if let Field::Label(label) = Field::named(name) { Some(label) } else { None }
    }

    pub fn is_path(name: &str) -> bool {
        matches!(Field::named(name), Field::Path(_))
    }

    /// Keeps only what `scope` matches too.
    #[must_use]
    pub fn confined_to(mut self, scope: Self) -> Self {
        self.terms.extend(scope.terms);
        self
    }

    /// Leaves out what `other` matches.
    #[must_use]
    pub fn less(mut self, other: Self) -> Self {
        self.terms.push(Term { negated: true, test: Test::All(other.terms) });
        self
    }

    /// Whether letters from this topic can pass its terms on `topic`.
    pub fn admits_topic(&self, topic: &str) -> bool {
        self.patterns_on("topic")
            .all(|(negated, patterns)| patterns.iter().any(|one| one.matches(topic)) != negated)
    }

    /// Whether it says which values a field of the dimensions, such as `topic`, must have.
    pub fn requires(&self, field: &str) -> bool {
        self.patterns_on(field).any(|(negated, _)| !negated)
    }

    /// Whether it takes all letters of some topics or consumers, whatever their records hold.
    pub fn takes_whole_topics(&self) -> bool {
        ["cluster", "topic", "consumer"].into_iter().map(|name| self.patterns_on(name).count()).sum::<usize>()
            == self.terms.len()
    }

    fn patterns_on(&self, name: &str) -> impl Iterator<Item = (bool, &[Pattern])> {
        let field = Field::named(name);
        self.terms.iter().filter_map(move |term| match (&term.test, &field) {
            (Test::Dimensions(column, patterns), Field::Dimensions(wanted)) if column == wanted => {
                Some((term.negated, &patterns[..]))
            }
            _ => None,
        })
    }

    /// The labels that it names.
    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.terms.iter().filter_map(|term| {
            if let Test::Label(name, _) = term.test.bare() { Some(name.as_str()) } else { None }
        })
    }

    /// Keeps letters whose origin topic, dead-letter topic or file matches one of these patterns.
    #[must_use]
    pub fn from_sources(self, patterns: &[&str]) -> Self {
        let pattern = |text: &&str| Pattern(text.split('*').map(String::from).collect());
        self.and(Test::Source(patterns.iter().map(pattern).collect()))
    }

    /// The query less the terms that test a record's text, if it has any: searches, wildcards over keys and
    /// labels, and whole values that `is_hidden`, which gets the label's name, or none for the key.
    pub fn without_probes(&self, is_hidden: impl Fn(Option<&str>, &str) -> bool) -> Option<Self> {
        let probe = |name, patterns: &[Pattern]| {
            patterns.iter().any(|pattern| !matches!(pattern.0.as_slice(), [value] if !is_hidden(name, value)))
        };
        let others = self.terms.iter().filter(|term| match &term.test {
            Test::Search(..) | Test::Path(..) | Test::Viewed(..) => false,
            Test::Key(patterns) => !probe(None, patterns),
            Test::Label(name, patterns) => !probe(Some(name.as_str()), patterns),
            _ => true,
        });
        let terms: Vec<_> = others.cloned().collect();
        (terms.len() < self.terms.len()).then(|| Self { text: self.text.clone(), terms })
    }

    /// The other letters that it might match if they had their schemas. With no test of text, there are none.
    pub fn undecoded(&self) -> Option<Self> {
        Some(self.without_probes(|_, _| true)?.and(Test::Undecoded).less(self.clone()))
    }

    #[must_use]
    pub fn failed_since(self, time: Timestamp) -> Self {
        let since = time.as_millisecond()..i64::MAX;
        self.and(Test::Times(vec![since]))
    }

    #[must_use]
    pub fn in_state(self, state: State) -> Self {
        self.and(Test::States(vec![state]))
    }

    #[must_use]
    pub fn with_ids(self, ids: Vec<LetterId>) -> Self {
        self.and(Test::Ids(ids))
    }

    pub(crate) fn with_seqs(self, seqs: Vec<i64>) -> Self {
        self.and(Test::Seqs(seqs))
    }

    /// The same for many.
    pub(crate) fn among(self, seqs: BTreeSet<i64>) -> Self {
        self.and(Test::Found(seqs.into_iter().collect()))
    }

    pub(crate) fn before(self, cursor: Cursor) -> Self {
        self.and(Test::Before(cursor))
    }

    /// Keeps the letters up to this one in the list of the newest.
    pub(crate) fn down_to(self, last: Cursor) -> Self {
        self.within("l.failed_at", last.failed_at..i64::MAX).less(Self::default().before(last))
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn takes_all(&self) -> bool {
        self.terms.is_empty()
    }

    /// Whether the user gave no term.
    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// Keeps letters in the `allowed` states; if the query names no state, only those in the first.
    #[must_use]
    pub fn in_states(self, allowed: &[State]) -> Self {
        let taken = if self.names_states() { allowed.len() } else { 1 };
        self.and(Test::States(allowed.iter().copied().take(taken).collect()))
    }

    /// Keeps letters in the `usual` states, unless the query names its own.
    #[must_use]
    pub fn usually_in(self, usual: &[State]) -> Self {
        if self.names_states() { self } else { self.and(Test::States(usual.into())) }
    }

    /// Whether it says which of a failure's letters it wants: those in some state, or of some replay.
    pub(crate) fn chooses_attempts(&self) -> bool {
        self.terms.iter().any(|term| {
            matches!(
                term.test,
                Test::States(_) | Test::Replay(_) | Test::BounceOf(_) | Test::Numbers("l.replays", _)
            )
        })
    }

    fn names_states(&self) -> bool {
        self.terms.iter().any(|term| !term.negated && matches!(term.test, Test::States(_)))
    }

    /// Keeps letters that failed, and came to their state, before this time.
    #[must_use]
    pub fn at_rest_since(self, time: Timestamp) -> Self {
        let before = i64::MIN..time.as_millisecond();
        self.and(Test::Times(vec![before.clone()])).within("l.changed_at", before)
    }

    /// Leaves out letters that arrived, or changed their state, cause or labels, after [`Ledger::version`](crate::Ledger::version) said this.
    #[must_use]
    pub fn unchanged_since(self, version: i64) -> Self {
        self.within("l.version", i64::MIN..version + 1)
    }

    #[must_use]
    pub fn with_replays(self, replays: Range<i64>) -> Self {
        self.within("l.replays", replays)
    }

    #[must_use]
    pub fn stored_before(self, time: Timestamp) -> Self {
        self.within("l.stored_at", i64::MIN..time.as_millisecond())
    }

    #[must_use]
    pub fn stored_since(self, time: Timestamp) -> Self {
        self.within("l.stored_at", time.as_millisecond()..i64::MAX)
    }

    /// Leaves out what automatic rules must not touch: letters older than the ledger, and those that a person
    /// has restored.
    #[must_use]
    pub fn for_rules(self) -> Self {
        self.and(Test::ForRules)
    }

    /// Leaves out letters that a replay could not send.
    #[must_use]
    pub fn never_refused(mut self) -> Self {
        self.terms.push(Term { negated: true, test: Test::Refused });
        self
    }

    #[must_use]
    pub fn awaiting(self, schema_id: u32) -> Self {
        self.and(Test::Awaits(schema_id))
    }

    fn within(self, column: &'static str, range: Range<i64>) -> Self {
        self.and(Test::Numbers(column, vec![range]))
    }

    fn and(mut self, test: Test) -> Self {
        self.terms.push(Term { negated: false, test });
        self
    }
}
