//! A job for those who watch it: its waves, its outcomes over time, and what it waits for.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use restante_ledger::{History, JobStatus, Moment, Unsettled};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Plan;
use super::waves::GROWTH;
use crate::words::count;

const STEPS: i64 = 60;
/// A target usually answers for a batch well within this.
const SLOW: SignedDuration = SignedDuration::from_secs(3);

/// Letters that went together. The first wave is the canary, and each is up to ten times those before it.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Wave {
    pub began_at: Timestamp,
    pub sent: u64,
    pub recovered: u64,
    pub bounced: u64,
}

/// A job's totals at the end of each step of time.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Outcomes {
    pub start: Timestamp,
    pub step_seconds: i64,
    pub sent: Vec<u64>,
    pub recovered: Vec<u64>,
    pub bounced: Vec<u64>,
}

pub fn waves(history: &History, plan: &Plan) -> Vec<Wave> {
    let (mut waves, mut room) = (Vec::<Wave>::new(), 0);
    for (at, Moment { sent, recovered, bounced }) in &history.batches {
        if room == 0 {
            let before: u64 = waves.iter().map(|wave| wave.sent).sum();
            room = plan
                .canary
                .map_or(u64::MAX, |canary| if before == 0 { canary.get().into() } else { before * GROWTH });
            waves.push(Wave {
                began_at: Timestamp::from_millisecond(*at).unwrap_or_default(),
                sent: 0,
                recovered: 0,
                bounced: 0,
            });
        }
        if let Some(wave) = waves.last_mut() {
            (wave.sent, wave.recovered, wave.bounced) =
                (wave.sent + sent, wave.recovered + recovered, wave.bounced + bounced);
        }
        room = room.saturating_sub(*sent);
    }
    waves
}

/// From the job's start to its last event; or to `now`, if that is given.
pub fn outcomes(History { job, events, .. }: &History, now: Option<Timestamp>) -> Outcomes {
    let start = job.created_at.as_millisecond();
    let end = events.keys().copied().chain(now.map(Timestamp::as_millisecond)).fold(start, i64::max);
    let step_seconds = (end - start) / 1000 / STEPS + 1;
    let (mut total, mut events) = (Moment::default(), events.iter().peekable());
    let totals = Vec::from_iter((1..=(end - start) / 1000 / step_seconds + 1).map(|step| {
        while let Some((_, moment)) = events.next_if(|(at, _)| **at < start + step * step_seconds * 1000) {
            total += *moment;
        }
        total
    }));
    let each = |part: fn(&Moment) -> u64| totals.iter().map(part).collect();
    let (sent, recovered, bounced) = (each(|at| at.sent), each(|at| at.recovered), each(|at| at.bounced));
    Outcomes { start: job.created_at, step_seconds, sent, recovered, bounced }
}

/// What keeps a running job from sending, other than outcomes.
pub fn hold_up(History { job, sending_since, has_process, .. }: &History, now: Timestamp) -> Option<String> {
    let unanswered = sending_since.map(|since| now.duration_since(since)).filter(|time| *time >= SLOW);
    match (&job.trouble, unanswered) {
        _ if job.status != JobStatus::Running => None,
        (Some(error), _) => Some(error.clone()),
        _ if !has_process && now.duration_since(job.created_at) >= SLOW => Some(format!(
            "no process works on it; `restante serve` or `restante replays resume {}` does",
            job.id
        )),
        (None, Some(time)) => Some(format!("its target has not confirmed a batch for {} s", time.as_secs())),
        (None, None) => None,
    }
}

/// Who must do what, for its sends to get an outcome. `unsettled` are the job's own.
pub fn awaited(History { job, .. }: &History, unsettled: &[Unsettled]) -> Option<String> {
    let who = |Unsettled { sent_position: sent, .. }: &Unsettled| match &sent.group {
        Some(group) => format!("the group {group} has not handled them on {} yet", sent.topic),
        None => format!("no group of {} can be read, so only a bounce can come", sent.consumer),
    };
    let who = Vec::from_iter(BTreeSet::from_iter(unsettled.iter().map(who)).into_iter().take(5));
    (job.awaited() > 0 && !who.is_empty())
        .then(|| format!("the outcome of {}: {}", count(job.awaited(), "letter"), who.join("; ")))
}
