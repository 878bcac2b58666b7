//! Sending letters through a pipeline, which tells each outcome at once.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fmt;

use restante_core::{Header, Letter, Origin, Record, replay};
use restante_ledger::{JobStatus, Sending, Settled};

use super::Plan;
use super::prepare::{id, replay_id};
use super::worker::Worker;
use crate::{Office, Result};

/// A crash can repeat one batch, and a pipeline is not halted within one.
const MAX_BATCH: usize = 500;

/// A pipeline that this process has. A job only names one, so the ledger cannot make a process run anything else.
pub trait Pipeline: fmt::Debug + Send + Sync {
    fn open(&self) -> Result<Box<dyn Passage>>;
}

pub trait Passage {
    /// Why the pipeline's stages would refuse the record, if they would. It touches no sink.
    fn refusal(&self, record: &Record, topic: &str) -> Option<String>;

    /// Returns how many of the first records are finished, and a letter for each record that failed.
    fn send(
        &mut self,
        records: Vec<(Record, Option<Origin>)>,
        is_interrupted: &dyn Fn() -> bool,
    ) -> Result<(usize, Vec<Letter>)>;
}

/// One record to send through a pipeline.
pub(super) struct Passenger {
    pub(super) pipeline: String,
    pub(super) letter: Letter,
    pub(super) record: Record,
    /// The record before the fix, if that changed it.
    pub(super) unfixed: Option<Record>,
}

pub(super) struct Passages<'a> {
    office: &'a Office,
    through: Option<String>,
    has_topic: bool,
    open: HashMap<String, Box<dyn Passage>>,
}

impl<'a> Passages<'a> {
    pub(super) fn new(office: &'a Office, plan: &Plan) -> Self {
        Self { office, through: plan.through.clone(), has_topic: plan.to.is_some(), open: HashMap::new() }
    }

    /// The pipeline that the plan names, else the one that made the letter, unless a topic is named for it.
    pub(super) fn name_for(&self, letter: &Letter) -> Option<String> {
        let settings = &self.office.settings;
        let is_redirected =
            || settings.consumers.get(&letter.consumer).is_some_and(|one| one.replay_to.is_some());
        let is_own = !self.has_topic && settings.pipelines.contains_key(&letter.consumer) && !is_redirected();
        self.through.clone().or_else(|| is_own.then(|| letter.consumer.clone()))
    }

    pub(super) fn get(&mut self, name: &str) -> Result<&mut Box<dyn Passage>> {
        Ok(match self.open.entry(name.into()) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(closed) => closed.insert(self.office.settings.pipeline(name)?.open()?),
        })
    }
}

impl Worker<'_> {
    /// Sends one batch through one pipeline. Returns whether that finished all; the others are pending again.
    pub(super) fn pass(&mut self, mut passengers: Vec<Passenger>) -> Result<bool> {
        let (office, lease, stop, all) = (self.office, self.lease, self.stop, passengers.len());
        let Some(name) = passengers.first().map(|first| first.pipeline.clone()) else { return Ok(true) };
        self.resize(Some(MAX_BATCH));
        passengers.retain(|passenger| passenger.pipeline == name);
        passengers.truncate(MAX_BATCH);
        let (mut sendings, mut records, mut consumers) = (Vec::new(), Vec::new(), HashMap::new());
        for Passenger { letter, mut record, .. } in passengers {
            let (lead, replay_id) = (id(&letter), replay_id(&lease.job, id(&letter)));
            sendings.push(Sending { letter: lead, lead, redirected: false });
            record.headers.push(Header::new(replay::ID_HEADER, replay_id.clone()));
            records.push((record, letter.origin));
            consumers.insert(replay_id, letter.consumer);
        }

        let passage = self.preparer.passages.get(&name)?;
        // With no marks, since a sink cannot be read back.
        self.in_doubt = true;
        if !office.ledger.batches().begin(lease, &sendings, "[]")? {
            return Ok(false);
        }
        let begun = Vec::from_iter(sendings.iter().map(|sending| sending.letter));
        let is_interrupted = || {
            stop.is_set()
                || office.ledger.replays().get(&lease.job).is_ok_and(|job| job.status != JobStatus::Running)
        };
        let (finished, mut bounces) = match passage.send(records, &is_interrupted) {
            Ok(passed) => passed,
            // The sink could not be opened, so nothing has left.
            Err(error) => {
                return office
                    .ledger
                    .batches()
                    .settle(lease, &begun, &Settled::default())
                    .map(|()| Err(error))?;
            }
        };
        for bounce in &mut bounces {
            // Only a letter of the same consumer is a bounce, whichever pipeline it went through.
            let consumer = bounce.replay_id.as_ref().and_then(|id| consumers.remove(id));
            bounce.consumer = consumer.unwrap_or_else(|| name.clone());
        }
        office.take_in(bounces)?;
        let recovered = Vec::from_iter(begun.iter().copied().take(finished));
        office.ledger.batches().settle(lease, &begun, &Settled { recovered, ..Settled::default() })?;
        self.in_doubt = false;
        Ok(finished == all)
    }
}
