//! Refusing a path that no letter has. It is most likely a slip, and negated it would take every letter.

use std::collections::BTreeSet;

use restante_formats::{Selector, fields};
use restante_sql::Sql;

use super::{Field, Inspection, Pattern, Query, Term, Test, View, Wanted};
use crate::detail::Extent;
use crate::{Error, Result};

/// So many of the newest letters give the paths to choose the nearest from.
const SAMPLE: usize = 200;
const NEAREST: usize = 3;

impl Inspection<'_> {
    /// Each path of the query, and each among the fields `also`, must be in a letter that its other terms select. One that
    /// a term asks to be missing must be in some letter of `scope`.
    pub fn check_paths(&self, query: &Query, also: &[&str], scope: &Query) -> Result<()> {
        let (selected, is_masked) = (
            query.uninspected(),
            query.terms.iter().any(|term| matches!(term.test, Test::Viewed(_, View::Masked))),
        );
        for Term { negated, test } in &query.terms {
            if let Test::Path(selector, wanted) = test.bare() {
                let asks_for_none =
                    *negated && matches!(&wanted[..], [Wanted::Text(pattern, _)] if pattern.takes_all());
                self.check_path(selector, if asks_for_none { scope } else { &selected }, is_masked)?;
            }
        }
        also.iter().try_for_each(|name| match Field::named(name) {
            Field::Path(selector) => self.check_path(&selector, &selected, !self.0.masks.is_empty()),
            _ => Ok(()),
        })
    }

    /// For a rule's query, whose letters may be yet to come: each path that it negates must be in some letter.
    pub fn check_negated_paths(&self, query: &Query) -> Result<()> {
        query.terms.iter().try_for_each(|term| match &term.test {
            Test::Path(selector, _) if term.negated => self.check_path(selector, &Query::default(), false),
            _ => Ok(()),
        })
    }

    fn check_path(&self, selector: &Selector, selected: &Query, is_masked: bool) -> Result<()> {
        let any_value =
            [vec![String::new(); 2], vec!["null".into()]].map(|parts| Wanted::Text(Pattern(parts), None));
        let having = Query::default().and(Test::Path(selector.clone(), any_value.into()));
        let having = if is_masked { having.on_masked_view() } else { having }.confined_to(selected.clone());
        self.0.database.read(|tx| {
            if !self.0.newest(tx, &having, 1)?.is_empty() {
                return Ok(());
            }
            let sample = self.0.newest(tx, selected, SAMPLE)?;
            let (sample, mut paths) = (Vec::from_iter(sample.iter().map(|(at, _)| at.seq)), BTreeSet::new());
            if sample.is_empty() {
                return Ok(());
            }
            self.0.each_letter(
                tx,
                &restante_sql::sql!("l.seq IN ?", Sql::list(sample)),
                Extent::ToSend,
                &mut |_, mut letter| {
                    self.0.masks.letter(&mut letter);
                    fields::of_record(&letter.readable(), &mut |path, _| {
                        paths.extend((path.contains('.') && path.len() <= 200).then(|| path.to_owned()));
                        paths.len() < 2000
                    });
                },
            )?;
            let (wanted, mut paths) = (selector.to_string(), Vec::from_iter(paths));
            let last = |path: &str| path.rsplit('.').next().unwrap_or_default().to_lowercase();
            let distance =
                |a: &str, b: &str| strsim::osa_distance(crate::columns::short(a), crate::columns::short(b));
            paths.sort_by_cached_key(|path| {
                distance(path, &wanted) + 3 * distance(&last(path), &last(&wanted))
            });
            let nearest = match &paths[..paths.len().min(NEAREST)] {
                [] => "they have no fields that can be read".into(),
                nearest => format!("the nearest are {}", nearest.join(", ")),
            };
            Err(Error::Query(format!("none of these letters has the field `{wanted}`; {nearest}")))
        })
    }
}
