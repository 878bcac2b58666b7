//! Adding entries by a script, which notes each replayed one in the same step. So none is added twice.

use std::collections::BTreeSet;

use restante_core::{Record, replay};
use restante_formats::stream;

use super::address::{Connection, may_pass};
use crate::target::Delivery;

/// Lua passes no more than 8,000 arguments.
const MOST_FIELDS: usize = 3000;
/// A job that is paused longer cannot tell what its last batch added. The script has this number too.
pub(super) const MARKER_SECONDS: u64 = 30 * 24 * 3600;

/// The hashes that hold a job's markers: the newer, and the older.
pub(super) fn markers(job: &str) -> [String; 2] {
    [format!("restante:replay:{job}"), format!("restante:replay:{job}:older")]
}

pub(super) fn job_of(record: &Record) -> Option<&str> {
    str::from_utf8(record.header(replay::ID_HEADER)?).ok()?.split('.').next()
}

/// The offset and the stream that a marker names.
pub(super) fn landed(marker: &str) -> Option<(i64, &str)> {
    let (id, name) = marker.split_once(' ')?;
    Some((stream::offset(id)?, name))
}

/// With a job, each record has its replay id. With `creates`, a stream that is missing is made.
pub(super) fn add(
    connection: &mut Connection,
    batch: &[(&str, &Record)],
    job: Option<&str>,
    creates: bool,
) -> Vec<Delivery> {
    let streams = Vec::from_iter(BTreeSet::from_iter(batch.iter().map(|(name, _)| *name)));
    let fits = |record: &Record| {
        (1..=MOST_FIELDS).contains(&(record.headers.len() + usize::from(record.value.is_some())))
    };
    let mut command = ::redis::cmd("EVAL");
    // Without a job they are not used, and a stream's name needs no other permission.
    let marked = job
        .map_or_else(|| [(); 2].map(|()| streams.first().copied().unwrap_or_default().to_owned()), markers);
    command.arg((
        include_str!("add.lua"),
        streams.len() + 2,
        &marked[..],
        &streams,
        u8::from(creates).to_string(),
    ));
    for (name, record) in batch.iter().filter(|(_, record)| fits(record)) {
        let mut record = (*record).clone();
        stream::join(&mut record);
        let id = job.and(record.header(replay::ID_HEADER)).unwrap_or_default();
        command.arg((3 + streams.partition_point(|other| other < name), id, 2 * record.headers.len()));
        record.headers.iter().for_each(|header| {
            _ = command.arg(&header.name[..]).arg(header.value.as_deref().unwrap_or_default())
        });
    }
    let answers = connection.send::<Vec<String>>(&command);
    let mut answers = answers.as_ref().map(|answers| answers.iter());
    let delivery = |(name, record): &(&str, &Record)| {
        if !fits(record) {
            return Delivery::Refused(format!("an entry has from 1 to {MOST_FIELDS} fields"));
        }
        match answers.as_mut().map(Iterator::next) {
            Err(error) => Delivery::Unknown(error.to_string()),
            Ok(None) => Delivery::Unknown("the script has not answered for it".into()),
            Ok(Some(answer)) => match answer.strip_prefix('!') {
                Some(error) if may_pass(error) => {
                    Delivery::Unknown(format!("{name} did not take it: {error}"))
                }
                Some(error) => Delivery::Refused(format!("{name} refused it: {error}")),
                None => {
                    Delivery::Written { partition: 0, offset: landed(answer).map_or(0, |(offset, _)| offset) }
                }
            },
        }
    };
    batch.iter().map(delivery).collect()
}
