//! How a span of time went: for the command, the page and the weekly message.

use std::cmp::Reverse;
use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use restante_core::State;
use restante_formats::mask::Masks;
use restante_ledger::{Cause, Discarded, Ledger, Query, Recoveries, Result, zone};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::words::{self, count, number};

/// Of each list.
const LISTED: usize = 20;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Report {
    pub from: Timestamp,
    pub to: Timestamp,
    /// Letters that failed in the span.
    pub failed: u64,
    /// Those that were first seen in the span.
    pub new_causes: CauseList,
    /// Older ones that had letters in it.
    pub recurring_causes: CauseList,
    /// The backlog now.
    pub open: u64,
    pub parked: u64,
    pub oldest_open: Option<Timestamp>,
    pub recovered: Recoveries,
    pub discarded: u64,
    /// The 20 largest.
    pub discards: Vec<Discarded>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct CauseList {
    pub count: u64,
    /// The 20 largest. Their numbers count only the letters of the span.
    pub largest: Vec<Cause>,
}

impl CauseList {
    fn of(mut causes: Vec<Cause>, masks: &Masks) -> Self {
        let count = causes.len() as u64;
        causes.sort_by_key(|cause| Reverse(cause.total));
        causes.truncate(LISTED);
        causes
            .iter_mut()
            .flat_map(|cause| &mut cause.message)
            .for_each(|message| *message = masks.text(message).into());
        Self { count, largest: causes }
    }
}

impl Report {
    pub fn of(ledger: &Ledger, masks: &Masks, query: &Query, span: Range<Timestamp>) -> Result<Self> {
        let later = Query::default().failed_since(span.end + SignedDuration::from_millis(1));
        let in_span = query.clone().failed_since(span.start);
        // Without the end, the counts alone can answer.
        let in_span = if ledger.counts().total(&later)? > 0 { in_span.less(later) } else { in_span };
        let causes = ledger.causes().list(&in_span)?;
        let failed = causes.iter().map(|cause| cause.total).sum();
        let (new, recurring) = causes.into_iter().partition(|cause| cause.first_seen >= span.start);
        let (open, mut discards) =
            (query.clone().in_state(State::Open), ledger.reports().discarded(query, &span)?);
        let discarded = discards.iter().map(|one| one.letters).sum();
        discards.truncate(LISTED);
        discards
            .iter_mut()
            .flat_map(|one| &mut one.reason)
            .for_each(|reason| *reason = masks.text(reason).into());
        Ok(Self {
            from: span.start,
            to: span.end,
            failed,
            new_causes: CauseList::of(new, masks),
            recurring_causes: CauseList::of(recurring, masks),
            open: ledger.counts().total(&open)?,
            parked: ledger.counts().total(&query.clone().in_state(State::Parked))?,
            oldest_open: ledger.letters().oldest(&open)?,
            recovered: ledger.reports().recoveries(query, &span)?,
            discarded,
            discards,
        })
    }

    pub fn time_to_recovery(&self) -> Option<String> {
        let [median, p90] = [self.recovered.median_seconds?, self.recovered.p90_seconds?].map(length);
        Some(format!("half within {median} of their failure, and nine in ten within {p90}"))
    }

    /// With so many of each list. Only the lines that begin with a space quote anyone's text.
    pub fn lines(&self, listed: usize, now: Timestamp) -> Vec<String> {
        let (from, to) =
            (zone::local(self.from).strftime("%F %R"), zone::local(self.to).strftime("%F %R %Z"));
        let mut lines = vec![format!("{} failed from {from} to {to}.", count(self.failed, "letter"))];
        for (kind, causes) in [("New", &self.new_causes), ("Recurring", &self.recurring_causes)] {
            lines.push(format!("{kind} causes: {}", number(causes.count)));
            lines.extend(causes.largest.iter().take(listed).map(|cause| {
                let error = words::error(
                    cause.r#type.as_deref(),
                    cause.message.as_deref().unwrap_or("(various messages)"),
                );
                format!(
                    "  {} {}, {}: {}",
                    cause.id,
                    cause.consumer,
                    count(cause.total, "letter"),
                    words::cut(&error, 120)
                )
            }));
        }
        let age = |oldest| {
            format!(
                "; the oldest open one failed {} ago",
                length(now.duration_since(oldest).as_secs().max(0).cast_unsigned())
            )
        };
        lines.push(format!(
            "Backlog now: {} open, {} parked{}",
            number(self.open),
            number(self.parked),
            self.oldest_open.map(age).unwrap_or_default()
        ));
        let times = self.time_to_recovery().map(|times| format!("; {times}")).unwrap_or_default();
        lines.push(format!("Recovered: {}{times}", number(self.recovered.letters)));
        lines.push(format!("Discarded: {}", number(self.discarded)));
        lines.extend(self.discards.iter().take(listed).map(|Discarded { actor, reason, letters }| {
            let (actor, reason) =
                (actor.as_deref().unwrap_or("an import"), reason.as_deref().unwrap_or("no reason is stored"));
            format!("  {} by {actor}: {}", number(*letters), words::cut(reason, 120))
        }));
        lines
    }
}

/// Rounded up, so that "within" holds.
fn length(seconds: u64) -> String {
    let (unit, name) = [(86_400, "day"), (3600, "hour"), (60, "minute")]
        .into_iter()
        .find(|(unit, _)| seconds >= 2 * unit)
        .unwrap_or((1, "second"));
    count(seconds.div_ceil(unit).max(1), name)
}
