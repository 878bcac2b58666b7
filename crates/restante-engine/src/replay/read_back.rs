//! Finding out what became of an interrupted batch: its target is read from the noted ends for our replay ids.

use std::time::Duration;

use restante_adapters::target::{Mark, ReadBack};
use restante_ledger::Settled;

use super::id;
use super::outgoing::{Position, replay_id};
use super::targets::TargetName;
use super::worker::{MARGIN, Search, Worker};
use crate::{Error, Result};

impl Worker<'_> {
    /// Looks once, and settles the batch if all of it is there or no more of it is coming. Returns the wait before
    /// the next step.
    pub(super) fn read_back(&mut self) -> Result<Duration> {
        let Some(mut search) =
            self.search.take().map_or_else(|| self.begin_search(), |search| Ok(Some(search)))?
        else {
            self.in_doubt = false;
            return Ok(Duration::ZERO);
        };
        let marks: Vec<Mark> =
            serde_json::from_str(&search.batch.marks).map_err(|error| Error::Failed(error.to_string()))?;
        let cluster = marks.first().map(|mark| mark.cluster.clone());
        let (before, is_over) = (search.read.found.len(), self.now() >= search.until);
        if let Some(cluster) = &cluster {
            let read = self
                .preparer
                .targets
                .get(&TargetName::Broker(cluster.clone()))?
                .read_back(&marks, &self.lease.job)?;
            search.read.found.extend(read.found);
            search.read.is_whole = read.is_whole;
        }
        let found = &search.read.found;
        let is_there = search
            .batch
            .letters
            .iter()
            .all(|(_, lead)| found.contains_key(replay_id(&self.lease.job, *lead).as_bytes()));
        if !is_there && (!is_over || found.len() > before) {
            self.search = Some(search);
            return Ok(MARGIN);
        }
        self.settle_search(&search, &cluster.unwrap_or_default())?;
        (self.in_doubt, self.late) = (false, 0);
        Ok(Duration::ZERO)
    }

    fn begin_search(&self) -> Result<Option<Search>> {
        Ok(self.ledger.batches().unsettled(self.lease)?.map(|batch| {
            tracing::info!(
                "replay {}: checking which letters of an interrupted batch arrived",
                self.lease.job
            );
            Search { until: self.now() + batch.lands_within + MARGIN, batch, read: ReadBack::default() }
        }))
    }

    fn settle_search(&mut self, Search { batch, read, .. }: &Search, cluster: &str) -> Result<()> {
        let (mut settled, mut missing) = (Settled::default(), 0);
        for (letter, lead) in &batch.letters {
            let Some(((topic, partition), offset)) =
                read.found.get(replay_id(&self.lease.job, *lead).as_bytes())
            else {
                missing += 1;
                continue;
            };
            let route = self.preparer.router.route(&mut self.preparer.targets, letter)?.ok();
            let position = Position::of(letter, route.as_ref(), cluster, topic, *partition).owned();
            settled.sent.entry(position).or_default().push((id(letter), *offset));
            settled.records += u64::from(id(letter) == *lead);
        }
        let is_certain = read.is_whole && !batch.was_slow;
        (settled.unverified, self.unseen) = if is_certain { (0, missing) } else { (missing as u64, 0) };

        Ok(self.ledger.batches().settle(self.lease, &batch.pages, &settled)?)
    }
}
