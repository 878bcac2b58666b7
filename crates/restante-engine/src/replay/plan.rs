use std::num::NonZeroU32;

use restante_ledger::Job;
use serde::{Deserialize, Serialize};

use super::fix::Fix;
use super::settings::{Pipelines, Replay, pipeline};
use crate::values::{Percent, Sink, Wait};
use crate::{Error, Result};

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
    pub canary: Option<NonZeroU32>,
    pub outcome_timeout: Wait,
    /// Records a second.
    pub rate: Option<NonZeroU32>,
    pub halt_above: Percent,
    /// Refuses letters whose bounces could not be traced, which a rule would send for ever.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub traced_only: bool,
    /// The query that its caller is confined to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confined_to: Option<String>,
}

impl Plan {
    /// Sends each letter as it is to where it came from.
    pub fn new(settings: &Replay) -> Self {
        let Replay { outcome_timeout, halt_above, .. } = *settings;
        Self {
            to: None,
            through: None,
            fix: Fix::default(),
            from_origin: false,
            canary: None,
            outcome_timeout,
            rate: None,
            halt_above,
            traced_only: false,
            confined_to: None,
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
            self.canary.map(|canary| format!("canary of {canary}")),
            self.rate.map(|rate| format!("{rate} a second")),
        ];
        parts.into_iter().flatten().chain(self.fix.in_words()).collect()
    }
}

/// What can go wrong with a replay that does what it was told.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    utoipa::ToSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Risk {
    /// Groups that did not fail will receive the records too.
    OtherGroups,
    /// An old value will replace a newer one of the same key.
    Compacted,
    /// The letters have come back too often already.
    Parked,
    /// The dead letters are not the records that the consumer read.
    Rewritten,
}

/// Why a letter cannot be sent.
pub(super) type Refused = String;
