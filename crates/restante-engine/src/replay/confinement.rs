//! Where a caller who is confined to a query may send.

use restante_core::Letter;
use restante_ledger::Query;

use super::plan::{Plan, Refused};
use crate::Result;

/// In the history of a letter from a caller who may replay it too, and so could make its origin up.
pub const POSTED: &str = "posted";

pub(crate) fn is_posted(letter: &Letter) -> bool {
    letter.history.iter().any(|event| event.action == POSTED)
}

#[derive(Clone)]
pub(super) struct Confinement {
    /// A letter matches one of them, at least.
    scopes: Vec<Query>,
    from_origin: bool,
}

impl Confinement {
    pub(super) fn of(plan: &Plan) -> Result<Option<Self>> {
        let scope = plan.confined_to.as_ref().map(|scope| scope.each(jiff::Timestamp::now())).transpose()?;
        Ok(scope.map(|scopes| Self { scopes, from_origin: plan.from_origin }))
    }

    pub(super) fn check_topic(
        &self,
        letter: &Letter,
        target: &str,
        origin: Option<&str>,
        replay_to: Option<&str>,
    ) -> Result<(), Refused> {
        if ![origin, replay_to].contains(&Some(target))
            || !self.scopes.iter().any(|scope| scope.admits_topic(target))
        {
            return Err(format!(
                "a confined token sends only to a letter's origin or replay_to, within its query, and so not to {target}"
            ));
        }
        Self::check_posted(
            letter,
            replay_to == Some(target) && self.requires("consumer") && !self.from_origin
                || self.requires("topic"),
        )
    }

    pub(super) fn check_pipeline(&self, letter: &Letter, name: &str) -> Result<(), Refused> {
        if name != letter.consumer {
            return Err(format!(
                "a confined token sends only through a letter's own pipeline, and so not through {name}"
            ));
        }
        Self::check_posted(letter, self.requires("consumer") && (!self.from_origin || self.requires("topic")))
    }

    fn requires(&self, field: &str) -> bool {
        self.scopes.iter().all(|scope| scope.requires(field))
    }

    fn check_posted(letter: &Letter, is_vouched_for: bool) -> Result<(), Refused> {
        let refusal =
            "a confined token handed it in, and this token's query does not say that its target is theirs";
        if is_posted(letter) && !is_vouched_for { Err(refusal.into()) } else { Ok(()) }
    }
}
