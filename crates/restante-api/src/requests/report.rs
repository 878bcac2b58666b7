use std::time::Duration;

use jiff::Timestamp;
use restante_engine::report::Report;
use restante_engine::settings::Wait;
use restante_engine::{Error, Result};
use restante_ledger::Query;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Api, Request, Role, Route};

/// Tells the new and recurring causes, the backlog, the time to recovery, and what was discarded.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GetReport {
    /// A query.
    pub q: String,
    /// How far back, such as `24h`; 7 days by default.
    #[schema(value_type = Option<String>)]
    pub since: Option<Wait>,
    /// Only this team's letters.
    pub team: Option<String>,
}

impl Request for GetReport {
    type Reply = Report;
    const ROUTE: Route = Route::get("/report", Role::Viewer);
    const IS_LONG: bool = true;

    fn answer(self, api: &Api<'_>) -> Result<Report> {
        let (now, mut query) = (Timestamp::now(), api.select(&self.q)?);
        if let Some(name) = self.team.filter(|name| !name.is_empty()) {
            let team = api
                .engine
                .settings
                .alerts
                .teams
                .get(&name)
                .filter(|_| api.caller.query.is_none() || api.caller.teams.contains(&name));
            query = query.confined_to(Query::parse(
                &team.ok_or_else(|| Error::Usage(format!("there is no team `{name}`")))?.query,
            )?);
        }
        let from = now.checked_sub(self.since.map_or(Duration::from_hours(7 * 24), |since| since.0));
        Ok(Report::of(
            &api.engine.ledger,
            api.masks(),
            &query,
            from.unwrap_or_default().max(Timestamp::UNIX_EPOCH)..now,
        )?)
    }
}
