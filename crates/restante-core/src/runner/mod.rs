//! The one runner.
//!
//! A source pushes chunks of records into a lane. The lane's task (`lane`) hands them out in the policy's order
//! (`schedule`) as jobs, which call the handler (`call`) until each record is handled or given up (`work`). A record
//! given up becomes a letter (`letters`), which the lane posts (`post`) to the chain of places (`chain`). Only a job or
//! the post marks a record as finished, and `progress` turns those marks into a position.

mod call;
mod chain;
mod crashes;
pub(crate) mod feed;
mod flag;
mod lane;
mod letters;
mod outage;
mod panics;
mod post;
mod progress;
mod run;
mod schedule;
#[cfg(test)]
mod tests;
mod work;

use std::fmt;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};

use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use self::chain::{Chain, Place};
use self::crashes::CrashGuard;
use self::feed::{Feed, Source};
use self::flag::Flag;
pub(crate) use self::progress::Progress;
use self::run::Run;
use crate::{BoxError, Handler, Health, LetterSink, Order, Policy, Processor, Spool, Totals};

/// Gives a source's records to a handler, and makes letters of those that fail.
///
/// **No loss:** the source's position moves past a record only when it was handled or its letter is durable. The
/// price is that a record can be handled again after a crash, and that the source waits while no place takes a letter.
#[must_use]
pub struct Runner {
    consumer: String,
    policy: Policy,
    processor: Processor,
    health: Health,
    totals: Totals,
    buffer: usize,
    fallbacks: Vec<Place>,
    spool: Option<Spool>,
    copy: Option<Place>,
    crash_guard: Option<(PathBuf, u32)>,
    log_messages: Option<bool>,
}

/// Why a [`Runner`] could not start or go on. No failure of a handler or a sink is one.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct RunError(BoxError);

impl RunError {
    /// The source's own error, if it is of this type.
    pub fn downcast_ref<E: std::error::Error + 'static>(&self) -> Option<&E> {
        self.0.downcast_ref()
    }
}

impl Runner {
    /// A runner whose letters name `consumer` as the one who failed.
    pub fn new(consumer: impl Into<String>) -> Self {
        let program = std::env::current_exe().ok();
        let name = program.and_then(|path| Some(path.file_stem()?.to_string_lossy().into_owned()));
        Self {
            consumer: consumer.into(),
            policy: Policy::default(),
            processor: Processor { name, version: None, host: whoami::hostname().ok() },
            health: Health::default(),
            totals: Totals::default(),
            buffer: 64 << 20,
            fallbacks: Vec::new(),
            spool: None,
            copy: None,
            crash_guard: None,
            log_messages: None,
        }
    }

    /// Order, retries, timeouts and redaction.
    pub fn policy(mut self, policy: Policy) -> Self {
        self.policy = policy;
        self
    }

    /// The program that letters name. Default: the executable's name, and no version.
    pub fn processor(mut self, name: impl Into<String>, version: impl Into<String>) -> Self {
        (self.processor.name, self.processor.version) = (Some(name.into()), Some(version.into()));
        self
    }

    /// Whether the log and [`Health`] give an error's message, which can quote its record, or only its type.
    /// Default: the message, except for an outage under a policy that redacts.
    pub fn log_messages(mut self, log: bool) -> Self {
        self.log_messages = Some(log);
        self
    }

    /// The bytes of records held beyond the finished positions, shared evenly among the lanes. Default: 64 MiB.
    pub fn buffer(mut self, bytes: usize) -> Self {
        self.buffer = bytes;
        self
    }

    /// Adds a place for the letters that all earlier places refuse.
    pub fn fallback(mut self, sink: impl LetterSink) -> Self {
        self.fallbacks.push(Place::new(sink));
        self
    }

    /// Ends the chain of places with a spool.
    pub fn spool(mut self, spool: Spool) -> Self {
        self.spool = Some(spool);
        self
    }

    /// Also offers each letter to `sink`, once. If it fails or falls behind, that is logged and changes nothing.
    pub fn copy_to(mut self, sink: impl LetterSink) -> Self {
        self.copy = Some(Place::new(sink));
        self
    }

    /// Makes a letter of a record that was alone in flight at this many crashes, and at least two.
    ///
    /// Each call of the handler is noted in `file`, which costs two unsynced writes. Records that were in flight at a
    /// crash run one at a time when they come again, while all others wait. The file must outlive the process, and
    /// belong to one consumer.
    pub fn crash_guard(mut self, file: impl Into<PathBuf>, crashes: u32) -> Self {
        self.crash_guard = Some((file.into(), crashes.max(2)));
        self
    }

    /// Reports to handles that outlive the runner, in place of its own.
    pub fn report_to(mut self, health: &Health, totals: &Totals) -> Self {
        (self.health, self.totals) = (health.clone(), totals.clone());
        self
    }

    /// A handle that shows this runner's problems while it runs.
    pub fn health(&self) -> Health {
        self.health.clone()
    }

    /// Runs until the source ends, or until `stop` completes and the source has wound down. `sink` is the first place
    /// for letters.
    ///
    /// It adds a panic hook, once, that takes the backtrace of a handler's panic and then calls the earlier hook.
    pub async fn run(
        self,
        source: impl Source,
        handler: impl Handler,
        sink: impl LetterSink,
        stop: impl Future<Output = ()>,
    ) -> Result<(), RunError> {
        panics::install_hook();
        let run = Arc::new(self.open(Place::new(sink))?);
        // If this future is dropped, a source on a thread of its own must still end.
        let _stop_on_drop = run.stop.set_on_drop();
        let (shared, handler, runtime) = (Arc::clone(&run), Arc::new(handler), Handle::current());
        let start = move |progress, inbox| {
            runtime
                .spawn(lane::run(Arc::clone(&shared), Arc::clone(&handler), progress, inbox))
                .abort_handle()
        };
        let reading = async {
            let mut reading = pin!(source.run(Feed { run: Arc::clone(&run), start: Arc::new(start) }));
            tokio::select! {
                result = &mut reading => return result,
                () = stop => run.stop.set(),
            }
            reading.await
        };
        run.chain.serve_during(reading).await.map_err(RunError)?;
        if !run.stop.is_set() {
            run.chain.drain_at_end().await;
        }
        if let Some(fault) = run.fault.get() {
            return Err(RunError(fault.clone().into()));
        }
        run.crash_guard.iter().for_each(CrashGuard::forget);
        Ok(())
    }

    fn open(self, first: Place) -> Result<Run, RunError> {
        let unusable = |what: &str, path: PathBuf, error| {
            RunError(format!("cannot use {} as {what}: {error}", path.display()).into())
        };
        let spool = self.spool.map(|spool| {
            spool.clone().open(&self.consumer).map_err(|e| unusable("a spool", spool.folder, e))
        });
        let crash_guard = self.crash_guard.map(|(file, crashes)| {
            CrashGuard::open(&file, crashes).map_err(|error| unusable("a crash guard", file, error))
        });
        let permits = match self.policy.order {
            Order::Partition => None,
            Order::Key { concurrency } | Order::None { concurrency } => {
                Some(Semaphore::new(concurrency.clamp(1, Semaphore::MAX_PERMITS)))
            }
        };
        Ok(Run {
            chain: Chain::new(
                &self.consumer,
                &self.health,
                first,
                self.fallbacks,
                spool.transpose()?,
                self.copy,
            ),
            crash_guard: crash_guard.transpose()?,
            consumer: self.consumer,
            health: self.health,
            totals: self.totals,
            buffer: self.buffer,
            lanes: AtomicUsize::new(0),
            stop: Flag::default(),
            tells_outages: self.log_messages.unwrap_or(self.policy.redact.is_none()),
            policy: self.policy,
            processor: self.processor,
            permits,
            log_messages: self.log_messages.unwrap_or(true),
            fault: OnceLock::new(),
        })
    }
}

impl fmt::Debug for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runner")
            .field("consumer", &self.consumer)
            .field("policy", &self.policy)
            .finish_non_exhaustive()
    }
}
