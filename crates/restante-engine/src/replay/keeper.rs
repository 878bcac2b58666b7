//! Keeps the originals of letters that have no payload or were rewritten, before the broker's retention takes them.

use std::time::Duration;

use restante_core::Letter;

use super::confinement::is_posted;
use super::id;
use super::origin::{Need, Original};
use super::plan::Plan;
use super::replayer::Replayer;
use super::source::Source;
use super::targets::Targets;
use crate::supervisor::{Next, Service};
use crate::{Result, Stop};

const PAUSE: Duration = Duration::from_secs(2);

pub(crate) struct Keeper<'a>(pub(crate) Replayer<'a>);

impl<'a> Service<'a> for Keeper<'a> {
    fn step(&mut self, stop: &Stop) -> Result<Next<'a>> {
        let replayer @ Replayer { ledger, dialects, intake, pipelines, .. } = self.0;
        if replayer.brokers.require().is_err() {
            return Ok(Next::Done);
        }
        let Some(uncompared) = ledger.originals().uncompared()? else { return Ok(Next::After(PAUSE)) };
        // What a mask redacts must not come back by this way.
        let is_kept = |letter: &&Letter| {
            !is_posted(letter)
                && !intake.masks.redacts(letter)
                && (letter.incomplete.is_some() || !pipelines.contains_key(&letter.consumer))
        };
        let need = Need { original: true, newer: false };
        let letters = Vec::from_iter(uncompared.letters.iter().filter(is_kept).map(|letter| (letter, need)));
        let mut source = Source::new(replayer, &Plan::new(replayer.settings))?;
        source.pass.add(ledger, dialects, &letters)?;
        if !source.pass.read(
            (ledger, dialects),
            &mut Targets::new(replayer),
            Duration::ZERO,
            &mut |_, _| !stop.is_set(),
        )? {
            return Ok(Next::NOW);
        }
        let (mut originals, mut bytes) = (Vec::new(), 0);
        for (letter, _) in letters {
            if let Original::Other(record) = source.original(letter)? {
                bytes += record.size();
                originals.push((id(letter), record));
            }
            if bytes >= 16 << 20 {
                bytes = 0;
                ledger.originals().keep(std::mem::take(&mut originals))?;
            }
        }
        ledger.originals().keep(originals)?;
        // A crash before this only has them compared again.
        ledger.originals().pass(&uncompared)?;
        Ok(Next::After(PAUSE / 10))
    }
}
