//! A bound on the connections to one database.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::{Error, Result};

/// More than the server's requests can take at once, so that they cannot keep a lease from being renewed.
pub(crate) const MOST_CONNECTIONS: usize = 32;

pub(crate) struct Pool<C> {
    state: Mutex<State<C>>,
    returned: Condvar,
    most: usize,
    patience: Duration,
}

struct State<C> {
    idle: Vec<C>,
    lent: usize,
}

/// The right to one connection, until it is dropped.
pub(crate) struct Slot<'a, C>(&'a Pool<C>);

impl<C> Pool<C> {
    pub(crate) fn new(first: C, most: usize, patience: Duration) -> Self {
        Self {
            state: Mutex::new(State { idle: vec![first], lent: 0 }),
            returned: Condvar::new(),
            most,
            patience,
        }
    }

    /// With no idle connection, the caller makes one.
    pub(crate) fn take(&self) -> Result<(Slot<'_, C>, Option<C>)> {
        let waited =
            self.returned.wait_timeout_while(self.state(), self.patience, |state| state.lent == self.most);
        let (mut state, waited) = waited.unwrap_or_else(PoisonError::into_inner);
        if waited.timed_out() {
            return Err(Error::Unavailable(format!("all of its {} connections are busy", self.most)));
        }
        state.lent += 1;
        Ok((Slot(self), state.idle.pop()))
    }

    fn state(&self) -> MutexGuard<'_, State<C>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<C> Slot<'_, C> {
    pub(crate) fn keep(self, connection: C) {
        self.0.state().idle.push(connection);
    }
}

impl<C> Drop for Slot<'_, C> {
    fn drop(&mut self) {
        self.0.state().lent -= 1;
        self.0.returned.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_the_bound_a_caller_is_refused_until_a_connection_is_back_or_closed() {
        let pool = Pool::new("first", 2, Duration::ZERO);
        let ((kept, first), (closed, second)) = (pool.take().unwrap(), pool.take().unwrap());
        assert_eq!((first, second), (Some("first"), None));
        assert!(matches!(pool.take(), Err(Error::Unavailable(_))));
        kept.keep("first");
        drop(closed);
        assert_eq!([pool.take().unwrap(), pool.take().unwrap()].map(|(_, idle)| idle), [Some("first"), None]);
    }

    #[test]
    fn a_caller_that_waits_gets_the_next_connection() {
        let pool = Pool::new("only", 1, Duration::from_secs(600));
        let (slot, _) = pool.take().unwrap();
        std::thread::scope(|scope| {
            let waiting = scope.spawn(|| pool.take().unwrap().1);
            slot.keep("only");
            assert_eq!(waiting.join().unwrap(), Some("only"));
        });
    }
}
