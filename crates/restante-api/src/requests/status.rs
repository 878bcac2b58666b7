//! The state of the engine itself.

use restante_engine::check::{self, Finding};
use restante_engine::{Engine, Result};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Api, Caller, Page, Request, Role, Route};

/// Tells whose token this is.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WhoAmI {}

impl Request for WhoAmI {
    type Reply = Caller;
    const ROUTE: Route = Route::get("/me", Role::Viewer);

    fn answer(self, api: &Api<'_>) -> Result<Caller> {
        Ok(api.caller.clone())
    }
}

/// Tests the server's connections, and warns of risky dead-letter topics.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {}

impl Request for Check {
    type Reply = Page<Finding>;
    const ROUTE: Route = Route::get("/check", Role::Admin);
    const IS_LONG: bool = true;

    fn answer(self, api: &Api<'_>) -> Result<Self::Reply> {
        api.refuse_confined()?;
        let Engine { settings, brokers, .. } = api.engine;
        let findings = [
            check::ledger(api.engine)?,
            check::rules(settings),
            vec![check::channels(settings)],
            check::brokers(brokers, &settings.masks),
            check::registries(settings),
        ];
        Ok(Page { items: findings.into_iter().flatten().collect(), next: None })
    }
}
