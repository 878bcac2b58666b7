//! Applying rules again to stored letters.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use restante_core::Letter;
use restante_sql::Column::Int;
use restante_sql::{Sql, Tx, sql};

use crate::columns::InState;
use crate::contents::{self, Edit, Part};
use crate::decoded::{self, DecodedParts};
use crate::detail::Extent;
use crate::dimensions::{self, Dimensions};
use crate::grouping::Heir;
use crate::labels::{self, Labels, json};
use crate::rows::Stored;
use crate::states::{Tally, touch};
use crate::{Action, Class, Order, Query, Result, Shared, Triage};

impl Triage<'_> {
    /// Does as [`repack`](Self::repack) and then [`relabel`](Self::relabel), with an entry in the audit trail.
    pub fn reclassify(
        &self,
        query: &Query,
        actor: &str,
        reopen: impl FnMut(Letter) -> Option<crate::Entry>,
        classify: impl Fn(&mut Letter) -> Class,
    ) -> Result<u64> {
        // Only letters from a dead-letter topic have a dialect.
        let repacked = self.repack(&query.clone().confined_to(Query::parse("dlt:*")?), reopen)?;
        let changed = repacked.max(self.relabel(query, classify)?);
        crate::AuditTrail(self.0).record(&Action::new(actor, "reclassify", query.text()), Some(changed))?;
        Ok(changed)
    }

    /// Gives the matching letters the labels and causes that `classify` makes of them now, and the decoded forms
    /// that it gives them, a page to a transaction. It sees each letter with only the labels that it arrived with.
    /// Returns how many changed.
    pub fn relabel(&self, query: &Query, classify: impl Fn(&mut Letter) -> Class) -> Result<u64> {
        let mut changed = 0;
        self.0.pages(query, Order::Stored, None, |seqs| {
            let (mut classes, mut decoded) = (BTreeMap::new(), BTreeMap::new());
            for Stored { seq, mut letter, labels: old, .. } in
                self.0.database.read(|tx| self.0.rows(tx, seqs, Extent::Whole))?
            {
                let before = letter.decoded.clone();
                let Class { reason, labels } = classify(&mut letter);
                classes.insert(
                    seq,
                    (Dimensions::of(&letter, reason), Some(labels).filter(|labels| json(labels) != old)),
                );
                decoded.extend((letter.decoded != before).then(|| (seq, DecodedParts::of(letter.decoded))));
            }
            self.0.database.write(|tx| rewrite(self.0, tx, &classes, &decoded)).map(|count| changed += count)
        })?;
        Ok(changed)
    }
}

/// `classes` has labels where they are new.
fn rewrite(
    shared: &Shared,
    tx: &mut Tx,
    classes: &BTreeMap<i64, (Dimensions, Option<Labels>)>,
    decoded: &BTreeMap<i64, DecodedParts>,
) -> Result<u64> {
    let mut changed =
        move_letters(tx, &classes.iter().map(|(seq, (dimensions, _))| (*seq, dimensions)).collect(), None)?;
    let stored: Vec<i64> = tx.all(&sql!(
        "SELECT seq FROM letters WHERE ? ORDER BY seq",
        Sql::among("seq", &Vec::from_iter(classes.keys().copied()))
    ))?;
    let relabelled = Vec::from_iter(stored.iter().filter_map(|seq| Some((*seq, classes[seq].1.as_ref()?))));
    let texts = BTreeMap::from_iter(relabelled.iter().map(|(seq, labels)| (*seq, json(labels))));
    let edits = BTreeMap::from_iter(stored.iter().filter_map(|seq| {
        let labels = texts.get(seq).map(|text| (Part::Labels, Some(text.as_bytes())));
        let parts = Vec::from_iter(decoded.get(seq).into_iter().flat_map(DecodedParts::parts).chain(labels));
        (!parts.is_empty()).then_some((*seq, Edit::Set(parts)))
    }));
    changed.extend(edits.keys());
    contents::rewrite(tx, &shared.dictionaries, &edits)?;
    labels::replace(tx, relabelled)?;
    decoded::replace_awaited(
        tx,
        stored.iter().filter_map(|seq| Some((*seq, decoded.get(seq)?.awaits))).collect(),
    )?;
    touch(tx, &Vec::from_iter(changed.iter().copied()))?;
    Ok(changed.len() as u64)
}

/// Gives letters these dimensions. Returns those that had others.
pub(crate) fn move_letters(
    tx: &mut Tx,
    classes: &BTreeMap<i64, &Dimensions>,
    heir: Option<&Heir>,
) -> Result<BTreeSet<i64>> {
    let stored: Vec<(i64, i64, i64, InState, i64)> = tx.all(&sql!(
        "SELECT seq, failed_at, dimensions, state, stored_at FROM letters WHERE seq IN ?",
        Sql::list(classes.keys().copied())
    ))?;
    let shared = HashSet::<_>::from_iter(classes.values().copied());
    let share = |seq: &i64| shared.get(classes[seq]).copied().unwrap_or(classes[seq]);
    // A letter of format 1 can have a time in the future.
    let (sets, seen) = dimensions::store(
        tx,
        stored.iter().map(|(seq, failed_at, .., stored_at)| (share(seq), *failed_at.min(stored_at))),
        heir,
    )?;
    let (mut tally, mut moved) = (Tally::default(), BTreeMap::new());
    for ((seq, failed_at, old, InState(state), _), new) in
        stored.into_iter().zip(sets).filter(|(stored, new)| stored.2 != *new)
    {
        tally.add(failed_at, old, state, -1);
        tally.add(failed_at, new, state, 1);
        moved.insert(seq, new);
    }
    tx.update(
        "letters",
        1,
        [Int("seq"), Int("dimensions")],
        moved.iter().map(|(seq, new)| [(*seq).into(), (*new).into()]),
    )?;
    tally.apply(tx)?;
    seen.apply(tx)?;
    crate::outbox::note(tx, &sql!("seq IN ?", Sql::list(moved.keys().copied())))?;
    Ok(moved.into_keys().collect())
}
