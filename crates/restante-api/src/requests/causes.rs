use jiff::Timestamp;
use restante_engine::settings::Wait;
use restante_engine::{Error, Result};
use restante_ledger::{Action, Audit, Cause, Query};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Api, Page, Request, Role, Route, not_found, page_size, read_cursor};

const MAX_NOTE: usize = 4000;

impl Api<'_> {
    pub(super) fn causes(&self, query: &Query) -> Result<Vec<Cause>> {
        let mut causes = self.engine.ledger.causes().list(query)?;
        causes.iter_mut().flat_map(|cause| &mut cause.message).for_each(|message| self.mask_text(message));
        Ok(causes)
    }

    /// The cause whose id begins so, if the caller may see one of its letters.
    pub(super) fn cause(&self, start: &str) -> Result<Cause> {
        let id = self.engine.ledger.causes().full_id(start)?;
        let cause = self.causes(&self.select(&Query::term("cause", &id))?)?.pop();
        cause.ok_or_else(|| not_found(format!("there is no cause `{start}`; `restante causes` lists them")))
    }
}

/// Lists the causes of the matching letters, those with most open letters first.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ListCauses {
    /// A query.
    pub q: String,
    pub cursor: Option<String>,
    /// From 1 to 1,000; 50 by default.
    pub limit: Option<usize>,
}

impl Request for ListCauses {
    type Reply = Page<Cause>;
    const ROUTE: Route = Route::get("/causes", Role::Viewer);

    fn answer(self, api: &Api<'_>) -> Result<Self::Reply> {
        let (skip, limit) = (read_cursor(self.cursor.as_deref())?.unwrap_or(0), page_size(self.limit)?);
        let causes = api.causes(&api.select(&self.q)?)?.into_iter().skip(skip).take(limit + 1);
        Ok(Page::of(causes.collect(), limit, |_| (skip + limit).to_string()))
    }
}

/// Shows one cause, with its notes.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ShowCause {
    /// Its id, or the beginning of it.
    pub id: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct CauseDetail {
    #[serde(flatten)]
    pub cause: Cause,
    /// The newest first; the text is each one's `detail`.
    pub notes: Vec<Audit>,
}

impl Request for ShowCause {
    type Reply = CauseDetail;
    const ROUTE: Route = Route::get("/causes/{id}", Role::Viewer);

    fn answer(self, api: &Api<'_>) -> Result<CauseDetail> {
        let cause = api.cause(&self.id)?;
        let mut notes = api.engine.ledger.audit().notes(&cause.id)?;
        notes.iter_mut().flat_map(|note| &mut note.action.detail).for_each(|text| api.mask_text(text));
        Ok(CauseDetail { cause, notes })
    }
}

/// Keeps alerts quiet about a cause for a while.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MuteCause {
    pub id: String,
    /// How long, such as `2h`; `0s` ends a mute.
    #[serde(rename = "for")]
    #[schema(value_type = String)]
    pub time: Wait,
}

impl Request for MuteCause {
    type Reply = Cause;
    const ROUTE: Route = Route::post("/causes/{id}/mute", Role::Operator);

    fn about(&self) -> Option<String> {
        Some(Query::term("cause", &self.id))
    }

    fn answer(self, api: &Api<'_>) -> Result<Cause> {
        let until = Timestamp::now().checked_add(self.time.0);
        let until = until.map_err(|_| Error::Usage("that is too long a time".into()))?;
        api.cause(&api.engine.ledger.causes().mute(&api.cause(&self.id)?.id, until, &api.caller.name)?)
    }
}

/// Marks a cause as resolved. A later failure makes it regressed.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ResolveCause {
    pub id: String,
}

impl Request for ResolveCause {
    type Reply = Cause;
    const ROUTE: Route = Route::post("/causes/{id}/resolve", Role::Operator);

    fn about(&self) -> Option<String> {
        Some(Query::term("cause", &self.id))
    }

    fn answer(self, api: &Api<'_>) -> Result<Cause> {
        api.cause(&api.engine.ledger.causes().resolve(&api.cause(&self.id)?.id, &api.caller.name)?)
    }
}

/// Leaves a note on a cause.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NoteCause {
    pub id: String,
    /// At most 4,000 characters.
    pub text: String,
}

impl Request for NoteCause {
    type Reply = Cause;
    const ROUTE: Route = Route::post("/causes/{id}/notes", Role::Operator);

    fn about(&self) -> Option<String> {
        Some(Query::term("cause", &self.id))
    }

    fn answer(self, api: &Api<'_>) -> Result<Cause> {
        let text = self.text.trim();
        if !(1..=MAX_NOTE).contains(&text.chars().count()) {
            return Err(Error::Usage(format!("a note has from 1 to {MAX_NOTE} characters")));
        }
        let cause = api.cause(&self.id)?;
        api.engine
            .ledger
            .audit()
            .record(&Action::new(&api.caller.name, "note", &cause.id).because(text), None)?;
        Ok(cause)
    }
}

/// Makes one cause of several. Their ids stay valid, and their notes, mutes and alerts follow.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MergeCauses {
    /// The one that keeps its id and title.
    pub id: String,
    /// Others of the same consumer and topic.
    pub with: Vec<String>,
}

impl Request for MergeCauses {
    type Reply = Cause;
    const ROUTE: Route = Route::post("/causes/{id}/merge", Role::Operator);

    fn answer(self, api: &Api<'_>) -> Result<Cause> {
        let ids: Vec<_> =
            [&self.id].into_iter().chain(&self.with).map(|id| whole_cause(api, id)).collect::<Result<_>>()?;
        api.engine.ledger.regroup().merge(&ids, &api.caller.name)?;
        api.cause(&ids[0])
    }
}

/// Undoes the merges that people made into a cause or, if there are none, those of the learner.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SplitCause {
    pub id: String,
}

impl Request for SplitCause {
    type Reply = Page<Cause>;
    const ROUTE: Route = Route::post("/causes/{id}/split", Role::Operator);

    fn about(&self) -> Option<String> {
        Some(Query::term("cause", &self.id))
    }

    fn answer(self, api: &Api<'_>) -> Result<Self::Reply> {
        let ids = api.engine.ledger.regroup().split(&whole_cause(api, &self.id)?, &api.caller.name)?;
        let mut items = api.causes(&api.scope()?)?;
        items.retain(|cause| ids.contains(&cause.id));
        Ok(Page { items, next: None })
    }
}

/// Its id, if the caller may see all of its letters.
pub(super) fn whole_cause(api: &Api<'_>, start: &str) -> Result<String> {
    let Cause { id, total, .. } = api.cause(start)?;
    if api.caller.query.is_some()
        && api.engine.ledger.counts().total(&Query::parse(&Query::term("cause", &id))?)? > total
    {
        return Err(Error::Forbidden(format!(
            "{id} has letters outside the query that the token is confined to"
        )));
    }
    Ok(id)
}
