//! What a person may do, by the groups that their sign-in names.

use std::collections::BTreeMap;

use restante_ledger::Query;
use serde::{Deserialize, Serialize};

use crate::requests::{Grant, Role};

/// The role that each group gives.
pub(crate) type Roles = BTreeMap<String, Role>;

/// `[team.NAME]`.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Team {
    query: Confining,
    #[serde(default)]
    pub(crate) groups: Roles,
    #[serde(default)]
    channels: Vec<String>,
    report: Option<bool>,
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
struct Confining(String);

impl TryFrom<String> for Confining {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match Query::parse(&text) {
            Ok(query) if query.is_empty() => Err("a team's query is empty; for every letter, give its groups a role under [web.oidc] or [web.proxy]".into()),
            parsed => parsed.map(|_| Self(text)).map_err(|error| error.to_string()),
        }
    }
}

impl Team {
    pub fn for_alerts(&self) -> restante_engine::alerts::Team {
        restante_engine::alerts::Team {
            query: self.query.0.clone(),
            channels: self.channels.clone(),
            report: self.report.unwrap_or(true),
        }
    }
}

/// As a provider or a proxy has named them.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Person {
    pub(crate) name: String,
    pub(crate) groups: Vec<String>,
    pub(crate) is_proxys: bool,
}

impl Person {
    /// `own` and `common` give roles on every letter.
    pub(crate) fn grants(
        &self,
        own: Option<Role>,
        common: &Roles,
        teams: &BTreeMap<String, Team>,
    ) -> Vec<Grant> {
        let given =
            |roles: &Roles| Vec::from_iter(self.groups.iter().filter_map(|group| roles.get(group).copied()));
        let on_all = own.into_iter().chain(given(common)).map(|role| Grant { role, team: None });
        let of_teams = teams.iter().flat_map(|(name, team)| {
            given(&team.groups)
                .into_iter()
                .map(|role| Grant { role, team: Some((name.clone(), team.query.0.clone())) })
        });
        on_all.chain(of_teams).collect()
    }
}
