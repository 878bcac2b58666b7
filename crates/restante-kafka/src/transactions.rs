//! Exactly-once: what the finished prefix of each partition has emitted, its letters and its offset are committed in one
//! transaction. A crash leaves none of them, or all.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use restante_core::Failure;
use restante_core::replay::Outcome;
use restante_rdkafka::{
    self as broker, ErrorKind, Member, Offsets, Partition, Settings, Transactor, Uncommitted,
};

use crate::assigned::Assigned;
use crate::dead_letters::{LIMITS, find_or_create};
use crate::naming::Naming;
use crate::receipts::Receipts;
use crate::spring;

/// Between the end of a transaction and the next, unless a lane is full.
const INTERVAL: Duration = Duration::from_millis(100);
const PAUSE: Duration = Duration::from_secs(1);

pub(crate) struct Transactions {
    settings: Settings,
    naming: Naming,
    id: String,
    transactor: Transactor,
    /// How many partitions each dead-letter topic has.
    partitions: HashMap<String, i32>,
    ended: Instant,
}

/// The first so many uncommitted records of a partition.
type Share<'a> = (&'a Partition, &'a mut Assigned, usize);

/// What a commit needs besides the partitions.
pub(crate) struct Commit<'a> {
    pub(crate) member: &'a Member,
    pub(crate) receipts: &'a mut Receipts,
}

impl Transactions {
    pub(crate) fn begin(settings: &Settings, group: &str, naming: Naming) -> broker::Result<Self> {
        let own = || format!("restante-{group}-{:016x}", RandomState::new().hash_one(std::process::id()));
        let id = settings.properties.get("transactional.id").cloned().unwrap_or_else(own);
        let transactor = Transactor::new(settings, &id)?;
        Ok(Self {
            settings: settings.clone(),
            naming,
            id,
            transactor,
            partitions: HashMap::new(),
            ended: Instant::now(),
        })
    }

    /// Whether another process can have the id. If not, only a timeout fences this one.
    pub(crate) fn is_named(&self) -> bool {
        self.settings.properties.contains_key("transactional.id")
    }

    /// Ends the transaction whose end is unknown, one way or the other.
    pub(crate) fn renew(&mut self) -> broker::Result<()> {
        self.transactor = Transactor::new(&self.settings, &self.id)?;
        Ok(())
    }

    pub(crate) fn is_due(&self) -> bool {
        self.ended.elapsed() >= INTERVAL
    }

    /// A partition whose records Kafka refuses waits alone. The error is never [`Uncommitted::Aborted`].
    pub(crate) fn commit(
        &mut self,
        assigned: &mut HashMap<Partition, Assigned>,
        with: &mut Commit<'_>,
    ) -> Result<(), Uncommitted> {
        let (now, mut healthy, mut doubtful) = (Instant::now(), Vec::new(), Vec::new());
        for (partition, assigned) in assigned {
            // Until then the rest counts in the lane's buffer.
            if assigned.uncommitted.is_empty() {
                let (records, position) = assigned.lane.take_finished();
                (assigned.uncommitted, assigned.finished) = (records.into(), position);
            }
            let records = assigned.uncommitted.len();
            match assigned.retry_at {
                _ if assigned.finished == assigned.stored => {}
                None => healthy.push((partition, assigned, records)),
                Some(at) => doubtful.extend((at <= now).then_some((partition, assigned, records))),
            }
        }
        match self.attempt(&mut healthy, LIMITS[0], with) {
            // It is about no record: a rebalance, or a broker that is away.
            Err(Uncommitted::Aborted(error)) if error.kind == ErrorKind::Other => {
                healthy.iter().for_each(|(_, assigned, _)| {
                    assigned.stalled.raise(format_args!("a transaction was aborted: {error}"))
                });
            }
            Err(Uncommitted::Aborted(_)) => doubtful.append(&mut healthy),
            other => other?,
        }
        doubtful.into_iter().try_for_each(|share| self.close_in(share, with))?;
        self.ended = Instant::now();
        Ok(())
    }

    /// Kafka refuses whole batches, so the records are halved until the one at fault is alone. If it is a letter, its
    /// diagnostics are cut; if not, it becomes one.
    fn close_in(&mut self, share: Share<'_>, with: &mut Commit<'_>) -> Result<(), Uncommitted> {
        let (mut shares, mut cut) = ([share], 0);
        while shares[0].1.stored != shares[0].1.finished {
            let attempt = self.attempt(&mut shares, LIMITS[cut], with);
            let [(_, assigned, records)] = &mut shares;
            let error = match attempt {
                Ok(()) => {
                    (*records, cut) = (assigned.uncommitted.len().min(*records * 2), 0);
                    continue;
                }
                Err(Uncommitted::Aborted(error)) => error,
                Err(lost) => return Err(lost),
            };
            let r#type = match error.kind {
                ErrorKind::TooLarge => Some("TooLarge"),
                ErrorKind::Invalid => Some("InvalidRecord"),
                _ => None,
            };
            match (r#type, assigned.uncommitted.front_mut()) {
                (Some(_), Some(_)) if *records > 1 => *records /= 2,
                (Some(r#type), Some(first)) if first.letter().is_none() => {
                    let mut failure = Failure::new(error.to_string());
                    failure.r#type = Some(r#type.into());
                    assigned.lane.give_up(first, failure);
                }
                (Some(_), Some(_)) if cut + 1 < LIMITS.len() => cut += 1,
                _ => {
                    // A dead-letter topic may have been deleted, or made anew with fewer partitions.
                    self.partitions.clear();
                    assigned.stalled.raise(format_args!("a transaction was aborted: {error}"));
                    assigned.retry_at = Some(Instant::now() + PAUSE);
                    break;
                }
            }
        }
        Ok(())
    }

    /// After a refused batch, librdkafka numbers its records anew only once a further transaction has failed for the gap.
    fn attempt(
        &mut self,
        shares: &mut [Share<'_>],
        limit: usize,
        with: &mut Commit<'_>,
    ) -> Result<(), Uncommitted> {
        match self.transact(shares, limit, with) {
            Err(Uncommitted::Aborted(error)) if error.kind == ErrorKind::OutOfSequence => {
                self.transact(shares, limit, with)
            }
            ended => ended,
        }
    }

    fn transact(
        &mut self,
        shares: &mut [Share<'_>],
        limit: usize,
        with: &mut Commit<'_>,
    ) -> Result<(), Uncommitted> {
        if shares.is_empty() {
            return Ok(());
        }
        let mut offsets = Offsets::new();
        for (partition, assigned, records) in &*shares {
            offsets.extend(
                assigned.offset_after(*records).map(|offset| ((*partition).clone(), offset.cast_signed())),
            );
            let name = self.naming.of(&partition.0);
            if !self.partitions.contains_key(&name)
                && assigned.uncommitted.iter().take(*records).any(|one| one.letter().is_some())
            {
                let count = find_or_create(&self.settings, &partition.0, name.clone())
                    .map_err(Uncommitted::Aborted)?;
                self.partitions.insert(name, count);
            }
        }
        self.transactor.begin()?;
        for ((topic, number), assigned, records) in &*shares {
            let name = self.naming.of(topic);
            let partition = self.partitions.get(&name).filter(|count| number < count).map(|_| *number);
            for finished in assigned.uncommitted.iter().take(*records) {
                finished.letter().into_iter().for_each(|letter| {
                    self.transactor.send(&name, partition, &spring::dead_letter(letter, limit))
                });
                for (topic, record) in finished.emitted() {
                    self.transactor.send(topic, None, record);
                    // Only what is refused in a batch of its own is at fault.
                    if *records == 1 && offsets.len() == 1 {
                        self.transactor.flush();
                    }
                }
            }
        }
        self.transactor.commit(&offsets, with.member)?;
        for ((topic, _), assigned, records) in shares {
            (assigned.stored, assigned.retry_at) = (assigned.offset_after(*records), None);
            assigned.stalled.clear();
            for handled in
                assigned.uncommitted.drain(..*records).filter(|finished| finished.letter().is_none())
            {
                with.receipts.send(topic, &handled.entry().record, Outcome::Handled);
            }
        }
        Ok(())
    }
}
