//! Making one cause of two.

use restante_sql::{Sql, Tx, sql};

use crate::{Result, outbox};

/// Each cause has now been seen at its first and last time.
pub(crate) fn widen(tx: &mut Tx, causes: &[(&str, (i64, i64))]) -> Result<()> {
    tx.execute(&sql!(
        "WITH seen (cause, since, until) AS (VALUES ?)
         UPDATE causes SET first_seen = CASE WHEN since < first_seen THEN since ELSE first_seen END,
                           last_seen = CASE WHEN until > last_seen THEN until ELSE last_seen END FROM seen WHERE id = cause",
        Sql::join(causes.iter().map(|(cause, (first, last))| sql!("(?, ?, ?)", *cause, *first, *last)), ", ")
    ))?;
    Ok(())
}

/// Gives the fingerprints that pass the condition, and their letters, to a cause.
pub(crate) fn give(tx: &mut Tx, fingerprints: &Sql, cause: &str) -> Result<()> {
    let sets = sql!("fingerprint IN (SELECT id FROM fingerprints WHERE ?)", fingerprints);
    outbox::note(tx, &sql!("dimensions IN (SELECT id FROM dimension_sets WHERE ?)", &sets))?;
    tx.execute(&sql!("UPDATE dimension_sets SET cause = ? WHERE ?", cause, sets))?;
    tx.execute(&sql!("UPDATE fingerprints SET cause = ? WHERE ?", cause, fingerprints))?;
    Ok(())
}

/// `from` goes on as another name of `into`, which gets the longer mute, and is resolved if either was.
pub(crate) fn merge(tx: &mut Tx, from: &str, into: &str) -> Result<()> {
    let read = sql!("SELECT first_seen, last_seen FROM causes WHERE id = ?", from);
    let Some(times) = tx.optional(&read)?.filter(|_| from != into) else { return Ok(()) };
    widen(tx, &[(into, times)])?;
    let later = |column: &'static str| {
        sql!(
            "? = (SELECT MAX(k.?) FROM causes k WHERE k.id IN (?, ?))",
            sql!(column),
            sql!(column),
            from,
            into
        )
    };
    tx.execute(&sql!(
        "UPDATE causes SET ?, ? WHERE id = ?",
        later("muted_until"),
        later("resolved_at"),
        into
    ))?;
    give(tx, &sql!("cause = ?", from), into)?;
    tx.execute(&sql!("UPDATE dimension_sets SET cause = ? WHERE cause = ?", into, from))?;
    tx.execute(&sql!("DELETE FROM causes WHERE id = ?", from))?;
    tx.execute(&sql!("UPDATE merged_causes SET cause = ? WHERE cause = ?", into, from))?;
    tx.execute(&sql!("INSERT INTO merged_causes VALUES (?, ?)", from, into))?;
    Ok(())
}

/// When the first and the last letter of these dimension sets failed.
pub(crate) fn times(tx: &mut Tx, sets: &Sql) -> Result<Option<(i64, i64)>> {
    let (first, last): (Option<i64>, Option<i64>) = tx.one(&sql!(
        "SELECT MIN((SELECT MIN(l.failed_at) FROM letters l WHERE l.dimensions = p.id)),
                MAX((SELECT MAX(l.failed_at) FROM letters l WHERE l.dimensions = p.id)) FROM dimension_sets p WHERE ?",
        sets
    ))?;
    Ok(first.zip(last))
}
