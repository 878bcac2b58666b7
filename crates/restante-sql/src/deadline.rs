//! A limit on the time that one thread's reads may take together.

use std::cell::Cell;
use std::time::{Duration, Instant};

thread_local! {
    static DEADLINE: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Runs `work`, whose reads fail with [`Error::TooSlow`](crate::Error::TooSlow) once `limit` has gone by.
/// Writes are never cut short.
pub fn reading_within<T>(limit: Option<Duration>, work: impl FnOnce() -> T) -> T {
    /// Also on a panic, since the thread may be a pool's.
    struct Restore(Option<Instant>);
    impl Drop for Restore {
        fn drop(&mut self) {
            DEADLINE.set(self.0);
        }
    }
    let _restore = Restore(DEADLINE.replace(limit.and_then(|limit| Instant::now().checked_add(limit))));
    work()
}

/// Tells our own timeout from an administrator's, after which the same work may succeed.
pub(crate) fn has_passed() -> bool {
    DEADLINE.get().is_some_and(|at| at <= Instant::now() + Duration::from_millis(1))
}

pub(crate) fn current() -> Option<Instant> {
    DEADLINE.get()
}

/// For work between statements.
pub fn check_deadline() -> crate::Result<()> {
    if has_passed() { Err(crate::Error::TooSlow) } else { Ok(()) }
}
