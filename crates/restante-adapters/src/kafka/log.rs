//! Reading the records that consumers read, while Kafka still has them.

use jiff::Timestamp;
use restante_rdkafka::{Isolation, Message, Offsets, Partition, Reader};

use super::target::KafkaTarget;
use crate::Result;
use crate::target::{Held, Log};

impl Log for KafkaTarget {
    fn topic(&mut self, name: &str) -> Result<Option<Held>> {
        // A header can name anything, and asking Kafka about what does not exist only times out.
        let Some(topic) = self.cluster.topics()?.into_iter().find(|topic| topic.name == name) else {
            return Ok(None);
        };
        let (starts, ends) =
            (self.cluster.starts(topic.each_partition())?, self.cluster.ends(topic.each_partition())?);
        let offsets = starts.into_values().zip(ends.into_values()).map(|(start, end)| start..end).collect();
        Ok(Some(Held { id: self.cluster.topic_ids(&[name])?.remove(name), offsets }))
    }

    fn ends(&mut self, partitions: Vec<Partition>) -> Result<Offsets> {
        Ok(self.cluster.ends(partitions)?)
    }

    fn since(&mut self, partitions: Vec<Partition>, time: Timestamp) -> Result<Offsets> {
        Ok(self.cluster.since(partitions, time.as_millisecond())?)
    }

    fn scan(&mut self, from: &Offsets, visit: &mut dyn FnMut(Message) -> bool) -> Result<()> {
        let reader = self.reader.take().map_or_else(|| self.new_reader(), Ok)?;
        let scanned = self.reader.insert(reader).scan(from, visit);
        Ok(scanned.map_err(|error| self.cluster.confirm(error, from.keys()))?)
    }

    fn scan_committed(&mut self, from: &Offsets, visit: &mut dyn FnMut(Message) -> bool) -> Result<()> {
        let new = || Reader::new(self.cluster.settings(), &self.group, Isolation::Committed);
        let reader = self.committed_reader.take().map_or_else(new, Ok)?;
        let scanned = self.committed_reader.insert(reader).scan(from, visit);
        Ok(scanned.map_err(|error| self.cluster.confirm(error, from.keys()))?)
    }
}
