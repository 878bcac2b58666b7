use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use restante_adapters::target::Target;
use restante_formats::Glob;
use restante_ledger::REPLAY_LIMIT;
use serde::Deserialize;

use super::Risk;
use crate::values::{Percent, Sink, Wait};
use crate::{Error, Result};

/// A pipeline that this process has. A job only names one, so the ledger cannot make a process run anything else.
pub trait Pipeline: fmt::Debug + Send + Sync {
    fn open(&self) -> Result<Box<dyn Target>>;
}

/// By name.
pub type Pipelines = BTreeMap<String, Arc<dyn Pipeline>>;

pub(super) fn pipeline<'a>(pipelines: &'a Pipelines, name: &str) -> Result<&'a Arc<dyn Pipeline>> {
    pipelines.get(name).ok_or_else(|| Error::Usage(format!("no pipeline named {name} is configured")))
}

/// `[consumer.NAME]`: what a consumer's dead letters do not say.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Consumer {
    pub group: Option<String>,
    pub replay_to: Option<Sink>,
    pub settle: Option<Wait>,
    /// Its bounces carry their replay id, so a letter that only has the same key and value is a new failure.
    #[serde(default)]
    pub copies_headers: bool,
    /// Whether it recovers only by its receipts. Without this, it does once one has been seen.
    pub receipts: Option<bool>,
    /// Whether it skips the replays that are for other groups. Without this, its receipts tell.
    pub filters: Option<bool>,
    /// Risks that are accepted for good.
    #[serde(default)]
    pub accept: Vec<Risk>,
}

/// `[replay]`.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Replay {
    pub allow: Option<Vec<Glob>>,
    pub strip: Vec<Glob>,
    pub limit: NonZeroU32,
    pub halt_above: Percent,
    pub outcome_timeout: Wait,
    /// How long newer records are looked for.
    pub origin_timeout: Wait,
}

impl Default for Replay {
    fn default() -> Self {
        Self {
            allow: None,
            strip: Vec::new(),
            limit: NonZeroU32::new(REPLAY_LIMIT).unwrap_or(NonZeroU32::MIN),
            halt_above: Percent(20),
            outcome_timeout: Wait(Duration::from_secs(120)),
            origin_timeout: Wait(Duration::from_secs(120)),
        }
    }
}
