//! Moves format 1's letters and sends into today's tables. Each step is a transaction that also deletes what it has moved, so
//! any process can go on after a crash. Nothing else uses the ledger until the old tables are gone.

mod letters;
mod sends;

use restante_core::fail_point::fail_point;
use restante_sql::{Database, Tx, sql};

use crate::Result;
use crate::dictionary::Dictionaries;

const OLD_LETTERS: &str = "letters_1";
const TOLD_EACH: usize = 100_000;

/// Returns how many rows it has moved.
type Step<'a> = &'a dyn Fn(&mut Tx) -> Result<usize>;

pub(crate) fn run(database: &Database) -> Result<()> {
    if !database.read(|tx| tx.has_table(OLD_LETTERS))? {
        return Ok(());
    }
    let (dictionaries, mut moved) = (Dictionaries::default(), 0);
    let steps: [(&str, Step<'_>); 2] =
        [("letters", &|tx| letters::step(tx, &dictionaries)), ("sends", &sends::step)];
    for (what, step) in steps {
        let mut done = 0;
        while let more @ 1.. =
            database.write(|tx| if tx.has_table(OLD_LETTERS)? { step(tx) } else { Ok(0) })?
        {
            fail_point("upgrade.moved");
            done += more;
            if done / TOLD_EACH > (done - more) / TOLD_EACH {
                tracing::warn!("upgrading the ledger: {done} {what} have their new layout");
            }
            database.give_way();
        }
        moved += done;
    }
    database.write(|tx| {
        ["sends", "contents", OLD_LETTERS]
            .into_iter()
            .try_for_each(|table| tx.execute(&sql!("DROP TABLE IF EXISTS ?", sql!(table))).map(drop))
    })?;
    if moved > 0 {
        database.reclaim(&["letters", "blocks"])?;
    }
    Ok(())
}
