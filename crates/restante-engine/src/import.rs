//! Storing the letters of an export or an archive.

use std::io::BufRead;

use jiff::Timestamp;
use restante_core::{Event, Letter, State};
use restante_formats::letter_lines::LetterLines;
use restante_ledger::{Action, Packer, Stored};

use crate::Result;
use crate::intake::{Intake, is_full};

/// The last step in the history of a letter in an archive.
pub(crate) const ARCHIVED: &str = "archived";

impl Intake<'_> {
    /// Stores letters from JSON Lines. A line that is not a letter goes to `refuse` with its number, and the
    /// others are still stored; importing the fixed file again duplicates nothing.
    pub fn import(
        &self,
        input: impl BufRead,
        name: &str,
        actor: &str,
        mut refuse: impl FnMut(u64, String),
    ) -> Result<Stored> {
        let (mut lines, mut packer, mut stored) =
            (LetterLines::new(input), Packer::default(), Stored::default());
        let (mut batch, mut weight) = (Vec::new(), 0);
        while let Some((number, line)) = lines.read()? {
            let Ok(mut letter) = line.map_err(|reason| refuse(number, reason)) else { continue };
            unarchive(&mut letter);
            let entry = self.admit(&mut packer, letter)?;
            weight += entry.weight();
            batch.push(entry);
            if is_full(batch.len(), weight) {
                stored += self.ledger.arrivals().import(&std::mem::take(&mut batch))?;
                weight = 0;
            }
        }
        stored += self.ledger.arrivals().import(&batch)?;
        self.ledger.audit().record(&Action::new(actor, "import", name), Some(stored.new))?;
        Ok(stored)
    }
}

/// Makes a letter from an archive ready to replay. One that has been sent before is parked, so that sending it again
/// takes saying so.
fn unarchive(letter: &mut Letter) {
    if letter.history.last().is_some_and(|event| event.action == ARCHIVED) {
        let mut event = Event::new(Timestamp::now(), "unarchived");
        event.detail = Some(format!("it was {}", letter.state));
        letter.history.push(event);
        let was_sent = letter.history.iter().any(|event| event.action == State::Replayed.as_str());
        let may_open = !was_sent && [State::Open, State::Discarded].contains(&letter.state);
        letter.state = if may_open { State::Open } else { State::Parked };
    }
}
