use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::columns::hash;

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Info,
    #[default]
    Warning,
    Critical,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum AlertStatus {
    #[default]
    Firing,
    /// It would fire, but for muted causes.
    Muted,
    Resolved,
}

/// One thing that a rule found. All that it holds of letters is masked.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Alert {
    /// The same each time that this rule fires for this subject.
    pub id: String,
    pub rule: String,
    /// The team whose letters it is about, if its rule is a team's.
    #[serde(default)]
    pub team: Option<String>,
    /// The cause, replay, topic or pipeline, if the rule fires for each.
    pub subject: Option<String>,
    pub severity: Severity,
    pub status: AlertStatus,
    pub summary: String,
    /// How many letters it is about.
    pub letters: Option<u64>,
    /// The causes with most of those letters.
    pub causes: Vec<CauseShare>,
    /// How many causes those letters have in all.
    pub cause_count: u64,
    /// The most frequent labels on the latest of those letters.
    pub labels: Vec<LabelShare>,
    /// What sets the largest cause's letters apart, if anything does: the first row of `explain`, in words.
    #[serde(default)]
    pub finding: Option<String>,
    /// The message of that cause's newest letter, if it says more than the cause's own.
    #[serde(default)]
    pub example: Option<String>,
    /// If it has ended with letters still open: what has ended.
    #[serde(default)]
    pub ending: Option<String>,
    /// Those letters, at that time.
    #[serde(default)]
    pub still_open: Option<u64>,
    /// The page to look at.
    pub url: String,
    /// The same, from the console's root.
    pub page: String,
    pub started_at: Timestamp,
    /// When the rule last found it.
    pub seen_at: Timestamp,
    pub resolved_at: Option<Timestamp>,
}

impl Alert {
    pub fn id_of(rule: &str, subject: Option<&str>) -> String {
        hash([Some("alert 1"), Some(rule), subject]).to_hex()[..12].into()
    }

    /// Whether it is of a team's copy of a built-in rule, and so repeats a part of that rule's alerts.
    pub fn is_teams_copy(&self) -> bool {
        self.team.as_ref().is_some_and(|team| {
            self.rule.strip_prefix(team.as_str()).is_some_and(|rest| rest.starts_with('/'))
        })
    }

    pub fn finding_in_words(&self) -> Option<String> {
        Some(format!("Of cause {}, {}", self.causes.first()?.id, self.finding.as_ref()?))
    }

    /// `shop=eu (93%), firmware=2.1 (70%)`.
    pub fn labels_in_words(&self) -> String {
        let words = |LabelShare { name, value, percent }: &LabelShare| format!("{name}={value} ({percent}%)");
        Vec::from_iter(self.labels.iter().map(words)).join(", ")
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct CauseShare {
    pub id: String,
    pub consumer: String,
    pub topic: Option<String>,
    pub r#type: Option<String>,
    pub message: Option<String>,
    pub letters: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct LabelShare {
    pub name: String,
    pub value: String,
    pub percent: u8,
}

/// An alert, and what its channels know of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tracked {
    pub alert: Alert,
    pub telling: Telling,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Telling {
    pub manner: Manner,
    /// When each channel last heard that it fires.
    pub told: BTreeMap<String, Timestamp>,
    /// How many letters it had then.
    #[serde(default)]
    pub letters_told: BTreeMap<String, u64>,
    /// When each channel heard of its end.
    #[serde(default)]
    pub end_told: BTreeMap<String, Timestamp>,
    /// The channels that have yet to hear of its end.
    pub owed: BTreeSet<String>,
    /// How many letters it had when its finding was last looked for.
    #[serde(default)]
    pub sampled: Option<u64>,
}

/// How a rule's alerts are told.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manner {
    pub channels: BTreeSet<String>,
    /// Those of them that keep an incident open until they hear of its end.
    #[serde(default)]
    pub paging: BTreeSet<String>,
    pub remind: Option<SignedDuration>,
    /// It is about Restante itself, and needs no ledger.
    pub health: bool,
    /// It is about harm that is done, so there is no word of its end.
    pub notice: bool,
}
