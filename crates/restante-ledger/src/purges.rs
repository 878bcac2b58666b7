//! Purges as jobs, so that one which is interrupted is finished; and erasing their text from what people wrote.

use std::time::Duration;

use jiff::Timestamp;
use restante_formats::text::Needle;
use restante_sql::{LeaseColumns, Sql, Tx, sql};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::alerts::scrub::scrub;
use crate::{Error, Result, Shared, random_id};

/// What stands for erased text.
const ERASED: &str = "[erased]";
const COLUMNS: LeaseColumns =
    LeaseColumns { table: "purges", holder: "owner", until: "lease_until", term: Duration::from_secs(8) };

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PurgeRequest {
    pub query: String,
    /// What its caller is confined to.
    pub scope: Option<crate::Scope>,
    /// What the query's relative times count from.
    pub time: Timestamp,
    /// Of the ledger. Letters that arrive or change later are left.
    pub version: i64,
    pub actor: String,
    pub reason: Option<String>,
    pub skip_archives: bool,
}

pub struct PurgeLease {
    pub id: String,
    pub request: PurgeRequest,
    owner: String,
}

#[derive(Clone, Copy)]
pub struct Purges<'a>(pub(crate) &'a Shared);

impl Purges<'_> {
    /// Returns its id.
    pub fn add(&self, request: &PurgeRequest) -> Result<String> {
        let (id, json) = (random_id(), serde_json::to_string(request).map_err(Error::packing)?);
        self.0.database.write(|tx| {
            // Its maker gets the first try.
            let until = tx.now()? + COLUMNS.term.as_millis() as i64;
            tx.execute(&sql!("INSERT INTO purges VALUES (?, ?, NULL, ?)", &id, json, until))
        })?;
        Ok(id)
    }

    /// The ids of those that no process is at.
    pub fn abandoned(&self) -> Result<Vec<String>> {
        self.0.database.read(|tx| {
            let now = tx.now()?;
            Ok(tx.all(&sql!("SELECT id FROM purges WHERE lease_until <= ? AND request <> ''", now))?)
        })
    }

    /// Nothing while any purge is at work, since two must not rewrite one archive. It fails if this one has ended.
    pub fn lease(&self, id: &str) -> Result<Option<PurgeLease>> {
        self.0.database.write(|tx| {
            let (now, owner, row) = (tx.now()?, random_id(), sql!("id = ?", id));
            let json: Option<String> =
                tx.optional(&sql!("SELECT request FROM purges WHERE ? AND request <> ''", &row))?;
            let json =
                json.ok_or_else(|| Error::NotFound("another process has finished the purge".into()))?;
            let request = serde_json::from_str(&json).map_err(Error::packing)?;
            let is_busy = tx
                .one(&sql!("SELECT COUNT(*) FROM purges WHERE owner IS NOT NULL AND lease_until > ?", now))?;
            if is_busy {
                return Ok(None);
            }
            tx.execute(&sql!("UPDATE purges SET lease_until = 0 WHERE ?", &row))?;
            Ok(COLUMNS.take(tx, &row, &owner)?.then(|| PurgeLease { id: id.into(), request, owner }))
        })
    }

    pub fn renew(&self, lease: &PurgeLease) -> Result<()> {
        Ok(self
            .0
            .database
            .write_rows(|tx| COLUMNS.renew(tx, &sql!("id = ?", &lease.id), &lease.owner).map(drop))?)
    }

    /// With `is_done` it loses its text, and waits for [`clean_up`](Self::clean_up). Otherwise another process may take it at once.
    pub fn release(&self, lease: &PurgeLease, is_done: bool) -> Result<()> {
        let row = sql!("id = ?", &lease.id);
        Ok(self.0.database.write(|tx| match is_done {
            true => tx
                .execute(&sql!("UPDATE purges SET request = '', owner = NULL, lease_until = 0 WHERE ?", row))
                .map(drop),
            false => COLUMNS.release(tx, &row, &lease.owner),
        })?)
    }

    /// Ends the purges that are done, once their bytes have left SQLite's log too.
    pub fn clean_up(&self) -> Result<()> {
        let done: Vec<String> =
            self.0.database.read(|tx| tx.all(&sql!("SELECT id FROM purges WHERE request = ''")))?;
        if !done.is_empty() && crate::Deletions(self.0).reclaim()? {
            self.0
                .database
                .write(|tx| tx.execute(&sql!("DELETE FROM purges WHERE id IN ?", Sql::list(done))))?;
        }
        Ok(())
    }

    /// Erases the needles from the audit trail, notes, replays and alerts, and the messages of causes that have no letter.
    pub fn erase_text(&self, needles: &[Needle]) -> Result<()> {
        let clean = |text: &str| Self::without(needles, text);
        restante_core::lock(&self.0.masked_messages).clear();
        self.0.database.write(|tx| {
            tx.execute(&sql!(
                "UPDATE causes SET message = NULL WHERE id NOT IN (SELECT cause FROM dimension_sets)"
            ))?;
tx.execute(&sql!(
    "UPDATE fingerprints SET pattern = '', title = NULL
     WHERE kind <> 'template' AND NOT EXISTS (SELECT 1 FROM dimension_sets p WHERE p.fingerprint = fingerprints.id)"
))?;
let texts = [("fingerprints", "pattern"), ("fingerprints", "title"),
                ("audit", "subject"),
                ("audit", "detail"),
                ("replays", "query"),
                ("replays", "reason"),
                ("replays", "summary"),
                ("replays", "note"),
                ("replays", "trouble"),
                ("refusals", "error"),
                ("causes", "message"),
                ("blocked_rules", "rule"),
            ];
            for (table, column) in texts.into_iter().filter(|_| !needles.is_empty()) {
                rewrite(tx, table, column, "TRUE", &clean)?;
            }
            // A job that has not ended needs its fix as it is.
            rewrite(tx, "replays", "plan", "ended_at IS NOT NULL", &|json| {
                let mut plan: Value = serde_json::from_str(json).unwrap_or_default();
                let fix = plan.get_mut("fix").and_then(Value::as_object_mut).into_iter().flatten();
                for (_, part) in
                    fix.filter(|(name, _)| ["value", "key", "headers", "exec"].contains(&name.as_str()))
                {
                    *part = part.as_str().map(clean).into();
                }
                plan.to_string()
            })?;
            scrub(self.0, tx, &clean)
        })
    }

    pub fn without(needles: &[Needle], text: &str) -> String {
        needles.iter().fold(text.into(), |text, needle| needle.replace(&text, ERASED).unwrap_or(text))
    }
}

fn rewrite(
    tx: &mut Tx,
    table: &'static str,
    column: &'static str,
    rows: &'static str,
    clean: &dyn Fn(&str) -> String,
) -> Result<()> {
    let (table, column, rows, mut changed) = (sql!(table), sql!(column), sql!(rows), Vec::new());
    tx.each(
        &sql!("SELECT DISTINCT ? FROM ? WHERE ? IS NOT NULL AND ?", &column, &table, &column, &rows),
        |old: String| -> Result<()> {
            changed.extend(Some(clean(&old)).filter(|new| *new != old).map(|new| (old, new)));
            Ok(())
        },
    )?;
    for (old, new) in changed {
        tx.execute(&sql!("UPDATE ? SET ? = ? WHERE ? = ? AND ?", &table, &column, new, &column, old, &rows))?;
    }
    Ok(())
}
