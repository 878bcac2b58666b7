//! What the ledger keeps of a queue in place of a position, and the letters that may come again.

use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use restante_core::{Letter, Timestamp};
use restante_formats::amqp;
use restante_ledger::{Ledger, Position, Positions};

use crate::Result;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Progress {
    /// All that was in the queue at this time is stored.
    pub(super) drained: i64,
    /// The broker has read the acknowledgements of the letters before this offset.
    pub(super) acknowledged: i64,
    /// How often in a row its letters were taken and none was acknowledged.
    pub(super) failures: u32,
}

impl Progress {
    fn of(position: &Position) -> Self {
        let numbers = position.topic_id.as_deref().and_then(|text| text.split_once(' '));
        let (acknowledged, failures) = numbers
            .and_then(|(offset, count)| offset.parse().ok().zip(count.parse().ok()))
            .unwrap_or_default();
        Self { drained: position.next, acknowledged, failures }
    }

    /// Returns it as it then is.
    pub(super) fn change(
        ledger: &Ledger,
        cluster: &str,
        queue: &str,
        change: impl Fn(&mut Self),
    ) -> Result<Self> {
        let key = (queue.to_owned(), 0);
        loop {
            let before = ledger.collected().positions(cluster)?;
            let stored = before.get(&key).map(Self::of);
            let mut progress = stored.unwrap_or_default();
            change(&mut progress);
            if stored == Some(progress) {
                return Ok(progress);
            }
            let position = Position {
                topic_id: Some(format!("{} {}", progress.acknowledged, progress.failures)),
                next: progress.drained,
            };
            match ledger.collected().reposition(
                cluster,
                &before,
                &Positions::from([(key.clone(), position)]),
                &[],
            ) {
                Err(restante_ledger::Error::PositionMoved(_)) => {}
                moved => return Ok(moved.map(|()| progress)?),
            }
        }
    }
}

/// Stored letters whose acknowledgement may have been lost. A message has no id, so each is known by its content, and
/// stands for one redelivery only.
#[derive(Default)]
pub(super) struct Unconfirmed(HashMap<u64, VecDeque<(i64, Option<Timestamp>)>>);

impl Unconfirmed {
    /// Returns the highest offset among them too.
    pub(super) fn load(ledger: &Ledger, cluster: &str, queue: &str, from: i64) -> Result<(Self, i64)> {
        let (mut this, mut highest) = (Self::default(), from);
        ledger.letters().found_since(cluster, queue, from, &mut |letter| {
            if let Some(found) = &letter.found_at {
                highest = highest.max(found.offset);
                this.0.entry(digest(letter)).or_default().push_back((found.offset, found.timestamp));
            }
        })?;
        Ok((this, highest))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The offset and the time of arrival that make a redelivery the letter that it has been before.
    pub(super) fn take(&mut self, letter: &Letter) -> Option<(i64, Option<Timestamp>)> {
        let key = digest(letter);
        let found = self.0.get_mut(&key)?.pop_front();
        if self.0.get(&key).is_some_and(VecDeque::is_empty) {
            self.0.remove(&key);
        }
        found
    }
}

fn digest(letter: &Letter) -> u64 {
    let mut hasher = DefaultHasher::new();
    (&letter.record.key, &letter.record.value).hash(&mut hasher);
    let own = letter.found_at.iter().flat_map(|found| &found.headers);
    let mut headers =
        Vec::from_iter(letter.record.headers.iter().chain(own).filter(|header| !amqp::is_count(header)));
    // The broker sorts them when it adds its count.
    headers.sort_by_key(|header| &header.name);
    headers.iter().for_each(|header| (&header.name, &header.value).hash(&mut hasher));
    hasher.finish()
}
