use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;

/// The system's time, until a test sets another. It then stands still between moves, for the database too.
#[derive(Clone, Debug, Default)]
pub struct Clock(Arc<Mutex<Option<Timestamp>>>);

impl Clock {
    pub fn now(&self) -> Timestamp {
        self.fixed().unwrap_or_else(Timestamp::now)
    }

    /// For waits, which a change of the system's time must not shorten.
    pub fn instant(&self) -> Instant {
        static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
        self.fixed().map_or_else(Instant::now, |now| *EPOCH + now.as_duration().unsigned_abs())
    }

    pub fn set(&self, now: Timestamp) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(now);
    }

    pub fn advance(&self, by: Duration) {
        self.set(self.now() + by);
    }

    pub(crate) fn fixed(&self) -> Option<Timestamp> {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
