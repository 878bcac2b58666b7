//! Topics in memory, as replays are sent to them.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use restante_core::{lock, replay};
use restante_ledger::{Positions, SentPosition};

use super::state::{Fault, Flaw, ID, State};
use crate::Result;
use crate::target::{
    Delivery, Description, Evidence, Group, Held, Log, Mark, Members, Message, Offsets, Outgoing, Partition,
    ReadBack, Sent, Target, Waiting,
};

pub(super) struct MemoryTarget {
    pub(super) state: Arc<Mutex<State>>,
    /// Under [`Flaw::SendsBeforeMarking`].
    pub(super) sent_early: Option<Sent>,
}

fn write(state: &mut State, batch: &[Outgoing]) -> Sent {
    let fault = state.faults.pop_front().flatten();
    let deliveries = batch.iter().map(|outgoing| {
        match fault {
            None => {
                return Delivery::Written {
                    partition: 0,
                    offset: state.append(&outgoing.topic, outgoing.record.clone()),
                };
            }
            Some(Fault::LoseAnswer) => _ = state.append(&outgoing.topic, outgoing.record.clone()),
            Some(Fault::Hold) => state.held.push(outgoing.clone()),
            Some(Fault::Drop) => {}
        }
        Delivery::Unknown("it timed out".into())
    });
    Sent { deliveries: deliveries.collect(), ..Sent::default() }
}

impl Target for MemoryTarget {
    fn describe(&mut self, topic: &str) -> Result<Result<Description, String>> {
        let state = lock(&self.state);
        let readers = state.commits.iter().filter(|(_, commits)| commits.contains_key(&(topic.into(), 0)));
        let readers = Some(readers.map(|(group, _)| group.clone()).collect());
        let description =
            state.topics.get(topic).map(|_| Description { partitions: 1, readers, ..Description::default() });
        Ok(description.ok_or_else(|| format!("the topic {topic} does not exist")))
    }

    fn mark(&mut self, batch: &[Outgoing]) -> Result<Option<Vec<Mark>>> {
        let mut state = lock(&self.state);
        self.sent_early = (state.flaw == Some(Flaw::SendsBeforeMarking)).then(|| write(&mut state, batch));
        let topics = BTreeSet::from_iter(batch.iter().map(|outgoing| &outgoing.topic));
        let mark = |topic: &String| Mark {
            cluster: ID.into(),
            topic: topic.clone(),
            partition: 0,
            end: state.end(topic),
        };
        Ok(Some(topics.into_iter().filter(|_| !state.is_queue).map(mark).collect()))
    }

    fn send(&mut self, batch: &[Outgoing], _: &mut dyn FnMut(Waiting) -> bool) -> Result<Sent> {
        Ok(self.sent_early.take().unwrap_or_else(|| write(&mut lock(&self.state), batch)))
    }

    fn read_back(&mut self, marks: &[Mark], prefix: &str) -> Result<ReadBack> {
        let mut read = ReadBack { is_whole: true, ..ReadBack::default() };
        for Mark { topic, end, .. } in marks {
            for (offset, record) in lock(&self.state).records(topic, *end) {
                let id = record.header(replay::ID_HEADER).filter(|id| id.starts_with(prefix.as_bytes()));
                read.found.extend(id.map(|id| (id.into(), ((topic.clone(), 0), offset))));
            }
        }
        Ok(read)
    }

    fn sender(&self) -> Option<Box<dyn Target + Send>> {
        let sender = Self { state: Arc::clone(&self.state), sent_early: None };
        lock(&self.state).is_queue.then(|| Box::new(sender) as _)
    }

    fn log(&mut self) -> Option<&mut dyn Log> {
        Some(self)
    }

    fn evidence(&self) -> Option<&dyn Evidence> {
        Some(self)
    }
}

impl Log for MemoryTarget {
    fn topic(&mut self, name: &str) -> Result<Option<Held>> {
        let state = lock(&self.state);
        Ok(state
            .topics
            .get(name)
            .map(|_| Held { id: None, offsets: Vec::from_iter(Some(0..state.end(name))) }))
    }

    fn ends(&mut self, partitions: Vec<Partition>) -> Result<Offsets> {
        Ok(partitions
            .into_iter()
            .map(|partition| (partition.clone(), lock(&self.state).end(&partition.0)))
            .collect())
    }

    fn since(&mut self, partitions: Vec<Partition>, time: Timestamp) -> Result<Offsets> {
        let first = |partition: Partition| {
            let records = lock(&self.state).records(&partition.0, 0);
            Some((partition, records.iter().find(|(_, record)| record.timestamp >= Some(time))?.0))
        };
        Ok(partitions.into_iter().filter_map(first).collect())
    }

    fn scan(&mut self, from: &Offsets, visit: &mut dyn FnMut(Message) -> bool) -> Result<()> {
        for ((topic, _), from) in from {
            let records = lock(&self.state).records(topic, *from);
            let mut messages = records.into_iter().map(|(offset, record)| Message {
                topic: topic.clone(),
                partition: 0,
                offset,
                record,
            });
            messages.all(|message| {
                lock(&self.state).scanned += 1;
                visit(message)
            });
        }
        Ok(())
    }
}

impl Evidence for MemoryTarget {
    fn group(&self, name: &str, _: BTreeSet<Partition>) -> Result<Option<Group>> {
        let state = lock(&self.state);
        let members = state.members.get(name).copied().unwrap_or(Members::None);
        Ok(Some(Group { commits: state.commits.get(name).cloned().unwrap_or_default(), members }))
    }

    fn settle_time(&self, _: &SentPosition) -> Duration {
        Duration::from_secs(2)
    }

    fn dead_letter_ends(&self, _: &SentPosition) -> Result<Offsets> {
        Ok([((String::new(), 0), lock(&self.state).dead_letters.len() as i64)].into())
    }

    fn is_collected(&self, ends: &Offsets, _: &Positions) -> bool {
        let state = lock(&self.state);
        ends.values().all(|end| state.acknowledged.range(..*end as usize).count() == *end as usize)
    }
}
