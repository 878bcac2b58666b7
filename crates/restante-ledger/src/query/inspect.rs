//! Terms that SQL cannot decide. It narrows the letters down, they are read in the same transaction, and the term becomes
//! the set of those that pass.

use std::borrow::Cow;

use restante_core::Letter;
use restante_formats::Selector;
use restante_formats::text::{Hint, Needle};
use restante_sql::{Sql, Tx, check_deadline, sql};

use super::{Query, Term, Test, View, Wanted};
use crate::columns::PAGE_BYTES;
use crate::contents::{self, Content, Part, Section};
use crate::detail::Extent;
use crate::{Result, Shared, dictionary};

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
            Test::Key(patterns) => filter(tx, known, &[Section::Names], |content| {
                content.key().is_some_and(|key| patterns.iter().any(|one| one.matches_bytes(key)))
            })?,
            Test::TraceId(patterns) => filter(tx, known, &[Section::Names], |content| {
                content[Part::TraceId].is_some_and(|id| patterns.iter().any(|one| one.matches_bytes(id)))
            })?,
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

/// The letters whose content passes.
fn filter(
    tx: &mut Tx,
    known: &Sql,
    sections: &[Section],
    passes: impl Fn(&Content<'_>) -> bool + Sync,
) -> Result<Vec<i64>> {
    let mut found = Vec::new();
    contents::scan(tx, known, sections, &mut |seq, content| found.extend(passes(content).then_some(seq)))?;
    Ok(found)
}

fn search(tx: &mut Tx, needle: &Needle, known: &Sql) -> Result<Vec<i64>> {
    let (frames, hint) = (dictionary::holding(tx, &needle.text)?, Hint::of(std::slice::from_ref(needle)));
    filter(tx, known, &[Section::Names, Section::Failures, Section::Payloads], |content| {
        let texts = [
            content[Part::Failure],
            content.key(),
            content[Part::DecodedValue].or(content[Part::Value]),
            content[Part::OriginalValue],
        ];
        content[Part::Dictionary].is_some_and(|id| frames.contains(id))
            || texts.into_iter().flatten().any(|text| hint.passes(text) && needle.is_in(text))
    })
}

/// The letters that have one of the values at a path of their key or value; and those whose value is in an object store.
fn at_path(tx: &mut Tx, selector: &Selector, wanted: &[Wanted], known: &Sql) -> Result<(Vec<i64>, Vec<i64>)> {
    let hint = Hint::of(&Vec::from_iter(
        wanted.iter().map(|wanted| Needle::new(wanted.literal().unwrap_or_default(), [false; 2])),
    ));
    let has_it = |bytes: &[u8]| {
        hint.passes(bytes)
            && selector.any_in(bytes, &mut |field| wanted.iter().any(|wanted| wanted.matches(field)))
    };
    let (is_key, mut found, mut large) = (matches!(selector, Selector::Key(_)), Vec::new(), Vec::new());
    contents::scan(
        tx,
        known,
        &[if is_key { Section::Names } else { Section::Payloads }],
        &mut |seq, content| match if is_key { content.key() } else { content.value() } {
            Some(bytes) => found.extend(has_it(bytes).then_some(seq)),
            None => large.extend(content[Part::Object].map(|_| seq)),
        },
    )?;
    large.sort_unstable();
    Ok((found, large))
}
