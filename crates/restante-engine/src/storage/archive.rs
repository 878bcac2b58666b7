//! Deleting letters, by way of an archive if there is one: compressed JSON Lines under `day=…/topic=…`.

use std::collections::BTreeMap;
use std::time::Duration;

use restante_adapters::{LETTERS_ENDING, Store, gzip};
use restante_core::fail_point::fail_point;
use restante_core::{Event, Letter, LetterSink};
use restante_ledger::{Deletion, DeletionBatch, Ledger};

use crate::import::ARCHIVED;
use crate::{Error, Result, Stop};

/// What Hive, Athena and DuckDB read as null.
const NO_TOPIC: &str = "__HIVE_DEFAULT_PARTITION__";

/// A crash before the letters are deleted leaves the objects loose, so that no letter stays in two.
fn archive(
    ledger: &Ledger,
    deletion: &mut Deletion,
    mut selected: DeletionBatch,
    store: &Store,
) -> Result<()> {
    ledger.letters().refuse_missing_values(&selected.letters)?;
    let (now, mut folders) = (ledger.clock().now(), BTreeMap::<_, Vec<_>>::new());
    for mut letter in std::mem::take(&mut selected.letters) {
        letter.history.push(Event::new(now, ARCHIVED));
        folders.entry(folder(&letter)).or_default().push(letter);
    }
    let file = format!("{}-{:016x}{LETTERS_ENDING}", now.strftime("%Y%m%dT%H%M%S%3f"), fastrand::u64(..));
    let names = Vec::from_iter(folders.keys().map(|folder| format!("{folder}/{file}")));
    let names = Vec::from_iter(names.iter().map(String::as_str));
    let contents = folders.into_values().map(|letters| gzip(letters.iter().map(serde_json::to_vec)));
    let contents: Vec<_> = contents.collect::<Result<_, _>>()?;
    ledger.deletions().announce(store.name(), &names)?;
    store.put(names.iter().copied().zip(contents)).map_err(Error::Remote)?;
    fail_point("archive.written");
    Ok(ledger.deletions().delete(deletion, &selected, Some((store.name(), &names)))?)
}

fn folder(letter: &Letter) -> String {
    let day = letter.failure.failed_at.unwrap_or_default().strftime("%F");
    // A header can name any text as its topic.
    let plain = |c: char| if c.is_ascii_alphanumeric() || "._-".contains(c) { c } else { '_' };
    let topic = letter.topic().filter(|topic| !topic.is_empty());
    format!("day={day}/topic={}", topic.unwrap_or(NO_TOPIC).chars().take(240).map(plain).collect::<String>())
}

pub(super) fn delete_all(
    ledger: &Ledger,
    deletion: &mut Deletion,
    archive: Option<&Store>,
    stop: &Stop,
) -> Result<()> {
    // The pause lets a waiting writer in.
    while !stop.wait(Duration::from_millis(5))
        && let Some(selected) = ledger.deletions().next_batch(deletion, archive.is_some())?
    {
        match archive {
            Some(store) => self::archive(ledger, deletion, selected, store)?,
            None => ledger.deletions().delete(deletion, &selected, None)?,
        }
        if deletion.is_tight {
            ledger.deletions().reclaim()?;
        }
    }
    Ok(())
}
