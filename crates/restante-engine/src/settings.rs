//! The office's part of the configuration. `docs/configuration.md` describes each key.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use regex::Regex;
use restante_formats::mask::Masks;
use restante_formats::trace::Frames;
use restante_formats::{Glob, cause, dialect, label, topic};
use restante_ledger::{Query, REPLAY_LIMIT, parse_duration};
use serde::{Deserialize, Serialize};

use crate::replay::{Pipeline, Risk};

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub collect: Collect,
    pub labels: Vec<label::Rule>,
    pub causes: Vec<cause::Rule>,
    pub frames: Frames,
    pub dialects: BTreeMap<String, dialect::Custom>,
    pub pipelines: BTreeMap<String, Arc<dyn Pipeline>>,
    pub consumers: BTreeMap<String, Consumer>,
    pub replay: Replay,
    pub rules: Vec<Rule>,
    pub alerts: crate::alerts::Alerts,
    pub masks: Masks,
    pub storage: crate::storage::settings::Storage,
    pub schemas: restante_adapters::Schemas,
    /// The clusters of the pipelines that name one.
    pub pipeline_clusters: BTreeMap<String, String>,
    /// The labels that pipelines take themselves.
    pub pipeline_labels: Vec<String>,
    /// Where people reach the console, with no slash at its end.
    pub public_url: Option<String>,
}

impl Settings {
    pub(crate) fn pipeline(&self, name: &str) -> crate::Result<&Arc<dyn Pipeline>> {
        let missing = || crate::Error::Usage(format!("no pipeline named {name} is configured"));
        self.pipelines.get(name).ok_or_else(missing)
    }
}

/// `[collect]`: which topics are dead-letter topics.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Collect {
    /// Replaces the usual names.
    pub topics: Names,
    /// Adds to `topics`.
    pub include: Vec<Names>,
    pub exclude: Vec<Names>,
    /// Where positions are copied for lag monitors.
    pub group: Option<String>,
    /// Object stores that dead-letter chains write to.
    pub stores: Vec<restante_adapters::Address>,
}

impl Default for Collect {
    fn default() -> Self {
        let topics = topic::DEAD_LETTER_NAMES.parse().expect("a test compiles this pattern");
        Self { topics, include: Vec::new(), exclude: Vec::new(), group: None, stores: Vec::new() }
    }
}

impl Collect {
    pub fn takes(&self, topic: &str) -> bool {
        let matches = |names: &Names| names.0.is_match(topic);
        (matches(&self.topics) || self.include.iter().any(matches))
            && !self.exclude.iter().any(matches)
            && !topic::is_internal(topic)
    }

    /// Whether a pattern spells the name out, as `^name$` and `^(name|other)$` do.
    pub(crate) fn names_exactly(&self, topic: &str) -> bool {
        let patterns = self.include.iter().chain([&self.topics]).map(|names| names.0.as_str());
        let spelled = patterns.filter_map(|pattern| pattern.strip_prefix('^')?.strip_suffix('$'));
        spelled
            .flat_map(|names| names.split('|'))
            .any(|name| name.replace(['^', '$', '(', ')', '\\'], "") == topic)
    }
}

/// A regular expression that is looked for anywhere in a topic's name.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Names(Regex);

impl FromStr for Names {
    type Err = regex::Error;

    fn from_str(text: &str) -> Result<Self, regex::Error> {
        Regex::new(text).map(Self)
    }
}

/// `[consumer.NAME]`: what a consumer's dead letters do not say.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Consumer {
    pub group: Option<String>,
    pub replay_to: Option<Sink>,
    pub settle: Option<Wait>,
    #[serde(default)]
    pub copies_headers: bool,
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
}

impl Default for Replay {
    fn default() -> Self {
        Self {
            allow: None,
            strip: Vec::new(),
            limit: NonZeroU32::new(REPLAY_LIMIT).unwrap_or(NonZeroU32::MIN),
            halt_above: Percent(20),
            outcome_timeout: Wait(Duration::from_secs(120)),
        }
    }
}

/// `[[rule]]`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "RuleTable")]
pub struct Rule {
    pub query: String,
    pub action: RuleAction,
}

#[derive(Clone, Debug)]
pub enum RuleAction {
    Replay(RuleReplay),
    /// With the reason.
    Discard(String),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuleReplay {
    /// The wait before the first replay, the second, and so on.
    pub after: Vec<Wait>,
    #[serde(default)]
    pub accept: Vec<Risk>,
    #[serde(default)]
    pub from_origin: bool,
    pub rate: Option<NonZeroU32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleTable {
    query: String,
    replay: Option<RuleReplay>,
    discard: Option<String>,
}

impl TryFrom<RuleTable> for Rule {
    type Error = String;

    fn try_from(RuleTable { query, replay, discard }: RuleTable) -> Result<Self, String> {
        if Query::parse(&query).map_err(|error| error.to_string())?.is_empty() {
            return Err("a rule needs a query; `state:open` takes every open letter".into());
        }
        let action = match (replay, discard) {
            (Some(replay), None) if !replay.after.is_empty() => RuleAction::Replay(replay),
            (None, Some(reason)) if !reason.trim().is_empty() => RuleAction::Discard(reason),
            _ => {
                return Err(
                    r#"a rule needs either replay = { after = ["1m"] } or discard = "the reason""#.into()
                );
            }
        };
        Ok(Self { query, action })
    }
}

/// Where a replay sends.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Sink {
    pub topic: String,
}

impl FromStr for Sink {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let topic = text.strip_prefix("kafka:").filter(|topic| !topic.is_empty());
        topic
            .map(|topic| Self { topic: topic.into() })
            .ok_or_else(|| format!("a target is written kafka:TOPIC, not `{text}`"))
    }
}

impl From<Sink> for String {
    fn from(sink: Sink) -> Self {
        format!("kafka:{}", sink.topic)
    }
}

/// A length of time, written as `90s` or `2h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Wait(pub Duration);

impl FromStr for Wait {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse_duration(text).map(Self)
    }
}

impl From<Wait> for String {
    fn from(wait: Wait) -> Self {
        format!("{:#}", jiff::SignedDuration::try_from(wait.0).unwrap_or(jiff::SignedDuration::MAX))
    }
}

/// A whole percentage, written as `20%`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Percent(pub u8);

impl FromStr for Percent {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number =
            text.strip_suffix('%').and_then(|number| number.parse().ok()).filter(|number| *number <= 100);
        number.map(Self).ok_or_else(|| format!("`{text}` is not a percentage from 0% to 100%"))
    }
}

impl From<Percent> for String {
    fn from(percent: Percent) -> Self {
        format!("{}%", percent.0)
    }
}

/// The configuration is read as the command line is.
macro_rules! from_string {
    ($($parsed:ty),*) => {$(
        impl TryFrom<String> for $parsed {
            type Error = <Self as FromStr>::Err;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }
    )*};
}
from_string!(Names, Sink, Wait, Percent);
