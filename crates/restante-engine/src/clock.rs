use std::sync::{Arc, Mutex};

use jiff::Timestamp;

use crate::lock;

/// The time: the system's, unless a test has set another.
#[derive(Clone, Debug, Default)]
pub struct Clock(Arc<Mutex<Option<Timestamp>>>);

impl Clock {
    pub fn now(&self) -> Timestamp {
        lock(&self.0).unwrap_or_else(Timestamp::now)
    }

    pub fn set(&self, now: Timestamp) {
        *lock(&self.0) = Some(now);
    }
}
