//! Finding out what became of an interrupted batch: its targets are read from the noted ends for our replay ids.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use restante_core::{LetterId, replay};
use restante_ledger::{Batch, Settled};
use restante_rdkafka::{ErrorKind, Isolation, Offsets, Reader};
use serde::{Deserialize, Serialize};

use super::prepare;
use super::worker::Worker;
use crate::{Error, Result};

/// For a request that left just before its sender had to give up.
pub(super) const MARGIN: Duration = Duration::from_secs(2);

/// Where a partition ended before a batch.
#[derive(Serialize, Deserialize)]
pub(super) struct Mark {
    pub(super) cluster: String,
    pub(super) topic: String,
    pub(super) partition: i32,
    pub(super) end: i64,
}

/// Where a replay id was found.
type Found = HashMap<Vec<u8>, (String, String, i32, i64)>;

impl Worker<'_> {
    /// Settles a batch whose fate is not known. Returns false if it was told to stop first.
    pub(super) fn read_back(&mut self, batch: Batch) -> Result<bool> {
        tracing::info!("replay {}: checking which letters of an interrupted batch arrived", self.lease.job);
        let Some((found, is_certain)) = self.await_arrival(&batch)? else { return Ok(false) };
        let (mut settled, mut begun, mut missing) = (Settled::default(), Vec::<LetterId>::new(), 0);
        for (letter, lead) in &batch.letters {
            let id = prepare::id(letter);
            begun.push(id);
            let Some((cluster, topic, partition, offset)) =
                found.get(prepare::replay_id(&self.lease.job, *lead).as_bytes())
            else {
                missing += 1;
                continue;
            };
            let route = self.preparer.router.route(letter)?.ok();
            let sent_position = prepare::sent_position(letter, route.as_ref(), cluster, topic, *partition);
            settled.sent.entry(sent_position).or_default().push((id, *offset));
            settled.records += u64::from(id == *lead);
        }
        (settled.unverified, self.unseen) = if is_certain { (0, missing) } else { (missing as u64, 0) };
        self.office.ledger.batches().settle(self.lease, &begun, &settled)?;
        self.late = 0;
        Ok(true)
    }

    /// Looks until all of the batch is there, or no more of it is coming. Returns what was found, and whether the
    /// rest is sure never to have arrived; nothing if it was told to stop.
    fn await_arrival(&self, batch: &Batch) -> Result<Option<(Found, bool)>> {
        let marks: Vec<Mark> =
            serde_json::from_str(&batch.marks).map_err(|error| Error::Failed(error.to_string()))?;
        let (began, mut found) = (Instant::now(), Found::new());
        loop {
            let (before, is_over) = (found.len(), began.elapsed() >= batch.lands_within + MARGIN);
            let is_whole = match self.search(&marks, &mut found) {
                Err(Error::Kafka(error)) if error.kind != ErrorKind::Other => false,
                is_whole => is_whole?,
            };
            let is_there = |(_, lead): &(_, LetterId)| {
                found.contains_key(prepare::replay_id(&self.lease.job, *lead).as_bytes())
            };
            if batch.letters.iter().all(is_there) || is_over && found.len() == before {
                return Ok(Some((found, is_whole && !batch.was_slow)));
            }
            if self.stop.wait(MARGIN) {
                return Ok(None);
            }
        }
    }

    /// Returns whether Kafka still had everything after the marks.
    fn search(&self, marks: &[Mark], found: &mut Found) -> Result<bool> {
        // A batch through a pipeline.
        let Some(id) = marks.first().map(|mark| mark.cluster.as_str()) else { return Ok(false) };
        let missing = || Error::Failed(format!("the replay's cluster, {id}, is not one of those configured"));
        let cluster = self.office.clusters.with_id(Some(id))?.ok_or_else(missing)?;
        let noted: Offsets =
            marks.iter().map(|mark| ((mark.topic.clone(), mark.partition), mark.end)).collect();
        let (starts, ends) = (cluster.starts(noted.keys().cloned())?, cluster.ends(noted.keys().cloned())?);
        let at = |offsets: &Offsets, partition: &_| offsets.get(partition).copied().unwrap_or_default();
        let from = noted.iter().map(|(partition, end)| (partition.clone(), at(&starts, partition).max(*end)));
        let from: Offsets = from.filter(|(partition, from)| *from < at(&ends, partition)).collect();

        let reader = Reader::new(cluster.settings(), &self.office.collector_group(), Isolation::Uncommitted)?;
        let scanned = reader.scan(&from, |message| {
            let ours = message
                .record
                .header(replay::ID_HEADER)
                .filter(|id| id.starts_with(self.lease.job.as_bytes()));
            if let Some(replay_id) = ours {
                found.entry(replay_id.into()).or_insert((
                    id.into(),
                    message.topic.clone(),
                    message.partition,
                    message.offset,
                ));
            }
            message.offset + 1 < at(&ends, &(message.topic, message.partition))
        });
        // Giving up on a topic that is there would send its letters twice.
        scanned.map_err(|error| cluster.confirm(error, from.keys()))?;
        Ok(noted.iter().all(|(partition, end)| at(&starts, partition) <= *end))
    }
}
