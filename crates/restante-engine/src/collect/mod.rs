//! The collector. It joins no group: the ledger's positions say where to read, and move in the transaction that
//! stores the letters. Lasting collectors share the partitions out; two that read the same one do no harm.

mod discovery;
mod session;
mod start;
mod store;
mod topic_ids;
mod unpack;

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

pub(crate) use discovery::Discovery;
use restante_ledger::Stored;
use restante_rdkafka::Offsets;
use session::{End, Session};

use crate::stop::Trouble;
use crate::{Error, Office, Result, Stop};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Ends once it has read what the topics held when it began.
    UntilEnd,
    /// Follows the topics, but fails if Kafka cannot be reached at the start.
    Follow,
    /// Follows the topics, and waits for Kafka even at the start.
    Serve,
    /// Follows the topics that no other collector does.
    StandIn,
}

/// Which topics to collect, and what has been collected so far.
pub struct Collection<'a> {
    mode: Mode,
    takes: &'a (dyn Fn(&str) -> bool + Sync),
    stored: Mutex<Stored>,
}

impl<'a> Collection<'a> {
    pub fn new(mode: Mode, takes: &'a (dyn Fn(&str) -> bool + Sync)) -> Self {
        Self { mode, takes, stored: Mutex::default() }
    }

    pub fn stored(&self) -> Stored {
        *self.stored.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What one cluster's collector carries from one session to the next.
#[derive(Default)]
struct Memory {
    /// The topics that have been announced.
    announced: Option<BTreeSet<String>>,
    /// Topics whose position was outside what Kafka holds.
    out_of_range: BTreeSet<String>,
    /// With [`Mode::UntilEnd`], where to stop.
    ends: Option<Offsets>,
    trouble: Trouble,
    unreadable: Trouble,
}

/// Whether a batch of this many letters and bytes should be stored now.
pub(crate) fn is_full(letters: usize, weight: usize) -> bool {
    letters >= 10_000 || weight >= 16 << 20
}

impl Office {
    /// Collects from every cluster and object store, and decodes the letters that have waited for a registry.
    pub fn collect(&self, collection: &Collection<'_>, stop: &Stop) -> Result<()> {
        let has_inboxes = self.settings.storage.has_inboxes();
        // Pipelines, object stores and posted letters need no Kafka.
        let needs_no_kafka =
            (has_inboxes || collection.mode == Mode::Serve) && self.clusters.names().is_err();
        let topics = || {
            while needs_no_kafka && collection.mode != Mode::UntilEnd && !stop.wait(Duration::from_secs(1)) {}
            if needs_no_kafka { Ok(()) } else { self.collect_all(collection, stop) }
        };
        let inboxes = |done: &Stop| {
            if has_inboxes {
                self.on_duty("inboxes", done, |done| self.keep_emptying_inboxes(done));
            }
        };
        match collection.mode {
            Mode::UntilEnd => {
                topics()?;
                let mut unreadable = BTreeSet::new();
                *crate::lock(&collection.stored) += self.empty_inboxes(&mut unreadable, stop)?;
                self.decode_waiting(stop)?;
                unreadable
                    .first()
                    .map_or(Ok(()), |path| Err(Error::Failed(format!("{path} cannot be read whole"))))
            }
            Mode::Follow => {
                let followed =
                    Stop::beside(|done| self.keep_decoding(done), || Stop::beside(inboxes, topics));
                self.ledger.leases().leave().ok();
                followed
            }
            Mode::Serve => Stop::beside(inboxes, topics),
            Mode::StandIn => topics(),
        }
    }

    /// Each cluster has its own thread.
    fn collect_all(&self, collection: &Collection<'_>, stop: &Stop) -> Result<()> {
        let names = self.clusters.names()?;
        std::thread::scope(|scope| {
            let collect = |name| {
                let result = self.collect_from(name, collection, stop);
                if result.is_err() && collection.mode != Mode::UntilEnd {
                    stop.set();
                }
                result
            };
            let threads: Vec<_> = names.iter().map(|name| scope.spawn(move || collect(name))).collect();
            let results: Vec<_> = threads.into_iter().map(|thread| thread.join()).collect();
            results
                .into_iter()
                .try_for_each(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }

    fn collect_from(&self, name: &str, collection: &Collection<'_>, stop: &Stop) -> Result<()> {
        let mut memory = Memory::default();
        while !stop.is_set() {
            let session = self
                .clusters
                .named(name)
                .and_then(|cluster| Session::start(self, name, cluster, collection, &mut memory));
            match session.and_then(|session| session.run(&mut memory, stop)) {
                Ok(End::Finished) => break,
                Ok(End::Restart) | Err(Error::Ledger(restante_ledger::Error::PositionMoved(_))) => {}
                Err(error) => {
                    let patient = match collection.mode {
                        Mode::UntilEnd => false,
                        Mode::Follow => memory.announced.is_some(),
                        Mode::Serve | Mode::StandIn => true,
                    };
                    if !error.may_pass() || (matches!(error, Error::Kafka(_)) && !patient) {
                        return Err(error);
                    }
                    memory.trouble.report(format_args!("{error}; collecting waits, and nothing is lost"));
                    stop.wait(Duration::from_secs(1));
                }
            }
        }
        Ok(())
    }

    pub(crate) fn collector_group(&self) -> String {
        self.settings.collect.group.clone().unwrap_or_else(|| format!("restante-{}", self.ledger.id()))
    }
}
