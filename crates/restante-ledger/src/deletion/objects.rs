//! Objects of archives and large values, from before they are written until they are swept.

use restante_sql::sql;

use crate::loose::*;
use crate::{Deletions, Result};

impl Deletions<'_> {
    /// Must come before these objects are written.
    pub fn announce(&self, store: &str, names: &[&str]) -> Result<()> {
        announce(&self.0.database, store, names)
    }

    /// Has `delete` remove the store's objects whose time has come.
    pub fn sweep<E: From<crate::Error>>(
        &self,
        store: &str,
        mut delete: impl FnMut(&[&str]) -> Result<(), E>,
    ) -> Result<(), E> {
        loop {
            // As a writer, so that no claim is under way.
            let names: Vec<String> = self.0.database.write(|tx| -> Result<_> {
                let now = tx.now()?;
                Ok(tx.all(&sql!(
                    "SELECT name FROM loose_objects WHERE store = ? AND until <= ? LIMIT 1000",
                    store,
                    now
                ))?)
            })?;
            let names = Vec::from_iter(names.iter().map(String::as_str));
            if names.is_empty() {
                return Ok(());
            }
            delete(&names)?;
            let forget = sql!("DELETE FROM loose_objects WHERE ?", these(store, &names));
            self.0.database.write(|tx| -> Result<_> { Ok(tx.execute(&forget)?) })?;
        }
    }
}
