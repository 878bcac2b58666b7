use std::fmt::Display;
use std::time::{Duration, Instant};

/// Reports a lasting trouble when it begins, once a minute, and when it ends.
#[derive(Default)]
pub struct Trouble {
    began: Option<Instant>,
    said: Option<Instant>,
}

impl Trouble {
    /// Returns how long it has lasted.
    pub fn report(&mut self, what: impl Display) -> Duration {
        if self.said.is_none_or(|said| said.elapsed() >= Duration::from_secs(60)) {
            tracing::warn!("{what}");
            self.said = Some(Instant::now());
        }
        self.began.get_or_insert_with(Instant::now).elapsed()
    }

    pub fn end(&mut self, what: impl Display) {
        if std::mem::take(self).began.is_some() {
            tracing::info!("{what}");
        }
    }
}
