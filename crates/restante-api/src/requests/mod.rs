//! Commands, the API and pages ask the same requests of an [`Api`], who knows who is
//! asking: roles, confinement and masks are applied here and nowhere else.

mod alerts;
mod audit;
mod caller;
mod causes;
mod export;
mod exposure;
mod inspect;
mod letters;
mod numbers;
pub(crate) mod offers;
mod page;
mod post;
mod progress;
mod replays;
mod report;
mod selection;
mod sources;
mod start;
mod status;
mod storage;
mod triage;

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;
use std::time::Duration;

pub use alerts::{AlertList, ListAlertRules, ListAlerts, ListDeliveries, TestChannels};
pub use audit::ListAudit;
pub use caller::{Caller, Grant, Role};
pub use causes::{
    CauseDetail, ListCauses, MergeCauses, MuteCause, NoteCause, ResolveCause, ShowCause, SplitCause,
};
pub use export::{Export, Format};
pub use exposure::Searches;
pub use inspect::{Explain, ShowTimeline};
use jiff::Timestamp;
pub use letters::{ExactLetter, Family, Generations, ListLetters, Reveal, ShowLetter};
pub use numbers::{Backlog, CountBy, CountLetters, GetBacklog, GetFacets, GetSeries, Total};
pub use page::{MAX_PAGE, Page};
pub(crate) use page::{page_size, read_cursor};
pub use post::{BadLine, Import, Imported, MAX_POSTED, POST_LETTERS};
pub use progress::{ReplayProgress, ShowProgress};
pub use replays::{CancelReplay, JobDetail, ListReplays, PauseReplay, ResumeReplay, ShowReplay, Unsent};
pub use report::GetReport;
use restante_engine::{Engine, Error, Result};
use restante_ledger::{Query, Whose, as_member_of, reading_within};
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use sources::{ClusterState, ListSources, PipelineState, Source, Sources, WaitingPart};
pub use start::{Order, PreviewReplay, Previewed, StartReplay};
pub use status::{Check, WhoAmI};
pub use storage::{MirrorState, PreviewPurge, Purge, PurgePreview, RebuildMirror, ShowMirror, StopMirror};
pub use triage::{
    Changed, Discard, DiscardPreview, PreviewDiscard, PreviewRestore, Reclassify, Restore, refuse_empty,
};
use utoipa::ToSchema;

/// A long request may read this many times as long as others.
const LONG: u32 = 30;

/// Something that an [`Api`] can be asked. Its doc comment describes it in the API.
pub trait Request: Serialize + DeserializeOwned + ToSchema + Send + 'static {
    type Reply: Serialize + DeserializeOwned + ToSchema + Send + 'static;
    const ROUTE: Route;
    /// Whether its work grows with the number of letters that it selects.
    const IS_LONG: bool = false;

    /// A query for its letters. If they are all of one of a person's teams, it is asked as a member of that one.
    fn about(&self) -> Option<String> {
        None
    }

    /// Only [`Api::ask`] checks the role; call that.
    fn answer(self, api: &Api<'_>) -> Result<Self::Reply>;
}

/// A request's place under `/api/v1`, where `{id}` stands for its field of that name, and who may ask it.
#[derive(Clone, Copy, Debug)]
pub struct Route {
    pub is_post: bool,
    pub path: &'static str,
    pub role: Role,
}

impl Route {
    pub const fn get(path: &'static str, role: Role) -> Self {
        Self { is_post: false, path, role }
    }

    pub const fn post(path: &'static str, role: Role) -> Self {
        Self { is_post: true, path, role }
    }
}

pub struct Api<'a> {
    pub engine: &'a Engine,
    pub caller: Caller,
    /// How long one request may read.
    patience: Option<Duration>,
    /// What is in the audit trail already, since one page asks several requests with one query.
    exposed: Rc<RefCell<HashSet<(String, String)>>>,
    searches: Searches,
}

impl<'a> Api<'a> {
    pub fn new(engine: &'a Engine, caller: Caller, patience: Option<Duration>) -> Self {
        Self { engine, caller, patience, exposed: Rc::default(), searches: Searches::default() }
    }

    /// For a server, whose pages ask the same again and again.
    #[must_use]
    pub fn remembering(self, searches: Searches) -> Self {
        Self { searches, ..self }
    }

    pub fn ask<R: Request>(&self, request: R) -> Result<R::Reply> {
        let patience = self.patience.map(|usual| usual.saturating_mul(if R::IS_LONG { LONG } else { 1 }));
        reading_within(patience, || {
            let api = self.acting_as(R::ROUTE.role, request.about())?;
            as_member_of(api.caller.team(), || request.answer(&api))
        })
    }

    fn of(&self, caller: Caller) -> Self {
        Self {
            engine: self.engine,
            caller,
            patience: self.patience,
            exposed: Rc::clone(&self.exposed),
            searches: self.searches.clone(),
        }
    }

    fn acting_as(&self, role: Role, about: Option<String>) -> Result<Self> {
        let (whole, each) = (self.of(self.caller.acting_as(role)?), self.caller.each_as(role));
        let Some(about) = about.filter(|_| !each.is_empty()) else { return Ok(whole) };
        let letters = whole.select(&about)?;
        for one in each.into_iter().map(|caller| self.of(caller)) {
            if self.engine.ledger.letters().oldest(&letters.clone().less(one.scope()?))?.is_none() {
                return Ok(if self.engine.ledger.letters().oldest(&letters)?.is_some() {
                    one
                } else {
                    whole
                });
            }
        }
        Ok(whole)
    }

    /// Whether the caller has this role on any of the query's letters. It is for what a page offers.
    pub(crate) fn may(&self, role: Role, query: &str) -> bool {
        let has_letters = |api: Self| {
            api.select(query).is_ok_and(|query| {
                self.engine.ledger.letters().oldest(&query).is_ok_and(|oldest| oldest.is_some())
            })
        };
        self.caller.has(role) || self.caller.acting_as(role).is_ok_and(|caller| has_letters(self.of(caller)))
    }

    /// All that the caller may see.
    pub(crate) fn scope(&self) -> Result<Query> {
        Ok(self
            .caller
            .query
            .as_ref()
            .map(|scope| scope.query(Timestamp::now()))
            .transpose()?
            .unwrap_or_default())
    }

    /// The caller and their teams, if what others did is none of their business.
    fn only_own(&self) -> Option<Whose<'_>> {
        self.caller.query.as_ref().map(|_| Whose { actor: &self.caller.name, teams: &self.caller.teams })
    }

    pub(crate) fn refuse_confined(&self) -> Result<()> {
        let refusal = "this concerns the whole ledger, and the caller is confined to a query";
        self.caller.query.as_ref().map_or(Ok(()), |_| Err(Error::Forbidden(refusal.into())))
    }

    /// The letters that match, of those that the caller may see.
    pub fn select(&self, text: &str) -> Result<Query> {
        self.select_at(text, Timestamp::now())
    }

    fn select_at(&self, text: &str, now: Timestamp) -> Result<Query> {
        let (query, scope) = (self.visible(Query::parse_at(text, now)?)?, self.scope()?);
        let query = query.confined_to(scope.clone());
        self.engine.ledger.inspection().check_paths(&query, &[], &scope)?;
        Ok(query)
    }
}

fn not_found(what: String) -> Error {
    restante_ledger::Error::NotFound(what).into()
}

fn refused(why: String) -> Error {
    restante_ledger::Error::Refused(why).into()
}
