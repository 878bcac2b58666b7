//! Finding a query's letters in archives, and taking them out.

use std::collections::{BTreeMap, BTreeSet};
use std::io::BufRead;

use restante_adapters::{Store, gzip};
use restante_core::{Letter, LetterId};
use restante_ledger::{Action, Ledger, Location, Open, Order, Packer, Query};

use super::objects::read;
use super::settings::Storage;
use crate::intake::Intake;
use crate::{Error, Result};

/// Numbers of archived letters.
#[derive(Default)]
pub(super) struct Sifted {
    pub(super) matching: u64,
    pub(super) undecoded: u64,
    /// By the text that matched.
    pub(super) values: BTreeMap<String, u64>,
}

pub(super) struct Sieve<'a> {
    pub(super) ledger: &'a Ledger,
    pub(super) intake: Intake<'a>,
    pub(super) storage: &'a Storage,
}

impl Sieve<'_> {
    /// Counts the archived letters that match and, given an action to record, takes them out.
    pub(super) fn sift_archives(&self, query: &Query, action: Option<&Action>) -> Result<Sifted> {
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
        if !matching.is_empty() {
            sieve
                .inspection()
                .matches(query)?
                .1
                .into_iter()
                .for_each(|(text, letters)| *total.values.entry(text).or_default() += letters);
        }
        total.undecoded += count(&sieve, query.undecoded())?;
        let kept = lines.into_iter().zip(&entries).filter(|(_, entry)| !matching.contains(&entry.id()));
        Ok((kept.map(|(line, _)| line).collect(), matching))
    }
}

pub(super) fn count(ledger: &Ledger, query: Option<Query>) -> Result<u64> {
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
