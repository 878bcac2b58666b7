//! A team's share of alerting: the built-in rules on its own letters, and its weekly report.

use super::rule::{Condition, Event, Rule};

#[derive(Clone, Debug)]
pub struct Team {
    pub query: String,
    pub channels: Vec<String>,
    pub report: bool,
}

impl Team {
    /// A team's rule sees only its letters, and tells its channels unless it names others.
    pub(super) fn confine(&self, rule: &mut Rule) {
        rule.query = format!("{} {}", self.query, rule.query).trim().into();
        rule.channels.get_or_insert_with(|| self.channels.clone());
    }
}

/// Automatic rules are the whole ledger's, so the one about those has no copy.
pub(super) fn copy(rule: &Rule, team: &str) -> Option<Rule> {
    let is_built_in = Rule::defaults().iter().any(|usual| usual.name == rule.name);
    (is_built_in && rule.team.is_none() && !matches!(rule.condition, Condition::On(Event::BlockedRule))).then(
        || Rule {
            name: format!("{team}/{}", rule.name),
            team: Some(team.into()),
            channels: None,
            ..rule.clone()
        },
    )
}
