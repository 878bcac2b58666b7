//! Keeping a job's lease, and with it the right to go on sending a batch that the broker is slow to take.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use restante_core::lock;
use restante_ledger::{Delay, Lease, Ledger};

use crate::Stop;

/// Shared by the thread that sends and the one that renews, so that a ledger that hangs cannot prolong a send.
#[derive(Default)]
pub(crate) struct Renewal(Mutex<Option<Send>>);

struct Send {
    delay: Delay,
    /// When the last write began by which the ledger gave the send another term.
    granted: Instant,
}

impl Renewal {
    pub(super) fn keep(&self, ledger: &Ledger, lease: &Lease, done: &Stop) {
        let (mut renewed, mut was_slow) = (Instant::now(), false);
        while !done.wait(Duration::from_millis(50)) {
            let delay = lock(&self.0).as_ref().map(|send| send.delay);
            let is_slow = delay.is_some_and(|delay| delay.is_slow);
            if renewed.elapsed() < Lease::RENEWAL && (was_slow || !is_slow) {
                continue;
            }
            (renewed, was_slow) = (Instant::now(), is_slow);
            // A lost lease shows at the worker's next write.
            match delay {
                None => drop(ledger.replays().renew(lease)),
                Some(delay) if ledger.batches().prolong(lease, delay).is_ok() => {
                    lock(&self.0).iter_mut().for_each(|send| send.granted = send.granted.max(renewed));
                }
                Some(_) => {}
            }
        }
    }

    pub(super) fn begin_send(&self, granted: Instant) {
        *lock(&self.0) = Some(Send { delay: Delay::default(), granted });
    }

    /// Returns whether the send may go on. Once its term is over, another process may read the targets back.
    pub(super) fn report(&self, delay: Delay) -> bool {
        lock(&self.0).as_mut().is_some_and(|send| {
            send.delay = delay;
            send.granted.elapsed() < Lease::TERM
        })
    }

    /// Returns how long the send has outlasted its term.
    pub(super) fn end_send(&self) -> Duration {
        lock(&self.0).take().map_or(Duration::ZERO, |send| send.granted.elapsed().saturating_sub(Lease::TERM))
    }
}
