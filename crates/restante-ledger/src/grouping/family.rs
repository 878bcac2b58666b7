//! New fingerprints among the others of their family.

use std::collections::{BTreeSet, HashMap};

use restante_formats::cause::learner::{Tokens, learn};
use restante_sql::{FromRow, Row, Sql, Tx, sql};

use super::merging::{give, merge, widen};
use super::sighting::{Family, Heir, Sighting};
use crate::Result;

/// Past so many causes of a family, a message that comes once waits in a common cause, until it comes again or is learnt.
const MOST_CAUSES: usize = 100;
/// Past so many fingerprints of a family, such a message is not remembered; past twice as many, none is.
const MOST_FINGERPRINTS: usize = 2000;
/// Of a template. Further patterns count as the template's own.
const MOST_MEMBERS: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
enum Kind {
    Plain,
    Template,
    Overflow,
    Pinned,
}

struct Member {
    id: i64,
    cause: String,
    kind: Kind,
    home: Option<String>,
    pattern: String,
}

impl FromRow for Member {
    fn from_row(row: &mut Row) -> restante_sql::Result<Self> {
        let (id, cause, kind, home, pattern): (_, _, String, _, _) = FromRow::from_row(row)?;
        Ok(Self { id, cause, kind: kind.parse().unwrap_or(Kind::Pinned), home, pattern })
    }
}

pub(super) struct Members<'a> {
    family: Family<'a>,
    heir: Option<&'a Heir>,
    all: Vec<Member>,
}

impl<'a> Members<'a> {
    pub(super) fn read(tx: &mut Tx, family: Family<'a>, heir: Option<&'a Heir>) -> Result<Self> {
        let all = tx.all(&sql!(
            "SELECT id, cause, kind, home, pattern FROM fingerprints WHERE family = ? ORDER BY id",
            family.fingerprint(None)
        ))?;
        Ok(Self { family, heir, all })
    }

    fn templates(&self) -> Vec<(usize, Tokens<'_>)> {
        let templates = self.all.iter().enumerate().filter(|(_, member)| member.kind == Kind::Template);
        templates.map(|(index, member)| (index, Tokens::of(&member.pattern))).collect()
    }

    /// For each sighting, the template that takes it.
    fn matches(&self, sightings: &[(i64, &Sighting<'_>)]) -> Vec<Option<usize>> {
        let templates = self.templates();
        let template = |(_, sighting): &(i64, &Sighting<'_>)| {
            let tokens =
                (!sighting.is_named && !templates.is_empty()).then(|| Tokens::of(sighting.pattern))?;
            templates.iter().find(|(_, template)| template.takes(&tokens)).map(|(index, _)| *index)
        };
        sightings.iter().map(template).collect()
    }

    /// Returns the fingerprint that each is stored under.
    pub(super) fn admit(mut self, tx: &mut Tx, sightings: &[(i64, &Sighting<'_>)]) -> Result<Vec<i64>> {
        let mut matches = self.matches(sightings);
        let unmatched = sightings
            .iter()
            .zip(&matches)
            .filter(|((_, sighting), template)| template.is_none() && !sighting.is_named);
        let unmatched = Vec::from_iter(unmatched.map(|((_, sighting), _)| *sighting));
        if !unmatched.is_empty() && self.learn(tx, &unmatched)? {
            matches = self.matches(sightings);
        }
        let mut sizes = HashMap::<String, usize>::new();
        self.all.iter().for_each(|member| *sizes.entry(member.cause.clone()).or_default() += 1);
        let stored = HashMap::<_, _>::from_iter(self.all.iter().map(|member| (member.id, member.kind)));
        let mut placed = Vec::new();
        for (&(id, sighting), template) in sightings.iter().zip(matches) {
            let Sighting { pattern, title, first, last, .. } = *sighting;
            let is_repeated = sighting.letters > 1 || stored.contains_key(&id);
            let has_room = self.all.len() < MOST_FINGERPRINTS * (1 + usize::from(is_repeated));
            let (cause, kind, home) = match template.map(|index| &self.all[index]) {
                _ if stored.get(&id).is_some_and(|kind| *kind != Kind::Overflow) => {
                    placed.push(id);
                    continue;
                }
                Some(template) if sizes.get(&template.cause).is_some_and(|size| *size > MOST_MEMBERS) => {
                    placed.push(template.id);
                    continue;
                }
                Some(template) => (template.cause.clone(), Kind::Plain, template.home.clone()),
                None if sighting.is_named || has_room && (is_repeated || sizes.len() < MOST_CAUSES) => {
                    let cause =
                        self.family.new_cause(tx, (Some(pattern), Some(title)), (first, last), self.heir)?;
                    (cause, if sighting.is_named { Kind::Pinned } else { Kind::Plain }, None)
                }
                None if has_room => (self.overflow(tx, (first, last))?, Kind::Overflow, None),
                None => {
                    self.overflow(tx, (first, last))?;
                    placed.push(self.family.fingerprint(None));
                    continue;
                }
            };
            *sizes.entry(cause.clone()).or_default() += 1;
            self.store(tx, Member { id, cause, kind, home, pattern: pattern.into() }, Some(title))?;
            placed.push(id);
        }
        Ok(placed)
    }

    /// The cause of the letters that are past the limits.
    fn overflow(&mut self, tx: &mut Tx, times: (i64, i64)) -> Result<String> {
        let id = self.family.fingerprint(None);
        if let Some(member) = self.all.iter().find(|member| member.id == id) {
            return Ok(member.cause.clone());
        }
        let cause = self.family.new_cause(tx, (None, None), times, self.heir)?;
        self.store(
            tx,
            Member { id, cause: cause.clone(), kind: Kind::Pinned, home: None, pattern: String::new() },
            None,
        )?;
        Ok(cause)
    }

    fn store(&mut self, tx: &mut Tx, member: Member, title: Option<&str>) -> Result<()> {
        let (Member { id, cause, kind, home, pattern }, Family { r#type, frame, .. }) =
            (&member, self.family);
        if let Some(index) = self.all.iter().position(|known| known.id == *id) {
            self.all[index] = member;
            return self.release(tx, index);
        }
        tx.execute(&sql!(
            "INSERT INTO fingerprints VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *id,
            self.family.fingerprint(None),
            cause,
            <&str>::from(kind),
            home.as_deref(),
            r#type,
            frame,
            pattern,
            title
        ))?;
        self.all.push(member);
        Ok(())
    }

    /// Takes a fingerprint's letters out of the common cause, to the one that it now names.
    fn release(&self, tx: &mut Tx, index: usize) -> Result<()> {
        let Member { id, cause, kind, .. } = &self.all[index];
        tx.execute(&sql!("UPDATE fingerprints SET kind = ? WHERE id = ?", <&str>::from(kind), *id))?;
        give(tx, &sql!("id = ?", *id), cause)?;
        super::merging::times(tx, &sql!("fingerprint = ?", *id))?
            .map_or(Ok(()), |times| widen(tx, &[(cause, times)]))
    }

    /// Returns whether there is a new template.
    fn learn(&mut self, tx: &mut Tx, new: &[&Sighting<'_>]) -> Result<bool> {
        let templates = self.templates();
        let is_loose = |member: &&Member| {
            let tokens = Tokens::of(&member.pattern);
            let is_taken = templates
                .iter()
                .any(|(index, template)| self.all[*index].id != member.id && template.takes(&tokens));
            member.kind != Kind::Pinned && !member.pattern.is_empty() && !is_taken
        };
        let loose = self.all.iter().filter(is_loose).map(|member| member.pattern.as_str());
        let learnt = learn(&Vec::from_iter(BTreeSet::from_iter(
            loose.chain(new.iter().map(|sighting| sighting.pattern)),
        )));
        for pattern in &learnt {
            self.adopt(tx, pattern, new)?;
        }
        Ok(!learnt.is_empty())
    }

    /// Makes one cause of all that a template takes. The oldest keeps its id, so that its alert goes on.
    fn adopt(&mut self, tx: &mut Tx, pattern: &str, new: &[&Sighting<'_>]) -> Result<()> {
        let (template, id) = (Tokens::of(pattern), self.family.fingerprint(Some(pattern)));
        let is_taken = |member: &Member| {
            let tokens = Tokens::of(&member.pattern);
            member.kind != Kind::Pinned && template.takes(&tokens)
                || member.kind == Kind::Template && template.is_like(&tokens)
        };
        let taken = Vec::from_iter((0..self.all.len()).filter(|index| is_taken(&self.all[*index])));
        let (waiting, settled): (Vec<usize>, Vec<usize>) =
            taken.iter().partition(|index| self.all[**index].kind == Kind::Overflow);
        let example = new.iter().find(|sighting| template.takes(&Tokens::of(sighting.pattern)));
        // A person has split what this template took.
        let Some(example) = example.filter(|_| self.all.iter().all(|member| member.id != id)) else {
            return Ok(());
        };
        let (title, names) = (
            template.title(example.title),
            Sql::list(settled.iter().map(|index| self.all[*index].cause.as_str())),
        );
        let causes: Vec<String> =
            tx.all(&sql!("SELECT id FROM causes WHERE id IN ? ORDER BY first_seen, id", names))?;
        let cause = match causes.first() {
            Some(oldest) => oldest.clone(),
            None => self.family.new_cause(
                tx,
                (Some(pattern), Some(&title)),
                (example.first, example.last),
                self.heir,
            )?,
        };
        causes.iter().try_for_each(|other| merge(tx, other, &cause))?;
        tx.execute(&sql!("UPDATE causes SET message = ? WHERE id = ?", &title, &cause))?;
        self.all
            .iter_mut()
            .filter(|member| causes.contains(&member.cause))
            .for_each(|member| member.cause.clone_from(&cause));
        for index in waiting {
            (self.all[index].cause, self.all[index].kind) = (cause.clone(), Kind::Plain);
            self.release(tx, index)?;
        }
        self.store(
            tx,
            Member { id, cause, kind: Kind::Template, home: None, pattern: pattern.into() },
            Some(&title),
        )
    }
}
