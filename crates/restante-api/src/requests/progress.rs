use jiff::Timestamp;
use restante_engine::Result;
use restante_engine::replay::Plan;
use restante_engine::replay::progress::{self, Outcomes, Wave};
use restante_engine::sources::{self, Condition};
use restante_ledger::{Cause, JobStatus, Query, Unsettled};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Api, JobDetail, Request, Role, Route};

const CAUSES: usize = 10;

/// Shows one replay with its waves, its outcomes over time, what it waits for, and why its bounces failed.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ShowProgress {
    pub id: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ReplayProgress {
    pub replay: JobDetail,
    pub waves: Vec<Wave>,
    pub outcomes: Outcomes,
    /// What keeps it from sending, or from learning outcomes.
    pub held_up_by: Option<String>,
    /// The outcomes that it awaits, and from whom.
    pub waits_for: Option<String>,
    /// The 10 largest causes of the letters that its sends have failed as.
    pub bounce_causes: Vec<Cause>,
}

impl Request for ShowProgress {
    type Reply = ReplayProgress;
    const ROUTE: Route = Route::get("/replays/{id}/progress", Role::Viewer);

    fn answer(self, api: &Api<'_>) -> Result<ReplayProgress> {
        let (replays, now) = (api.engine.ledger.replays(), Timestamp::now());
        let history = replays.history(&api.job(&self.id)?.id)?;
        let (job, plan) = (&history.job, Plan::of(&history.job)?);
        let unsettled =
            Vec::from_iter(replays.unsettled()?.into_iter().filter(|unsettled| unsettled.job == job.id));
        let waits_for = progress::awaited(&history, &unsettled);
        let is_live = job.status == JobStatus::Running || waits_for.is_some();
        let outage = || outage(api, &unsettled).filter(|_| is_live && plan.through.is_none());
        let mut held_up_by = progress::hold_up(&history, now).or_else(outage);
        held_up_by.iter_mut().for_each(|text| api.mask_text(text));
        let mut bounce_causes = match job.bounced {
            0 => Vec::new(),
            _ => api.causes(&api.select(&Query::term("bounce_of", &job.id))?)?,
        };
        bounce_causes.sort_by_key(|cause| std::cmp::Reverse(cause.total));
        bounce_causes.truncate(CAUSES);
        let (waves, outcomes) =
            (progress::waves(&history, &plan), progress::outcomes(&history, is_live.then_some(now)));
        Ok(ReplayProgress {
            replay: api.detail(history.job)?,
            waves,
            outcomes,
            held_up_by,
            waits_for,
            bounce_causes,
        })
    }
}

/// Of the only cluster, or of one that these sends went to.
fn outage(api: &Api<'_>, unsettled: &[Unsettled]) -> Option<String> {
    let brokers = api.engine.brokers.iter();
    let is_only = brokers.clone().filter(|broker| broker.takes_replays()).count() == 1;
    let has_sends = |id: String| unsettled.iter().any(|one| one.sent_position.cluster == id);
    brokers.filter(|broker| is_only || broker.is_connected() && broker.id().is_ok_and(has_sends)).find_map(
        |broker| match sources::of_cluster(&api.engine.parts, broker) {
            (Condition::Failing, Some(error)) => Some(format!("cluster {}: {}", broker.name(), error.reason)),
            _ => None,
        },
    )
}
