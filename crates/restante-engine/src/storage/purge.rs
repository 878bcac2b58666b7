//! Erasing letters on request, wherever Restante has put them. A purge is a job in the ledger until it is done.

use std::cmp::Reverse;
use std::time::Duration;

use restante_core::State;
use restante_core::fail_point::fail_point;
use restante_ledger::{Action, Count, Deletion, Ledger, PurgeLease, PurgeRequest, Purges, Query};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::archive::delete_all;
use super::mirror::Mirror;
use super::objects::sweep;
use super::settings::Storage;
use super::sieve::{Sieve, Sifted, count};
use crate::intake::Intake;
use crate::supervisor::{Next, Service};
use crate::{Error, Result, Stop, words};

const RENEWAL: Duration = Duration::from_secs(2);

/// What a purge would erase.
pub struct Matches {
    pub letters: u64,
    pub archived: u64,
    /// The texts that its terms matched, the most frequent first.
    pub values: Vec<Count>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Purged {
    /// From the ledger.
    pub letters: u64,
    pub archived: u64,
    /// Why some letters may still be somewhere; empty if none is.
    pub unfinished: Vec<String>,
}

pub struct Purge<'a> {
    pub(crate) ledger: &'a Ledger,
    pub(crate) intake: Intake<'a>,
    pub(crate) storage: &'a Storage,
    pub(crate) mirror: Mirror<'a>,
}

/// Finishes the purges that have lost their process.
impl<'a> Service<'a> for Purge<'a> {
    fn step(&mut self, _: &Stop) -> Result<Next<'a>> {
        self.finish_abandoned().map(|()| Next::After(RENEWAL))
    }
}

impl Purge<'_> {
    /// Its letters whenever they arrived.
    fn query(&self, request: &PurgeRequest) -> Result<Query> {
        let scope =
            request.scope.as_ref().map(|scope| scope.query(request.time)).transpose()?.unwrap_or_default();
        Ok(Query::parse_at(&request.query, request.time)?.for_erasure(self.intake.labels).confined_to(scope))
    }

    fn sift(&self, request: &PurgeRequest, action: Option<&Action>) -> Result<Sifted> {
        let Self { ledger, intake, storage, .. } = *self;
        if request.skip_archives {
            return Ok(Sifted::default());
        }
        Sieve { ledger, intake, storage }.sift_archives(&self.query(request)?, action)
    }

    pub fn preview(&self, request: &PurgeRequest) -> Result<Matches> {
        self.check(request)?;
        let (letters, mut values) =
            self.ledger.inspection().matches(&self.query(request)?.unchanged_since(request.version))?;
        let archived = self.sift(request, None)?;
        archived.values.into_iter().for_each(|(text, letters)| *values.entry(text).or_default() += letters);
        let mut values = Vec::from_iter(values.into_iter().map(|(text, count)| Count::new(text, count)));
        values.sort_by_key(|value| Reverse(value.count));
        Ok(Matches { letters, archived: archived.matching, values })
    }

    /// Archives that cannot be read count as empty, since the purge tells of them.
    pub fn count(&self, request: &PurgeRequest) -> Result<u64> {
        let letters = self.ledger.counts().total(&self.query(request)?.unchanged_since(request.version))?;
        Ok(letters + self.sift(request, None).unwrap_or_default().matching)
    }

    /// Refuses a path that no letter has, here or in an archive.
    fn check(&self, request: &PurgeRequest) -> Result<()> {
        let (inspection, query) = (self.ledger.inspection(), self.query(request)?);
        inspection.check_negated_paths(&query)?;
        match inspection.check_paths(&query, &[], &Query::default()) {
            Err(error) if self.sift(request, None)?.matching == 0 => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// It waits while another purge is at work.
    pub fn run(&self, request: &PurgeRequest) -> Result<Purged> {
        self.check(request)?;
        self.ledger.location().make_room();
        let id = self.ledger.purges().add(request)?;
        let lease = loop {
            match self.ledger.purges().lease(&id)? {
                Some(lease) => break lease,
                None => std::thread::sleep(RENEWAL / 10),
            }
        };
        let (mut purged, archives) = self.carry_out(&lease)?;
        // An earlier try at the same purge still holds its text.
        let left = archives.and_then(|()| self.finish_abandoned()).err();
        purged
            .unfinished
            .extend(left.map(|error| format!("`restante serve` will erase them from the archives: {error}")));
        Ok(purged)
    }

    fn finish_abandoned(&self) -> Result<()> {
        let (purges, mut failure) = (self.ledger.purges(), Ok(()));
        purges.clean_up()?;
        for id in purges.abandoned()? {
            let Some(lease) = purges.lease(&id)? else { break };
            let (Purged { letters, archived, unfinished }, archives) = self.carry_out(&lease)?;
            unfinished.iter().for_each(|reason| tracing::warn!("purge {id}: {reason}"));
            if archives.is_ok() {
                tracing::info!(
                    "purge {id} is finished: {} more erased",
                    words::count(letters + archived, "letter")
                );
            }
            failure = failure.and(archives);
        }
        failure
    }

    /// Unless the archives were reached too, the job stays.
    fn carry_out(&self, lease: &PurgeLease) -> Result<(Purged, Result<()>)> {
        let purges = self.ledger.purges();
        let renew = |done: &Stop| {
            while !done.wait(RENEWAL) {
                purges.renew(lease).ok();
            }
        };
        let erased = Stop::beside(renew, || self.erase(&lease.request));
        let is_done = matches!(erased, Ok((_, Ok(()))));
        purges.release(lease, is_done)?;
        fail_point("purge.done");
        // Last, since the job's own row held the text.
        if is_done {
            purges.clean_up()?
        } else {
            _ = self.ledger.deletions().reclaim()?
        }
        erased
    }

    fn erase(&self, request: &PurgeRequest) -> Result<(Purged, Result<()>)> {
        let (all, mut needles) =
            (self.query(request)?, Query::parse(&request.query)?.for_erasure(&[]).needles());
        let clean = |text: &str| Purges::without(&needles, text);
        let action = Action::new(&request.actor, "purge", &clean(&request.query));
        let action = Action { detail: request.reason.as_deref().map(clean), ..action };
        let mut deletion = Deletion::new(all.clone().unchanged_since(request.version), action.clone(), None);
        delete_all(self.ledger, &mut deletion, None, &Stop::default())?;
        fail_point("purge.deleted");
        self.ledger.deletions().tidy()?;
        // What others wrote is not for a confined caller to change.
        needles.retain(|_| request.scope.is_none());
        self.ledger.purges().erase_text(&needles)?;

        let values = self.storage.values().map_or(Ok(()), |store| sweep(self.ledger, store));
        let elsewhere = [("large values", values), ("the mirror", self.mirror.send_deletions())];
        let later = |(place, done): (&str, Result<()>)| {
            Some(format!("`restante serve` will erase them from {place}: {}", done.err()?))
        };
        let mut unfinished = Vec::from_iter(elsewhere.into_iter().filter_map(later));
        let (archived, archives) = match self.sift(request, Some(&action)) {
            Ok(archived) => (archived, Ok(())),
            Err(error) => (Sifted::default(), Err::<(), Error>(error)),
        };
        let undecoded = count(self.ledger, all.undecoded())? + archived.undecoded;
        if undecoded > 0 {
            let letters = words::count(undecoded, "letter");
            unfinished.push(format!("{letters} could not be looked into, for want of a schema; purge again when the registry is back"));
        }
        if self.ledger.counts().total(&all.in_state(State::Replaying))? > 0 {
            unfinished.push("a replay holds some of the letters; cancel it, and purge again".into());
        }
        Ok((Purged { letters: deletion.deleted, archived: archived.matching, unfinished }, archives))
    }
}
