//! Looking at replays, and controlling them.

use restante_core::{LetterId, State};
use restante_engine::Result;
use restante_engine::replay::Plan;
use restante_formats::mask::MASKED;
use restante_ledger::{Job, JobStatus, Query};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Api, Page, Request, Role, Route, not_found, page_size, refused};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct JobDetail {
    #[serde(flatten)]
    pub job: Job,
    /// Why letters could not be sent.
    pub failures: Vec<Unsent>,
    /// Whether some of its sends have no outcome yet, and can get one.
    pub awaits_outcomes: bool,
    /// After a halt: its query without the causes that bounced, if it has others.
    #[serde(default)]
    pub without_bounced: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Unsent {
    pub reason: String,
    pub count: u64,
    /// One of the letters.
    pub letter: LetterId,
}

impl Api<'_> {
    pub(super) fn job(&self, id: &str) -> Result<Job> {
        let (replays, job) = (self.engine.ledger.replays(), self.engine.ledger.replays().get(id)?);
        let job = self.only_own().map_or(Ok(true), |whose| replays.is_of(&job, whose))?.then_some(job);
        job.ok_or_else(|| not_found(format!("there is no replay `{id}`; `restante replays` lists them")))
    }

    /// A fix, and what it says of a record, can hold the very text that a mask hides.
    fn mask_fix_text(&self, text: &mut String) {
        if self.is_masked() { *text = MASKED.into() } else { self.mask_text(text) }
    }

    fn shown(&self, mut job: Job) -> Job {
        job.query = self.mask_query(&job.query);
        job.reason
            .iter_mut()
            .chain(&mut job.note)
            .chain(&mut job.trouble)
            .for_each(|text| self.mask_text(text));
        let fix = job.plan.get_mut("fix").and_then(|fix| fix.as_object_mut());
        for part in fix.into_iter().flat_map(|fix| fix.values_mut()).filter(|_| !self.masks().is_empty()) {
            match part {
                serde_json::Value::String(text) => self.mask_fix_text(text),
                serde_json::Value::Object(_) => *part = serde_json::json!({"value": MASKED}),
                _ => {}
            }
        }
        job
    }

    pub fn detail(&self, job: Job) -> Result<JobDetail> {
        let has_fix = Plan::of(&job).map_or(true, |plan| plan.fix.in_words().next().is_some());
        let unsent = |(mut reason, count, letter)| {
            if has_fix {
                self.mask_fix_text(&mut reason)
            } else {
                self.mask_text(&mut reason)
            }
            Unsent { reason, count, letter }
        };
        let failures = if job.failed > 0 { self.engine.ledger.replays().failures(&job)? } else { Vec::new() };
        Ok(JobDetail {
            without_bounced: self.without_bounced(&job)?,
            failures: failures.into_iter().map(unsent).collect(),
            awaits_outcomes: self.engine.replayer().awaits_outcomes(&job)?,
            job: self.shown(job),
        })
    }

    fn without_bounced(&self, job: &Job) -> Result<Option<String>> {
        if job.status != JobStatus::Halted {
            return Ok(None);
        }
        let (ledger, query) = (&self.engine.ledger, self.mask_query(&job.query));
        let bounced =
            ledger.causes().list(&Query::parse(&Query::term("replay", &job.id))?.in_state(State::Bounced))?;
        let ids = Vec::from_iter(bounced.iter().map(|cause| cause.id.as_str()));
        let rest = format!("{query} not:cause:{}", ids.join(","));
        // The query may have named a label that is gone, or be too long now.
        let left = self
            .select(&rest)
            .and_then(|rest| Ok(ledger.letters().oldest(&rest.in_states(&[State::Open, State::Parked]))?));
        Ok((query == job.query && left.is_ok_and(|oldest| oldest.is_some())).then_some(rest))
    }

    fn set_status(&self, id: &str, status: JobStatus) -> Result<JobDetail> {
        self.detail(self.engine.ledger.replays().set_status(
            &self.job(id)?.id,
            status,
            &self.caller.name,
            None,
        )?)
    }
}

/// Lists replays, the newest first. A confined caller sees only their own and their teams'.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ListReplays {
    pub cursor: Option<String>,
    /// From 1 to 1,000; 50 by default.
    pub limit: Option<usize>,
}

impl Request for ListReplays {
    type Reply = Page<Job>;
    const ROUTE: Route = Route::get("/replays", Role::Viewer);

    fn answer(self, api: &Api<'_>) -> Result<Self::Reply> {
        let limit = page_size(self.limit)?;
        let jobs = api.engine.ledger.replays().list_before(
            api.only_own(),
            self.cursor.as_deref(),
            limit as u64 + 1,
        )?;
        Ok(Page::of(jobs.into_iter().map(|job| api.shown(job)).collect(), limit, |job| job.id.clone()))
    }
}

macro_rules! about_one_replay {
    ($(#[$doc:meta])* $name:ident, $route:expr, $answer:expr) => {
        $(#[$doc])*
        #[derive(Serialize, Deserialize, ToSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            pub id: String,
        }

        impl Request for $name {
            type Reply = JobDetail;
            const ROUTE: Route = $route;

            fn answer(self, api: &Api<'_>) -> Result<JobDetail> {
                let answer: fn(&Api<'_>, &str) -> Result<JobDetail> = $answer;
                answer(api, &self.id)
            }
        }
    };
}

about_one_replay! {
    /// Shows one replay.
    ShowReplay, Route::get("/replays/{id}", Role::Viewer), |api, id| api.detail(api.job(id)?)
}

about_one_replay! {
    /// Stops sending. The replay keeps its letters.
    PauseReplay, Route::post("/replays/{id}/pause", Role::Operator), |api, id| api.set_status(id, JobStatus::Paused)
}

about_one_replay! {
    /// Ends a replay. Letters that were not sent are as they were before it.
    CancelReplay,
    Route::post("/replays/{id}/cancel", Role::Operator),
    |api, id| api.set_status(id, JobStatus::Cancelled)
}

about_one_replay! {
    /// Goes on with a paused replay.
    ResumeReplay, Route::post("/replays/{id}/resume", Role::Operator), resume
}

fn resume(api: &Api<'_>, id: &str) -> Result<JobDetail> {
    if Plan::of(&api.job(id)?)?.check_for_server(&api.engine.settings.pipelines).is_err() {
        return Err(refused(format!(
            "replay {id} needs a command or a pipeline that was given on a command line; resume it there, or cancel it"
        )));
    }
    api.set_status(id, JobStatus::Running)
}
