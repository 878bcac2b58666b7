use std::collections::BTreeSet;
use std::num::NonZeroU32;

use restante_ledger::Job;
use serde::{Deserialize, Serialize};

use super::Risk;
use super::fix::Fix;
use super::settings::{Pipelines, Replay, pipeline};
use crate::values::{Percent, Sink, Wait};
use crate::{Error, Result};

const CANARY: u32 = 5;

/// How a job sends its letters. It is stored with the job, so that any process sends them alike; one that meets
/// a field it does not know must not send at all.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    pub to: Option<Sink>,
    /// The name of the pipeline that takes every letter.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub through: Option<String>,
    pub fix: Fix,
    pub from_origin: bool,
    pub as_stored: bool,
    /// The first wave. With none, all goes at once.
    pub canary: Option<NonZeroU32>,
    /// Nobody named the canary's size. It grows to one letter of each cause, and is not waited for if it is all.
    #[serde(default)]
    pub usual_canary: bool,
    pub accept: BTreeSet<Risk>,
    #[serde(default)]
    pub skip: BTreeSet<Risk>,
    pub outcome_timeout: Wait,
    /// Records a second.
    pub rate: Option<NonZeroU32>,
    pub halt_above: Percent,
    /// The query that its caller is confined to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confined_to: Option<restante_ledger::Scope>,
    /// The fix is given each record as masks show it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub masked: bool,
}

impl Plan {
    /// Sends each letter's original, in waves, to where it came from.
    pub fn new(settings: &Replay) -> Self {
        let Replay { outcome_timeout, halt_above, .. } = *settings;
        Self {
            to: None,
            through: None,
            fix: Fix::default(),
            from_origin: false,
            as_stored: false,
            canary: NonZeroU32::new(CANARY),
            usual_canary: true,
            accept: BTreeSet::new(),
            skip: BTreeSet::new(),
            outcome_timeout,
            rate: None,
            halt_above,
            confined_to: None,
            masked: false,
        }
    }

    /// With a canary of this size, if one is given; 0 is none.
    #[must_use]
    pub fn with_canary(self, size: Option<u32>) -> Self {
        match size {
            Some(size) => Self { canary: NonZeroU32::new(size), usual_canary: false, ..self },
            None => self,
        }
    }

    pub fn of(job: &Job) -> Result<Self> {
        Self::deserialize(&job.plan).map_err(|error| {
            Error::Failed(format!("replay {} needs a newer version of Restante: {error}", job.id))
        })
    }

    /// Refuses a plan that a server must not carry out. Whoever can call the API or write to the ledger may name a
    /// Kafka topic or a configured pipeline, and never a command, file or URL of their own.
    pub fn check_for_server(&self, pipelines: &Pipelines) -> Result<()> {
        if self.fix.exec.is_some() {
            return Err(Error::Usage("a server runs no command as a fix".into()));
        }
        self.check_pipeline(pipelines)
    }

    /// Refuses a plan whose pipeline this process does not have.
    pub fn check_pipeline(&self, pipelines: &Pipelines) -> Result<()> {
        match &self.through {
            Some(_) if self.to.is_some() => {
                Err(Error::Usage("a replay goes to a topic or through a pipeline, not both".into()))
            }
            Some(name) => pipeline(pipelines, name).map(drop),
            None => Ok(()),
        }
    }

    pub fn in_words(&self) -> Vec<String> {
        let parts = [
            self.to.as_ref().map(|sink| format!("to {}", sink.topic)),
            self.through.as_ref().map(|name| format!("through the pipeline {name}")),
            self.from_origin.then(|| "from the origin".into()),
            self.as_stored.then(|| "as stored".into()),
            self.canary.map_or(Some("all at once".into()), |canary| {
                (!self.usual_canary).then(|| format!("canary of {canary}"))
            }),
            self.rate.map(|rate| format!("{rate} a second")),
        ];
        parts.into_iter().flatten().chain(self.fix.in_words()).collect()
    }
}

/// Why a letter cannot be sent.
pub(super) type Refused = String;
