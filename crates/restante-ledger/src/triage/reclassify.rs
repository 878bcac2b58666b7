//! Applying rules again to stored letters.

use std::collections::BTreeMap;

use restante_core::Letter;
use restante_sql::Column::{Int, Text};
use restante_sql::{Sql, Tx, sql};

use crate::columns::InState;
use crate::decoded::{self, Columns};
use crate::detail::Extent;
use crate::dimensions::{self, Dimensions};
use crate::labels::{self, Labels, json};
use crate::rows::Stored;
use crate::states::{Tally, touch};
use crate::{Action, Class, Order, Query, Result, Triage};

impl Triage<'_> {
    /// Does as [`Ledger::relabel`], with an entry in the audit trail.
    pub fn reclassify(
        &self,
        query: &Query,
        actor: &str,
        classify: impl Fn(&mut Letter) -> Class,
    ) -> Result<u64> {
        let changed = self.relabel(query, classify)?;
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
            for Stored { seq, mut letter, .. } in
                self.0.database.read(|tx| self.0.rows(tx, seqs, Extent::Whole))?
            {
                let before = letter.decoded.clone();
                let Class { reason, labels } = classify(&mut letter);
                classes.insert(seq, (Dimensions::of(&letter, reason), labels));
                decoded.extend((letter.decoded != before).then(|| (seq, Columns::of(letter.decoded))));
            }
            self.0.database.write(|tx| rewrite(tx, &classes, &decoded)).map(|count| changed += count)
        })?;
        Ok(changed)
    }
}

fn rewrite(
    tx: &mut Tx,
    classes: &BTreeMap<i64, (Dimensions, Labels)>,
    decoded: &BTreeMap<i64, Columns>,
) -> Result<u64> {
    let stored: Vec<(i64, i64, i64, InState, String, i64)> = tx.all(&sql!(
        "SELECT l.seq, l.failed_at, l.dimensions, l.state, c.labels, l.stored_at FROM letters l JOIN contents c ON c.seq = l.seq
         WHERE l.seq IN ?",
        Sql::list(classes.keys().copied())
    ))?;
    let shared: std::collections::HashSet<_> = classes.values().map(|(dimensions, _)| dimensions).collect();
    let share = |seq: &i64| shared.get(&classes[seq].0).copied().unwrap_or(&classes[seq].0);
    // A letter of format 1 can have a time in the future.
    let seen = stored.iter().map(|(seq, failed_at, .., stored_at)| (share(seq), *failed_at.min(stored_at)));
    let dimension_sets = dimensions::store(tx, seen)?;

    let (mut tally, mut moved, mut relabelled, mut changed) =
        (Tally::default(), Vec::new(), Vec::new(), Vec::new());
    for ((seq, failed_at, old_dimensions, InState(state), old_labels, _), dimensions) in
        stored.into_iter().zip(dimension_sets)
    {
        let labels = &classes[&seq].1;
        let differs = json(labels) != old_labels;
        changed
            .extend((differs || dimensions != old_dimensions || decoded.contains_key(&seq)).then_some(seq));
        if dimensions != old_dimensions {
            tally.add(failed_at, old_dimensions, state, -1);
            tally.add(failed_at, dimensions, state, 1);
            moved.push([seq.into(), dimensions.into()]);
        }
        if differs {
            relabelled.push((seq, labels));
        }
    }
    tx.update("letters", 1, [Int("seq"), Int("dimensions")], moved)?;
    tally.apply(tx)?;
    let rows = relabelled.iter().map(|(seq, labels)| [(*seq).into(), json(labels).into()]);
    tx.update("contents", 1, [Int("seq"), Text("labels")], rows)?;
    labels::replace(tx, relabelled)?;
    decoded::replace(tx, decoded)?;
    touch(tx, &changed)?;
    Ok(changed.len() as u64)
}
