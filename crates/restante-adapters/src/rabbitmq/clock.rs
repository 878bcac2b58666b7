//! A queue has no offsets, so the time stands in: 64 to the millisecond.

use restante_core::Timestamp;

pub(super) const SECOND: i64 = 64_000;

pub(super) fn now() -> i64 {
    Timestamp::now().as_millisecond() * (SECOND / 1000)
}

/// Gives no offset twice.
#[derive(Default)]
pub(super) struct Counter(pub(super) i64);

impl Counter {
    pub(super) fn next(&mut self) -> i64 {
        self.0 = now().max(self.0 + 1);
        self.0
    }
}
