use restante_engine::{Error, Result};
use restante_ledger::Scope;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    /// Hands in letters, and sees nothing.
    Intake,
    /// Looks, and changes nothing.
    Viewer,
    /// Looks, hands in, triages and replays.
    Operator,
    /// Also imports, checks, reclassifies, and sees behind masks.
    Admin,
}

impl Role {
    fn covers(self, needed: Self) -> bool {
        self == needed || self >= Self::Operator && self > needed
    }
}

/// A role on a team's letters, or on all.
#[derive(Clone, Debug)]
pub struct Grant {
    pub role: Role,
    /// Its name and its query.
    pub team: Option<(String, String)>,
}

/// Who is asking.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Caller {
    /// Their name in the audit trail.
    pub name: String,
    /// Of a person with several, the least.
    pub role: Role,
    /// If set, only the letters that match exist for them.
    pub query: Option<Scope>,
    /// The teams whose queries those are.
    #[serde(default)]
    pub teams: Vec<String>,
    /// All that a person has. The fields above are of those that serve the request at hand.
    #[serde(skip)]
    grants: Vec<Grant>,
}

impl Caller {
    pub fn new(name: String, role: Role, query: Option<String>) -> Self {
        Self { name, role, query: query.map(Scope::One), teams: Vec::new(), grants: Vec::new() }
    }

    /// Whoever can open the ledger can do anything with it.
    pub fn admin(name: &str) -> Self {
        Self::new(name.into(), Role::Admin, None)
    }

    /// Nothing without a grant.
    pub fn person(name: &str, mut grants: Vec<Grant>) -> Option<Self> {
        let all = grants.clone();
        let outranks = |other: &Grant, grant: &Grant| {
            let is_wider = other.team.is_none() && grant.team.is_some();
            (is_wider || other.team == grant.team && other.role != grant.role)
                && other.role.covers(grant.role)
        };
        grants.retain(|grant| !all.iter().any(|other| outranks(other, grant)));
        let person = Self { grants, ..Self::new(name.into(), Role::Intake, None) };
        person.acting_as(Role::Viewer).ok().or_else(|| person.with(person.grants.iter()))
    }

    fn with<'g>(&self, grants: impl Iterator<Item = &'g Grant> + Clone) -> Option<Self> {
        let role = grants.clone().map(|grant| grant.role).min()?;
        let teams: Option<std::collections::BTreeMap<_, _>> =
            grants.map(|grant| grant.team.clone()).collect();
        let query = teams.as_ref().map(|teams| Scope::new(teams.values().cloned().collect()));
        Some(Self { role, query, teams: teams.unwrap_or_default().into_keys().collect(), ..self.clone() })
    }

    /// The caller on those letters on which they have this role.
    pub fn acting_as(&self, needed: Role) -> Result<Self> {
        let caller = self
            .with(self.grants.iter().filter(|grant| grant.role.covers(needed)))
            .unwrap_or_else(|| self.clone());
        caller.require(needed).map(|()| caller)
    }

    /// The caller by each grant alone that has this role, the highest first. None for one who has no choice.
    pub(super) fn each_as(&self, needed: Role) -> Vec<Self> {
        let fitting = self.grants.iter().filter(|grant| self.grants.len() > 1 && grant.role.covers(needed));
        let mut each = Vec::from_iter(fitting.filter_map(|grant| self.with(std::iter::once(grant))));
        each.sort_by_key(|caller| (std::cmp::Reverse(caller.role), caller.query.is_some()));
        each
    }

    /// The team as whose member they act.
    pub(super) fn team(&self) -> Option<&str> {
        if let [only] = &self.teams[..] { Some(only) } else { None }
    }

    pub fn has(&self, needed: Role) -> bool {
        self.role.covers(needed)
    }

    pub fn require(&self, needed: Role) -> Result<()> {
        let refusal = || format!("this needs the role {needed}, and {} has {}", self.name, self.role);
        if self.has(needed) { Ok(()) } else { Err(Error::Forbidden(refusal())) }
    }
}
