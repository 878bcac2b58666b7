//! Noting changes: the ledger's version, and what the search mirror has yet to hear. A change and its note are one
//! transaction.

use restante_sql::{Sql, Tx, sql};

use crate::Result;

pub(crate) fn next_version(tx: &mut Tx) -> Result<i64> {
    Ok(tx.one(&sql!("UPDATE ledger SET version = version + 1 RETURNING version"))?)
}

pub(crate) fn unqueued(tx: &mut Tx) -> Result<Option<i64>> {
    Ok(tx.optional(&sql!("SELECT unqueued FROM mirror"))?)
}

/// Notes a change of the letters that pass this condition, if there is a mirror.
pub(crate) fn note(tx: &mut Tx, letters: &Sql) -> Result<()> {
    if unqueued(tx)?.is_some() {
        let version = next_version(tx)?;
        tx.execute(&sql!(
            "INSERT INTO outbox SELECT seq, ?, id, CASE WHEN failed_at < stored_at THEN failed_at ELSE stored_at END
             FROM letters WHERE ? ON CONFLICT (seq) DO UPDATE SET version = excluded.version",
            version,
            letters
        ))?;
    }
    Ok(())
}
