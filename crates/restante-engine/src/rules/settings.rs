use std::num::NonZeroU32;

use restante_ledger::Query;
use serde::Deserialize;
use strum::VariantArray;

use crate::replay::{Plan, Replay, Risk};
use crate::values::Wait;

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
    #[serde(default)]
    pub as_stored: bool,
    pub canary: Option<u32>,
    pub rate: Option<NonZeroU32>,
}

impl RuleReplay {
    /// It skips every risk that it has not accepted.
    pub(super) fn plan(&self, settings: &Replay) -> Plan {
        let Self { from_origin, as_stored, rate, .. } = *self;
        let (accept, skip) =
            <Risk as VariantArray>::VARIANTS.iter().partition(|risk| self.accept.contains(risk));
        Plan { from_origin, as_stored, rate, accept, skip, ..Plan::new(settings).with_canary(self.canary) }
    }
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
