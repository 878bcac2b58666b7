//! A bounded sample of the stretch of a topic in which some letters failed. Each partition has its share of the traffic,
//! or a busy one would look like a finding.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use jiff::SignedDuration;
use restante_adapters::target::Offsets;
use restante_core::{Letter, Record, replay};
use restante_ledger::Ledger;

use super::origins::{Opened, position};
use crate::Result;

const RECORDS: i64 = 1500;
const WINDOWS: i64 = 4;
const MOST_BYTES: usize = 16 << 20;
/// The stretch is widened by so many records, since in an outage all within it have failed.
const MARGIN: i64 = 300;

/// Records by partition and offset.
#[derive(Default)]
pub(super) struct Stretch {
    pub(super) healthy: BTreeMap<(i32, i64), Record>,
    pub(super) failed: BTreeMap<(i32, i64), Record>,
}

pub(super) fn sample(ledger: &Ledger, mut origin: Opened<'_>, letters: &[Letter]) -> Result<Option<Stretch>> {
    let positions = BTreeSet::from_iter(letters.iter().filter_map(position));
    let Some(spans) = spans(&mut origin, letters, &positions)? else { return Ok(None) };
    let Some(log) = origin.target.log() else { return Ok(None) };
    let total = spans.values().map(|span| span.end - span.start).sum::<i64>().max(1);
    let (windows, mut records, mut bytes) = (if total <= RECORDS { 1 } else { WINDOWS }, BTreeMap::new(), 0);
    for window in 0..windows {
        let ranges = spans.iter().filter_map(|(&partition, span)| {
            let slot = (span.end - span.start) / windows;
            let (start, length) = (
                span.start + slot * window,
                slot.min(((span.end - span.start) * RECORDS / total / windows).max(1)),
            );
            // From a letter, if one is near, so that its original is seen too.
            let letter = positions.range((partition, start)..=(partition, start + slot - length)).next();
            let start = letter.map_or(start, |(_, offset)| *offset);
            (length > 0).then_some((partition, start..start + length))
        });
        let ranges = BTreeMap::from_iter(ranges);
        let from = Offsets::from_iter(
            ranges.iter().map(|(partition, range)| ((origin.topic.into(), *partition), range.start)),
        );
        if from.is_empty() || bytes >= MOST_BYTES {
            break;
        }
        log.scan(&from, &mut |message| {
            let end = ranges.get(&message.partition).map_or(0, |range| range.end);
            if message.offset < end {
                bytes += message.record.size();
                records.insert((message.partition, message.offset), message.record);
            }
            message.offset + 1 < end && bytes < MOST_BYTES
        })?;
    }
    let (mut stretch, places) = (Stretch::default(), Vec::from_iter(records.keys().copied()));
    for run in places.chunk_by(|a, b| a.0 == b.0 && b.1 - a.1 < RECORDS) {
        let ((partition, first), (_, last)) = (run[0], run[run.len() - 1]);
        let failed = ledger.lineage().failed((&origin.cluster, origin.topic, partition), &(first..=last))?;
        for (place, record) in run.iter().filter_map(|place| records.remove_entry(place)) {
            if failed.contains(&place.1) || positions.contains(&place) {
                stretch.failed.insert(place, record);
            } else if record.header(replay::ID_HEADER).is_none() {
                stretch.healthy.insert(place, record);
            }
        }
    }
    Ok(Some(stretch))
}

/// For each partition, the offsets of the letters' time, as far as their consumer has read.
fn spans(
    origin: &mut Opened<'_>,
    letters: &[Letter],
    positions: &BTreeSet<(i32, i64)>,
) -> Result<Option<BTreeMap<i32, Range<i64>>>> {
    let topic = origin.topic;
    let Some(log) = origin.target.log() else { return Ok(None) };
    let Some(held) = log.topic(topic)? else { return Ok(None) };
    let all = Vec::from_iter((0..).zip(&held.offsets).map(|(partition, _)| (topic.to_owned(), partition)));
    let times = || {
        letters
            .iter()
            .filter_map(|letter| letter.record.timestamp.into_iter().chain(letter.failure.failed_at).min())
    };
    let after =
        times().max().unwrap_or_default().saturating_add(SignedDuration::from_millis(1)).unwrap_or_default();
    let (starts, ends) =
        (log.since(all.clone(), times().min().unwrap_or_default())?, log.since(all.clone(), after)?);
    let name = letters.iter().find_map(|letter| letter.kafka_origin()?.group.as_deref());
    let group = origin
        .target
        .evidence()
        .zip(name)
        .map(|(evidence, name)| evidence.group(name, all.iter().cloned().collect()));
    let commits = group.transpose()?.flatten().map(|group| group.commits).unwrap_or_default();
    let size = held.offsets.iter().map(|held| held.end - held.start).sum::<i64>().max(1);
    let span = |(partition, held): (&(String, i32), &Range<i64>)| {
        let own = || {
            positions
                .range((partition.1, held.start)..(partition.1, held.end.max(held.start)))
                .map(|(_, offset)| *offset)
        };
        let at = |offsets: &Offsets| offsets.get(partition).copied().unwrap_or(held.end);
        let (margin, commit) = ((held.end - held.start) * MARGIN / size, commits.get(partition).copied());
        let start = own().fold(at(&starts), i64::min) - margin;
        let end = own().next_back().map_or(at(&ends), |last| at(&ends).max(last + 1));
        let end = commit
            .map_or(end, |commit| commit.min(end + margin))
            .max(own().next_back().unwrap_or(0))
            .min(held.end);
        (partition.1, start.max(held.start).min(end)..end)
    };
    Ok(Some(all.iter().zip(&held.offsets).map(span).collect()))
}
