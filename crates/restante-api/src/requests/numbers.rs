use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use restante_core::State;
use restante_engine::Result;
use restante_engine::settings::Wait;
use restante_ledger::{Count, Facets, Query, Series};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Api, Page, Request, Role, Route};

/// Counts letters.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CountLetters {
    /// A query.
    pub q: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Total {
    pub count: u64,
}

impl Request for CountLetters {
    type Reply = Total;
    const ROUTE: Route = Route::get("/count", Role::Viewer);

    fn answer(self, api: &Api<'_>) -> Result<Total> {
        Ok(Total { count: api.engine.ledger.counts().total(&api.select(&self.q)?)? })
    }
}

/// Counts each value of a field or label, the most frequent first. By a label, replays that failed again do not raise a value's rank.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CountBy {
    /// A query.
    #[serde(default)]
    pub q: String,
    /// A field, label or path; or several with commas between, whose values are then an array.
    pub by: String,
    /// Only this many values.
    pub limit: Option<u64>,
}

impl Request for CountBy {
    type Reply = Page<Count>;
    const ROUTE: Route = Route::get("/counts", Role::Viewer);

    fn answer(self, api: &Api<'_>) -> Result<Self::Reply> {
        let (ledger, query, names) =
            (&api.engine.ledger, api.select(&self.q)?, Vec::from_iter(self.by.split(',').map(str::trim)));
        ledger.inspection().check_paths(&query, &names, &api.scope()?)?;
        // A key can repeat what a mask hides in the value.
        let is_hidden = |name: &&str| {
            Query::label_named(name).map_or(*name == "key", |label| api.masks().hide_values_of(&label))
        };
        let exposes =
            !api.is_masked() && names.iter().any(is_hidden) && !names.iter().any(|name| Query::is_path(name));
        if exposes {
            api.expose(&query, "counting by this field")?;
        }
        let items = match names.iter().any(|name| Query::label_named(name).is_some()) {
            true => ledger.counts().by_failures(&query, &names, !exposes, self.limit)?,
            false => ledger.counts().by_all(&query, &names, !exposes, self.limit)?,
        };
        Ok(Page { items, next: None })
    }
}

fn mask_values(api: &Api<'_>, label: &str, counts: &mut [Count]) {
    for count in counts {
        if let serde_json::Value::String(value) = &mut count.value {
            *value = api.masks().label(label, value).into();
        }
    }
}

/// Tells what the matching letters have in common.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GetFacets {
    /// A query.
    pub q: String,
}

impl Request for GetFacets {
    type Reply = Facets;
    const ROUTE: Route = Route::get("/facets", Role::Viewer);

    fn answer(self, api: &Api<'_>) -> Result<Facets> {
        let query = api.select(&self.q)?;
        let (mut facets, is_covered) = (api.engine.ledger.counts().facets(&query)?, api.masks_cover(&query)?);
        facets.facets.retain_mut(|facet| {
            let Some(name) = Query::label_named(&facet.field) else { return true };
            mask_values(api, &name, &mut facet.values);
            !(api.masks().hide_label(&name) || is_covered && api.masks().hide_values_of(&name))
        });
        Ok(facets)
    }
}

/// Counts failures over time, in at most 72 steps.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GetSeries {
    /// A query.
    pub q: String,
    /// How far back, such as `1h` or `7d`; 24 hours by default.
    #[schema(value_type = Option<String>)]
    pub span: Option<Wait>,
}

impl Request for GetSeries {
    type Reply = Series;
    const ROUTE: Route = Route::get("/series", Role::Viewer);

    fn answer(self, api: &Api<'_>) -> Result<Series> {
        let span = self.span.map_or(Duration::from_hours(24), |span| span.0);
        Ok(api.engine.ledger.counts().series(&api.select(&self.q)?, span)?)
    }
}

/// Tells how many letters wait, since when, and how fast they arrive.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GetBacklog {
    /// A query.
    pub q: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Backlog {
    pub open: u64,
    pub parked: u64,
    pub recovered: u64,
    /// In every state.
    pub total: u64,
    /// Letters that failed in the last hour.
    pub last_hour: u64,
    /// When the oldest open letter failed.
    pub oldest_open: Option<Timestamp>,
}

impl Request for GetBacklog {
    type Reply = Backlog;
    const ROUTE: Route = Route::get("/backlog", Role::Viewer);

    fn answer(self, api: &Api<'_>) -> Result<Backlog> {
        let (ledger, query) = (&api.engine.ledger, api.select(&self.q)?);
        let states = ledger.counts().by(&query, "state", None)?;
        let of =
            |state: State| states.iter().find(|row| row.value == state.as_str()).map_or(0, |row| row.count);
        let an_hour_ago = Timestamp::now() - SignedDuration::from_hours(1);
        Ok(Backlog {
            open: of(State::Open),
            parked: of(State::Parked),
            recovered: of(State::Recovered),
            total: states.iter().map(|row| row.count).sum(),
            last_hour: ledger.counts().total(&query.clone().failed_since(an_hour_ago))?,
            oldest_open: ledger.letters().oldest(&query.in_state(State::Open))?,
        })
    }
}
