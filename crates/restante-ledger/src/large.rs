//! Large values, which are kept in an object store.

use std::collections::HashMap;
use std::sync::PoisonError;
use std::time::{Duration, Instant};

use restante_core::{Incomplete, Letter};
use restante_sql::Tx;

use crate::{Entry, Error, LargeValues, Result, Shared, ValueStore, loose, random_id};

/// How long a store that has failed is left alone, so that it does not cost each batch a timeout.
const REST: Duration = Duration::from_secs(30);

/// The objects that have been written for a batch, by the address of their entry, since ids may repeat.
#[derive(Clone, Default)]
pub(crate) struct Written<'a> {
    store: &'a str,
    names: HashMap<*const Entry, String>,
}

impl Written<'_> {
    pub(crate) fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    pub(crate) fn name(&self, entry: &Entry) -> Option<&str> {
        self.names.get(&std::ptr::from_ref(entry)).map(String::as_str)
    }

    /// Keeps the objects of these entries, which are being inserted.
    pub(crate) fn claim(&mut self, tx: &mut Tx, entries: &[&Entry]) -> Result<()> {
        let names =
            Vec::from_iter(entries.iter().filter_map(|entry| self.names.remove(&std::ptr::from_ref(*entry))));
        if names.is_empty() {
            return Ok(());
        }
        loose::claim(tx, self.store, &Vec::from_iter(names.iter().map(String::as_str)))
    }

    /// The rest were written for repeats.
    pub(crate) fn let_go(self, tx: &mut Tx) -> Result<()> {
        loose::list(tx, self.store, &Vec::from_iter(self.names.values().map(String::as_str)), 0)
    }
}

impl Shared {
    /// Values that the store does not take stay in the ledger, so that its outage holds nothing up.
    pub(crate) fn write_large(&self, entries: &[Entry]) -> Result<Written<'_>> {
        let Some(LargeValues { above, store, failed_at }) = &self.large_values else {
            return Ok(Written::default());
        };
        let failed_at = || failed_at.lock().unwrap_or_else(PoisonError::into_inner);
        let large = entries.iter().filter_map(|entry| {
            let value = entry.value.clone().filter(|value| value.len() > *above)?;
            // Never the name of an object that may be on its way out.
            Some((std::ptr::from_ref(entry), format!("{}-{}", entry.id, random_id()), value))
        });
        let large = Vec::from_iter(large);
        if large.is_empty() || failed_at().is_some_and(|at| at.elapsed() < REST) {
            return Ok(Written::default());
        }
        loose::announce(
            &self.database,
            store.name(),
            &Vec::from_iter(large.iter().map(|(_, name, _)| name.as_str())),
        )?;
        if let Err(reason) =
            store.put(large.iter().map(|(_, name, value)| (name.as_str(), value.clone())).collect())
        {
            tracing::warn!("large values stay in the ledger for now: {reason}");
            *failed_at() = Some(Instant::now());
            return Ok(Written::default());
        }
        Ok(Written {
            store: store.name(),
            names: large.into_iter().map(|(entry, name, _)| (entry, name)).collect(),
        })
    }

    pub(crate) fn value_store(&self) -> Result<&dyn ValueStore> {
        let missing = || {
            Error::Refused(
                "some values are in an object store; the configuration needs [large_values]".into(),
            )
        };
        self.large_values.as_ref().map(|large| &*large.store).ok_or_else(missing)
    }

    /// Gives letters the values of these names. One whose object someone has deleted only points at its origin.
    pub(crate) fn read_large(&self, letters: Vec<(&mut Letter, &str)>) -> Result<()> {
        if letters.is_empty() {
            return Ok(());
        }
        let values = self.value_store()?.get(letters.iter().map(|(_, name)| *name).collect());
        for ((letter, name), value) in letters.into_iter().zip(values.map_err(Error::Store)?) {
            if value.is_none() {
                tracing::error!("the large value {name} is missing from its store");
                letter.incomplete = Some(Incomplete::Pointer);
            }
            letter.record.value = value;
        }
        Ok(())
    }
}
