//! What the ledger keeps of a table, as two positions of partitions that no letter has.

use jiff::Timestamp;
use restante_ledger::{Advance, Ledger, Position, Positions};

use super::bookmark::Bookmark;
use crate::Result;

/// Counts how often the table has been seen empty, and moves with the time up to which it is collected.
const PROGRESS: i32 = -1;
const BOOKMARK: i32 = -2;

pub(super) struct Kept<'a> {
    pub(super) id: &'a str,
    pub(super) table: &'a str,
}

impl Kept<'_> {
    fn get<'p>(&self, positions: &'p Positions, partition: i32) -> Option<&'p Position> {
        positions.get(&(self.table.into(), partition))
    }

    fn set(
        &self,
        ledger: &Ledger,
        before: &Positions,
        after: impl IntoIterator<Item = (i32, String)>,
    ) -> Result<()> {
        let position = |(partition, text)| {
            let next = self.get(before, partition).map_or(0, |position| position.next);
            ((self.table.into(), partition), Position { topic_id: Some(text), next })
        };
        let mut after = Positions::from_iter(after.into_iter().map(position));
        after.retain(|key, position| before.get(key) != Some(position));
        if !after.is_empty() {
            ledger.collected().reposition(self.id, before, &after, &[])?;
        }
        Ok(())
    }

    pub(super) fn bookmark(&self, positions: &Positions) -> Option<Bookmark> {
        serde_json::from_str(self.get(positions, BOOKMARK)?.topic_id.as_ref()?).ok()
    }

    pub(super) fn generation(&self, positions: &Positions) -> i32 {
        let text = self.get(positions, PROGRESS).and_then(|position| position.topic_id.as_ref());
        text.and_then(|text| text.parse().ok()).unwrap_or(0)
    }

    /// Whether the rows that were committed by then are letters.
    pub(super) fn has_reached(&self, positions: &Positions, time: Timestamp) -> bool {
        self.get(positions, PROGRESS).is_some_and(|position| position.next > time.as_millisecond())
    }

    /// Fails if another collector has changed them since they were `before`.
    pub(super) fn begin(
        &self,
        ledger: &Ledger,
        before: &Positions,
        generation: i32,
        bookmark: Option<&Bookmark>,
    ) -> Result<()> {
        let bookmark = bookmark.map(|bookmark| (BOOKMARK, text(bookmark)));
        self.set(ledger, before, [(PROGRESS, generation.to_string())].into_iter().chain(bookmark))
    }

    /// Any collector's bookmark is true, so the last one wins.
    pub(super) fn store(&self, ledger: &Ledger, bookmark: String) -> Result<()> {
        match self.set(ledger, &ledger.collected().positions(self.id)?, [(BOOKMARK, bookmark)]) {
            Err(crate::Error::Ledger(restante_ledger::Error::PositionMoved(_))) => Ok(()),
            stored => stored,
        }
    }

    /// The ledger refuses it, and the letters with it, if the generation has passed.
    pub(super) fn advance(&self, generation: i32, complete_at: Option<Timestamp>) -> Advance {
        Advance {
            cluster: self.id.into(),
            partition: (self.table.into(), PROGRESS),
            from: Position { topic_id: Some(generation.to_string()), next: 0 },
            to: complete_at.map_or(0, Timestamp::as_millisecond),
        }
    }
}

pub(super) fn text(bookmark: &Bookmark) -> String {
    serde_json::to_string(bookmark).unwrap_or_default()
}
