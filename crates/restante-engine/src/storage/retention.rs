//! Archiving and deleting letters by query and age.

use std::time::Duration;

use jiff::Timestamp;
use restante_adapters::Store;
use restante_core::State;
use restante_ledger::{Action, Deletion, Query};
use serde::Serialize;

use super::settings::Retention;
use crate::settings::Wait;
use crate::stop::Trouble;
use crate::{Office, Result, Stop, words};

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

impl Office {
    pub(crate) fn keep_retention(&self, stop: &Stop) {
        let shortest = self.settings.storage.retention.iter().filter_map(|(rule, _)| rule.after.0).min();
        let pause =
            (shortest.unwrap_or(Duration::MAX) / 10).clamp(Duration::from_secs(1), Duration::from_hours(1));
        let mut trouble = Trouble::default();
        loop {
            let pause = match self.apply_retention(false, stop) {
                Ok(expiries) => {
                    trouble.end("retention goes on");
                    let deleted = expiries.iter().map(|expiry| expiry.letters).sum();
                    if deleted > 0 {
                        tracing::info!("retention has deleted {}", words::count(deleted, "letter"));
                    }
                    pause
                }
                Err(error) => {
                    trouble.report(format_args!("retention waits: {error}"));
                    pause.min(Duration::from_secs(30))
                }
            };
            if stop.wait(pause) {
                return;
            }
        }
    }

    /// A letter belongs to the first rule that matches it. One rule's trouble does not hold up the others.
    pub fn apply_retention(&self, dry_run: bool, stop: &Stop) -> Result<Vec<Expiry>> {
        let (storage, usual) = (&self.settings.storage, (Retention::default(), None));
        let (mut earlier, mut expiries, mut failure) = (Vec::<Query>::new(), Vec::new(), Ok(()));
        for (rule, archive) in storage.retention.iter().chain([&usual]) {
            let matching = Query::parse(&rule.query.0)?.usually_in(CLOSED);
            let own = earlier.iter().cloned().fold(matching.clone(), Query::less);
            earlier.push(matching);
            let Some(after) = rule.after.0 else { continue };
            let due = own.at_rest_since(Timestamp::now().saturating_sub(after).unwrap_or(Timestamp::MIN));
            let name = archive.as_ref().map(Store::to_string);
            let mut expiry =
                Expiry { query: rule.query.0.clone(), after: Wait(after), archive: name, letters: 0 };
            if dry_run {
                expiry.letters = self.ledger.counts().total(&due)?;
            } else {
                let mut deletion = Deletion::new(due, action(&expiry), rule.remember.0);
                failure = failure.and(self.delete_all(&mut deletion, archive.as_ref(), stop));
                expiry.letters = deletion.deleted;
            }
            expiries.push(expiry);
        }
        if !dry_run {
            self.clear_up(expiries.iter().map(|expiry| expiry.letters).sum())?;
        }
        failure.map(|()| expiries)
    }

    pub(super) fn delete_all(
        &self,
        deletion: &mut Deletion,
        archive: Option<&Store>,
        stop: &Stop,
    ) -> Result<()> {
        // The pause lets a waiting writer in.
        while !stop.wait(Duration::from_millis(5))
            && let Some(selected) = self.ledger.deletions().next_batch(deletion, archive.is_some())?
        {
            match archive {
                Some(store) => self.archive(deletion, selected, store)?,
                None => self.ledger.deletions().delete(deletion, &selected, None)?,
            }
        }
        Ok(())
    }

    fn clear_up(&self, deleted: u64) -> Result<()> {
        self.ledger.deletions().forget_deleted()?;
        if deleted > 0 {
            self.ledger.deletions().tidy()?;
            // New letters soon fill a smaller gap.
            if deleted * 20 >= self.ledger.counts().total(&Query::default())? {
                self.ledger.deletions().reclaim()?;
            }
        }
        let storage = &self.settings.storage;
        storage.archives().chain(storage.values()).try_for_each(|store| self.sweep(store))
    }
}

fn action(Expiry { query, after, archive, .. }: &Expiry) -> Action {
    let archived = archive.as_ref().map(|store| format!("; archived in {store}")).unwrap_or_default();
    let subject = if query.is_empty() { "closed letters" } else { query };
    Action::new(ACTOR, "delete", subject).because(format!("unchanged for {}{archived}", String::from(*after)))
}
