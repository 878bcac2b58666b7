//! Purging, and the search mirror.

use restante_core::State;
use restante_engine::Result;
use restante_engine::storage::Sifted;
use restante_ledger::Action;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Api, Request, Role, Route, refuse_empty};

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
}

impl Request for PreviewPurge {
    type Reply = PurgePreview;
    const ROUTE: Route = Route::post("/purge/preview", Role::Admin);
    const IS_LONG: bool = true;

    fn answer(self, api: &Api<'_>) -> Result<PurgePreview> {
        refuse_empty(&self.q, State::Discarded)?;
        let (query, selection) = super::selection::select(api, &self.q, None)?;
        let letters = api.engine.ledger.counts().total(&query)?;
        let archived = if self.skip_archives {
            0
        } else {
            api.engine.purge().sift_archives(&api.select_at(&self.q, selection.time)?, None)?.matching
        };
        Ok(PurgePreview { selection: selection.token(letters + archived), letters, archived })
    }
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

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Purged {
    /// From the ledger.
    pub letters: u64,
    pub archived: u64,
    /// Why some letters may still be somewhere; empty if none is.
    pub unfinished: Vec<String>,
}

impl Request for Purge {
    type Reply = Purged;
    const ROUTE: Route = Route::post("/purge", Role::Admin);
    const IS_LONG: bool = true;

    fn answer(self, api: &Api<'_>) -> Result<Purged> {
        refuse_empty(&self.q, State::Discarded)?;
        let (query, selection) = super::selection::select(api, &self.q, self.selection.as_deref())?;
        let (engine, all) = (api.engine, api.select_at(&self.q, selection.time)?);
        selection.refuse_more(|| {
            // Archives that cannot be read are reported below.
            let archived =
                (!self.skip_archives).then(|| engine.purge().sift_archives(&all, None).ok()).flatten();
            Ok(engine.ledger.counts().total(&query)? + archived.unwrap_or_default().matching)
        })?;
        let action = Action { detail: self.reason, ..Action::new(&api.caller.name, "purge", &self.q) };
        let (letters, mut unfinished) = engine.purge().erase(query, action.clone())?;

        let archived = if self.skip_archives {
            Ok(Sifted::default())
        } else {
            engine.purge().sift_archives(&all, Some(&action))
        };
        unfinished
            .extend(archived.as_ref().err().map(|error| format!("purge again, for the archives: {error}")));
        let archived = archived.unwrap_or_default();
        unfinished.extend(engine.purge().blind_spots(&all, &archived)?);
        if engine.ledger.counts().total(&all.in_state(State::Replaying))? > 0 {
            unfinished.push("a replay holds some of the letters; cancel it, and purge again".into());
        }
        Ok(Purged { letters, archived: archived.matching, unfinished })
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
