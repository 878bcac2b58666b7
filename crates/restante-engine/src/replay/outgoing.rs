//! A record on its way out, and the letters that it is sent for.

use restante_adapters::target::Outgoing;
use restante_core::{Bytes, Header, Letter, LetterId, Record, replay};
use restante_formats::dialect::name;
use restante_ledger::SentPosition;

use super::id;
use super::route::Route;
use super::targets::TargetName;

pub(super) struct OutgoingRecord {
    pub(super) target: TargetName,
    pub(super) outgoing: Outgoing,
    /// The record before the fix, if that changed it.
    pub(super) unfixed: Option<Record>,
    /// One letter, or those of several groups; the first is the lead. Through a pipeline there is no route.
    pub(super) members: Vec<(Letter, Option<Route>)>,
    /// The key that its consumer read.
    pub(super) origin_key: Option<Bytes>,
}

impl OutgoingRecord {
    pub(super) fn lead(&self) -> &Letter {
        &self.members[0].0
    }

    /// The groups that it is meant for, unless one of them is unknown.
    pub(super) fn groups(&self) -> Option<Vec<&str>> {
        let mut groups: Vec<_> =
            self.members.iter().map(|(_, route)| route.as_ref()?.group.as_deref()).collect::<Option<_>>()?;
        groups.sort_unstable();
        groups.dedup();
        Some(groups)
    }

    /// With our headers. With an unknown group there is no address, since that group would skip the record.
    pub(super) fn stamped(&self, job: &str) -> Outgoing {
        let mut stamped = self.outgoing.clone();
        let addresses = self
            .groups()
            .unwrap_or_default()
            .into_iter()
            .map(|group| replay::address(&self.outgoing.topic, group));
        stamped.record.headers.push(Header::new(replay::ID_HEADER, replay_id(job, id(self.lead()))));
        stamped.record.headers.extend(addresses);
        stamped
    }
}

pub(super) fn replay_id(job: &str, lead: LetterId) -> String {
    format!("{job}.{lead}")
}

/// The group whose commits will tell the letter's outcome. A share group's cannot be read.
pub(super) fn watched_group<'r>(letter: &Letter, route: &'r Route) -> Option<&'r str> {
    route.group.as_deref().filter(|_| route.redirected || letter.dialect() != Some(name::SHARE_GROUP))
}

pub(super) fn sent_position(
    letter: &Letter,
    route: Option<&Route>,
    cluster: &str,
    topic: &str,
    partition: i32,
) -> SentPosition {
    SentPosition {
        cluster: cluster.into(),
        topic: topic.into(),
        partition,
        consumer: letter.consumer.clone(),
        group: route.and_then(|route| watched_group(letter, route)).map(String::from),
        dlt: letter.found_at.as_ref().map(|found| found.topic.clone()),
        dialect: letter.dialect().map(String::from),
        attempts: letter.failure.attempts.unwrap_or(1).min(100),
    }
}
