use std::collections::BTreeSet;
use std::ops::Range;

use restante_core::State;
use restante_sql::{Engine, Sql, Tx, sql};

use super::field::{self, Column};
use super::{Pattern, Query, Term, Test};
use crate::columns::{Id, short};
use crate::{Cursor, Error, Result, Shared, labels, sends, states};

/// What languages put between a type and its package, module, namespace or outer class.
pub const TYPE_SEPARATORS: [char; 6] = ['.', ':', '\\', '/', '$', '+'];

impl Shared {
    /// The query as a condition on `letters l`.
    pub(crate) fn condition(&self, tx: &mut Tx, query: &Query) -> Result<Sql> {
        let resolved = self.resolve(tx, query)?;
        self.all_of(tx, resolved.terms.iter())
    }

    pub(super) fn all_of<'a>(&self, tx: &mut Tx, terms: impl Iterator<Item = &'a Term>) -> Result<Sql> {
        // A letter that lacks the field passes a negated term.
        let signed = |negated: bool, condition| {
            if negated { sql!("NOT COALESCE(?, FALSE)", condition) } else { condition }
        };
        let (terms, mut conditions, mut on_sets) = (Vec::from_iter(terms), vec![sql!("TRUE")], Vec::new());
        // As one list of dimension sets, since SQLite would go by the first of several, however long that is.
        let is_joined = terms.iter().any(|term| !term.negated && matches!(term.test, Test::Dimensions(..)));
        for Term { negated, test } in terms {
            match test {
                Test::Dimensions(column, patterns) if is_joined => {
                    on_sets.push(signed(*negated, any(patterns, |pattern| dimensions(*column, pattern))))
                }
                _ => conditions.push(signed(*negated, self.test(tx, test)?)),
            }
        }
        conditions.extend(is_joined.then(|| {
            sql!("l.dimensions IN (SELECT p.id FROM dimension_sets p WHERE ?)", Sql::join(on_sets, " AND "))
        }));
        Ok(Sql::join(conditions, " AND "))
    }

    pub(super) fn test(&self, tx: &mut Tx, test: &Test) -> Result<Sql> {
        Ok(match test {
            Test::All(terms) => sql!("(?)", self.all_of(tx, terms.iter())?),
            Test::Ids(ids) => sql!("l.id IN ?", Sql::list(ids.iter().copied().map(Id))),
            Test::Seqs(seqs) => sql!("l.seq IN ?", Sql::list(seqs.iter().copied())),
            Test::Before(Cursor { failed_at, seq }) => {
                sql!("(l.failed_at <= ? AND (l.failed_at < ? OR l.seq < ?))", *failed_at, *failed_at, *seq)
            }
            // Spelled out, so that the index of open letters can serve.
            Test::States(wanted) if wanted == &[State::Open] => {
                sql!(if tx.engine() == Engine::Sqlite { "l.state = 'open'" } else { "l.is_open" })
            }
            Test::Source(patterns) => sql!(
                "l.dimensions IN (SELECT p.id FROM dimension_sets p WHERE ?)",
                any(&["p.topic", "p.dlt", "p.file"], |column| any(patterns, |pattern| pattern
                    .on(sql!(column))))
            ),
            Test::States(wanted) => sql!("l.state IN ?", states::list(wanted)),
            Test::Times(ranges) => any(ranges, |range| within("l.failed_at", range)),
            Test::Numbers(column, ranges) => any(ranges, |range| within(column, range)),
            Test::Dimensions(column, patterns) => {
                sql!(
                    "l.dimensions IN (SELECT p.id FROM dimension_sets p WHERE ?)",
                    any(patterns, |pattern| dimensions(*column, pattern))
                )
            }
            Test::Replay(patterns) => {
                let jobs = any(patterns, |pattern| pattern.on(sql!("r.id")));
                sends::letters_of(tx, &sql!("replay IN (SELECT r.seq FROM replays r WHERE ?)", jobs))?
            }
            Test::BounceOf(patterns) => {
                let jobs = any(patterns, |pattern| pattern.on(sql!("r.id")));
                let bounced = sends::bounced(
                    tx,
                    &sql!("replay IN (SELECT r.seq FROM replays r WHERE r.bounced > 0 AND ?)", jobs),
                )?;
                sql!("l.parent IN (SELECT s.id FROM letters s WHERE ?)", Sql::among("s.seq", &bounced))
            }
            Test::Label(name, patterns) => {
                self.know_label(tx, name)?;
                let values = any(patterns, |pattern| pattern.on(sql!("b.value")));
                labels::having(tx, name, &values, patterns.iter().all(|pattern| pattern.0.len() == 1))?
            }
            Test::Found(seqs) => Sql::among("l.seq", seqs),
            Test::Search(..) | Test::Path(..) | Test::Viewed(..) | Test::Key(_) | Test::TraceId(_) => {
                Sql::among("l.seq", &self.find(tx, test, &sql!("TRUE"))?)
            }
            Test::Awaits(id) => sql!("l.seq IN (SELECT seq FROM awaiting WHERE schema = ?)", *id),
            Test::Undecoded => sql!("l.seq IN (SELECT seq FROM awaiting)"),
            Test::ForRules => {
                sql!("(l.fresh = 1 AND NOT EXISTS (SELECT 1 FROM history h WHERE h.seq = l.seq))")
            }
            Test::Refused => {
                sql!("EXISTS (SELECT 1 FROM refusals f WHERE f.seq = l.seq)")
            }
        })
    }

    pub(crate) fn know_label(&self, tx: &mut Tx, name: &str) -> Result<()> {
        if self.configured_labels.contains(name)
            || tx.one(&sql!("SELECT COUNT(*) FROM label_names WHERE name = ?", name))?
        {
            return Ok(());
        }
        let mut known: BTreeSet<String> =
            tx.all(&sql!("SELECT name FROM label_names LIMIT 100"))?.into_iter().collect();
        known.extend(self.configured_labels.iter().cloned());
        let labels = if known.is_empty() { "none yet".into() } else { Vec::from_iter(known).join(" ") };
        Err(Error::Query(format!(
            "`{name}` is neither a field nor a label. Fields: {}. Labels: {labels}. To search for text with a colon, put it in double quotes",
            field::NAMES
        )))
    }
}

pub(super) fn any<T>(items: &[T], condition: impl Fn(&T) -> Sql) -> Sql {
    sql!("(?)", Sql::join(items.iter().map(condition), " OR "))
}

pub(super) fn within(column: &'static str, range: &Range<i64>) -> Sql {
    sql!("(? >= ? AND ? < ?)", sql!(column), range.start, sql!(column), range.end)
}

fn dimensions(column: Column, pattern: &Pattern) -> Sql {
    let whole = pattern.on(column.shown());
    match (column, pattern.0.as_slice()) {
        (Column::Cause, [start]) if start.len() >= 4 => {
            sql!(
                "? OR p.cause IN (SELECT cause FROM merged_causes WHERE ?)",
                begins_with(column.shown(), start),
                begins_with(sql!("id"), start)
            )
        }
        (Column::Cluster, _) => sql!("? OR ?", whole, pattern.on(sql!("p.cluster"))),
        // A type can be named without what it lies in.
        (Column::Type, _) => {
            let ending = |separator: &char| {
                let like = Pattern(vec![String::new(), separator.to_string()]).like() + &pattern.like();
                sql!(r"p.type LIKE ? ESCAPE '\'", like)
            };
            sql!("? OR ?", whole, any(&TYPE_SEPARATORS, ending))
        }
        _ => whole,
    }
}

pub(crate) fn begins_with(column: Sql, start: &str) -> Sql {
    Pattern(vec![start.into(), String::new()]).on(column)
}

impl Pattern {
    fn like(&self) -> String {
        let escape = |part: &String| part.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_");
        self.0.iter().map(escape).collect::<Vec<_>>().join("%")
    }

    fn on(&self, column: Sql) -> Sql {
        match self.0.as_slice() {
            [text] => sql!("? = ?", column, short(text)),
            _ => sql!(r"? LIKE ? ESCAPE '\'", column, self.like()),
        }
    }
}
