//! Waiting out `Kind::Unavailable` in one lane.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::time::Instant;

use crate::{Alarm, lock};

const FIRST_PROBE: Duration = Duration::from_millis(500);
const SLOWEST_PROBE: Duration = Duration::from_secs(10);
/// The slowest probe less its jitter. However many records probe at once, letters come no faster.
const LETTER_PACE: Duration = Duration::from_secs(8);
/// With nobody probing for this long, the next failure is a new outage.
const LAPSE: Duration = Duration::from_secs(30);

pub(super) struct Outage {
    limit: Duration,
    alarm: Alarm,
    /// Cleared by a success, without the lock.
    unbroken: AtomicBool,
    state: Mutex<State>,
}

struct State {
    began: Instant,
    last_wait_ended: Instant,
    last_letter: Option<Instant>,
    waiting: usize,
}

/// One job's wait. The alarm is on while there is any.
pub(super) struct OutageWait<'a> {
    outage: &'a Outage,
    began: Instant,
}

impl Outage {
    pub(super) fn new(limit: Duration, alarm: Alarm) -> Self {
        let now = Instant::now();
        let state = State { began: now, last_wait_ended: now, last_letter: None, waiting: 0 };
        Self { limit, alarm, unbroken: AtomicBool::new(false), state: Mutex::new(state) }
    }

    pub(super) fn note_success(&self) {
        if self.unbroken.load(Ordering::Relaxed) {
            self.unbroken.store(false, Ordering::Relaxed);
        }
    }

    pub(super) fn outage_wait(&self) -> OutageWait<'_> {
        let mut state = lock(&self.state);
        if state.waiting == 0 && state.last_wait_ended.elapsed() > LAPSE {
            self.note_success();
        }
        state.waiting += 1;
        OutageWait { outage: self, began: Instant::now() }
    }
}

impl OutageWait<'_> {
    /// The lane is winding down, which does not mean that the outage is over.
    pub(super) fn abandon(&self) {
        self.outage.alarm.remove();
    }

    /// The wait before the next probe, or `None` if one record is to become a letter.
    pub(super) fn after(&self, reason: &str) -> Option<Duration> {
        let (outage, now) = (self.outage, Instant::now());
        outage.alarm.raise(reason);
        let mut state = lock(&outage.state);
        if !outage.unbroken.swap(true, Ordering::Relaxed) {
            state.began = now;
        }
        // The job's own wait counts too: a record that always looks like an outage must end while others succeed.
        let age = now - state.began.min(self.began);
        if age >= outage.limit && state.last_letter.is_none_or(|last| now - last >= LETTER_PACE) {
            state.last_letter = Some(now);
            return None;
        }
        Some(age.clamp(FIRST_PROBE, SLOWEST_PROBE).mul_f64(1.0 - 0.2 * fastrand::f64()))
    }
}

impl Drop for OutageWait<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.outage.state);
        state.waiting -= 1;
        state.last_wait_ended = Instant::now();
        if state.waiting == 0 {
            self.outage.alarm.clear();
        }
    }
}
