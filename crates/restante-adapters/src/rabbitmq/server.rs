//! What a cluster's inbox, targets and checks share: one connection for questions, and what discovery has found.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use restante_core::lock;
use restante_formats::dialect::Dialects;

use super::Address;
use super::connection::{Connection, Counts};
use super::discovery::{Discovery, Sorted};
use super::management::Management;
use super::topology::Topology;
use crate::kafka::Collect;
use crate::{Error, Result, Seen};

const SURVEY_LASTS: Duration = Duration::from_secs(3);
/// A consumer that is being deployed must find its queue as it left it.
const LEFT_TO_OTHERS: Duration = Duration::from_hours(1);

pub(super) struct Server {
    pub(super) address: Address,
    pub(super) id: String,
    /// The dead-letter queues that the configuration names.
    pub(super) named: BTreeSet<String>,
    pub(super) dialects: Dialects,
    pub(super) seen: Mutex<Seen>,
    /// The queues that have been collected.
    pub(super) known: Mutex<BTreeSet<String>>,
    collect: Collect,
    management: OnceLock<Management>,
    control: Mutex<Option<Connection>>,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    /// With the time at which it is outdated.
    survey: Option<(Instant, Arc<Survey>)>,
    /// When each queue was last seen with a consumer that is not Restante.
    read_by_others: BTreeMap<String, Instant>,
}

pub(super) struct Survey {
    /// Or why the management API does not give it.
    pub(super) topology: Result<Topology, String>,
    pub(super) sorted: Sorted,
    /// The dead-letter queues that are named, and so are taken whoever else reads them.
    pub(super) named: BTreeSet<String>,
}

impl Server {
    pub(super) fn new(address: Address, named: Vec<String>, collect: Collect, dialects: Dialects) -> Self {
        let (seen, known, management, control, memory) = Default::default();
        Self {
            id: address.id(),
            address,
            named: named.into_iter().collect(),
            dialects,
            seen,
            known,
            collect,
            management,
            control,
            memory,
        }
    }

    pub(super) fn management(&self) -> Result<&Management> {
        self.management
            .get()
            .map_or_else(|| Management::new(&self.address).map(|new| self.management.get_or_init(|| new)), Ok)
    }

    /// Nothing if there is no such queue.
    pub(super) fn counts(&self, queue: &str) -> Result<Option<Counts>> {
        self.ask(|connection| connection.counts(queue.as_bytes()))
    }

    fn ask<T>(&self, question: impl Fn(&mut Connection) -> Result<T>) -> Result<T> {
        let mut control = lock(&self.control);
        // One that has lain idle may have ended long ago.
        match control.as_mut().map(&question) {
            None | Some(Err(Error::Remote(_))) => *control = None,
            Some(answer) => return answer,
        }
        question(control.insert(Connection::open(&self.address, false)?))
    }

    pub(super) fn survey(&self) -> Result<Arc<Survey>> {
        let (mut memory, began) = (lock(&self.memory), Instant::now());
        if let Some((_, survey)) = memory.survey.as_ref().filter(|(until, _)| began < *until) {
            return Ok(Arc::clone(survey));
        }
        // The broker first, so that its outage is not taken for the management API's.
        self.ask(Connection::ping)?;
        let management = self.management()?;
        let topology = management.topology().map_err(|error| error.to_string());
        let mut sorted = Sorted::default();
        if let Ok(topology) = &topology {
            let has_consumer = &mut |name: &str| match self.counts(name) {
                Err(error) if !error.may_pass() => Ok(false),
                counts => Ok(counts?.is_some_and(|counts| counts.consumers > 0)),
            };
            let known = &lock(&self.known).clone();
            sorted = Discovery { topology, collect: &self.collect, known, has_consumer }.sort()?;
            memory.read_by_others.retain(|_, at| at.elapsed() < LEFT_TO_OTHERS);
            // Without statistics, only the consumers that are there now count.
            memory.read_by_others.extend(
                management.read_by_others().unwrap_or_default().into_iter().map(|name| (name, began)),
            );
            for name in sorted.dead.extract_if(.., |name| memory.read_by_others.contains_key(name)) {
                sorted.passed_over.insert(name, "it has had another consumer within the last hour".into());
            }
            lock(&self.seen).topics = Some(topology.queues.keys().cloned().collect());
        }
        let mut named =
            BTreeSet::from_iter(self.named.iter().filter(|name| self.collect.allows(name)).cloned());
        for name in self.collect.spelled().filter(|name| self.collect.asks_for(name)) {
            let exists = topology.as_ref().map_or_else(
                |_| self.counts(&name).map(|counts| counts.is_some()),
                |all| Ok(all.queues.contains_key(&name)),
            )?;
            named.extend(exists.then_some(name));
        }
        if let (Err(reason), true) = (&topology, named.is_empty()) {
            return Err(Error::Remote(format!(
                "{reason}. Add ?management=URL to the URL, or name the dead-letter queues with --topics '^NAME$'"
            )));
        }
        sorted.passed_over.retain(|name, _| !named.contains(name));
        sorted.dead.extend(named.iter().cloned());
        let survey = Arc::new(Survey { topology, sorted, named });
        // A large broker is asked for a small share of the time.
        memory.survey = Some((
            Instant::now() + SURVEY_LASTS.max(10 * began.elapsed()).min(Duration::from_mins(1)),
            Arc::clone(&survey),
        ));
        Ok(survey)
    }
}
