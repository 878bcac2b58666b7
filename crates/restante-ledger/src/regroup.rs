//! People's merges and splits, and the grouping by fingerprints of the letters that format 1 stored.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use restante_core::Letter;
use restante_sql::{Sql, Tx, sql};

use crate::columns::EVER;
use crate::detail::Extent;
use crate::dimensions::{Dimensions, Reason};
use crate::grouping::merging::{give, merge, times};
use crate::grouping::{Family, Heir, Sighting};
use crate::triage::reclassify::move_letters;
use crate::{Action, Error, Result, Shared, audit};

const PAGE: usize = 1000;

#[derive(Clone, Copy)]
pub struct Regroup<'a>(pub(crate) &'a Shared);

/// A fingerprint's id, home, type, frame, pattern and title.
type Part = (i64, Option<String>, Option<String>, Option<String>, String, Option<String>);

impl Regroup<'_> {
    /// The first keeps its id and its title.
    pub fn merge(&self, causes: &[String], actor: &str) -> Result<()> {
        let distinct = BTreeSet::from_iter(causes.iter().map(String::as_str));
        let [first, ..] = causes else { return Ok(()) };
        self.0.database.write(|tx| {
            let owners: Vec<(String, Option<String>)> = tx.all(&sql!(
                "SELECT consumer, topic FROM causes WHERE id IN ?",
                Sql::list(distinct.iter().copied())
            ))?;
            if owners.len() < distinct.len().max(2) || owners.iter().any(|owner| *owner != owners[0]) {
                return Err(Error::Refused(
                    "a merge takes two or more causes of one consumer and topic".into(),
                ));
            }
            let others = Vec::from_iter(distinct.iter().copied().filter(|cause| cause != first));
            for other in &others {
                tx.execute(&sql!(
                    "UPDATE fingerprints SET home = cause WHERE cause = ? AND home IS NULL",
                    *other
                ))?;
                merge(tx, other, first)?;
            }
            audit::record(
                tx,
                &Action::new(actor, "merge", first).because(format!("with {}", others.join(", "))),
                None,
            )
        })
    }

    /// Whether [`Self::split`] would make several causes of it.
    pub fn can_split(&self, cause: &str) -> Result<bool> {
        let parts = sql!("SELECT COUNT(DISTINCT fingerprint) FROM dimension_sets WHERE cause = ?", cause);
        Ok(self.0.database.read(|tx| tx.one::<u64>(&parts))? > 1)
    }

    /// Undoes people's merges if there were any, and otherwise the learner's. Returns the parts' ids.
    pub fn split(&self, cause: &str, actor: &str) -> Result<Vec<String>> {
        self.0.database.write(|tx| {
            let (consumer, topic, muted_until, resolved_at): (String, Option<String>, _, _) =
                tx.one(&sql!("SELECT consumer, topic, muted_until, resolved_at FROM causes WHERE id = ?", cause))?;
            // The largest first.
            let all: Vec<Part> = tx.all(&sql!(
                "SELECT f.id, f.home, f.type, f.frame, f.pattern, f.title FROM fingerprints f WHERE f.cause = ? ORDER BY f.kind = 'template' AND f.home IS NOT NULL DESC,
                 COALESCE((SELECT SUM(n) FROM counts WHERE grain = ? AND start = 0 AND dimensions IN (SELECT id FROM dimension_sets WHERE fingerprint = f.id)), 0) DESC, f.id",
                cause, EVER
            ))?;
            let mut parts = BTreeMap::<_, Vec<&Part>>::new();
            all.iter().filter(|part| part.1.is_some()).for_each(|part| parts.entry((part.1.as_deref(), 0)).or_default().push(part));
            if parts.is_empty() {
                parts.extend(all.iter().skip(1).map(|part| ((None, part.0), vec![part])));
                tx.execute(&sql!("UPDATE fingerprints SET kind = 'pinned' WHERE cause = ?", cause))?;
                tx.execute(&sql!("UPDATE causes SET message = ? WHERE id = ?", all.first().and_then(|part| part.5.as_deref()), cause))?;
            }
            let (heir, mut ids) = (Heir { muted_until, resolved_at }, vec![cause.to_owned()]);
            for ((home, _), members) in parts {
                let ((_, _, r#type, frame, pattern, title), these) = (members[0], Sql::list(members.iter().map(|part| part.0)));
                let sets = sql!("fingerprint IN ?", &these);
                let Some(seen) = times(tx, &sets)? else {
                    tx.execute(&sql!("DELETE FROM dimension_sets WHERE ?", sets))?;
                    tx.execute(&sql!("DELETE FROM fingerprints WHERE id IN ?", these))?;
                    continue;
                };
                let stage: Option<String> = tx.one(&sql!("SELECT MIN(stage) FROM dimension_sets WHERE ?", sets))?;
                let family = Family { consumer: &consumer, topic: topic.as_deref(), stage: stage.as_deref(), r#type: r#type.as_deref(), frame: frame.as_deref() };
                let id = match home {
                    Some(home) => family.store_cause(tx, home, title.as_deref(), seen, Some(&heir)).map(|()| home.to_owned())?,
                    None => family.new_cause(tx, (Some(pattern), title.as_deref()), seen, Some(&heir))?,
                };
                tx.execute(&sql!("DELETE FROM merged_causes WHERE id = ?", &id))?;
                tx.execute(&sql!("UPDATE fingerprints SET home = NULL WHERE id IN ?", &these))?;
                give(tx, &sql!("id IN ?", these), &id)?;
                ids.push(id);
            }
            if ids.len() < 2 {
                return Err(Error::Refused(format!("the letters of {cause} all have one fingerprint; a [[cause]] rule can tell them apart")));
            }
            if let Some((first, last)) = times(tx, &sql!("cause = ?", cause))? {
                tx.execute(&sql!("UPDATE causes SET first_seen = ?, last_seen = ? WHERE id = ?", first, last, cause))?;
            }
            audit::record(tx, &Action::new(actor, "split", cause).because(format!("into {} causes", ids.len())), None)?;
            Ok(ids)
        })
    }

    /// Gives format 1's letters their fingerprints, a page to a transaction, so that it goes on after a crash. A cause's id
    /// goes to its largest part. `reason` is given the cause's frame, and `progress` how many letters are done.
    pub fn upgrade(
        &self,
        reason: impl Fn(&Letter, Option<&str>) -> Reason,
        mut progress: impl FnMut(u64),
    ) -> Result<()> {
        let (next, mut done) = (sql!("SELECT MIN(cause) FROM dimension_sets WHERE fingerprint IS NULL"), 0);
        while let Some(cause) = self.0.database.read(|tx| tx.one::<Option<String>>(&next))? {
            let of_cause =
                sql!("SELECT id FROM dimension_sets WHERE cause = ? AND fingerprint IS NULL", &cause);
            let (old, letters) = self.0.database.read(|tx| -> Result<_> {
                let old: Option<(Option<String>, Option<String>, Option<String>, _, _)> =
                    tx.optional(&sql!(
                        "SELECT type, message, frame, muted_until, resolved_at FROM causes WHERE id = ?",
                        &cause
                    ))?;
                let sized: Vec<(i64, usize)> = tx.all(&sql!(
                    "SELECT seq, size FROM letters WHERE dimensions IN (?) LIMIT ?",
                    &of_cause,
                    PAGE
                ))?;
                let mut bytes = 0;
                let seqs = sized.into_iter().take_while(|(_, size)| {
                    bytes += size;
                    bytes - size < crate::columns::PAGE_BYTES
                });
                let heads = crate::rows::heads(tx, &Vec::from_iter(seqs.map(|(seq, _)| seq)))?;
                Ok((old.unwrap_or_default(), self.0.rows_in_ledger(tx, &heads, Extent::Whole)?))
            })?;
            let ((r#type, message, frame, muted_until, resolved_at), mut classes) = (old, BTreeMap::new());
            for row in &letters {
                let name = message
                    .as_ref()
                    .filter(|message| r#type.is_none() && frame.is_none() && is_name(message, &row.letter));
                let reason = name.map_or_else(
                    || reason(&row.letter, frame.as_deref()),
                    |name| Reason::Named(name.clone()),
                );
                classes.insert(row.seq, Dimensions::of(&row.letter, reason));
            }
            self.0.database.write(|tx| -> Result<()> {
                if classes.is_empty() {
                    tx.execute(&sql!("DELETE FROM counts WHERE dimensions IN (?)", &of_cause))?;
                    tx.execute(&sql!("DELETE FROM dimension_sets WHERE id IN (?)", &of_cause))?;
                    return Ok(());
                }
                hand_down(tx, &cause, &classes)?;
                move_letters(
                    tx,
                    &classes.iter().map(|(seq, dimensions)| (*seq, dimensions)).collect(),
                    Some(&Heir { muted_until, resolved_at }),
                )
                .map(drop)
            })?;
            restante_core::fail_point::fail_point("upgrade.regrouped");
            done += letters.len() as u64;
            progress(done);
        }
        Ok(())
    }
}

/// Whether a cause's message is a rule's name, and not made of the letter's.
fn is_name(message: &str, letter: &Letter) -> bool {
    let mut words = message.split(|c: char| !c.is_alphabetic()).filter(|word| *word != "masked");
    letter.failure.r#type.is_some() || words.any(|word| !letter.failure.message.contains(word))
}

/// Gives an old cause to the most frequent fingerprint among some of its letters, unless it has one.
fn hand_down(tx: &mut Tx, cause: &str, letters: &BTreeMap<i64, Dimensions>) -> Result<()> {
    let mut parts = HashMap::<i64, Sighting<'_>>::new();
    letters
        .values()
        .map(Dimensions::sighting)
        .for_each(|sighting| parts.entry(sighting.id()).or_insert(sighting).letters += 1);
    let has_one =
        tx.optional::<i64>(&sql!("SELECT id FROM fingerprints WHERE cause = ? LIMIT 1", cause))?.is_some();
    let Some((id, largest)) = parts.iter().max_by_key(|(id, part)| (part.letters, **id)).filter(|_| !has_one)
    else {
        return Ok(());
    };
    if let Some(other) = tx.optional::<String>(&sql!("SELECT cause FROM fingerprints WHERE id = ?", *id))? {
        return merge(tx, cause, &other);
    }
    let Sighting { family, pattern, title, is_named, .. } = *largest;
    tx.execute(&sql!(
        "INSERT INTO fingerprints VALUES (?, ?, ?, ?, NULL, ?, ?, ?, ?)",
        *id,
        family.fingerprint(None),
        cause,
        if is_named { "pinned" } else { "plain" },
        family.r#type,
        family.frame,
        pattern,
        title
    ))?;
    if parts.len() > 1 {
        tx.execute(&sql!(
            "UPDATE causes SET message = ?, type = ?, frame = ? WHERE id = ?",
            title,
            family.r#type,
            family.frame,
            cause
        ))?;
    }
    Ok(())
}
