//! Archiving and deleting letters by query and age.

use std::time::Duration;

use jiff::Timestamp;
use restante_adapters::Store;
use restante_core::State;
use restante_ledger::{Action, Deletion, Ledger, Query};
use serde::Serialize;

use super::archive::delete_all;
use super::objects::sweep;
use super::settings::{self, Storage};
use crate::supervisor::{Next, Service};
use crate::values::Wait;
use crate::{Result, Stop, words};

const CLOSED: &[State] = &[State::Replayed, State::Recovered, State::Bounced, State::Discarded];
const ACTOR: &str = "retention";

/// What one rule has taken, or would.
#[derive(Debug, Serialize)]
pub struct Expiry {
    /// Empty for the closed letters that no other rule takes.
    pub query: String,
    pub after: Wait,
    pub archive: Option<String>,
    pub letters: u64,
}

#[derive(Clone, Copy)]
pub struct Retention<'a> {
    pub(crate) ledger: &'a Ledger,
    pub(crate) storage: &'a Storage,
}

impl<'a> Service<'a> for Retention<'a> {
    fn step(&mut self, stop: &Stop) -> Result<Next<'a>> {
        let deleted = self.apply(false, stop)?.iter().map(|expiry| expiry.letters).sum();
        if deleted > 0 {
            tracing::info!("retention has deleted {}", words::count(deleted, "letter"));
        }
        Ok(Next::After(self.pause()))
    }
}

impl Retention<'_> {
    pub(crate) fn pause(&self) -> Duration {
        let shortest = self.storage.retention.iter().filter_map(|(rule, _)| rule.after.0).min();
        (shortest.unwrap_or(Duration::MAX) / 10).clamp(Duration::from_secs(1), Duration::from_hours(1))
    }

    /// A letter belongs to the first rule that matches it. One rule's trouble does not hold up the others.
    pub fn apply(&self, dry_run: bool, stop: &Stop) -> Result<Vec<Expiry>> {
        let (storage, usual) = (self.storage, (settings::Retention::default(), None));
        let (mut earlier, mut expiries, mut failure) = (Vec::<Query>::new(), Vec::new(), Ok(()));
        for (rule, archive) in storage.retention.iter().chain([&usual]) {
            let matching = Query::parse(&rule.query.0)?.usually_in(CLOSED);
            let own = earlier.iter().cloned().fold(matching.clone(), Query::less);
            earlier.push(matching);
            let Some(after) = rule.after.0 else { continue };
            let due =
                own.at_rest_since(self.ledger.clock().now().saturating_sub(after).unwrap_or(Timestamp::MIN));
            if let Err(error) = self.ledger.inspection().check_negated_paths(&due) {
                failure = failure.and(Err(error.into()));
                continue;
            }
            let name = archive.as_ref().map(Store::to_string);
            let mut expiry =
                Expiry { query: rule.query.0.clone(), after: Wait(after), archive: name, letters: 0 };
            if dry_run {
                expiry.letters = self.ledger.counts().total(&due)?;
            } else {
                let mut deletion = Deletion::new(due, action(&expiry), rule.remember.0);
                failure = failure.and(delete_all(self.ledger, &mut deletion, archive.as_ref(), stop));
                expiry.letters = deletion.deleted;
            }
            expiries.push(expiry);
        }
        if !dry_run {
            self.clear_up(expiries.iter().map(|expiry| expiry.letters).sum())?;
        }
        failure.map(|()| expiries)
    }

    fn clear_up(&self, deleted: u64) -> Result<()> {
        self.ledger.deletions().forget_deleted()?;
        if deleted > 0 {
            self.ledger.deletions().tidy()?;
            // New letters soon fill a smaller gap.
            if self.ledger.location().make_room()
                || deleted * 20 >= self.ledger.counts().total(&Query::default())?
            {
                self.ledger.deletions().reclaim()?;
            }
        }
        let storage = self.storage;
        storage.archives().chain(storage.values()).try_for_each(|store| sweep(self.ledger, store))
    }
}

fn action(Expiry { query, after, archive, .. }: &Expiry) -> Action {
    let archived = archive.as_ref().map(|store| format!("; archived in {store}")).unwrap_or_default();
    let subject = if query.is_empty() { "closed letters" } else { query };
    Action::new(ACTOR, "delete", subject).because(format!("unchanged for {}{archived}", String::from(*after)))
}
