//! Which queues hold dead letters. Collecting empties a queue, so one that may hold live work is left alone.

use std::collections::{BTreeMap, BTreeSet};

use restante_formats::topic;

use super::topology::{Queue, Topology};
use crate::Result;
use crate::kafka::Collect;

#[derive(Default)]
pub(super) struct Sorted {
    pub(super) dead: BTreeSet<String>,
    /// Queues that might be taken for dead-letter queues, each with the reason why it is not.
    pub(super) passed_over: BTreeMap<String, String>,
}

pub(super) struct Discovery<'a> {
    pub(super) topology: &'a Topology,
    pub(super) collect: &'a Collect,
    /// Those that have been collected. They stay so while their sources' consumers are down.
    pub(super) known: &'a BTreeSet<String>,
    pub(super) has_consumer: &'a mut dyn FnMut(&str) -> Result<bool>,
}

impl Discovery<'_> {
    pub(super) fn sort(mut self) -> Result<Sorted> {
        let (topology, mut sources, mut sorted) =
            (self.topology, BTreeMap::<_, Vec<_>>::new(), Sorted::default());
        for queue in topology.queues.values().filter(|queue| !queue.exclusive) {
            for target in topology.dead_letters_of(queue).unwrap_or_default() {
                sources.entry(target).or_default().push(queue.name.as_str());
            }
        }
        for queue in
            topology.queues.values().filter(|queue| !queue.exclusive && self.collect.allows(&queue.name))
        {
            let sources = sources.get(queue.name.as_str()).map_or(&[][..], Vec::as_slice);
            if sources.is_empty()
                && !self.has_fitting_name(&queue.name)
                && !topic::hints_at_failure(&queue.name)
                && !self.collect.asks_for(&queue.name)
            {
                continue;
            }
            match self.doubt(queue, sources)? {
                Some(why) => _ = sorted.passed_over.insert(queue.name.clone(), why),
                None => _ = sorted.dead.insert(queue.name.clone()),
            }
        }
        Ok(sorted)
    }

    fn has_fitting_name(&self, name: &str) -> bool {
        let hints = topic::hints_at_failure(name);
        topic::is_usual_queue(name)
            || ["error", "EasyNetQ_Default_Error_Queue"].contains(&name)
            || topic::queue_without_suffix(name).is_some_and(|stem| self.topology.queues.contains_key(stem))
            // Spring republishes under this prefix.
            || hints && (self.topology.is_bound_by(name, "error.") || self.collect.asks_for(name))
    }

    fn doubt(&mut self, queue: &Queue, sources: &[&str]) -> Result<Option<String>> {
        let (name, onward) = (queue.name.as_str(), self.topology.dead_letters_of(queue));
        let fits = self.has_fitting_name(name);
        if queue.r#type == "stream" {
            return Ok(Some("it is a stream".into()));
        }
        if let Some(onward) = onward {
            let is_end = |next: &&str| !sources.contains(next) && self.has_fitting_name(next);
            if !fits || onward.is_empty() || !onward.iter().all(is_end) {
                return Ok(Some(
                    "it forwards its own dead letters, as a work, delay or retry queue does".into(),
                ));
            }
        }
        if fits {
            return Ok(None);
        }
        if topic::hints_at_retries(name) {
            return Ok(Some("its name is that of a retry queue".into()));
        }
        for source in sources {
            // A queue that nobody reads only delays its messages, so their next queue is at work.
            let is_work = !self.known.contains(*source) && !topic::hints_at_retries(source);
            if is_work && (self.known.contains(name) || (self.has_consumer)(source)?) {
                return Ok(None);
            }
        }
        Ok(Some(match sources.first() {
            Some(source) => {
                format!("its messages come from {source}, which has no consumer and may only delay them")
            }
            None => "no queue's dead letters go there".into(),
        }))
    }
}
