//! Giving a marked batch to its target, and waiting for every answer as long as the target works on them.

use std::time::{Duration, Instant};

use restante_adapters::Trouble;
use restante_adapters::target::{Outgoing, Sent, Target, Waiting};
use restante_ledger::{Delay, JobStatus, Ledger};

use super::renewal::Renewal;
use super::worker::{MARGIN, PATIENCE, Worker};
use crate::{Result, Stop};

/// A target that is silent this long may hold requests unread.
const SLOW: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub(super) struct Transmitter<'a> {
    ledger: &'a Ledger,
    job: &'a str,
    renewal: &'a Renewal,
    stop: &'a Stop,
}

pub(super) struct Transmitted {
    pub(super) sent: Result<Sent>,
    pub(super) was_slow: bool,
    /// Whether records may have left after a successor had looked for them.
    pub(super) was_late: bool,
}

impl<'a> Transmitter<'a> {
    pub(super) fn of<'w: 'a>(worker: &Worker<'w>, stop: &'a Stop) -> Self {
        Self { ledger: worker.ledger, job: &worker.lease.job, renewal: worker.renewal, stop }
    }

    pub(super) fn send(
        self,
        target: &mut dyn Target,
        outgoing: &[Outgoing],
        granted: Instant,
    ) -> Transmitted {
        let Self { ledger, job, renewal, stop } = self;
        let (mut was_slow, mut trouble, stops_cleanly) =
            (false, Trouble::default(), target.abilities().stops_cleanly);
        renewal.begin_send(granted);
        let sent = target.send(outgoing, &mut |Waiting { silent_for, throttled_for }| {
            if silent_for >= SLOW {
                trouble.report(format_args!("replay {job} waits: its target does not answer"));
            }
            let is_slow = silent_for >= SLOW || !throttled_for.is_zero();
            was_slow |= is_slow;
            let is_interrupted = || {
                stop.is_set() || ledger.replays().get(job).is_ok_and(|job| job.status != JobStatus::Running)
            };
            let patience = if stop.is_set() { 2 * SLOW } else { PATIENCE };
            renewal.report(Delay { is_slow, throttled_for })
                && silent_for < patience
                && !(stops_cleanly && is_interrupted())
        });
        was_slow |= sent.as_ref().is_ok_and(|sent| !sent.throttled_for.is_zero());
        Transmitted { sent, was_slow, was_late: renewal.end_send() >= MARGIN }
    }
}
