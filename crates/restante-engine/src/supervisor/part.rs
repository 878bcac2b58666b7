use std::time::Duration;

use restante_ledger::Leases;

use crate::{Result, Stop};

/// Lasting work, a step at a time. It neither loops nor sleeps, so a test can take its steps.
pub trait Service<'a> {
    /// A long step ends early when `stop` is set.
    fn step(&mut self, stop: &Stop) -> Result<Next<'a>>;
}

pub enum Next<'a> {
    After(Duration),
    /// Runs this on a thread of its own, and steps on.
    Beside(Box<dyn FnOnce(&Stop) + Send + 'a>),
    Done,
}

impl Next<'_> {
    pub const NOW: Self = Self::After(Duration::ZERO);
}

/// What follows a panic, or an error that will not pass by itself. One that may pass is always waited out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnFailure {
    /// Such an error is waited out too, since it concerns one topic, group or store. After a panic the part restarts.
    Wait,
    /// Unless the settings are at fault, which ends every part.
    Restart,
    End,
    EndAll,
}

/// A service, and how to keep it running.
pub struct Part<'a> {
    /// What it does, as in "collecting waits".
    pub(super) name: String,
    pub(super) start: Box<dyn Fn() -> Box<dyn Service<'a> + 'a> + Send + Sync + 'a>,
    pub(super) on_failure: OnFailure,
    pub(super) retry_after: Duration,
    pub(super) leader: Option<(Leases<'a>, &'static str)>,
}

impl<'a> Part<'a> {
    pub fn new<S: Service<'a> + 'a>(
        name: impl Into<String>,
        start: impl Fn() -> S + Send + Sync + 'a,
    ) -> Self {
        let (on_failure, retry_after) = (OnFailure::Wait, Duration::from_secs(1));
        Self {
            name: name.into(),
            start: Box::new(move || Box::new(start())),
            on_failure,
            retry_after,
            leader: None,
        }
    }

    /// For a step that gives the wait before the next, with the state that it keeps between them.
    pub fn repeating<T: Default + 'a>(
        name: impl Into<String>,
        step: impl Fn(&mut T, &Stop) -> Result<Duration> + Copy + Send + Sync + 'a,
    ) -> Self {
        Self::new(name, move || Repeating(T::default(), step))
    }

    #[must_use]
    pub fn on_failure(self, on_failure: OnFailure) -> Self {
        Self { on_failure, ..self }
    }

    #[must_use]
    pub fn retry_after(self, retry_after: Duration) -> Self {
        Self { retry_after, ..self }
    }

    /// Runs only while this process holds the lease of this name. A frozen process can overlap with its successor
    /// for a moment, so the work must be safe to do twice.
    #[must_use]
    pub fn on_leader(self, leases: Leases<'a>, name: &'static str) -> Self {
        Self { leader: Some((leases, name)), ..self }
    }
}

struct Repeating<T, F>(T, F);

impl<'a, T, F: Fn(&mut T, &Stop) -> Result<Duration>> Service<'a> for Repeating<T, F> {
    fn step(&mut self, stop: &Stop) -> Result<Next<'a>> {
        self.1(&mut self.0, stop).map(Next::After)
    }
}
