//! Making a preview: every letter is prepared as the job would prepare it, and nothing is sent.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZeroU32;

use restante_core::{Letter, State};
use restante_ledger::{Lease, NewJob, Query};

use super::id;
use super::origin::Progress;
use super::plan::Plan;
use super::prepare::{MAX_SIBLINGS, Preparer};
use super::preview::{Preview, Selection};
use super::replayer::Replayer;
use super::tally::Tally;
use crate::{Error, Result};

impl Replayer<'_> {
    /// Two previews of the same letters with the same `token`, such as one and its confirmation, share one pass over
    /// the origin.
    pub fn preview(
        &self,
        query: Query,
        mut plan: Plan,
        token: &str,
        progress: Progress<'_>,
    ) -> Result<Preview> {
        if plan.as_stored && plan.from_origin {
            return Err(Error::Usage(
                "a replay sends letters as stored or from their origin, not both".into(),
            ));
        }
        if let Some(risk) = plan.skip.intersection(&plan.accept).next() {
            return Err(Error::Usage(format!("the risk {risk} can be skipped or accepted, not both")));
        }
        let query = query.in_states(&[State::Open, State::Parked]).unchanged_since(self.ledger.version()?);
        let mut preparer = Preparer::new(*self, &plan)?;
        let mut tally = Tally::new(*self, &plan);
        let (name, needs_origin) = self.index(&mut preparer, &mut tally, &query)?;
        let pass = format!("{token} {name}");
        if needs_origin {
            self.survey(&mut preparer, &query, &pass, progress)?;
            self.tally_rest(&mut preparer, &mut tally, &query)?;
        }
        let (found, skipped, causes) = tally.finish(&mut preparer.targets)?;
        plan.fix.schema_ids = preparer.fixer.schema_ids();
        if plan.usual_canary {
            plan.canary = plan.canary.max(NonZeroU32::new(causes.try_into().unwrap_or(u32::MAX)));
        }
        self.passes.keep(&pass, preparer.source.pass);
        Ok(Preview { selection: Selection { query, skipped, pass }, plan, found })
    }

    /// Adds letters to the pass, and tallies at once those that it can tell nothing about. Returns a name for the
    /// letters, and whether any is left to tally.
    fn index(
        &self,
        preparer: &mut Preparer<'_>,
        tally: &mut Tally<'_>,
        query: &Query,
    ) -> Result<(u64, bool)> {
        let (mut name, mut needs_origin) = (DefaultHasher::new(), false);
        self.ledger.letters().scan_to_send(query, |letters| {
            letters.iter().for_each(|letter| (id(letter), preparer.need(letter)).hash(&mut name));
            let (waiting, ready): (Vec<_>, _) =
                letters.into_iter().partition(|letter| preparer.depends_on_origin(letter));
            needs_origin |= !waiting.is_empty();
            preparer.index(&waiting)?;
            tally.add(preparer, ready)
        })?;
        Ok((name.finish(), needs_origin))
    }

    fn tally_rest(&self, preparer: &mut Preparer<'_>, tally: &mut Tally<'_>, query: &Query) -> Result<()> {
        let mut held = Vec::new();
        self.ledger.letters().scan_to_send(query, |letters| {
            // The last origin record's letters may go on in the next page.
            held.extend(letters.into_iter().filter(|letter| preparer.depends_on_origin(letter)));
            let place = |letter: &Letter| id(letter).place();
            let last = held
                .iter()
                .rposition(|letter| Some(place(letter)) != held.last().map(place))
                .map_or(0, |index| index + 1);
            let rest = held.split_off(last.max(held.len().saturating_sub(MAX_SIBLINGS)));
            tally.add(preparer, std::mem::replace(&mut held, rest))
        })?;
        tally.add(preparer, held)
    }

    /// Makes the pass, or goes on with the one that was kept under this name.
    fn survey(
        &self,
        preparer: &mut Preparer<'_>,
        query: &Query,
        name: &str,
        progress: Progress<'_>,
    ) -> Result<()> {
        if let Some(kept) = self.passes.take(name) {
            preparer.source.pass = kept;
        }
        if !preparer.read_origin(progress)? {
            return Err(Error::Failed("the preview was stopped".into()));
        }
        // Letters whose originals are gone come first, and only later ones may show that their consumer rewrites.
        if preparer.source.pass.is_mixed() {
            self.ledger.letters().scan_to_send(query, |letters| {
                letters.iter().try_for_each(|letter| {
                    preparer
                        .need(letter)
                        .original
                        .then(|| preparer.source.original(letter))
                        .transpose()
                        .map(drop)
                })
            })?;
        }
        Ok(())
    }

    /// Claims the previewed letters that are still as they were, and accepts the risks that the plan does not skip.
    /// Returns nothing if no letter is left.
    pub fn start(&self, preview: &Preview, actor: &str, reason: Option<&str>) -> Result<Option<Lease>> {
        let mut plan = preview.plan.clone();
        plan.accept.extend(preview.unaccepted(&[]));
        let skipped = preview
            .found
            .risks
            .keys()
            .filter(|risk| plan.skip.contains(risk))
            .map(|risk| format!("skipped {risk}"));
        let risks = plan.accept.iter().map(|risk| format!("accepted {risk}")).chain(skipped);
        let summary =
            Vec::from_iter(reason.map(String::from).into_iter().chain(plan.in_words()).chain(risks));
        let Selection { query, skipped, pass } = &preview.selection;
        let lease = self.ledger.replays().claim(&NewJob {
            query,
            previewed: preview.found.letters,
            skipped,
            actor,
            reason,
            plan: serde_json::to_value(&plan).map_err(|error| Error::Failed(error.to_string()))?,
            summary: Some(summary.join("; ")).filter(|summary| !summary.is_empty()),
        })?;
        if let Some((lease, pass)) = lease.as_ref().zip(self.passes.take(pass)) {
            self.passes.keep(&lease.job, pass);
        }
        Ok(lease)
    }
}
