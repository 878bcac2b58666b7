//! The runner on lanes that a test drives by hand. The clock is paused: a sleep lets all work that is due happen.

mod batches;
mod emitting;
mod failures;
mod meters;
mod order;
mod places;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::source::{Entry, Feed, Lane, Source};
use crate::{
    BoxError, Handler, Health, KafkaOrigin, Letter, LetterSink, Origin, Policy, Record, Refusal, RunError,
    Runner, Trouble, lock,
};

const SECOND: Duration = Duration::from_secs(1);

async fn pass(seconds: u32) {
    tokio::time::sleep(SECOND * seconds).await;
}

/// Records whose values are 0, 1, 2 and so on.
fn numbers(count: u64) -> impl Iterator<Item = Record> {
    (0..count).map(|number| Record::new(number.to_string()))
}

fn offset(letter: &Letter) -> u64 {
    letter.kafka_origin().unwrap().offset.unwrap().cast_unsigned()
}

fn offsets(letters: &[Letter]) -> Vec<u64> {
    letters.iter().map(offset).collect()
}

/// A list that a handler and its test share. It is leaked, so that closures can copy it.
fn log<T>() -> &'static Mutex<Vec<T>> {
    Box::leak(Box::default())
}

/// A place that refuses the letters whose offsets a test names.
#[derive(Clone, Default)]
struct Shelf {
    letters: Arc<Mutex<Vec<Letter>>>,
    refused: Arc<Mutex<Vec<u64>>>,
}

impl Shelf {
    fn refusing(offsets: &[u64]) -> Self {
        Self { refused: Arc::new(Mutex::new(offsets.to_vec())), ..Self::default() }
    }

    fn offsets(&self) -> Vec<u64> {
        offsets(&lock(&self.letters))
    }
}

impl LetterSink for Shelf {
    fn name(&self) -> &str {
        "shelf"
    }

    async fn store(&self, letters: &[Letter]) -> Result<(), Refusal> {
        let is_refused = |letter: &Letter| lock(&self.refused).contains(&offset(letter));
        lock(&self.letters).extend(letters.iter().filter(|letter| !is_refused(letter)).cloned());
        let refused: Vec<_> = (0..letters.len()).filter(|&index| is_refused(&letters[index])).collect();
        if refused.is_empty() { Ok(()) } else { Err(Refusal::from("no room").only(refused)) }
    }
}

struct HandOver(oneshot::Sender<Feed>);

impl Source for HandOver {
    async fn run(self, feed: Feed) -> Result<(), BoxError> {
        self.0.send(feed.clone()).unwrap();
        feed.stopping().await;
        Ok(())
    }
}

struct Rig {
    feed: Feed,
    health: Health,
    running: JoinHandle<Result<(), RunError>>,
}

impl Rig {
    async fn start(runner: Runner, handler: impl Handler, shelf: &Shelf) -> Self {
        let (hand_over, feed) = oneshot::channel();
        let health = runner.health();
        let running =
            tokio::spawn(runner.run(HandOver(hand_over), handler, shelf.clone(), std::future::pending()));
        Self { feed: feed.await.unwrap(), health, running }
    }

    async fn with(policy: Policy, handler: impl Handler, shelf: &Shelf) -> Self {
        Self::start(Runner::new("billing").policy(policy), handler, shelf).await
    }

    fn open(&self, partition: i32) -> Lane {
        self.feed.open("orders", partition, move |entry| {
            Some(Origin::Kafka(KafkaOrigin::new("orders", partition, entry.position.cast_signed())))
        })
    }

    /// A lane that holds these records, from offset 0.
    fn lane(&self, partition: i32, records: impl Iterator<Item = Record>) -> Lane {
        let entries: Vec<_> = (0..).zip(records).map(|(offset, record)| Entry::new(offset, record)).collect();
        let (lane, end) = (self.open(partition), entries.len() as u64);
        lane.push(entries, end);
        lane
    }

    fn troubles(&self) -> Vec<Trouble> {
        self.health.problems().iter().map(|problem| problem.trouble).collect()
    }

    async fn end(self) {
        self.feed.run.stop.set();
        self.running.await.unwrap().unwrap();
    }
}
