//! From fingerprints to causes. The learner runs in the transaction that stores a new fingerprint, so that nobody sees a
//! cause which it would merge at once.

mod family;
pub(crate) mod merging;
mod sighting;

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use family::Members;
use restante_sql::{Sql, Tx, sql};
pub(crate) use sighting::{Family, Heir, Sighting};

use crate::Result;

/// A fingerprint's id, and its cause's.
type Place = (i64, Rc<str>);

/// The first and the last time of some letters, by their cause.
#[must_use]
pub(crate) struct Seen(BTreeMap<Rc<str>, (i64, i64)>);

impl Seen {
    pub(crate) fn apply(self, tx: &mut Tx) -> Result<()> {
        let causes = Vec::from_iter(self.0.iter().map(|(cause, times)| (&**cause, *times)));
        causes.chunks(1000).try_for_each(|causes| merging::widen(tx, causes))
    }
}

/// Where each sighting belongs.
pub(crate) fn place(
    tx: &mut Tx,
    sightings: &[Sighting<'_>],
    heir: Option<&Heir>,
) -> Result<(Vec<Place>, Seen)> {
    let (mut indexes, mut distinct) = (HashMap::new(), Vec::<Sighting<'_>>::new());
    let of_sightings = Vec::from_iter(sightings.iter().map(|sighting| {
        let index = *indexes.entry((sighting.family, sighting.pattern)).or_insert(distinct.len());
        match distinct.get_mut(index) {
            Some(same) => same.add(sighting.letters, sighting.first, sighting.last),
            None => distinct.push(*sighting),
        }
        index
    }));
    let ids = Vec::from_iter(distinct.iter().map(Sighting::id));
    let known = sql!(
        "SELECT id, cause FROM fingerprints WHERE kind <> 'overflow' AND id IN ?",
        Sql::list(ids.iter().copied())
    );
    let known = HashMap::<i64, String>::from_iter(tx.all(&known)?);
    let (mut fingerprints, mut new) = (ids.clone(), BTreeMap::<_, Vec<_>>::new());
    (0..ids.len())
        .filter(|index| !known.contains_key(&ids[*index]))
        .for_each(|index| new.entry(distinct[index].family).or_default().push(index));
    let mut causes = known;
    if !new.is_empty() {
        for (family, indexes) in new {
            let sightings = Vec::from_iter(indexes.iter().map(|index| (ids[*index], &distinct[*index])));
            let placed = Members::read(tx, family, heir)?.admit(tx, &sightings)?;
            indexes.into_iter().zip(placed).for_each(|(index, id)| fingerprints[index] = id);
        }
        // Anew, since the learner may have merged the causes of known ones.
        let used = Sql::list(std::collections::BTreeSet::from_iter(fingerprints.iter().copied()));
        causes = HashMap::from_iter(tx.all(&sql!("SELECT id, cause FROM fingerprints WHERE id IN ?", used))?);
    }
    let causes = HashMap::<_, Rc<str>>::from_iter(causes.into_iter().map(|(id, cause)| (id, cause.into())));
    let places =
        Vec::from_iter(fingerprints.iter().map(|id| (*id, causes.get(id).cloned().unwrap_or_default())));
    let mut seen = BTreeMap::new();
    for ((_, cause), Sighting { first, last, .. }) in places.iter().zip(&distinct) {
        let times = seen.entry(Rc::clone(cause)).or_insert((*first, *last));
        *times = (times.0.min(*first), times.1.max(*last));
    }

    Ok((of_sightings.into_iter().map(|index| places[index].clone()).collect(), Seen(seen)))
}
