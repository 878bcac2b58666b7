use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use crate::{Timestamp, lock};

/// What is wrong with a running consumer, for a readiness check or an alert. Clones share one state.
///
/// Each problem is also logged when it begins and ends, and counted in the gauge `restante_problems`.
#[derive(Clone, Debug, Default)]
pub struct Health(Arc<Board>);

#[derive(Debug, Default)]
struct Board {
    alarms: AtomicU64,
    problems: Mutex<BTreeMap<u64, Problem>>,
    latest: Mutex<Option<(Problem, Timestamp)>>,
}

/// One thing that is wrong now.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// What sort of thing.
    pub trouble: Trouble,
    /// The partition, place or source that it concerns.
    pub subject: String,
    /// The latest error.
    pub reason: String,
    /// When it began.
    pub since: Timestamp,
}

/// The sorts of [`Problem`]. Each ends by itself when its reason is gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Trouble {
    /// No place takes a letter, so a partition's position stands still.
    Stalled,
    /// The handler reports [`Kind::Unavailable`](crate::Kind::Unavailable).
    Outage,
    /// The latest letters went to a fallback, because the first place refused them.
    Fallback,
    /// Letters wait in the spool.
    Spooled,
    /// The source cannot be read.
    Source,
}

impl Trouble {
    fn name(self) -> &'static str {
        match self {
            Self::Stalled => "stalled",
            Self::Outage => "outage",
            Self::Fallback => "fallback",
            Self::Spooled => "spooled",
            Self::Source => "source",
        }
    }

    fn gauge(self) -> metrics::Gauge {
        metrics::gauge!("restante_problems", "trouble" => self.name())
    }
}

impl Health {
    /// Whether there is no problem.
    pub fn is_ok(&self) -> bool {
        lock(&self.0.problems).is_empty()
    }

    /// The problems of this moment.
    pub fn problems(&self) -> Vec<Problem> {
        lock(&self.0.problems).values().cloned().collect()
    }

    /// The problem that was raised last, and when, even if it is over.
    pub fn last_problem(&self) -> Option<(Problem, Timestamp)> {
        lock(&self.0.latest).clone()
    }

    /// A switch for one problem, for a source or a sink to report through. It starts off.
    pub fn alarm(&self, trouble: Trouble, subject: impl Into<String>) -> Alarm {
        let id = self.0.alarms.fetch_add(1, Ordering::Relaxed);
        Alarm { health: self.clone(), id, trouble, subject: subject.into() }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}): {}", self.subject, self.trouble.name(), self.reason)
    }
}

/// Turns one [`Problem`] on and off. Dropping it turns the problem off.
#[derive(Debug)]
pub struct Alarm {
    health: Health,
    id: u64,
    trouble: Trouble,
    subject: String,
}

impl Alarm {
    /// Begins the problem, or renews its reason.
    pub fn raise(&self, reason: impl fmt::Display) {
        let reason = reason.to_string();
        let mut problems = lock(&self.health.0.problems);
        if let Some(problem) = problems.get_mut(&self.id) {
            problem.reason = reason;
            *lock(&self.health.0.latest) = Some((problem.clone(), Timestamp::now()));
            return;
        }
        let (trouble, subject) = (self.trouble, self.subject.clone());
        let problem = Problem { trouble, subject, reason, since: Timestamp::now() };
        problems.insert(self.id, problem.clone());
        *lock(&self.health.0.latest) = Some((problem.clone(), problem.since));
        drop(problems);
        trouble.gauge().increment(1);
        tracing::error!("{problem}");
    }

    /// Ends the problem.
    pub fn clear(&self) {
        if self.remove() {
            tracing::info!("{} ({}): over", self.subject, self.trouble.name());
        }
    }

    /// Takes the problem off the board without saying that it is over.
    pub(crate) fn remove(&self) -> bool {
        let removed = lock(&self.health.0.problems).remove(&self.id);
        removed.inspect(|problem| problem.trouble.gauge().decrement(1)).is_some()
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        self.remove();
    }
}
