//! Which of a group's commits are evidence. Offsets that move while a group has no member were reset.

use std::time::{Duration, Instant};

use restante_adapters::target::{Group, Members, Offsets, Partition};
use restante_ledger::Outcome;

/// A member that was seen at the last look, no longer ago than this, made the commits as it left.
const LEAVING: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Commits {
    read: Offsets,
    /// Until the sends before such an offset have their outcome, no later commit on its partition counts.
    reset: Offsets,
    members_seen: Option<Instant>,
}

impl Commits {
    /// `awaited` has the first offset with no outcome on each partition.
    pub(super) fn observe(&mut self, Group { commits, members }: Group, awaited: &Offsets, now: Instant) {
        self.reset.retain(|partition, to| awaited.get(partition).is_some_and(|from| from < to));
        let has_members = members != Members::None;
        let counts = has_members || self.members_seen.is_some_and(|seen| now - seen <= LEAVING);
        self.members_seen = has_members.then_some(now);
        for (partition, commit) in commits {
            if !counts && Some(&commit) > self.read.get(&partition) {
                self.reset.insert(partition, commit);
            } else if counts && !self.reset.contains_key(&partition) {
                self.read.insert(partition, commit);
            }
        }
    }

    /// The offset before which the sends from this one on have an outcome, unless they bounce.
    pub(super) fn passed(&self, partition: &Partition, from: i64) -> Option<(i64, Outcome)> {
        let past =
            |offsets: &Offsets, outcome| Some((*offsets.get(partition).filter(|to| **to > from)?, outcome));
        past(&self.read, Outcome::Recovered).or_else(|| past(&self.reset, Outcome::Reset))
    }
}
