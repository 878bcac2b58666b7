//! Why letters could not be sent.

use restante_core::LetterId;
use restante_sql::Column::{Int, Text};
use restante_sql::{Tx, sql};

use crate::Result;
use crate::columns::Id;

pub(crate) fn add<'a>(tx: &mut Tx, job: i64, letters: impl Iterator<Item = (i64, &'a str)>) -> Result<()> {
    let rows = letters.map(|(seq, error)| [seq.into(), job.into(), error.into()]);
    Ok(tx.insert("refusals", [Int("seq"), Int("replay"), Text("error")], "", rows)?)
}

/// The most frequent reasons, each with its number of letters and one of them.
pub(super) fn reasons(tx: &mut Tx, job: i64) -> Result<Vec<(String, u64, LetterId)>> {
    let rows = tx.all(&sql!(
        "SELECT f.error, f.n, l.id FROM (SELECT error, COUNT(*) AS n, MIN(seq) AS seq FROM refusals WHERE replay = ? GROUP BY error) f
         JOIN letters l ON l.seq = f.seq ORDER BY f.n DESC, f.seq LIMIT 20",
        job
    ))?;
    Ok(rows.into_iter().map(|(reason, letters, Id(example))| (reason, letters, example)).collect())
}
