//! How the clusters and pipelines of this process fare. It asks nobody, so it answers during an outage too.

use jiff::{SignedDuration, Timestamp};
use restante_adapters::Broker;
use restante_core::{Health, Totals};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::supervisor::{LastError, PartHealth};

/// What counts as lately, for a pipeline's records.
pub const LATELY: SignedDuration = SignedDuration::from_mins(15);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum Condition {
    Working,
    /// It has not been reached yet.
    Connecting,
    /// A pipeline through which no record has passed since it started.
    Idle,
    /// A pipeline in which some records have failed lately, and others have passed.
    #[strum(serialize = "some fail")]
    SomeFail,
    Failing,
    /// A topic that its cluster no longer has.
    Deleted,
    /// A topic that no running collector is asked to read.
    #[strum(serialize = "not followed")]
    NotFollowed,
}

/// A pipeline that runs in this process.
pub struct RunningPipeline {
    pub health: Health,
    pub totals: Totals,
    /// When a record was last delivered or filtered out.
    pub passed_at: Box<dyn Fn() -> Option<Timestamp> + Send + Sync>,
}

pub fn collector_of(broker: &dyn Broker) -> String {
    format!("cluster {}: collecting", broker.name())
}

pub fn of_cluster(parts: &PartHealth, broker: &dyn Broker) -> (Condition, Option<LastError>) {
    let name = collector_of(broker);
    let (failure, step) = (last_failure(parts, &name), parts.running().remove(&name));
    let has_run = step.is_some();
    let error = latest(step.flatten().into_iter().chain(failure));
    let condition = match &error {
        Some(LastError { since: Some(_), .. }) => Condition::Failing,
        _ if has_run => Condition::Working,
        _ => Condition::Connecting,
    };
    (condition, error)
}

/// `failed` counts its letters of late.
pub fn of_pipeline(
    parts: &PartHealth,
    name: &str,
    pipeline: &RunningPipeline,
    failed: u64,
) -> (Condition, Option<LastError>) {
    let (now, passed_at) = (Timestamp::now(), (pipeline.passed_at)());
    let current = pipeline.health.problems().into_iter().map(|problem| (Some(problem.since), problem, now));
    let past = pipeline.health.last_problem().map(|(problem, at)| (None, problem, at));
    let errors = current.chain(past).map(|(since, problem, at)| LastError {
        reason: format!("{}: {}", problem.subject, problem.reason),
        at,
        since,
    });
    let error = latest(errors.chain(last_failure(parts, &format!("pipeline {name}"))));
    let condition = match (&error, failed, passed_at) {
        (Some(LastError { since: Some(_), .. }), ..) => Condition::Failing,
        (_, 1.., Some(at)) if now.duration_since(at) < LATELY => Condition::SomeFail,
        // The letters of another run do not tell whether any record passed in it.
        (_, 1.., _) if pipeline.totals.letters() > 0 => Condition::Failing,
        (_, _, Some(_)) => Condition::Working,
        (_, _, None) => Condition::Idle,
    };
    (condition, error)
}

fn last_failure(parts: &PartHealth, name: &str) -> Option<LastError> {
    let part = parts.failed().into_iter().find(|part| part.name == name)?;
    let since = part.is_down(Timestamp::now()).then_some(part.failed_at);
    Some(LastError { reason: part.reason, at: part.failed_at, since })
}

/// One that lasts comes before any that is over.
fn latest(errors: impl Iterator<Item = LastError>) -> Option<LastError> {
    errors.max_by_key(|error| (error.since.is_some(), error.at))
}
