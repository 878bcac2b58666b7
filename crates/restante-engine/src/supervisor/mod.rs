//! The one loop. The supervisor owns the threads, waits, leader leases, restarts and health of all lasting work.

mod health;
mod part;
#[cfg(test)]
mod tests;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

pub use health::{FailedPart, LastError, PartHealth};
use jiff::Timestamp;
pub use part::{Next, OnFailure, Part, Service};
use restante_adapters::Trouble;
use restante_ledger::{Leases, SILENCE};

use crate::{Error, Result, Stop};

const RENEWAL: Duration = Duration::from_secs(2);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(60);
/// A panic's own message may quote a record.
const PANICKED: &str = "it panicked; the log has the details";

pub struct Supervisor {
    health: PartHealth,
    first_back_off: Duration,
}

impl Supervisor {
    pub fn new(health: &PartHealth) -> Self {
        Self { health: health.clone(), first_back_off: Duration::from_secs(1) }
    }

    /// Runs each part on a thread of its own, until all are done or `stop` is set. Returns the first error that
    /// has ended one.
    pub fn run(&self, parts: &[Part<'_>], stop: &Stop) -> Result<()> {
        let keep = |part: &Part<'_>| {
            let kept = match part.leader {
                Some((leases, name)) => self.keep_while_leader(part, leases, name, stop),
                None => self.keep(part, stop),
            };
            kept.inspect_err(|_| {
                if part.on_failure != OnFailure::End {
                    stop.set()
                }
            })
        };
        thread::scope(|scope| {
            let threads = Vec::from_iter(parts.iter().map(|part| scope.spawn(move || keep(part))));
            let ends = Vec::from_iter(threads.into_iter().map(|thread| thread.join()));
            ends.into_iter().try_for_each(|end| end.unwrap_or_else(|panic| resume_unwind(panic)))
        })
    }

    fn keep_while_leader(&self, part: &Part<'_>, leases: Leases<'_>, name: &str, stop: &Stop) -> Result<()> {
        let hold = |ended: &Stop, done: &Stop| {
            let mut held = Instant::now();
            while !stop.wait(RENEWAL) && !done.is_set() && held.elapsed() < SILENCE {
                match leases.lead(name) {
                    Ok(true) => held = Instant::now(),
                    Ok(false) => break,
                    Err(_) => {}
                }
            }
            ended.set();
        };
        while !stop.is_set() {
            // The collector tells of a ledger that is away.
            if leases.lead(name).unwrap_or(false) {
                let ended = Stop::default();
                Stop::beside(|done| hold(&ended, done), || self.keep(part, &ended))?;
            }
            stop.wait(RENEWAL);
        }
        Ok(())
    }

    fn keep(&self, part: &Part<'_>, stop: &Stop) -> Result<()> {
        let mut back_off = self.first_back_off;
        // Around the restarts, so that what a part runs beside itself outlasts them.
        thread::scope(|scope| {
            loop {
                let began = Instant::now();
                let ended = catch_unwind(AssertUnwindSafe(|| self.take_steps(part, scope, stop)));
                self.health.note_end(&part.name);
                let failure = match ended {
                    Ok(Ok(())) => return Ok(()),
                    Ok(Err(error)) => error,
                    Err(_) => Error::Failed(PANICKED.into()),
                };
                if matches!(part.on_failure, OnFailure::End | OnFailure::EndAll) || failure.is_of_settings() {
                    return Err(failure);
                }
                if began.elapsed() > LONGEST_BACK_OFF {
                    back_off = self.first_back_off;
                }
                self.note_failure(part, &failure.to_string(), back_off);
                if stop.wait(back_off) {
                    return Ok(());
                }
                back_off = (2 * back_off).min(LONGEST_BACK_OFF);
            }
        })
    }

    fn take_steps<'s, 'a: 's>(
        &'s self,
        part: &'s Part<'a>,
        scope: &'s Scope<'s, '_>,
        stop: &'s Stop,
    ) -> Result<()> {
        let (mut service, mut trouble) = ((part.start)(), Trouble::default());
        while !stop.is_set() {
            let next = match service.step(stop) {
                Ok(next) => next,
                Err(error) if error.may_pass() || part.on_failure == OnFailure::Wait => {
                    trouble.report(format_args!("{} waits: {error}", part.name));
                    self.health.note_step(&part.name, Some(error.to_string()));
                    stop.wait(part.retry_after);
                    continue;
                }
                Err(error) => return Err(error),
            };
            trouble.end(format_args!("{} has resumed", part.name));
            self.health.note_step(&part.name, None);
            match next {
                Next::After(wait) => _ = stop.wait(wait),
                Next::Beside(task) => {
                    let task = move || catch_unwind(AssertUnwindSafe(|| task(stop)));
                    scope.spawn(move || {
                        task().unwrap_or_else(|_| self.note_failure(part, PANICKED, Duration::ZERO))
                    });
                }
                Next::Done => break,
            }
        }
        Ok(())
    }

    fn note_failure(&self, part: &Part<'_>, reason: &str, back_off: Duration) {
        let now = Timestamp::now();
        self.health.note(&part.name, reason.into(), now, now + back_off);
        tracing::error!(
            "{} has failed, and is started again in {} s: {reason}",
            part.name,
            back_off.as_secs()
        );
    }
}
