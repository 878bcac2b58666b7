//! The index of labels, and their totals.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use restante_sql::Column::{Int, Text};
use restante_sql::{Sql, Tx, Value, sql};

use crate::Result;
use crate::columns::short;

const SEGMENT: i64 = 32_768;
const COMMON: i64 = 20_000;

/// Past this many values, keeping totals would slow collecting down.
const MOST_TOTALLED: i64 = 100_000;

pub(crate) type Labels = BTreeMap<String, String>;

pub(crate) fn json(labels: &Labels) -> String {
    serde_json::to_string(labels).unwrap_or_default()
}

/// Moves the ledger's highest seq on from `before` past these new letters, and totals the segments that this fills.
pub(crate) fn total_new(tx: &mut Tx, seqs: &[i64], before: i64) -> Result<()> {
    // Another writer has filled their segment meanwhile.
    let late = &seqs[..seqs.partition_point(|seq| seq / SEGMENT < before / SEGMENT)];
    if !late.is_empty() {
        total(tx, &of(late), 1)?;
    }
    let last = seqs.last().map_or(before, |last| before.max(*last));
    tx.execute(&sql!("UPDATE ledger SET letters = ?", last))?;
    let filled = before / SEGMENT..last / SEGMENT;
    if !filled.is_empty() {
        total(tx, &sql!("segment IN ?", Sql::list(filled)), 1)?;
        let varied = sql!("SELECT name FROM label_totals GROUP BY name HAVING COUNT(*) > ?", MOST_TOTALLED);
        tx.execute(&sql!("UPDATE label_names SET totalled = 0 WHERE name IN (?)", varied))?;
        tx.execute(&sql!(
            "DELETE FROM label_totals WHERE name IN (SELECT name FROM label_names WHERE totalled = 0)"
        ))?;
    }
    Ok(())
}

/// Gives stored letters other labels.
pub(crate) fn replace(tx: &mut Tx, letters: Vec<(i64, &Labels)>) -> Result<()> {
    let seqs = Vec::from_iter(letters.iter().map(|(seq, _)| *seq));
    remove(tx, &seqs)?;
    name(tx, letters.iter().map(|(_, labels)| *labels))?;
    index(tx, letters.into_iter())?;
    total(tx, &of(&seqs), 1)
}

pub(crate) fn remove(tx: &mut Tx, seqs: &[i64]) -> Result<()> {
    total(tx, &of(seqs), -1)?;
    // A value can be personal data, so none stays that no letter has.
    tx.execute(&sql!(
        "DELETE FROM label_totals WHERE n = 0 AND (name, value) IN (SELECT name, value FROM labels WHERE ?)",
        of(seqs)
    ))?;
    Ok(tx.execute(&sql!("DELETE FROM labels WHERE ?", of(seqs))).map(drop)?)
}

fn of(seqs: &[i64]) -> Sql {
    let segments: BTreeSet<_> = seqs.iter().map(|seq| seq / SEGMENT).collect();
    sql!("segment IN ? AND seq IN ?", Sql::list(segments), Sql::list(seqs.iter().copied()))
}

fn last_segment(tx: &mut Tx) -> Result<i64> {
    Ok(tx.one::<i64>(&sql!("SELECT letters FROM ledger"))? / SEGMENT)
}

/// Adds those of these rows that are in full segments to the totals, or takes them off.
fn total(tx: &mut Tx, rows: &Sql, sign: i64) -> Result<()> {
    let last = last_segment(tx)?;
    tx.execute(&sql!(
        "INSERT INTO label_totals SELECT name, value, ? * COUNT(*) FROM labels
         WHERE ? AND segment < ? AND name IN (SELECT name FROM label_names WHERE totalled = 1) GROUP BY name, value
         ON CONFLICT (name, value) DO UPDATE SET n = label_totals.n + excluded.n",
        sign, rows, last
    ))?;
    Ok(())
}

/// Rows of a `value` and a number `n` that add up to all letters with this label, if it is totalled.
pub(crate) fn totals(tx: &mut Tx, name: &str) -> Result<Option<Sql>> {
    let is_totalled =
        tx.optional(&sql!("SELECT totalled FROM label_names WHERE name = ?", name))?.unwrap_or(false);
    let last = last_segment(tx)?;
    Ok(is_totalled.then(|| {
        sql!(
            "SELECT value, n FROM label_totals WHERE name = ?
             UNION ALL SELECT value, COUNT(*) FROM labels WHERE segment = ? AND name = ? GROUP BY value",
            name,
            last,
            name
        )
    }))
}

/// As a column holds it.
fn stored(text: &str) -> Cow<'_, str> {
    let Value::Text(text) = short(text).into() else { return Cow::default() };
    text
}

/// Stores the names that are new.
pub(crate) fn name<'a>(tx: &mut Tx, labels: impl Iterator<Item = &'a Labels>) -> Result<()> {
    let mut names = BTreeSet::new();
    labels.flat_map(Labels::keys).for_each(|name| _ = names.insert(stored(name)));
    for names in Vec::from_iter(names).chunks(10_000) {
        let known =
            sql!("SELECT name FROM label_names WHERE name IN ?", Sql::list(names.iter().map(|name| &**name)));
        let known = BTreeSet::<String>::from_iter(tx.all(&known)?);
        let new = names.iter().filter(|name| !known.contains(&***name)).map(|name| [(&**name).into()]);
        tx.insert("label_names", [Text("name")], "", new)?;
    }
    Ok(())
}

pub(crate) fn index<'a>(tx: &mut Tx, letters: impl Iterator<Item = (i64, &'a Labels)>) -> Result<()> {
    let rows = letters.flat_map(|(seq, labels)| {
        labels.iter().map(move |(name, value)| (seq / SEGMENT, stored(name), stored(value), seq))
    });
    let mut rows = Vec::from_iter(rows);
    rows.sort_unstable();
    // Two long names can be cut to the same one.
    rows.dedup();
    let rows = rows.into_iter().map(|(segment, name, value, seq)| {
        [segment.into(), Value::Text(name), Value::Text(value), seq.into()]
    });
    Ok(tx.insert("labels", [Int("segment"), Text("name"), Text("value"), Int("seq")], "", rows)?)
}

/// A condition on `labels b` for the rows of one name.
pub(crate) fn named(tx: &mut Tx, name: &str) -> Result<Sql> {
    let (first, last): (Option<i64>, i64) =
        tx.one(&sql!("SELECT (SELECT MIN(seq) FROM letters), letters FROM ledger"))?;
    Ok(sql!(
        "b.segment IN ? AND b.name = ?",
        Sql::list(first.unwrap_or(last) / SEGMENT..=last / SEGMENT),
        name
    ))
}

/// A condition on `letters l` for those whose label passes `values`, a condition on `b.value`.
pub(crate) fn having(tx: &mut Tx, name: &str, values: &Sql, exact: bool) -> Result<Sql> {
    let seqs = sql!("SELECT b.seq FROM labels b WHERE ? AND ?", named(tx, name)?, values);
    let is_common = exact && tx.optional::<i64>(&sql!("? LIMIT 1 OFFSET ?", &seqs, COMMON))?.is_some();
    // The first page of a common value is found sooner by testing letters than by listing all that have it.
    Ok(if is_common {
        let row = sql!("b.segment = l.seq / ? AND b.name = ? AND b.seq = l.seq", SEGMENT, name);
        sql!("EXISTS (SELECT 1 FROM labels b WHERE ? AND ?)", row, values)
    } else {
        sql!("l.seq IN (?)", seqs)
    })
}
