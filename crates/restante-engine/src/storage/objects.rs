//! What the ledger keeps in object stores.

use restante_adapters::Store;
use restante_core::{Bytes, LetterSink};
use restante_ledger::{Ledger, ValueStore};

use crate::{Error, Result};

/// The store for large values, as the ledger knows it.
pub(crate) struct Values(pub(crate) Store);

impl ValueStore for Values {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn put(&self, values: Vec<(&str, Bytes)>) -> Result<(), String> {
        self.0.put(values)
    }

    fn get(&self, names: Vec<&str>) -> Result<Vec<Option<Bytes>>, String> {
        self.0.get(names)
    }
}

/// Deletes the objects that no letter needs: values of deleted letters, and what a crash has left.
pub(super) fn sweep(ledger: &Ledger, store: &Store) -> Result<()> {
    ledger.deletions().sweep(store.name(), |names| store.delete(names.iter().copied()).map_err(Error::Remote))
}

/// The object's letters, as lines of JSON; nothing if it is gone.
pub(super) fn read(store: &Store, name: &str) -> Result<Option<impl std::io::BufRead + use<>>> {
    let contents = store.get([name]).map_err(Error::Remote)?.pop().flatten();
    Ok(contents.map(|contents| restante_adapters::lines(name, std::io::Cursor::new(contents))))
}
