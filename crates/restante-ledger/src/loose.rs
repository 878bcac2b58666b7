//! Objects that nothing refers to. Each is listed before it is written and after its letter is deleted, so that no
//! crash leaves one behind.

use restante_sql::Column::{Int, Text};
use restante_sql::{Database, Sql, Tx, sql};

use crate::Result;
use crate::columns::MINUTE;

/// How long a writer has, from announcing an object to the commit that refers to it.
pub(crate) const WRITING: i64 = 10 * MINUTE;

pub(crate) fn these(store: &str, names: &[&str]) -> Sql {
    sql!("store = ? AND name IN ?", store, Sql::list(names.iter().copied()))
}

pub(crate) fn list(tx: &mut Tx, store: &str, names: &[&str], until: i64) -> Result<()> {
    let rows = names.iter().map(|name| [store.into(), (*name).into(), until.into()]);
    let replace = "ON CONFLICT (store, name) DO UPDATE SET until = excluded.until";
    Ok(tx.insert("loose_objects", [Text("store"), Text("name"), Int("until")], replace, rows)?)
}

/// Makes announced objects lasting ones. It fails if one may have been swept away.
pub(crate) fn claim(tx: &mut Tx, store: &str, names: &[&str]) -> Result<()> {
    let now = tx.now()?;
    if tx.execute(&sql!("DELETE FROM loose_objects WHERE ? AND until > ?", these(store, names), now))?
        < names.len() as u64
    {
        return Err(restante_sql::Error::Unavailable(format!("writing to {store} took too long")).into());
    }
    Ok(())
}

pub(crate) fn announce(database: &Database, store: &str, names: &[&str]) -> Result<()> {
    database.write(|tx| {
        let until = tx.now()? + WRITING;
        list(tx, store, names, until)
    })
}
