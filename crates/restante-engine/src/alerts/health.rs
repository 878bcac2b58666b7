//! The rules about Restante itself.

use std::collections::BTreeMap;
use std::fmt::Display;

use jiff::Timestamp;
use restante_core::{Problem, Trouble};

use super::finding::Finding;
use crate::alerts::general::General;
use crate::alerts::words::{letters, span};
use crate::supervisor::FailedPart;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Fault {
    Fallback,
    Spool,
    StalledSource,
    LedgerUnreachable,
    CollectorBehind,
    CollectorOvertaken,
    PartFailed,
}

impl Fault {
    pub(super) fn when(self, general: &General) -> String {
        let (grace, behind) = (span(general.grace.0), span(general.collector_behind.0));
        match self {
            Self::Fallback => "a pipeline's letters go to a fallback".into(),
            Self::Spool => "letters wait in a pipeline's spool".into(),
            Self::StalledSource => format!("a pipeline or a cluster cannot be read on for {grace}"),
            Self::LedgerUnreachable => format!("the ledger takes no write for {grace}"),
            Self::CollectorBehind => format!("a dead letter waits {behind} to be collected"),
            Self::CollectorOvertaken => "Kafka deleted dead letters before they were collected".into(),
            Self::PartFailed => "a part of `serve` has failed, and is started again".into(),
        }
    }

    pub(super) fn found(self, subject: Option<String>, summary: String) -> (Self, Finding) {
        let page = if self == Self::LedgerUnreachable { "/alerts" } else { "/sources" };
        (self, Finding { subject, summary, page: Some(page.into()), ..Finding::default() })
    }

    pub(super) fn of_pipeline(self, name: &str, what: impl Display) -> (Self, Finding) {
        let host = whoami::hostname().map(|host| format!(" on {host}")).unwrap_or_default();
        self.found(Some(format!("pipeline {name}")), format!("Pipeline {name}{host} {what}"))
    }
}

/// One finding for each sort of a pipeline's problems. A fallback counts at once, and the rest after the grace.
pub(super) fn of_pipeline(
    name: &str,
    problems: &[Problem],
    general: &General,
    now: Timestamp,
) -> Vec<(Fault, Finding)> {
    let mut sorted: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for problem in problems {
        let sort = match problem.trouble {
            Trouble::Fallback => (Fault::Fallback, "sends letters to a fallback"),
            Trouble::Spooled => (Fault::Spool, "has letters in its spool"),
            _ if now.duration_since(problem.since) >= general.grace.0 => (Fault::StalledSource, "is stalled"),
            _ => continue,
        };
        sorted.entry(sort).or_default().push(problem);
    }
    let found = |((fault, what), problems): ((Fault, &str), Vec<&Problem>)| {
        let Problem { subject, reason, .. } = problems.first()?;
        let more =
            if problems.len() > 1 { format!(" and {} more", problems.len() - 1) } else { String::new() };
        Some(fault.of_pipeline(name, format_args!("{what} ({subject}{more}): {reason}")))
    };
    sorted.into_iter().filter_map(found).collect()
}

/// `taken` is the number of letters for each fallback.
pub(super) fn of_fallbacks(name: &str, taken: &BTreeMap<String, u64>) -> Option<(Fault, Finding)> {
    let places = Vec::from_iter(taken.iter().map(|(place, count)| format!("{} to {place}", letters(*count))));
    let what = format!("has used a fallback: {}", places.join(", "));
    (!places.is_empty()).then(|| Fault::Fallback.of_pipeline(name, what))
}

pub(super) fn of_loss(partition: &str, detail: &str) -> (Fault, Finding) {
    Fault::CollectorOvertaken
        .found(Some(partition.into()), format!("Letters of {partition} are lost: {detail}"))
}

pub(super) fn of_part(FailedPart { name, reason, failures, .. }: &FailedPart) -> (Fault, Finding) {
    let host = whoami::hostname().map(|host| format!(" on {host}")).unwrap_or_default();
    let times = if *failures > 1 { format!(" {failures} times") } else { String::new() };
    Fault::PartFailed
        .found(Some(name.clone()), format!("A part of Restante{host} has failed{times} ({name}): {reason}"))
}
