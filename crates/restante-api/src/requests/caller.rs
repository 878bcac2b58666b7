use restante_engine::{Error, Result};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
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

/// Who is asking.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Caller {
    /// Their name in the audit trail.
    pub name: String,
    pub role: Role,
    /// If set, only the letters that match exist for them.
    pub query: Option<String>,
}

impl Caller {
    /// Whoever can open the ledger can do anything with it.
    pub fn admin(name: &str) -> Self {
        Self { name: name.into(), role: Role::Admin, query: None }
    }

    pub fn has(&self, needed: Role) -> bool {
        match self.role {
            Role::Admin => true,
            Role::Operator => needed != Role::Admin,
            role => role == needed,
        }
    }

    pub fn require(&self, needed: Role) -> Result<()> {
        let refusal = || format!("this needs the role {needed}, and {} has {}", self.name, self.role);
        if self.has(needed) { Ok(()) } else { Err(Error::Forbidden(refusal())) }
    }
}
