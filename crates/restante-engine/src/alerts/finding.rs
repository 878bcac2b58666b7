use jiff::Timestamp;
use restante_core::State;
use restante_ledger::Query;
use restante_ledger::alerts::Seen;

/// One thing that a rule finds at one moment. Nothing in it is masked yet.
#[derive(Clone, Debug, Default)]
pub(super) struct Finding {
    pub(super) subject: Option<String>,
    pub(super) summary: String,
    /// It is found only if muted causes count.
    pub(super) muted: bool,
    /// The causes of its letters, those with most first.
    pub(super) causes: Vec<Seen>,
    pub(super) letters: Option<Scope>,
    /// The console's page for it, if that is not the list of its letters.
    pub(super) page: Option<String>,
}

pub(super) fn total(causes: &[Seen]) -> u64 {
    causes.iter().map(|cause| cause.share.letters).sum()
}

/// A query as text, so that a link can carry it.
#[derive(Clone, Debug)]
pub(super) struct Scope(pub(super) String);

impl Scope {
    pub(super) fn and(&self, term: impl std::fmt::Display) -> Self {
        Self(format!("{} {term}", self.0).trim().into())
    }

    /// Only open letters, unless the query names a state itself.
    pub(super) fn open(&self) -> Self {
        let names_state = self.0.split_whitespace().any(|term| term.starts_with("state:"));
        if names_state { self.clone() } else { self.and(format_args!("state:{}", State::Open)) }
    }

    pub(super) fn with(&self, field: &str, value: Option<&str>) -> Self {
        self.and(match value {
            Some(value) => Query::term(field, value),
            None => format!("not:{field}:*"),
        })
    }

    pub(super) fn since(&self, time: Timestamp) -> Self {
        self.and(format_args!("since:{time:.3}"))
    }

    pub(super) fn until(&self, time: Timestamp) -> Self {
        self.and(format_args!("until:{time:.3}"))
    }

    pub(super) fn query(&self, now: Timestamp) -> restante_ledger::Result<Query> {
        Query::parse_at(&self.0, now)
    }
}
