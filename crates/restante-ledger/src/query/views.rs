//! A query's tests of text, for someone who must not see behind masks, and for a purge.

use std::collections::BTreeMap;

use restante_formats::label;
use restante_formats::text::Needle;

use super::{Pattern, Query, Test, View, Wanted};
use crate::detail::Extent;
use crate::{Result, Shared};

/// Shorter text identifies nobody, and erasing it would garble the audit trail.
const SHORTEST_ERASED: usize = 3;

impl Query {
    /// Its searches, paths, keys and labels do not see what the ledger's masks hide.
    #[must_use]
    pub fn on_masked_view(self) -> Self {
        self.viewed(&View::Masked)
    }

    /// Its searches take whole words unless they have a wildcard, and see headers and large values too. Its labels are
    /// also those that these rules would give now.
    #[must_use]
    pub fn for_erasure(mut self, rules: &[label::Rule]) -> Self {
        for term in &mut self.terms {
            if let Test::Search(needle, closed) = &mut term.test {
                *needle = Needle::new(&needle.text, *closed);
            }
        }
        self.viewed(&View::Erasure(rules.into()))
    }

    fn viewed(mut self, view: &View) -> Self {
        for term in &mut self.terms {
            if matches!(term.test, Test::Search(..) | Test::Path(..) | Test::Key(_) | Test::Label(..)) {
                term.test = Test::Viewed(term.test.clone().into(), view.clone());
            }
        }
        self
    }

    /// The text that its terms ask for, which a purge erases wherever else it stands.
    pub fn needles(&self) -> Vec<Needle> {
        let of_pattern = |Pattern(parts): &Pattern| {
            let needle =
                |(index, part): (usize, &String)| Needle::new(part, [index == 0, index + 1 == parts.len()]);
            Vec::from_iter(parts.iter().enumerate().map(needle))
        };
        let needles =
            self.terms.iter().filter(|term| !term.negated).flat_map(|term| match term.test.bare() {
                Test::Search(needle, _) => vec![needle.clone()],
                Test::Key(patterns) | Test::Label(_, patterns) => {
                    patterns.iter().flat_map(of_pattern).collect()
                }
                Test::Path(_, wanted) => wanted
                    .iter()
                    .filter_map(|one| if let Wanted::Text(pattern, _) = one { Some(pattern) } else { None })
                    .flat_map(of_pattern)
                    .collect(),
                _ => Vec::new(),
            });
        needles.filter(|needle| needle.text.len() >= SHORTEST_ERASED).collect()
    }
}

/// Questions about a query's tests of text.
#[derive(Clone, Copy)]
pub struct Inspection<'a>(pub(crate) &'a Shared);

impl Inspection<'_> {
    /// How many letters a query takes, and how many by each text that its terms matched.
    pub fn matches(&self, query: &Query) -> Result<(u64, BTreeMap<String, u64>)> {
        self.0.database.read(|tx| {
            let (resolved, mut values) = (self.0.resolve(tx, query)?, BTreeMap::new());
            let tests = query.terms.iter().filter(|term| !term.negated);
            let tests = Vec::from_iter(tests.filter_map(|term| {
                if let Test::Viewed(test, view) = &term.test { Some((test, view)) } else { None }
            }));
            if !tests.is_empty() {
                let matching = self.0.condition(tx, &resolved)?;
                self.0.each_letter(tx, &matching, Extent::Whole, &mut |_, letter| {
                    let matched = tests.iter().filter_map(|(test, view)| test.matched(&letter, Some(view)));
                    matched.for_each(|text| {
                        *values.entry(crate::columns::short(&text).to_owned()).or_default() += 1
                    });
                })?;
            }
            Ok((self.0.total(tx, &resolved)?, values))
        })
    }
}
