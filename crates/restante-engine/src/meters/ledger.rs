//! The ledger's metrics. They come from its counts, so a scrape costs the same however many letters there are.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use metrics::Label;
use restante_core::State;
use restante_ledger::alerts::{AlertStatus, DeliveryStatus, Severity};
use restante_ledger::census::{Census, Stream};
use restante_ledger::{Cause, Ledger, Query, ReceiptResult, Result};
use strum::VariantArray;

use super::OTHER;

/// The first pairs of consumer and topic to have letters keep their own series for good.
const STREAMS: usize = 200;
const TYPES: u64 = 50;

fn labels<const N: usize>(names: [&'static str; N], values: [String; N]) -> Vec<Label> {
    // The exporter takes a lone backslash for an escape, and would give two names one series.
    names.into_iter().zip(values).map(|(name, value)| Label::new(name, value.replace('\\', r"\\"))).collect()
}

/// Rows with the same labels add up.
fn gauge<const N: usize>(
    (name, help): (&'static str, &'static str),
    names: [&'static str; N],
    rows: impl IntoIterator<Item = ([String; N], u64)>,
) {
    metrics::describe_gauge!(name, help);
    rows.into_iter().for_each(|(values, n)| metrics::gauge!(name, labels(names, values)).increment(n as f64));
}

fn counter<const N: usize>(
    (name, help): (&'static str, &'static str),
    names: [&'static str; N],
    rows: impl IntoIterator<Item = ([String; N], u64)>,
) {
    metrics::describe_counter!(name, help);
    rows.into_iter().for_each(|(values, n)| metrics::counter!(name, labels(names, values)).increment(n));
}

/// So that a series is there before its first change.
fn zeros(values: impl IntoIterator<Item = impl ToString>) -> impl Iterator<Item = ([String; 1], u64)> {
    values.into_iter().map(|value| ([value.to_string()], 0))
}

pub(super) fn record(ledger: Option<(&Ledger, &[&str])>, now: Timestamp) -> Result<()> {
    gauge(
        ("restante_ledger_up", "Whether the ledger answered this scrape."),
        [],
        [([], ledger.is_some().into())],
    );
    let Some((ledger, channels)) = ledger else { return Ok(()) };
    let census = ledger.counts().census()?;
    letters(ledger, &census, now)?;

    let statuses = zeros(["running", "paused", "halted", "cancelled", "done"]);
    let replays = census.replays.into_iter().map(|(status, n)| ([status], n));
    gauge(("restante_replays", "Replays, by status."), ["status"], statuses.chain(replays));
    let outcomes = ["sent", "failed", "recovered", "bounced"].map(|outcome| [outcome.to_owned()]);
    let about = (
        "restante_replay_letters",
        "Letters of all replays, by outcome. A late bounce takes one from recovered.",
    );
    gauge(about, ["outcome"], outcomes.into_iter().zip(census.outcomes));
    let about = (
        "restante_collector_losses_total",
        "Times that Kafka deleted dead letters before they were collected.",
    );
    counter(about, [], [([], census.losses)]);

    let receipts = ledger.receipts().counts()?.into_iter().map(|(result, n)| ([result.to_string()], n));
    let about = ("restante_receipts_total", "Receipts that were read, by what became of them.");
    counter(about, ["result"], zeros(ReceiptResult::VARIANTS).chain(receipts));

    let about =
        ("restante_mirror_backlog_letters", "Letters that the search mirror does not have as they are now.");
    gauge(about, [], [([], ledger.mirror().backlog()?.unwrap_or_default())]);

    let alert_state = ledger.alerts().state()?;
    let firing = alert_state
        .alerts
        .values()
        .filter(|tracked| tracked.alert.status == AlertStatus::Firing && !tracked.alert.is_teams_copy());
    let firing = firing.map(|tracked| ([tracked.alert.severity.to_string()], 1));
    gauge(
        ("restante_alerts_firing", "Alerts that fire now."),
        ["severity"],
        zeros(Severity::VARIANTS).chain(firing),
    );
    let about =
        ("restante_alerts_checked_timestamp_seconds", "When an instance last checked the alert rules.");
    gauge(about, [], alert_state.checked_at.map(|at| ([], at.as_second().unsigned_abs())));
    let deliveries = census.deliveries.into_iter().map(|((channel, status), n)| ([channel, status], n));
    let of_channel = |channel: &str| {
        Vec::from_iter(zeros(DeliveryStatus::VARIANTS).map(|([status], n)| ([channel.to_owned(), status], n)))
    };
    let deliveries = channels.iter().copied().flat_map(of_channel).chain(deliveries);
    gauge(("restante_deliveries", "Notifications of the last 7 days."), ["channel", "status"], deliveries);
    Ok(())
}

fn letters(ledger: &Ledger, census: &Census, now: Timestamp) -> Result<()> {
    let kept = BTreeSet::from_iter(census.arrivals.iter().take(STREAMS).map(|(stream, _)| stream));
    let named = |stream: &Stream| match stream {
        (consumer, topic) if kept.contains(stream) => [consumer.clone(), topic.clone()],
        _ => [OTHER; 2].map(String::from),
    };
    let of_cause = |cause: &Cause| named(&(cause.consumer.clone(), cause.topic.clone().unwrap_or_default()));
    let streams = ["consumer", "topic"];
    let arrivals = census.arrivals.iter().map(|(stream, n)| (named(stream), *n));
    counter(
        ("restante_stored_letters_total", "Letters that the ledger has ever stored."),
        streams,
        arrivals.clone(),
    );

    let in_state = |state| Query::default().in_state(state);
    let (open, parked) =
        (ledger.causes().list(&in_state(State::Open))?, ledger.causes().list(&in_state(State::Parked))?);
    for (about, causes) in [
        (("restante_open_letters", "The backlog: letters that nobody has dealt with."), &open),
        (("restante_parked_letters", "Letters that came back too often to be replayed again."), &parked),
    ] {
        let none = arrivals.clone().map(|(stream, _)| (stream, 0));
        gauge(about, streams, none.chain(causes.iter().map(|cause| (of_cause(cause), cause.total))));
    }
    let statuses = open.iter().map(|cause| ([cause.status.to_string()], 1));
    let none = zeros(["new", "ongoing", "muted", "resolved", "regressed"]);
    gauge(("restante_open_causes", "Causes that have open letters."), ["status"], none.chain(statuses));

    let types = ledger.counts().by(&in_state(State::Open), "type", Some(TYPES))?;
    let all: u64 = open.iter().map(|cause| cause.total).sum();
    let rest = all.saturating_sub(types.iter().map(|row| row.count).sum());
    let rest = (types.len() as u64 == TYPES && rest > 0).then(|| ([OTHER.into()], rest));
    let types = types.iter().map(|row| ([row.value.as_str().unwrap_or_default().to_owned()], row.count));
    gauge(
        ("restante_open_letters_by_type", "Open letters, by their root error's type."),
        ["type"],
        types.chain(rest),
    );

    let mut ages: BTreeMap<_, _> = zeros(kept.iter().map(|(consumer, _)| consumer)).collect();
    let mut earliest = Vec::from_iter(&open);
    earliest.sort_by_key(|cause| cause.first_seen);
    let mut asked = BTreeSet::new();
    for Cause { consumer, .. } in
        earliest.into_iter().filter(|cause| asked.insert(&cause.consumer)).take(STREAMS)
    {
        let oldest = ledger
            .letters()
            .oldest(&Query::parse(&Query::term("consumer", consumer))?.in_state(State::Open))?;
        let age = oldest.and_then(|oldest| now.duration_since(oldest).as_secs().try_into().ok()).unwrap_or(0);
        let name = Some([consumer.clone()]).filter(|name| ages.contains_key(name)).unwrap_or([OTHER.into()]);
        let longest = ages.entry(name).or_default();
        *longest = age.max(*longest);
    }
    let about =
        ("restante_oldest_open_letter_age_seconds", "How long ago a consumer's oldest open letter failed.");
    gauge(about, ["consumer"], ages);
    Ok(())
}
