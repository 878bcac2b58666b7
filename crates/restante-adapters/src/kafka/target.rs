//! A cluster's topics, as replays are sent to them and read back.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use restante_core::replay;
use restante_rdkafka::{self as kafka, Cluster, ErrorKind, Isolation, Offsets, Reader, Waiting, Writer};

use super::discovery::Discovery;
use crate::Result;
use crate::target::{Delivery, Description, Evidence, Log, Mark, Outgoing, ReadBack, Sent, Target};

type Readers = BTreeMap<String, BTreeSet<String>>;

pub(super) struct KafkaTarget {
    pub(super) cluster: Arc<Cluster>,
    pub(super) discovery: Arc<Discovery>,
    pub(super) group: String,
    /// How many partitions each topic has.
    topics: BTreeMap<String, i32>,
    writer: Option<Writer>,
    readers: Option<Readers>,
    pub(super) reader: Option<Reader>,
    pub(super) committed_reader: Option<Reader>,
}

impl KafkaTarget {
    pub(super) fn new(cluster: Arc<Cluster>, discovery: Arc<Discovery>, group: String) -> Self {
        Self {
            cluster,
            discovery,
            group,
            topics: BTreeMap::new(),
            writer: None,
            readers: None,
            reader: None,
            committed_reader: None,
        }
    }

    fn take_writer(&mut self) -> kafka::Result<Writer> {
        self.writer.take().map_or_else(|| Writer::new(self.cluster.settings()), Ok)
    }

    pub(super) fn new_reader(&self) -> kafka::Result<Reader> {
        Reader::new(self.cluster.settings(), &self.group, Isolation::Uncommitted)
    }

    /// Returns whether Kafka still had everything after the marks.
    fn search(&self, marks: &[Mark], prefix: &str, into: &mut ReadBack) -> kafka::Result<bool> {
        let noted: Offsets =
            marks.iter().map(|mark| ((mark.topic.clone(), mark.partition), mark.end)).collect();
        let (starts, ends) =
            (self.cluster.starts(noted.keys().cloned())?, self.cluster.ends(noted.keys().cloned())?);
        let at = |offsets: &Offsets, partition: &_| offsets.get(partition).copied().unwrap_or_default();
        let from = noted.iter().map(|(partition, end)| (partition.clone(), at(&starts, partition).max(*end)));
        let from: Offsets = from.filter(|(partition, from)| *from < at(&ends, partition)).collect();
        let scanned = self.new_reader()?.scan(&from, |message| {
            let partition = (message.topic, message.partition);
            if let Some(id) =
                message.record.header(replay::ID_HEADER).filter(|id| id.starts_with(prefix.as_bytes()))
            {
                into.found.entry(id.into()).or_insert((partition.clone(), message.offset));
            }
            message.offset + 1 < at(&ends, &partition)
        });
        // Giving up on a topic that is there would send its letters twice.
        scanned.map_err(|error| self.cluster.confirm(error, from.keys()))?;
        Ok(noted.iter().all(|(partition, end)| at(&starts, partition) <= *end))
    }
}

impl Target for KafkaTarget {
    fn describe(&mut self, name: &str) -> Result<Result<Description, String>> {
        if let Some(reason) =
            self.discovery.refusal(name, || self.discovery.is_live(&self.cluster, name).unwrap_or(false))
        {
            return Ok(Err(reason));
        }
        // Properties that a producer refuses must show in the preview, before any letter is claimed.
        self.writer = Some(self.take_writer()?);
        if self.topics.is_empty() {
            self.topics =
                self.cluster.topics()?.into_iter().map(|topic| (topic.name, topic.partitions)).collect();
        }
        let Some(&partitions) = self.topics.get(name) else {
            return Ok(Err(format!("the topic {name} does not exist, or may not be seen")));
        };
        let (config, properties) =
            (self.cluster.topic_config(name).unwrap_or_default(), &self.cluster.settings().properties);
        let compressing =
            ["compression.type", "compression.codec"].iter().any(|key| properties.contains_key(*key));
        // Once for all topics, since a cluster has hundreds of groups.
        self.readers = self.readers.take().or_else(|| readers(&self.cluster));
        Ok(Ok(Description {
            partitions,
            readers: self.readers.as_ref().map(|all| all.get(name).cloned().unwrap_or_default()),
            compacted: config.get("cleanup.policy").is_some_and(|policy| policy.contains("compact")),
            max_bytes: config
                .get("max.message.bytes")
                .and_then(|bytes| bytes.parse().ok())
                .filter(|_| !compressing),
        }))
    }

    fn mark(&mut self, batch: &[Outgoing]) -> Result<Option<Vec<Mark>>> {
        let mut partitions = BTreeSet::new();
        for Outgoing { topic, partition, .. } in batch {
            let Some(&all) = self.topics.get(topic) else { return Ok(None) };
            let possible = partition.map_or(0..all, |partition| partition..partition + 1);
            partitions.extend(possible.map(|partition| (topic.as_str(), partition)));
        }
        let ends = match self
            .cluster
            .ends(partitions.into_iter().map(|(topic, partition)| (topic.to_owned(), partition)))
        {
            Err(error) if error.kind == ErrorKind::Missing => {
                self.topics.clear();
                return Ok(None);
            }
            ends => ends?,
        };
        let mark =
            |((topic, partition), end)| Mark { cluster: self.cluster.id().into(), topic, partition, end };
        Ok(Some(ends.into_iter().map(mark).collect()))
    }

    fn send(&mut self, batch: &[Outgoing], go_on: &mut dyn FnMut(Waiting) -> bool) -> Result<Sent> {
        let mut writer = self.take_writer()?;
        let outgoing = |one: &Outgoing| kafka::Outgoing {
            topic: one.topic.clone(),
            partition: one.partition,
            record: one.record.clone(),
        };
        let answers = writer.send_while(&Vec::from_iter(batch.iter().map(outgoing)), go_on);
        let mut sent = Sent { throttled_for: writer.throttled_for(), ..Sent::default() };
        let failures =
            answers.iter().filter(|answer| !matches!(answer, kafka::Delivery::Written { .. })).count();
        self.writer = (failures == 0).then_some(writer);
        for (Outgoing { topic, .. }, answer) in batch.iter().zip(answers) {
            sent.deliveries.push(match answer {
                kafka::Delivery::Written { partition, offset } => Delivery::Written { partition, offset },
                kafka::Delivery::Unknown(error) => Delivery::Unknown(error.to_string()),
                kafka::Delivery::Refused(error) => match error.kind {
                    // Its partition was there for the marks, so it may only seem to be missing.
                    ErrorKind::Missing => Delivery::Unknown(error.to_string()),
                    ErrorKind::Other => {
                        sent.trouble = Some(error.into());
                        Delivery::Unsent
                    }
                    // Kafka refuses a whole batch for one bad record, so only one that is refused alone has failed.
                    ErrorKind::TooLarge | ErrorKind::Invalid if failures > 1 => {
                        sent.shrink_to = Some(failures / 2);
                        Delivery::Unsent
                    }
                    _ => Delivery::Refused(format!("{topic} refused it: {error}")),
                },
            });
        }
        Ok(sent)
    }

    fn read_back(&mut self, marks: &[Mark], prefix: &str) -> Result<ReadBack> {
        let mut read = ReadBack::default();
        read.is_whole = match self.search(marks, prefix, &mut read) {
            Err(error) if error.kind != ErrorKind::Other => false,
            is_whole => is_whole?,
        };
        Ok(read)
    }

    fn log(&mut self) -> Option<&mut dyn Log> {
        Some(self)
    }

    fn evidence(&self) -> Option<&dyn Evidence> {
        Some(self)
    }
}

/// The groups that read each topic; nothing if Kafka will not say.
fn readers(cluster: &Cluster) -> Option<Readers> {
    let mut readers = Readers::new();
    for group in cluster.groups().ok()? {
        match cluster.topics_of(&group) {
            Ok(topics) => topics
                .into_iter()
                .for_each(|topic| _ = readers.entry(topic).or_default().insert(group.clone())),
            // A group that is gone, or of a kind that keeps no offsets.
            Err(error) if error.kind == ErrorKind::Missing => {}
            Err(_) => return None,
        }
    }
    Some(readers)
}
