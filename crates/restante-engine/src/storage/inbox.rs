//! Collecting from object stores that are places in a dead-letter chain.

use std::collections::BTreeSet;
use std::time::Duration;

use restante_adapters::{LETTERS_ENDING, Store};
use restante_ledger::Stored;

use crate::stop::Trouble;
use crate::{Error, Office, Result, Stop};

const PAUSE: Duration = Duration::from_secs(5);

impl Office {
    pub(crate) fn keep_emptying_inboxes(&self, stop: &Stop) {
        let (mut trouble, mut unreadable) = (Trouble::default(), BTreeSet::new());
        loop {
            match self.empty_inboxes(&mut unreadable, stop) {
                Ok(_) => trouble.end("object stores are collected from again"),
                Err(error) => {
                    _ = trouble.report(format_args!("collecting from an object store waits: {error}"))
                }
            }
            if stop.wait(PAUSE) {
                return;
            }
        }
    }

    /// An object that has a line that is no letter, or may still grow, stays where it is, and is added to `unreadable`.
    pub(crate) fn empty_inboxes(&self, unreadable: &mut BTreeSet<String>, stop: &Stop) -> Result<Stored> {
        let (mut stored, mut failure) = (Stored::default(), Ok(()));
        for store in &self.settings.storage.inboxes {
            failure = failure.and(self.empty_inbox(store, unreadable, stop).map(|more| stored += more));
        }
        failure.map(|()| stored)
    }

    fn empty_inbox(&self, store: &Store, unreadable: &mut BTreeSet<String>, stop: &Stop) -> Result<Stored> {
        let mut stored = Stored::default();
        // Deeper down there may be an archive.
        let names =
            store.letter_files().map_err(Error::Remote)?.into_iter().filter(|name| !name.contains('/'));
        for name in names.take_while(|_| !stop.is_set()) {
            let path = format!("{store}/{name}");
            // Only gzip shows that a file's writer is done.
            if store.is_folder() && !name.ends_with(LETTERS_ENDING) && unreadable.insert(path.clone()) {
                tracing::error!("{path} is not collected: gzip it, or read it with `restante import`");
            }
            let Some(contents) =
                (!unreadable.contains(&path)).then(|| super::read(store, &name)).transpose()?.flatten()
            else {
                continue;
            };
            let mut flaw = None;
            let refuse = |line, reason| _ = flaw.get_or_insert(format!("line {line}: {reason}"));
            match self.take_lines(
                contents,
                refuse,
                |_| {},
                |entries| self.ledger.arrivals().store(entries, &[]),
            ) {
                Ok(more) => stored += more,
                Err(error @ (Error::Io(_) | Error::Failed(_))) => flaw = Some(error.to_string()),
                Err(error) => return Err(error),
            }
            match flaw {
                // A crash before this line leaves the object, whose letters then count as repeats.
                None => store.delete([name.as_str()]).map_err(Error::Remote)?,
                Some(flaw) => {
                    tracing::error!("{path} stays where it is: {flaw}");
                    unreadable.insert(path);
                }
            }
        }
        Ok(stored)
    }
}
