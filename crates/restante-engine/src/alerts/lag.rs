//! How far the collector is behind one cluster. It asks Kafka and the ledger, not the collector, so it also sees
//! a collector that hangs.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use restante_adapters::target::{Offsets, Partition};
use restante_adapters::{Broker, Extent};
use restante_ledger::{Ledger, Positions};

use super::finding::Finding;
use super::health::Fault;
use crate::Result;
use crate::alerts::general::General;
use crate::alerts::words::span;
use crate::words::number;

/// What the dead-letter topics hold.
pub(super) struct Reading {
    pub(super) starts: Offsets,
    pub(super) ends: Offsets,
    /// By queue, where offsets do not count letters.
    pub(super) waiting: BTreeMap<String, u64>,
    /// Nothing while the ledger is away.
    pub(super) positions: Option<Positions>,
}

impl Reading {
    pub(super) fn take(broker: &dyn Broker, ledger: Option<&Ledger>) -> Result<Self> {
        let (id, Extent { starts, ends }) = (broker.id()?, broker.extent(None)?);
        // Last, or a position could seem to be behind a start that has moved since.
        let positions = ledger.and_then(|ledger| ledger.collected().positions(&id).ok());
        Ok(Self {
            starts,
            ends,
            waiting: broker.waiting(positions.as_ref().unwrap_or(&Positions::new()))?,
            positions,
        })
    }
}

#[derive(Default)]
pub(super) struct Lag {
    /// The last that the ledger gave.
    positions: Option<Positions>,
    /// An end that the collector has yet to reach, and when it was seen.
    marks: BTreeMap<Partition, (i64, Timestamp)>,
    failing_since: Option<Timestamp>,
    topics: BTreeSet<String>,
}

impl Lag {
    pub(super) fn judge(
        &mut self,
        cluster: &str,
        reading: Result<Reading>,
        general: &General,
        now: Timestamp,
    ) -> Vec<(Fault, Finding)> {
        let Reading { starts, ends, waiting, positions } = match reading {
            Ok(reading) => reading,
            Err(error) => {
                let lasting = now.duration_since(*self.failing_since.get_or_insert(now)) >= general.grace.0;
                let summary = format!("The dead-letter topics of cluster {cluster} cannot be read: {error}");
                return Vec::from_iter(
                    lasting.then(|| Fault::StalledSource.found(Some(format!("cluster {cluster}")), summary)),
                );
            }
        };
        self.failing_since = None;
        self.positions = positions.or(self.positions.take());
        let Some(positions) = &self.positions else { return Vec::new() };

        // A topic that has gone is set to zero once, since a gauge cannot be taken back.
        let mut lags: BTreeMap<_, _> =
            std::mem::take(&mut self.topics).into_iter().map(|topic| (topic, 0)).collect();
        let (mut findings, mut late, mut marks) = (Vec::new(), BTreeSet::new(), BTreeMap::new());
        for (partition, end) in ends {
            let (topic, start) = (partition.0.clone(), starts.get(&partition).copied().unwrap_or(0));
            let next = positions.get(&partition).map_or(start, |position| position.next);
            if next < start {
                // The collector may hold them still. If it does not, it notes the loss in the ledger.
                let (subject, last) = (format!("{topic}[{}]", partition.1), start - 1);
                let summary = format!(
                    "Letters of {subject} may be lost: Kafka deleted offsets {next} to {last} before they were stored"
                );
                findings.push(Fault::CollectorOvertaken.found(Some(subject), summary));
            }
            let lag = u64::try_from(end - next.max(start)).unwrap_or(0);
            if lag > 0 {
                let mark =
                    self.marks.remove(&partition).filter(|(mark, _)| next < *mark).unwrap_or((end, now));
                if now.duration_since(mark.1) >= general.collector_behind.0 {
                    late.insert(topic.clone());
                }
                marks.insert(partition, mark);
            }
            *lags.entry(topic.clone()).or_default() += lag;
            self.topics.insert(topic);
        }
        // A queue is behind if it has not been shorter since then.
        for (queue, length) in waiting {
            let (partition, count) = ((queue.clone(), 0), length.cast_signed());
            let mark =
                self.marks.remove(&partition).filter(|(mark, _)| count >= *mark).unwrap_or((count, now));
            late.extend(
                (count > 0 && now.duration_since(mark.1) >= general.collector_behind.0)
                    .then(|| queue.clone()),
            );
            marks.extend((count > 0).then_some((partition, mark)));
            lags.insert(queue.clone(), length);
            self.topics.insert(queue);
        }
        self.marks = marks;
        for (topic, lag) in &lags {
            metrics::gauge!("restante_collector_lag_records", "cluster" => cluster.to_owned(), "topic" => topic.clone())
                .set(*lag as f64);
        }
        if !late.is_empty() {
            let waiting = number(late.iter().filter_map(|topic| lags.get(topic)).sum());
            let (time, topics) = (span(general.collector_behind.0), Vec::from_iter(late).join(", "));
            let summary = format!(
                "The collector is more than {time} behind on cluster {cluster}: {waiting} to read in {topics}"
            );
            findings.push(Fault::CollectorBehind.found(Some(format!("cluster {cluster}")), summary));
        }
        findings
    }
}
