//! What has ended when an alert does, and what is left. A rise can be over while all its letters are open.

use jiff::Timestamp;
use restante_ledger::alerts::Alert;
use restante_ledger::{Ledger, Result};

use super::finding::Scope;
use super::rule::{Condition, Event, Per, Rule};
use crate::words::number;

/// Nothing if none of the alert's letters is open.
pub(super) fn of(
    ledger: &Ledger,
    rule: &Rule,
    alert: &Alert,
    now: Timestamp,
) -> Result<Option<(String, u64)>> {
    let Some(cause) = alert.causes.first() else { return Ok(None) };
    // The alert's own names are masked.
    let all = Scope(rule.query.clone()).open();
    let of_cause = all.with("cause", Some(&cause.id));
    let named = ledger.causes().list(&Scope(String::new()).with("cause", Some(&cause.id)).query(now)?)?.pop();
    let Some(named) = named else { return Ok(None) };
    let (of_consumer, topic) = (all.with("consumer", Some(&named.consumer)), named.topic.as_deref());
    let each = match rule.per {
        None => all.clone(),
        Some(Per::Cause) => of_cause.clone(),
        Some(Per::Consumer) => of_consumer.clone(),
        Some(Per::Topic) => all.with("topic", topic),
    };
    let (consumer, whose) = (
        &cause.consumer,
        rule.per.map(|per| format!(" of {per} {}", alert.subject.as_deref().unwrap_or("(none)"))),
    );
    let whose = whose.unwrap_or_default();
    let (ending, letters) = match rule.condition {
        Condition::Backlog { above } => {
            (format!("The backlog{whose} is no longer above {}", number(above)), each)
        }
        Condition::Rate { above, .. } => {
            (format!("Letters{whose} no longer arrive at more than {}/{}", above.letters, above.unit), each)
        }
        Condition::Burst { .. } => (format!("The burst{whose} is over"), each),
        Condition::InARow { .. } => {
            (format!("The failures in a row in {consumer} are over"), of_consumer.with("topic", topic))
        }
        Condition::Spike { .. } => (format!("The sudden rise in {consumer} is over"), of_cause),
        Condition::On(Event::NewCause) => {
            (format!("The new cause in {consumer} was marked as resolved"), of_cause)
        }
        Condition::On(Event::RegressedCause) => {
            (format!("The cause in {consumer} has no new open letter"), of_cause)
        }
        // These end only when their letters are no longer open.
        Condition::Older { .. } | Condition::Stale | Condition::Found | Condition::On(_) => return Ok(None),
    };
    let open = ledger.counts().total(&letters.and("state:open").query(now)?)?;
    Ok((open > 0).then_some((ending, open)))
}
