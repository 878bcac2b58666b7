//! Purging, and the search mirror.

use restante_core::State;
use restante_engine::Result;
use restante_engine::storage::{Matches, Purged};
use restante_ledger::{Action, Count, PurgeRequest, Query};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::selection::Selection;
use super::{Api, Request, Role, Route, refuse_empty};

const MOST_VALUES: usize = 100;

/// Tells what a purge would erase.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PreviewPurge {
    /// A query, which must not be empty. It covers every state.
    pub q: String,
    /// Do not read the archives.
    pub skip_archives: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PurgePreview {
    /// Makes the purge leave out letters that arrive or change after this preview.
    pub selection: String,
    /// In the ledger.
    pub letters: u64,
    pub archived: u64,
    /// The texts that matched, with their numbers of letters: the 100 most frequent.
    pub values: Vec<Count>,
    /// How many such texts there are.
    pub distinct: u64,
}

impl Request for PreviewPurge {
    type Reply = PurgePreview;
    const ROUTE: Route = Route::post("/purge/preview", Role::Admin);
    const IS_LONG: bool = true;

    fn answer(self, api: &Api<'_>) -> Result<PurgePreview> {
        let (request, selection) =
            request(api, Purge { q: self.q, skip_archives: self.skip_archives, ..Purge::default() })?;
        api.visible(Query::parse(&request.query)?)?;
        let Matches { letters, archived, mut values } = api.engine.purge().preview(&request)?;
        let distinct = values.len() as u64;
        values.truncate(MOST_VALUES);
        Ok(PurgePreview {
            selection: selection.token(letters + archived),
            letters,
            archived,
            values,
            distinct,
        })
    }
}

fn request(
    api: &Api<'_>,
    Purge { q, reason, skip_archives, selection }: Purge,
) -> Result<(PurgeRequest, Selection)> {
    refuse_empty(&q, State::Discarded)?;
    let selection @ Selection { version, time, .. } = Selection::of(api, selection.as_deref())?;
    let (scope, actor) = (api.caller.query.clone(), api.caller.name.clone());
    Ok((PurgeRequest { query: q, scope, time, version, actor, reason, skip_archives }, selection))
}

/// Erases letters from the ledger, the object stores and the mirror. It cannot be undone.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Purge {
    /// A query, which must not be empty. It covers every state.
    pub q: String,
    /// Why, for the audit trail.
    pub reason: Option<String>,
    /// Leave the archives as they are.
    pub skip_archives: bool,
    /// From a preview.
    pub selection: Option<String>,
}

impl Request for Purge {
    type Reply = Purged;
    const ROUTE: Route = Route::post("/purge", Role::Admin);
    const IS_LONG: bool = true;

    fn answer(self, api: &Api<'_>) -> Result<Purged> {
        let (request, selection) = request(api, self)?;
        selection.refuse_more(|| api.engine.purge().count(&request))?;
        api.engine.purge().run(&request)
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct MirrorState {
    /// Whether the ledger notes changes for a mirror.
    pub on: bool,
    /// At most how many letters the mirror does not have as they are now.
    pub backlog: u64,
}

/// Tells how far the search mirror is behind.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ShowMirror {}

impl Request for ShowMirror {
    type Reply = MirrorState;
    const ROUTE: Route = Route::get("/mirror", Role::Viewer);

    fn answer(self, api: &Api<'_>) -> Result<MirrorState> {
        api.refuse_confined()?;
        let backlog = api.engine.ledger.mirror().backlog()?;
        Ok(MirrorState { on: backlog.is_some(), backlog: backlog.unwrap_or_default() })
    }
}

/// Drops the mirror's indices, and has every letter sent again.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RebuildMirror {}

impl Request for RebuildMirror {
    type Reply = MirrorState;
    const ROUTE: Route = Route::post("/mirror/rebuild", Role::Admin);
    const IS_LONG: bool = true;

    fn answer(self, api: &Api<'_>) -> Result<MirrorState> {
        api.refuse_confined()?;
        api.engine.mirror().rebuild(&api.caller.name)?;
        ShowMirror {}.answer(api)
    }
}

/// Stops noting changes, once no instance has a `[mirror]` table. The indices stay as they are.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct StopMirror {}

impl Request for StopMirror {
    type Reply = MirrorState;
    const ROUTE: Route = Route::post("/mirror/stop", Role::Admin);

    fn answer(self, api: &Api<'_>) -> Result<MirrorState> {
        api.refuse_confined()?;
        api.engine.ledger.mirror().stop()?;
        api.engine.ledger.audit().record(&Action::new(&api.caller.name, "stop", "mirror"), None)?;
        ShowMirror {}.answer(api)
    }
}
