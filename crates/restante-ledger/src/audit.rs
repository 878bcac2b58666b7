use std::cell::RefCell;
use std::collections::BTreeSet;

use jiff::Timestamp;
use restante_core::LetterId;
use restante_sql::{FromRow, Row, Sql, Tx, sql};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::columns::{Id, Time};
use crate::{Result, Shared, sends};

/// A change, for the audit trail.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Action {
    pub actor: String,
    pub action: String,
    /// The query, cause, replay, file or topic that it concerns.
    pub subject: String,
    pub detail: Option<String>,
}

impl Action {
    pub fn new(actor: &str, action: &str, subject: &str) -> Self {
        Self { actor: actor.into(), action: action.into(), subject: subject.into(), detail: None }
    }

    #[must_use]
    pub fn because(self, detail: impl Into<String>) -> Self {
        Self { detail: Some(detail.into()), ..self }
    }
}

/// One entry of the audit trail.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Audit {
    /// Rises with each entry.
    pub id: i64,
    pub at: Timestamp,
    #[serde(flatten)]
    pub action: Action,
    /// How many letters it changed.
    pub letters: Option<u64>,
}

impl FromRow for Audit {
    fn from_row(row: &mut Row) -> restante_sql::Result<Self> {
        Ok(Self {
            id: row.take()?,
            at: row.take::<Time>()?.0,
            action: Action {
                actor: row.take()?,
                action: row.take()?,
                subject: row.take()?,
                detail: row.take()?,
            },
            letters: row.take()?,
        })
    }
}

/// The actor when Restante acts by itself.
pub const ITSELF: &str = "restante";

thread_local! {
    static TEAM: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// The changes that `work` makes on this thread are the team's, whose other members then see them.
pub fn as_member_of<T>(team: Option<&str>, work: impl FnOnce() -> T) -> T {
    /// Also after a panic, since the thread goes on to another's request.
    struct Restore(Option<String>);
    impl Drop for Restore {
        fn drop(&mut self) {
            TEAM.set(self.0.take());
        }
    }
    let _restore = Restore(TEAM.replace(team.map(String::from)));
    work()
}

/// An actor's own changes, and those of their teams.
#[derive(Clone, Copy)]
pub struct Whose<'a> {
    pub actor: &'a str,
    pub teams: &'a [String],
}

impl Whose<'_> {
    /// A condition on `audit`. What someone did for a team that they have left stays with that team.
    pub(crate) fn condition(self) -> Sql {
        let own = sql!("actor = ? AND team IS NULL", self.actor);
        if self.teams.is_empty() {
            own
        } else {
            sql!("(? OR team IN ?)", own, Sql::list(self.teams.iter().map(String::as_str)))
        }
    }
}

/// The number that the next entry will get.
pub(crate) fn next(tx: &mut Tx) -> Result<i64> {
    Ok(tx.one(&sql!("SELECT COALESCE(MAX(seq), 0) + 1 FROM audit"))?)
}

pub(crate) fn record(tx: &mut Tx, action: &Action, letters: Option<u64>) -> Result<()> {
    let Action { actor, action, subject, detail } = action;
    let (seq, now) = (next(tx)?, tx.now()?);
    tx.execute(&sql!(
        "INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        seq,
        now,
        actor,
        action,
        subject,
        detail.as_ref(),
        letters,
        TEAM.with_borrow(Option::clone)
    ))?;
    Ok(())
}

/// Counts more letters for the entry of a long change, or makes that entry. Returns its number.
pub(crate) fn count(tx: &mut Tx, entry: Option<i64>, action: &Action, letters: u64) -> Result<i64> {
    let entry = entry.map_or_else(|| next(tx), Ok)?;
    if tx.execute(&sql!("UPDATE audit SET letters = letters + ? WHERE seq = ?", letters, entry))? == 0 {
        record(tx, action, Some(letters))?;
    }
    Ok(entry)
}

/// An entry must pass all that is given.
#[derive(Default)]
pub struct AuditFilter<'a> {
    pub whose: Option<Whose<'a>>,
    pub actor: Option<&'a str>,
    pub action: Option<&'a str>,
    /// Entries that changed, replayed, showed or deleted it.
    pub letter: Option<LetterId>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// The id of a later entry.
    pub before: Option<i64>,
}

fn about_letter(tx: &mut Tx, id: LetterId) -> Result<Sql> {
    let jobs = sends::of_letters(tx, &sql!("l.id = ?", Id(id)))?.into_iter().map(|(at, _)| at.replay);
    Ok(sql!(
        "(seq IN (SELECT h.audit FROM history h JOIN letters l ON l.seq = h.seq WHERE l.id = ? UNION SELECT audit FROM deleted WHERE id = ?)
          OR subject IN (SELECT id FROM replays WHERE ?) OR subject LIKE ?)",
        Id(id),
        Id(id),
        Sql::among("seq", &Vec::from_iter(BTreeSet::from_iter(jobs))),
        format!("%{id}%")
    ))
}

#[derive(Clone, Copy)]
pub struct AuditTrail<'a>(pub(crate) &'a Shared);

impl AuditTrail<'_> {
    pub fn record(&self, action: &Action, letters: Option<u64>) -> Result<()> {
        self.0.database.write(|tx| record(tx, action, letters))
    }

    /// The newest first.
    pub fn entries(&self, filter: &AuditFilter<'_>, limit: u64) -> Result<Vec<Audit>> {
        let conditions = [
            Some(sql!("seq < ?", filter.before.unwrap_or(i64::MAX))),
            filter.whose.map(Whose::condition),
            filter.actor.map(|actor| sql!("actor = ?", actor)),
            filter.action.map(|action| sql!("action = ?", action)),
            filter.letter.map(|id| self.0.database.read(|tx| about_letter(tx, id))).transpose()?,
            filter.since.map(|time| sql!("at >= ?", time.as_millisecond())),
            filter.until.map(|time| sql!("at < ?", time.as_millisecond())),
        ];
        entries(self.0, Sql::join(conditions.into_iter().flatten(), " AND "), limit)
    }

    /// The newest notes on a cause.
    pub fn notes(&self, cause: &str) -> Result<Vec<Audit>> {
        entries(
            self.0,
            sql!(
                "action = 'note' AND subject IN (SELECT id FROM merged_causes WHERE cause = ? UNION ALL SELECT ?)",
                cause,
                cause
            ),
            100,
        )
    }
}

pub(crate) fn entries(shared: &Shared, condition: Sql, limit: u64) -> Result<Vec<Audit>> {
    let newest = sql!(
        "SELECT seq, at, actor, action, subject, detail, letters FROM audit WHERE ? ORDER BY seq DESC LIMIT ?",
        condition,
        limit
    );
    Ok(shared.database.read(|tx| tx.all(&newest))?)
}
