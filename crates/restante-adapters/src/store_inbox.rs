//! An object store that is a place in a dead-letter chain, as an inbox. An object is deleted once its letters are stored.

use std::collections::BTreeSet;
use std::io::{BufRead, Cursor};
use std::time::Duration;

use restante_formats::letter_lines::LetterLines;

use crate::inbox::{Arrival, Inbox, MOST_POLLED, MOST_POLLED_BYTES, Polled, Receipt};
use crate::{Error, LETTERS_ENDING, Result, Store, lines};

const PAUSE: Duration = Duration::from_secs(5);

pub struct StoreInbox<'a> {
    store: &'a Store,
    until_end: bool,
    /// The objects that are yet to be read in this round, the first last.
    listed: Option<Vec<String>>,
    open: Option<Object>,
    /// Objects with a line that is no letter, or that may still grow. They stay where they are.
    unreadable: BTreeSet<String>,
}

struct Object {
    name: String,
    lines: LetterLines<Box<dyn BufRead + Send>>,
    flaw: Option<String>,
}

impl<'a> StoreInbox<'a> {
    pub fn new(store: &'a Store, until_end: bool) -> Self {
        Self { store, until_end, listed: None, open: None, unreadable: BTreeSet::new() }
    }

    fn next_object(&mut self) -> Result<Option<Object>> {
        let listed = match &mut self.listed {
            Some(listed) => listed,
            // Deeper down there may be an archive.
            none => none.insert(
                self.store
                    .letter_files()
                    .map_err(Error::Remote)?
                    .into_iter()
                    .rev()
                    .filter(|name| !name.contains('/'))
                    .collect(),
            ),
        };
        while let Some(name) = listed.pop() {
            // Only gzip shows that a file's writer is done.
            if self.store.is_folder()
                && !name.ends_with(LETTERS_ENDING)
                && self.unreadable.insert(name.clone())
            {
                tracing::error!(
                    "{}/{name} is not collected: gzip it, or read it with `restante import`",
                    self.store
                );
            }
            if !self.unreadable.contains(&name)
                && let Some(contents) =
                    self.store.get([name.as_str()]).map_err(Error::Remote)?.pop().flatten()
            {
                let input = lines(&name, Cursor::new(contents));
                return Ok(Some(Object { name, lines: LetterLines::new(input), flaw: None }));
            }
        }
        Ok(None)
    }

    fn read(&mut self, mut object: Object) -> Polled {
        let (mut arrivals, mut bytes) = (Vec::<Arrival>::new(), 0);
        loop {
            if arrivals.len() >= MOST_POLLED || bytes >= MOST_POLLED_BYTES {
                self.open = Some(object);
                return Polled::Letters(arrivals, Receipt::default());
            }
            match object.lines.read() {
                Ok(Some((_, Ok(letter)))) => arrivals.push(Box::new(|| letter)),
                Ok(Some((line, Err(reason)))) => {
                    _ = object.flaw.get_or_insert(format!("line {line}: {reason}"))
                }
                Ok(None) => break,
                Err(error) => break object.flaw = Some(error.to_string()),
            }
            bytes += object.lines.length();
        }
        let mut receipt = Receipt::default();
        match object.flaw {
            None => receipt.ids.push(object.name),
            Some(flaw) => {
                tracing::error!("{}/{} stays where it is: {flaw}", self.store, object.name);
                self.unreadable.insert(object.name);
            }
        }
        Polled::Letters(arrivals, receipt)
    }
}

impl Inbox for StoreInbox<'_> {
    fn poll(&mut self) -> Result<Polled> {
        let next = self.open.take().map_or_else(|| self.next_object(), |open| Ok(Some(open)));
        match (next, self.until_end, self.unreadable.first()) {
            (Ok(Some(object)), ..) => Ok(self.read(object)),
            (Ok(None), false, _) => {
                self.listed = None;
                Ok(Polled::Idle(PAUSE))
            }
            (Ok(None), true, None) => Ok(Polled::Finished),
            (Ok(None), true, Some(name)) => {
                Err(Error::Failed(format!("{}/{name} cannot be read whole", self.store)))
            }
            (Err(error), true, _) => Err(Error::Failed(error.to_string())),
            (Err(error), false, _) => Err(error),
        }
    }

    fn ack(&mut self, receipt: &Receipt) -> Result<()> {
        let deleted = self.store.delete(receipt.ids.iter().map(String::as_str));
        deleted.map_err(if self.until_end { Error::Failed } else { Error::Remote })
    }

    fn rewind(&mut self) {
        (self.listed, self.open) = (None, None);
    }
}
