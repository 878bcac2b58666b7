//! A record on its way out, and the letters that it is sent for.

use std::iter::once;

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

/// What is left of a batch. Freeing it takes as long as preparing it did, so it is done where nothing waits for it.
pub(super) type Spent = (Vec<OutgoingRecord>, Vec<Outgoing>);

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

    /// Adds our headers. With an unknown group there is no address, since that group would skip the record.
    pub(super) fn stamp(&mut self, job: &str) {
        let groups = self.groups().unwrap_or_default().into_iter();
        let id = Header::new(replay::ID_HEADER, replay_id(job, id(self.lead())));
        let ours =
            Vec::from_iter(once(id).chain(groups.map(|group| replay::address(&self.outgoing.topic, group))));
        self.outgoing.record.headers.extend(ours);
    }

    /// The record to send, which takes this one's headers.
    pub(super) fn take(&mut self) -> Outgoing {
        let headers = std::mem::take(&mut self.outgoing.record.headers);
        let mut taken = self.outgoing.clone();
        taken.record.headers = headers;
        taken
    }
}

pub(super) fn replay_id(job: &str, lead: LetterId) -> String {
    format!("{job}.{lead}")
}

/// The group whose commits will tell the letter's outcome. A share group's cannot be read.
pub(super) fn watched_group<'r>(letter: &Letter, route: &'r Route) -> Option<&'r str> {
    route.group.as_deref().filter(|_| route.redirected || letter.dialect() != Some(name::SHARE_GROUP))
}

/// A [`SentPosition`] that borrows its names, since a batch has many sends to few positions.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position<'a> {
    place: (i32, &'a str, &'a str),
    consumer: &'a str,
    group: Option<&'a str>,
    dlt: Option<&'a str>,
    dialect: Option<&'a str>,
    attempts: u32,
}

impl<'a> Position<'a> {
    pub(super) fn of(
        letter: &'a Letter,
        route: Option<&'a Route>,
        cluster: &'a str,
        topic: &'a str,
        partition: i32,
    ) -> Self {
        Self {
            place: (partition, topic, cluster),
            consumer: &letter.consumer,
            group: route.and_then(|route| watched_group(letter, route)),
            dlt: letter.found_at.as_ref().map(|found| &*found.topic),
            dialect: letter.dialect(),
            attempts: letter.failure.attempts.unwrap_or(1).min(100),
        }
    }

    pub(super) fn owned(self) -> SentPosition {
        let Self { place: (partition, topic, cluster), consumer, group, dlt, dialect, attempts } = self;
        let [group, dlt, dialect] = [group, dlt, dialect].map(|name| name.map(String::from));
        let [cluster, topic, consumer] = [cluster, topic, consumer].map(String::from);
        SentPosition { cluster, topic, partition, consumer, group, dlt, dialect, attempts }
    }
}
