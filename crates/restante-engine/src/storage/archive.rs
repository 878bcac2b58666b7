//! The archive: compressed JSON Lines under `day=…/topic=…`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use restante_adapters::{LETTERS_ENDING, Store, gzip};
use restante_core::{Event, Letter, LetterSink, State};
use restante_ledger::{Deletion, DeletionBatch};

use crate::{Error, Office, Result};

const ARCHIVED: &str = "archived";
/// What Hive, Athena and DuckDB read as null.
const NO_TOPIC: &str = "__HIVE_DEFAULT_PARTITION__";

impl Office {
    /// A crash before the letters are deleted leaves the objects loose, so that no letter stays in two.
    pub(super) fn archive(
        &self,
        deletion: &mut Deletion,
        mut selected: DeletionBatch,
        store: &Store,
    ) -> Result<()> {
        self.ledger.letters().refuse_missing_values(&selected.letters)?;
        let (now, mut folders) = (Timestamp::now(), BTreeMap::<_, Vec<_>>::new());
        for mut letter in std::mem::take(&mut selected.letters) {
            letter.history.push(Event::new(now, ARCHIVED));
            folders.entry(folder(&letter)).or_default().push(letter);
        }
        let file = format!("{}-{:016x}{LETTERS_ENDING}", now.strftime("%Y%m%dT%H%M%S%3f"), fastrand::u64(..));
        let names = Vec::from_iter(folders.keys().map(|folder| format!("{folder}/{file}")));
        let names = Vec::from_iter(names.iter().map(String::as_str));
        let contents = folders.into_values().map(|letters| gzip(letters.iter().map(serde_json::to_vec)));
        let contents: Vec<_> = contents.collect::<Result<_, _>>()?;
        self.ledger.deletions().announce(store.name(), &names)?;
        store.put(names.iter().copied().zip(contents)).map_err(Error::Remote)?;
        Ok(self.ledger.deletions().delete(deletion, &selected, Some((store.name(), &names)))?)
    }
}

fn folder(letter: &Letter) -> String {
    let day = letter.failure.failed_at.unwrap_or_default().strftime("%F");
    // A header can name any text as its topic.
    let plain = |c: char| if c.is_ascii_alphanumeric() || "._-".contains(c) { c } else { '_' };
    let topic =
        letter.kafka_origin().and_then(|origin| origin.topic.as_deref()).filter(|topic| !topic.is_empty());
    format!("day={day}/topic={}", topic.unwrap_or(NO_TOPIC).chars().take(240).map(plain).collect::<String>())
}

/// Makes a letter from an archive ready to replay. One that has been sent before is parked, so that sending it again
/// takes saying so.
pub(crate) fn unarchive(letter: &mut Letter) {
    if letter.history.last().is_some_and(|event| event.action == ARCHIVED) {
        let mut event = Event::new(Timestamp::now(), "unarchived");
        event.detail = Some(format!("it was {}", letter.state));
        letter.history.push(event);
        let was_sent = letter.history.iter().any(|event| event.action == State::Replayed.as_str());
        let may_open = !was_sent && [State::Open, State::Discarded].contains(&letter.state);
        letter.state = if may_open { State::Open } else { State::Parked };
    }
}
