//! Terms that SQL cannot decide. It narrows the letters down, they are read in the same transaction, and the term becomes
//! the set of those that pass.

use std::borrow::Cow;

use restante_core::Letter;
use restante_formats::Selector;
use restante_formats::text::Needle;
use restante_sql::{Sql, Tx, check_deadline, sql};

use super::compile::{KEY, VALUE, any};
use super::{Query, Term, Test, View, Wanted};
use crate::columns::PAGE_BYTES;
use crate::detail::Extent;
use crate::{Error, Result, Shared};

type Column = Option<Vec<u8>>;

impl Query {
    pub(crate) fn needs_inspection(&self) -> bool {
        self.terms.iter().any(|term| term.test.needs_inspection())
    }

    /// Its other terms.
    pub(crate) fn uninspected(&self) -> Self {
        Self {
            text: self.text.clone(),
            terms: self.terms.iter().filter(|term| !term.test.needs_inspection()).cloned().collect(),
        }
    }
}

impl Shared {
    /// The same letters, by terms that SQL can decide.
    pub(crate) fn resolve<'q>(&self, tx: &mut Tx, query: &'q Query) -> Result<Cow<'q, Query>> {
        if !query.needs_inspection() {
            return Ok(Cow::Borrowed(query));
        }
        Ok(Cow::Owned(Query {
            text: query.text.clone(),
            terms: self.resolve_within(tx, &query.terms, &sql!("TRUE"))?,
        }))
    }

    fn resolve_within(&self, tx: &mut Tx, terms: &[Term], context: &Sql) -> Result<Vec<Term>> {
        let (mut open, mut decided): (Vec<_>, Vec<_>) =
            terms.iter().cloned().partition(|term| term.test.needs_inspection());
        open.sort_by_key(|term| term.negated);
        for Term { negated, test } in open {
            let known = sql!("? AND ?", context, self.all_of(tx, decided.iter())?);
            let test = match test {
                Test::All(inner) => Test::All(self.resolve_within(tx, &inner, &known)?),
                test => Test::Found(self.find(tx, &test, &known)?.into()),
            };
            decided.push(Term { negated, test });
        }
        Ok(decided)
    }

    /// Of the letters that pass `known`, those that the test takes, in order.
    pub(super) fn find(&self, tx: &mut Tx, test: &Test, known: &Sql) -> Result<Vec<i64>> {
        let mut seqs = match test {
            Test::Search(needle, _) => search(tx, needle, known)?,
            Test::Path(Selector::Header(_), _) => self.read_whole(tx, test, None, known)?,
            Test::Path(selector, wanted) => {
                let (mut found, large) = at_path(tx, selector, wanted, known)?;
                found.extend(self.read_whole(tx, test, None, &Sql::among("l.seq", &large))?);
                found
            }
            // Only a letter that passes as it is stored can pass with less to see.
            Test::Viewed(test, view @ View::Masked) => {
                let passing = Sql::among("l.seq", &self.find(tx, test, known)?);
                self.read_whole(tx, test, Some(view), &passing)?
            }
            Test::Viewed(test, view) => {
                if let Test::Label(name, _) = &**test {
                    self.know_label(tx, name)?;
                }
                self.read_whole(tx, test, Some(view), known)?
            }
            plain => {
                let condition = self.test(tx, plain)?;
                tx.all(&sql!("SELECT l.seq FROM letters l WHERE ? AND ?", known, condition))?
            }
        };
        seqs.sort_unstable();
        seqs.dedup();
        Ok(seqs)
    }

    fn read_whole(&self, tx: &mut Tx, test: &Test, view: Option<&View>, known: &Sql) -> Result<Vec<i64>> {
        let (extent, mut found) =
            (if matches!(test, Test::Search(..)) { Extent::Whole } else { Extent::ToSend }, Vec::new());
        self.each_letter(tx, known, extent, &mut |seq, mut letter| {
            if matches!(view, Some(View::Masked)) {
                self.masks.letter(&mut letter);
            }
            found.extend(test.matched(&letter, view).map(|_| seq));
        })?;
        Ok(found)
    }

    /// Shows `visit` each letter that passes, a page at a time within one transaction.
    pub(crate) fn each_letter(
        &self,
        tx: &mut Tx,
        known: &Sql,
        extent: Extent,
        visit: &mut dyn FnMut(i64, Letter),
    ) -> Result<()> {
        let sized: Vec<(i64, usize)> =
            tx.all(&sql!("SELECT l.seq, l.size FROM letters l WHERE ? ORDER BY l.seq", known))?;
        let mut sized = sized.into_iter().peekable();
        while sized.peek().is_some() {
            check_deadline()?;
            let (mut page, mut bytes) = (Vec::new(), 0);
            while let Some((seq, size)) = sized.next_if(|_| page.len() < 1000 && bytes < PAGE_BYTES) {
                page.push(seq);
                bytes += size;
            }
            self.rows(tx, &page, extent)?.into_iter().for_each(|row| visit(row.seq, row.labelled()));
        }
        Ok(())
    }
}

/// Whether the column may hold one of the needles.
fn may_hold(tx: &Tx, column: &'static str, needles: &[Needle]) -> Sql {
    if needles.iter().any(|needle| needle.hint().is_empty()) {
        return sql!("TRUE");
    }
    any(needles, |needle| tx.engine().may_contain(sql!(column), needle.hint()))
}

fn search(tx: &mut Tx, needle: &Needle, known: &Sql) -> Result<Vec<i64>> {
    const COLUMNS: [&str; 4] = ["c.failure", KEY, "COALESCE(c.decoded_value, c.value)", "c.original_value"];
    let from = sql!("FROM letters l CROSS JOIN contents c WHERE c.seq = l.seq AND ?", known);
    // Frames name code, which has neither escapes nor other scripts.
    let frames =
        sql!("SELECT d.id FROM dictionaries d WHERE ?", tx.engine().contains(sql!("d.shared"), &needle.text));
    let mut found = match tx.optional::<Vec<u8>>(&sql!("? LIMIT 1", &frames))? {
        Some(_) => tx.all(&sql!("SELECT l.seq ? AND c.dictionary IN (?)", &from, frames))?,
        None => Vec::new(),
    };
    let hinted = any(&COLUMNS, |column| may_hold(tx, column, std::slice::from_ref(needle)));
    let candidates =
        sql!("SELECT l.seq, ? ? AND ?", Sql::join(COLUMNS.map(|column| sql!(column)), ", "), from, hinted);
    tx.each(&candidates, |(seq, a, b, c, d): (i64, Column, Column, Column, Column)| {
        found.extend([a, b, c, d].iter().flatten().any(|text| needle.is_in(text)).then_some(seq));
        Ok::<_, Error>(())
    })?;
    Ok(found)
}

/// The letters that have one of the values at a path of their key or value; and those whose value is in an object store.
fn at_path(tx: &mut Tx, selector: &Selector, wanted: &[Wanted], known: &Sql) -> Result<(Vec<i64>, Vec<i64>)> {
    let column = if matches!(selector, Selector::Key(_)) { KEY } else { VALUE };
    let needles = Vec::from_iter(
        wanted.iter().map(|wanted| Needle::new(wanted.literal().unwrap_or_default(), [false; 2])),
    );
    let is_large = if column == VALUE { "c.object IS NOT NULL" } else { "FALSE" };
    let candidates = sql!(
        "SELECT l.seq, ? FROM letters l CROSS JOIN contents c WHERE c.seq = l.seq AND ? AND (? OR ? IS NOT NULL AND ?)",
        sql!(column),
        known,
        sql!(is_large),
        sql!(column),
        may_hold(tx, column, &needles)
    );
    let (mut found, mut large) = (Vec::new(), Vec::new());
    tx.each(&candidates, |(seq, bytes): (i64, Column)| {
        match bytes {
            Some(bytes) => found.extend(
                selector
                    .any_in(&bytes, &mut |field| wanted.iter().any(|wanted| wanted.matches(field)))
                    .then_some(seq),
            ),
            None => large.push(seq),
        }
        Ok::<_, Error>(())
    })?;
    large.sort_unstable();
    Ok((found, large))
}
