//! Waiting on a condition.

use std::thread;
use std::time::{Duration, Instant};

/// How long [`wait_until`] waits. Only a failing test pays it, so it allows for a very busy machine.
pub const DEADLINE: Duration = Duration::from_secs(300);

/// Calls `probe` until it gives a value, and panics naming `what` after [`DEADLINE`].
#[track_caller]
pub fn wait_until<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    wait_within(DEADLINE, what, probe)
}

/// [`wait_until`] with another limit, for bulk work or where the time is itself the promise.
#[track_caller]
pub fn wait_within<T>(limit: Duration, what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    let mut pause = Duration::from_millis(5);
    loop {
        let asked = Instant::now();
        if let Some(value) = probe() {
            return value;
        }
        assert!(start.elapsed() < limit, "gave up after {limit:?} waiting for: {what}");
        // A probe may start a process, which must not starve what it is waiting for.
        thread::sleep(pause.max((3 * asked.elapsed()).min(Duration::from_millis(700))));
        pause = (pause * 2).min(Duration::from_millis(100));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "waiting for: the impossible")]
    fn a_missed_deadline_names_what_was_awaited() {
        wait_within(Duration::from_millis(20), "the impossible", || None::<()>);
    }
}
