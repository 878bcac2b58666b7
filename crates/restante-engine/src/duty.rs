//! Work that one instance at a time does.

use std::time::{Duration, Instant};

use restante_ledger::SILENCE;

use crate::{Office, Stop};

const RENEWAL: Duration = Duration::from_secs(2);

impl Office {
    /// Runs `work` whenever this process holds the duty, and stops it when that ends. A frozen process can overlap
    /// with its successor for a moment, so the work must be safe to do twice.
    pub(crate) fn on_duty(&self, duty: &str, stop: &Stop, work: impl Fn(&Stop) + Sync) {
        while !stop.is_set() {
            // The work's own loop, or the collector, tells of a ledger that is away.
            if self.ledger.leases().lead(duty).unwrap_or(false) {
                Stop::beside(&work, || self.keep_holding(duty, stop));
            }
            stop.wait(RENEWAL);
        }
    }

    fn keep_holding(&self, duty: &str, stop: &Stop) {
        let mut held = Instant::now();
        while !stop.wait(RENEWAL) && held.elapsed() < SILENCE {
            match self.ledger.leases().lead(duty) {
                Ok(true) => held = Instant::now(),
                Ok(false) => return,
                Err(_) => {}
            }
        }
    }
}
