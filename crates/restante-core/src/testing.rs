//! Tests a handler and its policy on the real runner, with no broker and no real waiting.
//!
//! ```
//! use std::time::Duration;
//! use restante_core::{Message, Policy, Record, Retry, handler, testing};
//!
//! let policy = Policy::new().retry(Retry::fixed(2, Duration::from_secs(60)));
//! let bill = handler::json(async |amount: Message<u32>| match *amount {
//!     0 => Err("nothing to bill".into()),
//!     _ => Ok(()),
//! });
//! let report = testing::run(policy, bill, ["7", "0", "seven"].map(Record::new));
//!
//! assert_eq!(report.handled, [Record::new("7")]);
//! assert_eq!(report.letters[0].failure.attempts, Some(3));
//! assert_eq!(report.letters[1].failure.stage.as_deref(), Some("deserialize"));
//! assert_eq!(report.elapsed.as_secs(), 120);
//! ```

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{future, panic, thread};

use tokio::runtime;
use tokio::time::Instant;

use crate::source::{Entry, Feed, Finished, Keep, Source};
use crate::{
    BoxError, Handler, KafkaOrigin, Letter, LetterSink, Origin, Policy, Record, Refusal, Runner, lock,
};

/// What became of the records.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The records that were handled, in the order given.
    pub handled: Vec<Record>,
    /// The letters of the others, in the order given.
    pub letters: Vec<Letter>,
    /// What the handled ones [emitted](crate::Message::emit), each with its topic, in the order given.
    pub emitted: Vec<(String, Record)>,
    /// How long the run would have taken.
    pub elapsed: Duration,
}

/// Runs `records` through `handler`, as partition 0 of the topic `test`, and blocks until each is handled or a letter.
///
/// It has a runtime of its own, whose clock jumps ahead whenever every task waits. A handler that waits for a real
/// socket therefore times out at once: give it a stand-in.
///
/// # Panics
/// If the runner itself fails. A panic of the handler is a failure like any other.
pub fn run(policy: Policy, handler: impl Handler, records: impl IntoIterator<Item = Record>) -> Report {
    let records: Vec<_> = records.into_iter().collect();
    let finished = Arc::<Mutex<Vec<Finished>>>::default();
    let source = Records(records.clone(), Arc::clone(&finished));
    let running = Runner::new("test").policy(policy).run(source, handler, Nowhere, future::pending());
    // On a thread, so that an async test can call this too.
    let outcome = thread::spawn(|| {
        let runtime = runtime::Builder::new_current_thread().enable_all().start_paused(true).build();
        runtime.expect("a runtime for the test").block_on(async {
            let start = Instant::now();
            running.await.map(|()| start.elapsed())
        })
    });
    let elapsed = outcome.join().unwrap_or_else(|payload| panic::resume_unwind(payload));
    let elapsed = elapsed.unwrap_or_else(|error| panic!("{error}"));
    let finished = lock(&finished);
    let failed = BTreeSet::from_iter(
        finished.iter().filter(|one| one.letter().is_some()).map(|one| one.entry().position),
    );
    Report {
        handled: (0..)
            .zip(records)
            .filter(|(offset, _)| !failed.contains(offset))
            .map(|(_, record)| record)
            .collect(),
        letters: finished.iter().filter_map(Finished::letter).cloned().collect(),
        emitted: finished.iter().flat_map(Finished::emitted).cloned().collect(),
        elapsed,
    }
}

struct Records(Vec<Record>, Arc<Mutex<Vec<Finished>>>);

impl Source for Records {
    async fn run(self, feed: Feed) -> Result<(), BoxError> {
        let origin =
            |entry: &Entry| Some(Origin::Kafka(KafkaOrigin::new("test", 0, entry.position.cast_signed())));
        let lane = feed.open("test", 0, origin).keeping(Keep::Results);
        let end = self.0.len() as u64;
        lane.push((0..).zip(self.0).map(|(offset, record)| Entry::new(offset, record)).collect(), end);
        while !lane.is_idle() {
            lane.changed().await;
        }
        *lock(&self.1) = lane.take_finished().0;
        Ok(())
    }
}

/// The lane keeps the letters.
struct Nowhere;

impl LetterSink for Nowhere {
    fn name(&self) -> &str {
        "nowhere"
    }

    async fn store(&self, _: &[Letter]) -> Result<(), Refusal> {
        Err("a test has no place for letters".into())
    }
}
