use restante_core::State;
use restante_engine::{Error, Result};
use restante_ledger::{Cause, Query};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::selection::Selection;
use super::{Api, Request, Role, Route};

const DISCARDABLE: &[State] = &[State::Open, State::Parked];
const RESTORABLE: &[State] = &[State::Discarded, State::Parked, State::Replayed];
const CAUSES_SHOWN: usize = 20;

/// A change to every letter must be asked for in so many words.
pub fn refuse_empty(query: &str, state: State) -> Result<()> {
    let refusal = || format!("say which letters, such as cause:ID; state:{state} takes all that are {state}");
    if query.trim().is_empty() { Err(Error::Usage(refusal())) } else { Ok(()) }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Changed {
    /// How many letters changed.
    pub letters: u64,
}

/// Tells what a discard would take.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PreviewDiscard {
    /// A query, which must not be empty.
    pub q: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct DiscardPreview {
    /// Makes the discard or restore leave out letters that arrive or change after this preview.
    pub selection: String,
    pub letters: u64,
    /// How many causes they have.
    pub cause_count: u64,
    /// The 20 largest.
    pub causes: Vec<Cause>,
}

impl Request for PreviewDiscard {
    type Reply = DiscardPreview;
    const ROUTE: Route = Route::post("/discard/preview", Role::Operator);
    const IS_LONG: bool = true;

    fn answer(self, api: &Api<'_>) -> Result<DiscardPreview> {
        refuse_empty(&self.q, State::Open)?;
        let (query, selection) = super::selection::select(api, &self.q, None)?;
        preview(api, &query.in_states(DISCARDABLE), selection)
    }
}

fn preview(api: &Api<'_>, query: &Query, selection: Selection) -> Result<DiscardPreview> {
    let mut causes = api.causes(query)?;
    let (letters, cause_count) = (causes.iter().map(|cause| cause.total).sum(), causes.len() as u64);
    causes.truncate(CAUSES_SHOWN);
    Ok(DiscardPreview { selection: selection.token(letters), letters, cause_count, causes })
}

/// Sets open letters aside; parked ones too, if the query names that state.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Discard {
    /// A query, which must not be empty.
    pub q: String,
    /// Why, for the audit trail. It must not be empty.
    pub reason: String,
    /// From a preview.
    pub selection: Option<String>,
}

impl Request for Discard {
    type Reply = Changed;
    const ROUTE: Route = Route::post("/discard", Role::Operator);
    const IS_LONG: bool = true;

    fn about(&self) -> Option<String> {
        Some(self.q.clone())
    }

    fn answer(self, api: &Api<'_>) -> Result<Changed> {
        refuse_empty(&self.q, State::Open)?;
        if self.reason.trim().is_empty() {
            return Err(Error::Usage("a discard needs a reason".into()));
        }
        let (query, selection) = super::selection::select(api, &self.q, self.selection.as_deref())?;
        let query = query.in_states(DISCARDABLE);
        selection.refuse_more(|| Ok(api.engine.ledger.counts().total(&query)?))?;
        Ok(Changed { letters: api.engine.ledger.triage().discard(&query, &api.caller.name, &self.reason)? })
    }
}

/// Tells what a restore would take.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PreviewRestore {
    /// A query, which must not be empty.
    pub q: String,
}

impl Request for PreviewRestore {
    type Reply = DiscardPreview;
    const ROUTE: Route = Route::post("/restore/preview", Role::Operator);
    const IS_LONG: bool = true;

    fn answer(self, api: &Api<'_>) -> Result<DiscardPreview> {
        refuse_empty(&self.q, State::Discarded)?;
        let (query, selection) = super::selection::select(api, &self.q, None)?;
        preview(api, &api.engine.ledger.triage().restorable(query.in_states(RESTORABLE))?, selection)
    }
}

/// Opens discarded letters again; parked or replayed ones too, if the query names that state.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Restore {
    /// A query, which must not be empty.
    pub q: String,
    /// From a preview.
    pub selection: Option<String>,
}

impl Request for Restore {
    type Reply = Changed;
    const ROUTE: Route = Route::post("/restore", Role::Operator);
    const IS_LONG: bool = true;

    fn about(&self) -> Option<String> {
        Some(self.q.clone())
    }

    fn answer(self, api: &Api<'_>) -> Result<Changed> {
        refuse_empty(&self.q, State::Discarded)?;
        let (query, selection) = super::selection::select(api, &self.q, self.selection.as_deref())?;
        let (query, ledger) = (query.in_states(RESTORABLE), &api.engine.ledger);
        selection
            .refuse_more(|| Ok(ledger.counts().total(&ledger.triage().restorable(query.clone())?)?))?;
        Ok(Changed { letters: api.engine.ledger.triage().restore(&query, &api.caller.name)? })
    }
}

/// Applies today's schemas, and label and cause rules, to stored letters.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Reclassify {
    /// A query.
    pub q: String,
}

impl Request for Reclassify {
    type Reply = Changed;
    const ROUTE: Route = Route::post("/reclassify", Role::Admin);
    const IS_LONG: bool = true;

    fn answer(self, api: &Api<'_>) -> Result<Changed> {
        Ok(Changed { letters: api.engine.intake().reclassify(&api.select(&self.q)?, &api.caller.name)? })
    }
}
