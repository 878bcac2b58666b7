//! Applying rules again to stored letters.

use std::collections::BTreeMap;

use restante_core::Letter;
use restante_sql::Column::{Int, Text};
use restante_sql::{Sql, Tx, sql};

use crate::columns::InState;
use crate::detail::Extent;
use crate::labels::{self, Labels, json};
use crate::letters::Stored;
use crate::profile::{self, Profile};
use crate::schemas::{self, Columns};
use crate::states::{Tally, touch};
use crate::{Action, Class, Ledger, Order, Query, Result};

impl Ledger {
    /// Does as [`Ledger::relabel`], with an entry in the audit trail.
    pub fn reclassify(
        &self,
        query: &Query,
        actor: &str,
        classify: impl Fn(&mut Letter) -> Class,
    ) -> Result<u64> {
        let changed = self.relabel(query, classify)?;
        self.record(&Action::new(actor, "reclassify", query.text()), Some(changed))?;
        Ok(changed)
    }

    /// Gives the matching letters the labels and causes that `classify` makes of them now, and the decoded forms
    /// that it gives them, a page to a transaction. It sees each letter with only the labels that it arrived with.
    /// Returns how many changed.
    pub fn relabel(&self, query: &Query, classify: impl Fn(&mut Letter) -> Class) -> Result<u64> {
        let mut changed = 0;
        self.pages(query, Order::Stored, None, |seqs| {
            let (mut classes, mut decoded) = (BTreeMap::new(), BTreeMap::new());
            for Stored { seq, mut letter, .. } in
                self.database.read(|tx| self.rows(tx, seqs, Extent::Whole))?
            {
                let before = letter.decoded.clone();
                let Class { reason, labels } = classify(&mut letter);
                classes.insert(seq, (Profile::of(&letter, reason), labels));
                decoded.extend((letter.decoded != before).then(|| (seq, Columns::of(letter.decoded))));
            }
            self.database.write(|tx| rewrite(tx, &classes, &decoded)).map(|count| changed += count)
        })?;
        Ok(changed)
    }
}

fn rewrite(
    tx: &mut Tx,
    classes: &BTreeMap<i64, (Profile, Labels)>,
    decoded: &BTreeMap<i64, Columns>,
) -> Result<u64> {
    let stored: Vec<(i64, i64, i64, InState, String, i64)> = tx.all(&sql!(
        "SELECT l.seq, l.failed_at, l.profile, l.state, c.labels, l.stored_at FROM letters l JOIN contents c ON c.seq = l.seq
         WHERE l.seq IN ?",
        Sql::list(classes.keys().copied())
    ))?;
    let shared: std::collections::HashSet<_> = classes.values().map(|(profile, _)| profile).collect();
    let share = |seq: &i64| shared.get(&classes[seq].0).copied().unwrap_or(&classes[seq].0);
    // A letter of format 1 can have a time in the future.
    let seen = stored.iter().map(|(seq, failed_at, .., stored_at)| (share(seq), *failed_at.min(stored_at)));
    let profiles = profile::store(tx, seen)?;

    let (mut tally, mut moved, mut relabelled, mut changed) =
        (Tally::default(), Vec::new(), Vec::new(), Vec::new());
    for ((seq, failed_at, old_profile, InState(state), old_labels, _), profile) in
        stored.into_iter().zip(profiles)
    {
        let labels = &classes[&seq].1;
        let differs = json(labels) != old_labels;
        changed.extend((differs || profile != old_profile || decoded.contains_key(&seq)).then_some(seq));
        if profile != old_profile {
            tally.add(failed_at, old_profile, state, -1);
            tally.add(failed_at, profile, state, 1);
            moved.push([seq.into(), profile.into()]);
        }
        if differs {
            relabelled.push((seq, labels));
        }
    }
    tx.update("letters", 1, [Int("seq"), Int("profile")], moved)?;
    tally.apply(tx)?;
    let rows = relabelled.iter().map(|(seq, labels)| [(*seq).into(), json(labels).into()]);
    tx.update("contents", 1, [Int("seq"), Text("labels")], rows)?;
    labels::replace(tx, relabelled)?;
    schemas::replace(tx, decoded)?;
    touch(tx, &changed)?;
    Ok(changed.len() as u64)
}
