//! Whatever could show masked text, or tell it bit by bit, is an admin's action and goes into the audit trail.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use restante_core::lock;
use restante_engine::replay::Change;
use restante_engine::{Error, Result};
use restante_formats::mask::{MASKED, Masks};
use restante_ledger::{Action, Query};

use super::{Api, Caller, Role};

/// A search is in the audit trail once in this time, however often its page is refreshed.
const SAME_SEARCH: Duration = Duration::from_hours(1);

/// The searches that have gone into the audit trail lately, by a digest of who asked what.
#[derive(Clone, Default)]
pub struct Searches(Arc<Mutex<HashMap<blake3::Hash, Instant>>>);

impl Api<'_> {
    pub(crate) fn masks(&self) -> &Masks {
        &self.engine.settings.masks
    }

    /// Whether there may be text that the caller must not see.
    pub(super) fn is_masked(&self) -> bool {
        !self.masks().is_empty() && !self.caller.has(Role::Admin)
    }

    /// The query as the caller may ask it: on the masked view, or as an admin's audited action.
    pub(super) fn visible(&self, query: Query) -> Result<Query> {
        if self.is_masked() {
            return Ok(query.on_masked_view());
        }
        self.probes(&query).map_or(Ok(()), |_| self.expose_search(&query, "text search"))?;
        Ok(query)
    }

    /// Each side as its letter would show it.
    pub(super) fn mask_change(&self, change: &mut Change) -> Result<()> {
        let letter = self.letter(&change.letter.to_string())?;
        for (record, decoded) in
            [(&mut change.before, &mut change.decoded_before), (&mut change.after, &mut change.decoded_after)]
        {
            let view = self.engine.intake().view(&letter, record.clone());
            (*record, *decoded) = (view.record, view.decoded);
        }
        Ok(())
    }

    /// If the query tests text that masks may hide: the query less those tests.
    pub(super) fn probes(&self, query: &Query) -> Option<Query> {
        let masks = Some(self.masks()).filter(|masks| !masks.is_empty())?;
        query.without_probes(|label, value| {
            label.map_or(masks.hide_key(), |name| masks.hide_values_of(name)) || masks.text(value) != value
        })
    }

    /// Whether a mask covers any of the query's letters. The answer must not depend on masked text, so the query's
    /// own tests of such text are left out.
    pub(super) fn masks_cover(&self, query: &Query) -> Result<bool> {
        let broad = self.probes(query).unwrap_or_else(|| query.clone()).confined_to(self.scope()?);
        let covered = self.masks().topics().iter().fold(broad, |query, topics| query.from_sources(topics));
        Ok(!self.masks().is_empty() && self.engine.ledger.letters().oldest(&covered)?.is_some())
    }

    /// As [`Self::expose`], for what shows no hidden text itself.
    pub(super) fn expose_search(&self, query: &Query, what: &str) -> Result<()> {
        let Caller { name, role, teams, .. } = &self.caller;
        let digest = blake3::hash(format!("{:?}", (name, role, teams, query.text(), what)).as_bytes());
        if lock(&self.searches.0).get(&digest).is_some_and(|at| at.elapsed() < SAME_SEARCH) {
            return Ok(());
        }
        self.expose(query, what)?;
        if self.exposed.borrow().contains(&(query.text().into(), what.into())) {
            let mut searches = lock(&self.searches.0);
            searches.retain(|_, at| at.elapsed() < SAME_SEARCH);
            searches.insert(digest, Instant::now());
        }
        Ok(())
    }

    /// Lets `what` go ahead on the letters of this query, or refuses it.
    pub(super) fn expose(&self, query: &Query, what: &str) -> Result<()> {
        let key = (query.text().to_owned(), what.to_owned());
        if self.masks().is_empty() || self.exposed.borrow().contains(&key) {
            return Ok(());
        }
        if !self.masks_cover(query)? {
            return Ok(());
        }
        if !self.caller.has(Role::Admin) {
            return Err(Error::Forbidden(format!(
                "masks cover some of these letters, and {what} could expose what they hide; that needs the role admin"
            )));
        }
        let action = Action::new(&self.caller.name, "expose", &self.masks().text(query.text())).because(what);
        self.engine.ledger.audit().record(&action, None)?;
        self.exposed.borrow_mut().insert(key);
        Ok(())
    }

    /// A query that someone else typed, which may hold the very text that they looked for.
    pub(super) fn mask_query(&self, text: &str) -> String {
        let probes = || Query::parse(text).is_ok_and(|query| self.probes(&query).is_some());
        if self.is_masked() && probes() { MASKED.into() } else { self.masks().text(text).into() }
    }

    pub(super) fn mask_text(&self, text: &mut String) {
        *text = self.masks().text(text).into();
    }
}
