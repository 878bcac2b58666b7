use jiff::Timestamp;
use restante_core::LetterId;
use restante_engine::{Error, Result};
use restante_ledger::{Audit, AuditFilter, parse_time};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Api, Page, Request, Role, Route, page_size, read_cursor};

/// Lists changes, the newest first. A confined caller sees only their own and their teams'.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ListAudit {
    /// Only this person's.
    pub actor: Option<String>,
    /// Only of this kind, such as `discard` or `replay`.
    pub action: Option<String>,
    /// Only those that changed, replayed, showed or deleted the letter of this id.
    pub letter: Option<String>,
    /// A time as in a query, such as `24h` or `2026-12-25`.
    pub since: Option<String>,
    /// The same.
    pub until: Option<String>,
    pub cursor: Option<String>,
    /// From 1 to 1,000; 50 by default.
    pub limit: Option<usize>,
}

impl Request for ListAudit {
    type Reply = Page<Audit>;
    const ROUTE: Route = Route::get("/audit", Role::Viewer);

    fn answer(self, api: &Api<'_>) -> Result<Self::Reply> {
        let time = |name: &str, text: Option<&str>| {
            let time = text.map(|text| parse_time(text.trim(), Timestamp::now())).transpose();
            time.map_err(|reason| Error::Usage(format!("in `{name}`: {reason}")))
        };
        let filter = AuditFilter {
            whose: api.only_own(),
            actor: self.actor.as_deref().map(str::trim),
            action: self.action.as_deref().map(str::trim),
            letter: self.letter.map(|id| LetterId::from_text(id.trim().trim_start_matches("id:"))),
            since: time("since", self.since.as_deref())?,
            until: time("until", self.until.as_deref())?,
            before: read_cursor(self.cursor.as_deref())?,
        };
        let limit = page_size(self.limit)?;
        let mut entries = api.engine.ledger.audit().entries(&filter, limit as u64 + 1)?;
        for action in entries.iter_mut().map(|entry| &mut entry.action) {
            if ["discard", "restore", "park", "reclassify", "expose", "purge"]
                .contains(&action.action.as_str())
            {
                action.subject = api.mask_query(&action.subject);
            }
            // It quotes the query and the fix, which the replay itself shows masked.
            action.detail.take_if(|_| action.action == "replay" && api.is_masked());
            action.detail.iter_mut().for_each(|detail| api.mask_text(detail));
        }
        Ok(Page::of(entries, limit, |entry| entry.id.to_string()))
    }
}
