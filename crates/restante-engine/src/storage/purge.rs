//! Erasing letters on request, wherever Restante has put them.

use std::collections::BTreeSet;
use std::io::BufRead;

use restante_adapters::{Store, gzip};
use restante_core::{Letter, LetterId};
use restante_ledger::{Action, Deletion, Ledger, Location, Open, Order, Packer, Query};

use super::archive::delete_all;
use super::mirror::Mirror;
use super::objects::{read, sweep};
use super::settings::Storage;
use crate::intake::Intake;
use crate::{Error, Result, Stop, words};

/// Numbers of archived letters.
#[derive(Default)]
pub struct Sifted {
    pub matching: u64,
    undecoded: u64,
}

pub struct Purge<'a> {
    pub(crate) ledger: &'a Ledger,
    pub(crate) intake: Intake<'a>,
    pub(crate) storage: &'a Storage,
    pub(crate) mirror: Mirror<'a>,
}

impl Purge<'_> {
    /// Deletes letters from the ledger for good. Returns how many, and why some place may still have them.
    pub fn erase(&self, query: Query, action: Action) -> Result<(u64, Vec<String>)> {
        let mut deletion = Deletion::new(query, action, None);
        delete_all(self.ledger, &mut deletion, None, &Stop::default())?;
        self.ledger.deletions().tidy()?;
        let values = self.storage.values().map_or(Ok(()), |store| sweep(self.ledger, store));
        let elsewhere = [("large values", values), ("the mirror", self.mirror.send_deletions())];
        self.ledger.deletions().reclaim()?;
        let unfinished = elsewhere.into_iter().filter_map(|(place, done)| {
            Some(format!("`restante serve` will erase them from {place}: {}", done.err()?))
        });
        Ok((deletion.deleted, unfinished.collect()))
    }

    /// Why letters that the query should match may have escaped it.
    pub fn blind_spots(&self, query: &Query, archived: &Sifted) -> Result<Vec<String>> {
        let undecoded = count(self.ledger, query.undecoded())? + archived.undecoded;
        let spots = [
            (undecoded, "for want of a schema; purge again when the registry is back"),
            (
                count(self.ledger, query.unsearched())?,
                "since a search skips large values; use a label or a key",
            ),
        ];
        let spots = spots.into_iter().filter(|(letters, _)| *letters > 0);
        Ok(spots
            .map(|(n, why)| format!("{} could not be looked into, {why}", words::count(n, "letter")))
            .collect())
    }

    /// Counts the archived letters that match and, given an action to record, takes them out.
    pub fn sift_archives(&self, query: &Query, action: Option<&Action>) -> Result<Sifted> {
        let mut total = Sifted::default();
        for store in self.storage.archives() {
            for name in store.letter_files().map_err(Error::Remote)? {
                let Some(contents) = read(store, &name)? else { continue };
                let in_file = |error: Error| Error::Failed(format!("{store}/{name}: {error}"));
                let (kept, matching) = self.sift(contents, query, &mut total).map_err(in_file)?;
                if let Some(action) = action.filter(|_| !matching.is_empty()) {
                    // First, so that no crash leaves an erasure out of the audit trail.
                    let reason =
                        action.detail.as_ref().map(|reason| format!("{reason}; ")).unwrap_or_default();
                    let action = action.clone().because(format!("{reason}in {store}/{name}"));
                    self.ledger.deletions().record_erasure(&action, &matching)?;
                    rewrite(store, &name, kept)?;
                }
            }
        }
        Ok(total)
    }

    /// The lines that do not match, and the letters that do. Only a ledger can tell, so they go into one for the moment.
    fn sift(
        &self,
        contents: impl BufRead,
        query: &Query,
        total: &mut Sifted,
    ) -> Result<(Vec<Vec<u8>>, BTreeSet<LetterId>)> {
        let folder = tempfile::tempdir()?;
        let sieve = Ledger::open(Location::Sqlite(folder.path().join("sieve.db")), Open::Create)?;
        let sieve = sieve.with_labels(query.labels().map(String::from).collect());
        self.ledger
            .collected()
            .clusters()?
            .iter()
            .try_for_each(|(id, name)| sieve.collected().name_cluster(id, name))?;

        let lines: Vec<_> = contents.split(b'\n').collect::<Result<_, _>>()?;
        let mut packer = Packer::default();
        let entry = |line: &Vec<u8>| {
            self.intake
                .admit(&mut packer, serde_json::from_slice::<Letter>(line).map_err(std::io::Error::from)?)
        };
        let entries: Vec<_> = lines.iter().map(entry).collect::<Result<_>>()?;
        sieve.arrivals().import(&entries)?;
        let mut matching = BTreeSet::new();
        sieve.letters().scan(query, Order::Stored, None, |letters| -> Result<()> {
            matching.extend(letters.into_iter().filter_map(|letter| letter.id));
            Ok(())
        })?;
        total.matching += matching.len() as u64;
        total.undecoded += count(&sieve, query.undecoded())?;
        let kept = lines.into_iter().zip(&entries).filter(|(_, entry)| !matching.contains(&entry.id()));
        Ok((kept.map(|(line, _)| line).collect(), matching))
    }
}

fn count(ledger: &Ledger, query: Option<Query>) -> Result<u64> {
    Ok(query.map_or(Ok(0), |query| ledger.counts().total(&query))?)
}

fn rewrite(store: &Store, name: &str, lines: Vec<Vec<u8>>) -> Result<()> {
    let written = match (lines.is_empty(), name.ends_with(".gz")) {
        (true, _) => store.delete([name]),
        (false, true) => store.put([(name, gzip(lines.into_iter().map(Ok))?)]),
        (false, false) => store.put([(name, lines.join(&b'\n').into())]),
    };
    written.map_err(Error::Remote)
}
