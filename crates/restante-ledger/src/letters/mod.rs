//! Reading letters.

mod page;

use std::panic::resume_unwind;
use std::sync::mpsc;
use std::thread;

use restante_core::{Incomplete, Letter, LetterId, Place};
use restante_sql::{Sql, sql};

use crate::columns::Id;
use crate::contents::{self, Part, Section};
use crate::{Error, Order, Query, Result, Shared};

#[derive(Clone, Copy)]
pub struct Letters<'a>(pub(crate) &'a Shared);

impl Letters<'_> {
    /// Shows `visit` the matching letters, a page at a time, in flat memory. They come with their history.
    pub fn scan<E: From<Error>>(
        &self,
        query: &Query,
        order: Order,
        limit: Option<u64>,
        mut visit: impl FnMut(Vec<Letter>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.0.pages(query, order, limit, |seqs| {
            visit(self.0.database.read(|tx| self.0.with_history(tx, seqs))?)
        })
    }

    /// The same in the order of a replay, with only what a replay needs of each letter. The next page is read meanwhile.
    pub fn scan_to_send<E: From<Error>>(
        &self,
        query: &Query,
        mut visit: impl FnMut(Vec<Letter>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (shared, (sender, pages)) = (self.0, mpsc::sync_channel(0));
        thread::scope(|scope| {
            let reading = scope.spawn(move || {
                shared.pages(query, Order::Position, None, |seqs| {
                    let page = shared.database.read(|tx| shared.to_send(tx, seqs))?;
                    sender.send(page).map_err(|_| Error::Refused("the scan was stopped".into()))
                })
            });
            pages.into_iter().try_for_each(&mut visit)?;
            Ok(reading.join().unwrap_or_else(|panic| resume_unwind(panic))?)
        })
    }

    pub fn get(&self, id: LetterId) -> Result<Option<Letter>> {
        self.0.database.read(|tx| {
            let seqs = tx.all(&sql!("SELECT seq FROM letters WHERE id = ?", Id(id)))?;
            Ok(self.0.with_history(tx, &seqs)?.pop())
        })
    }

    /// Shows `visit` the letters that were found in a queue from this offset on, and have no position of their own.
    pub fn found_since(
        &self,
        cluster: &str,
        queue: &str,
        from: i64,
        visit: &mut dyn FnMut(&Letter),
    ) -> Result<()> {
        let ids = |offset| Place::kafka(Some(cluster), queue, 0, offset).ids();
        let between = sql!(
            "SELECT seq FROM letters WHERE id BETWEEN ? AND ? ORDER BY id",
            Id(*ids(from).start()),
            Id(*ids(i64::MAX).end())
        );
        let is_here = |letter: &&Letter| {
            letter
                .found_at
                .as_ref()
                .is_some_and(|found| found.topic == queue && found.cluster.as_deref() == Some(cluster))
        };
        for seqs in self.0.database.read(|tx| tx.all::<i64>(&between))?.chunks(200) {
            self.0
                .database
                .read(|tx| self.0.with_history(tx, seqs))?
                .iter()
                .filter(is_here)
                .for_each(&mut *visit);
        }
        Ok(())
    }

    /// The letter that a replay of this one bounced as.
    pub fn child(&self, id: LetterId) -> Result<Option<LetterId>> {
        let first = sql!("SELECT id FROM letters WHERE parent = ? ORDER BY seq LIMIT 1", Id(id));
        Ok(self.0.database.read(|tx| tx.optional::<Id>(&first))?.map(|child| child.0))
    }

    /// Refuses a page of letters that were read without their large values, as from the wrong store.
    pub fn refuse_missing_values(&self, letters: &[Letter]) -> Result<()> {
        let pointers = letters.iter().filter(|letter| letter.incomplete == Some(Incomplete::Pointer));
        let ids = Vec::from_iter(pointers.filter_map(|letter| letter.id.map(Id)));
        if ids.is_empty() {
            return Ok(());
        }
        let first = self.0.database.read(|tx| -> Result<_> {
            let mut large = None;
            contents::scan(
                tx,
                &sql!("l.id IN ?", Sql::list(ids)),
                &[Section::Payloads],
                &mut |seq, content| large = large.or(content[Part::Object].map(|_| seq)),
            )?;
            Ok(tx.optional(&sql!("SELECT id FROM letters WHERE seq = ?", large))?)
        })?;
        let Some(Id(id)) = first else { return Ok(()) };
        Err(Error::Refused(format!(
            "the value of letter {id} is missing from {}; put its object there, or purge the letter",
            self.0.value_store()?.name()
        )))
    }
}
