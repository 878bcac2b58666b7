//! Streams, as replays are added to them and their groups are watched.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use ::redis::{FromRedisValue, Value, cmd};
use restante_core::lock;
use restante_formats::{stream, topic};
use restante_ledger::{Positions, SentPosition};

use super::add::{self, MARKER_SECONDS};
use super::address::{self, Connection};
use super::server::Server;
use crate::target::{
    Abilities, Description, Evidence, Group, Mark, Members, Offsets, Outgoing, Partition, ReadBack, Sent,
    Target, Waiting,
};
use crate::{Error, Result};

pub(super) struct RedisTarget {
    pub(super) server: Arc<Server>,
    pub(super) connection: Connection,
}

/// What `XINFO GROUPS` says of one.
struct Info(HashMap<String, Value>);

impl Info {
    fn get<T: FromRedisValue>(&self, name: &str) -> Option<T> {
        T::from_redis_value_ref(self.0.get(name)?).ok()
    }
}

impl RedisTarget {
    fn groups(&self, name: &str) -> Result<BTreeMap<String, Info>> {
        let mut control = lock(&self.server.control);
        let all: Vec<_> = if control.is_stream(name)? {
            control.ask(cmd("XINFO").arg(("GROUPS", name)))?
        } else {
            Vec::new()
        };
        Ok(all.into_iter().map(Info).filter_map(|info| Some((info.get("name")?, info))).collect())
    }
}

impl Target for RedisTarget {
    fn describe(&mut self, name: &str) -> Result<Result<Description, String>> {
        if self.server.is_dead(name) || topic::is_usual_queue(name) {
            return Ok(Err(format!("{name} is a dead-letter stream")));
        }
        let described = self.connection.is_stream(name).and_then(|is_stream| {
            if !is_stream {
                return Err(Error::Failed(format!("the stream {name} does not exist")));
            }
            self.connection.end(name)?;
            Ok(Description {
                partitions: 1,
                readers: Some(self.groups(name)?.into_keys().collect()),
                ..Description::default()
            })
        });
        match described {
            Err(Error::Failed(reason)) => Ok(Err(reason)),
            described => described.map(Ok),
        }
    }

    fn mark(&mut self, batch: &[Outgoing]) -> Result<Option<Vec<Mark>>> {
        let mut marks = Vec::new();
        for name in BTreeSet::from_iter(batch.iter().map(|one| one.topic.as_str())) {
            if !self.connection.is_stream(name)? {
                return Ok(None);
            }
            marks.push(Mark {
                cluster: self.server.id.clone(),
                topic: name.into(),
                partition: 0,
                end: self.connection.end(name)?,
            });
        }
        // If it is missing later, the server has lost data, and the markers prove nothing.
        if let Some([marker, _]) = batch.first().and_then(|one| add::job_of(&one.record)).map(add::markers) {
            self.connection.ask::<()>(cmd("HSET").arg((&marker, "", "")))?;
            self.connection.ask::<()>(cmd("EXPIRE").arg((&marker, MARKER_SECONDS)))?;
        }
        Ok(Some(marks))
    }

    fn send(&mut self, batch: &[Outgoing], _: &mut dyn FnMut(Waiting) -> bool) -> Result<Sent> {
        let job = batch.first().and_then(|one| add::job_of(&one.record));
        let batch = Vec::from_iter(batch.iter().map(|one| (one.topic.as_str(), &one.record)));
        Ok(Sent { deliveries: add::add(&mut self.connection, &batch, job, false), ..Sent::default() })
    }

    fn read_back(&mut self, marks: &[Mark], prefix: &str) -> Result<ReadBack> {
        let mut read = ReadBack::default();
        for marker in add::markers(prefix) {
            let all: HashMap<Vec<u8>, String> = self.connection.ask(cmd("HGETALL").arg(marker))?;
            read.is_whole |= !all.is_empty();
            for (id, marker) in all.iter().filter(|(id, _)| id.starts_with(prefix.as_bytes())) {
                let is_past = |(offset, name): &(i64, &str)| {
                    marks.iter().any(|mark| mark.topic == *name && mark.end <= *offset)
                };
                read.found.extend(
                    add::landed(marker)
                        .filter(is_past)
                        .map(|(offset, name)| (id.clone(), ((name.to_owned(), 0), offset))),
                );
            }
        }
        Ok(read)
    }

    fn evidence(&self) -> Option<&dyn Evidence> {
        Some(self)
    }

    fn abilities(&self) -> Abilities {
        // The server does nothing else while the script runs.
        Abilities { most_in_batch: 1000, stops_cleanly: false }
    }
}

impl Evidence for RedisTarget {
    fn group(&self, name: &str, partitions: BTreeSet<Partition>) -> Result<Option<Group>> {
        self.group_from(name, &partitions.into_iter().map(|partition| (partition, 0)).collect())
    }

    /// An entry is done once it has been delivered and is not pending.
    fn group_from(&self, name: &str, from: &Offsets) -> Result<Option<Group>> {
        let mut group = Group { commits: Offsets::new(), members: Members::None };
        for (partition @ (stream, _), from) in from {
            let Some(info) = self.groups(stream)?.remove(name) else { return Ok(None) };
            let delivered =
                address::offset(stream, &info.get::<String>("last-delivered-id").unwrap_or_default())?;
            let first = cmd("XPENDING").arg((stream, name, stream::id(*from), "+", 1)).clone();
            let pending = lock(&self.server.control).ask::<Vec<(String, Value, Value, Value)>>(&first)?.pop();
            let pending = pending.map(|(id, ..)| address::offset(stream, &id)).transpose()?;
            group.commits.insert(partition.clone(), pending.unwrap_or(i64::MAX).min(delivered + 1));
            // A consumer stays listed after it has ended.
            group.members =
                if info.get::<u64>("consumers") == Some(0) { Members::None } else { Members::NeverAny };
        }
        Ok(Some(group))
    }

    fn backlog(&self, group: &str, name: &str) -> Result<u64> {
        Ok(self.groups(name)?.get(group).and_then(|info| info.get("lag")).unwrap_or_default())
    }

    fn settle_time(&self, sent: &SentPosition) -> Duration {
        Duration::from_secs(if sent.group.is_some() { 2 } else { 5 })
    }

    fn dead_letter_ends(&self, sent: &SentPosition) -> Result<Offsets> {
        let mut streams = self.server.dead_letter_streams()?;
        streams.retain(|name| topic::queue_without_suffix(name) == Some(&sent.topic));
        streams.extend(sent.dlt.clone());
        streams
            .into_iter()
            .map(|name| lock(&self.server.control).end(&name).map(|end| ((name, 0), end)))
            .collect()
    }

    fn is_collected(&self, ends: &Offsets, positions: &Positions) -> bool {
        ends.iter().all(|(key, end)| positions.get(key).map_or(0, |position| position.next) >= *end)
    }
}
