//! What a replay would do.

use std::collections::{BTreeMap, BTreeSet};

use restante_core::LetterId;
use restante_ledger::Query;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::changes::{Change, ChangeGroup};
use super::plan::Plan;
use super::risk::Risk;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Preview {
    #[serde(skip)]
    pub(super) selection: Selection,
    #[schema(value_type = Object)]
    pub plan: Plan,
    #[serde(flatten)]
    pub found: Findings,
}

/// What the job is made of.
#[derive(Debug, Default)]
pub(super) struct Selection {
    /// Holds only the letters that were there, and as they were, when the preview began.
    pub(super) query: Query,
    pub(super) skipped: Vec<LetterId>,
    /// The name under which its pass over the origin is kept.
    pub(super) pass: String,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Findings {
    pub letters: u64,
    pub records: u64,
    pub targets: Vec<Target>,
    pub pipelines: Vec<Through>,
    /// The groups whose commits will tell the outcomes.
    pub groups: Vec<GroupState>,
    /// Records that the fix changes, and the first few of them.
    pub changed: u64,
    pub changes: Vec<Change>,
    /// The fix's changes by the fields that they touch, the most frequent first.
    pub change_groups: Vec<ChangeGroup>,
    /// How letters differ from their originals, which are sent instead. `before` is the original.
    pub differences: Vec<ChangeGroup>,
    /// Letters that go as they are stored, since their originals are gone or cannot be read.
    pub without_original: u64,
    /// Letters that cannot be sent, and will stay as they are.
    pub refused: u64,
    pub refusals: Vec<Refusal>,
    /// Letters that will stay as they are, for a risk that the plan skips.
    pub skipped: u64,
    /// Each with what it means here.
    pub risks: BTreeMap<Risk, String>,
    pub risk_details: Vec<RiskDetail>,
    /// Consumers whose outcomes cannot be known.
    pub unwatched: BTreeSet<String>,
    /// Consumers whose bounces are known only by their key and value.
    pub untraced: BTreeSet<String>,
    /// Letters with a key and no origin offset. Newer records are looked for only from the time of their failure.
    pub unplaced: u64,
    /// Letters with a key whose origin topic is unknown, so that no newer record can be looked for.
    pub without_origin: u64,
    /// Why some letters could not be compared with their origin records.
    pub uncompared: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RiskDetail {
    pub risk: Risk,
    pub letters: u64,
    /// Of those, the ones for which it could only not be ruled out.
    pub unchecked: u64,
    /// One of the letters, and what the risk is for that one.
    pub example: LetterId,
    pub reason: String,
    /// The options, the safest first.
    pub advice: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct GroupState {
    pub name: String,
    pub topic: String,
    /// It normally has members and now has none, or it does not exist.
    pub is_down: bool,
    /// Records that it has yet to read before the replay's.
    pub lag: u64,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Target {
    pub cluster: String,
    pub topic: String,
    pub letters: u64,
    pub records: u64,
    pub consumers: BTreeSet<String>,
    /// Groups that will receive records on which they did not fail; null if Kafka will not say.
    pub other_groups: Option<BTreeSet<String>>,
    pub compacted: bool,
}

/// A pipeline that letters would go through.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Through {
    pub name: String,
    pub records: u64,
    /// Records that its stages would refuse again, and why the first of them.
    pub failing: u64,
    pub failure: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Refusal {
    pub reason: String,
    pub count: u64,
    /// The first few.
    pub letters: Vec<LetterId>,
}

impl Preview {
    /// The risks that the plan does not skip, and that are not among these.
    pub fn unaccepted(&self, accepted: &[Risk]) -> Vec<Risk> {
        let is_open = |risk: &Risk| !accepted.contains(risk) && !self.plan.skip.contains(risk);
        self.found.risks.keys().copied().filter(is_open).collect()
    }

    /// Why the replay must not start unless more is accepted or skipped.
    pub fn objection(&self, accepted: &[Risk]) -> Option<String> {
        let unaccepted = self.unaccepted(accepted);
        let details = self.found.risk_details.iter().filter(|detail| unaccepted.contains(&detail.risk));
        let lines = details.map(|RiskDetail { risk, advice, .. }| {
            format!("{risk}: {}. Options: {advice}", self.found.risks[risk])
        });
        (!unaccepted.is_empty()).then(|| format!("nothing was sent. {}", Vec::from_iter(lines).join(".\n")))
    }
}
