//! The library's consumer. Every side decodes each record into a typed value.

use std::hint::black_box;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use restante_kafka::{Consumer, HandlerError, Message, Order, Policy, Producer, handler, json};
use restante_rdkafka::{Settings, bare_loop};
use restante_testkit::{services, unique};
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use crate::measure::{Run, java, self_timed};
use crate::support::Desk;
use crate::support::kafka::Kafka;
use crate::table::Table;
use crate::{Options, Side};

/// About 300 bytes of JSON.
#[derive(Serialize, Deserialize)]
struct Purchase {
    number: u64,
    customer: String,
    status: String,
    cents: u64,
    note: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Job {
    topic: String,
    dead_letters: String,
    records: u64,
    /// Every so many records, one fails for good; with 0, none does.
    fail_every: u64,
    delay_ms: u64,
    /// Where each record's output goes, if it has one.
    output: Option<String>,
    exactly_once: bool,
}

impl Job {
    pub(crate) fn reading(topic: &str, records: u64) -> Self {
        Self { topic: topic.into(), records, ..Self::default() }
    }
}

pub(crate) fn purchase(number: u64) -> restante_core::Record {
    let customer = format!("customer-{}", number % 1000);
    let purchase = Purchase { number, customer, status: "PAID".into(), cents: 1250, note: "n".repeat(215) };
    json(&purchase).unwrap().with_key(purchase.customer)
}

pub(crate) fn run(options: &Options) {
    let (kafka, records) = (Kafka::new(&Desk::sqlite()), options.size(2_000_000));
    let topic = kafka.topic("purchases", 4, &[]);
    kafka.send(&topic, (0..records).map(purchase));

    // Each side gets a dead-letter topic of its own, which must then hold a letter for each failure.
    let checked = |job: &Job, side: &dyn Fn(Job) -> (Run, u64)| {
        let dead_letters = kafka.topic(&unique("dead"), 4, &[]);
        let (run, failed) = side(Job { dead_letters: dead_letters.clone(), ..job.clone() });
        assert_eq!((kafka.size(&dead_letters).cast_unsigned(), failed > 0), (failed, job.fail_every > 0));
        kafka.cluster.delete_topic(&dead_letters).unwrap();
        run
    };
    let library = |job: &Job| {
        checked(job, &|job| self_timed(&mut Side::Library(job.clone()).command(), 0, job.records))
    };
    let spring = |job: &Job, timed: u64, settings: &str| {
        checked(job, &|job| {
            let (fail_every, delay) = (job.fail_every.to_string(), job.delay_ms.to_string());
            let arguments = [&services().kafka, &job.topic, &job.dead_letters, &fail_every, &delay, settings];
            java("Consume", options.size(timed), &arguments)
        })
    };

    let healthy = Job::reading(&topic, records);
    Table::new(options, format!("Consume {records} records, all healthy"))
        .ours("the library", || library(&healthy))
        .peer("Spring", Some(1.5), || spring(&healthy, 1_000_000, "defaults"))
        .peer("limit: a bare rdkafka loop", Some(0.9), || {
            self_timed(&mut Side::Bare(healthy.clone()).command(), 0, records).0
        })
        .print(None);
    for (share, fail_every, records, target, tuned, defaults) in
        [("1%", 100, records, 4.0, 500_000, 20_000), ("all", 1, records / 10, 30.0, 10_000, 250)]
    {
        let job = Job { fail_every, records, ..healthy.clone() };
        Table::new(options, format!("Consume {records} records, {share} failing"))
            .ours("the library", || library(&job))
            .peer("Spring, tuned", Some(target), || spring(&job, tuned, "tuned"))
            .peer("Spring, with its defaults", None, || spring(&job, defaults, "defaults"))
            .print(None);
    }
    let slow = Job { delay_ms: 5, records: records / 10, ..healthy.clone() };
    let parallel =
        |threads| java("Parallel", options.size(100_000), &[&services().kafka, &topic, "5", threads]).0;
    Table::new(options, format!("Consume {} records, 5 ms each", slow.records))
        .ours("the library, in key order, 1,000 at once", || library(&slow))
        .peer("Spring, 4 threads", Some(100.0), || spring(&slow, 2500, "tuned"))
        .peer("Parallel Consumer, 100 threads", Some(4.0), || parallel("100"))
        .peer("Parallel Consumer, 300 threads", Some(4.0), || parallel("300"))
        .peer("Parallel Consumer, 1,000 threads", Some(4.0), || parallel("1000"))
        .print(None);
    let copy = |exactly_once| {
        let output = kafka.topic(&unique("output"), 4, &[]);
        let run = library(&Job { output: Some(output.clone()), exactly_once, ..healthy.clone() });
        assert!(kafka.size(&output).cast_unsigned() >= records);
        kafka.cluster.delete_topic(&output).unwrap();
        run
    };
    Table::new(options, format!("Consume {records} records, an output each"))
        .ours("exactly once", || copy(true))
        .peer("at least once, with `enqueue`", Some(0.7), || copy(false))
        .print(None);
    kafka.cluster.delete_topic(&topic).unwrap();
}

#[derive(Default)]
struct Meter {
    seen: AtomicU64,
    failed: AtomicU64,
    first: OnceLock<Instant>,
    last: OnceLock<Instant>,
    done: Notify,
}

impl Meter {
    /// Whether more records are to come.
    fn count(&self, records: u64) -> bool {
        self.first.get_or_init(Instant::now);
        let more = self.seen.fetch_add(1, Ordering::Relaxed) + 1 < records;
        if !more {
            self.last.get_or_init(Instant::now);
            self.done.notify_one();
        }
        more
    }

    /// From the first record to the last or, with failures or outputs, until now, when all are acknowledged.
    fn report(&self, has_outputs: bool) {
        let failed = self.failed.load(Ordering::Relaxed);
        let end = if failed > 0 || has_outputs { Instant::now() } else { *self.last.get().unwrap() };
        println!("{} {failed}", (end - *self.first.get().unwrap()).as_secs_f64());
    }
}

pub(crate) fn bare(job: &Job) {
    let meter = Meter::default();
    let visit = |value: &[u8]| {
        black_box(serde_json::from_slice::<Purchase>(value)).is_ok() && meter.count(job.records)
    };
    bare_loop(&Settings::new(&services().kafka), &unique("bare"), &job.topic, visit).unwrap();
    meter.report(false);
}

#[tokio::main]
pub(crate) async fn library(job: &Job) {
    // Leaked, so that the handler need not count references.
    let meter: &Meter = Box::leak(Box::default());
    let Job { records, fail_every, delay_ms, exactly_once, .. } = *job;
    let output: Option<&str> = job.output.clone().map(|topic| &*topic.leak());
    let producer = (output.is_some() && !exactly_once)
        .then(|| &*Box::leak(Box::new(Producer::builder(&services().kafka).build().unwrap())));
    let handler = handler::json(move |purchase: Message<Purchase>| async move {
        if delay_ms > 0 {
            tokio::time::sleep(Duration::from_millis(delay_ms)).await;
        }
        match (output, producer) {
            (Some(topic), Some(producer)) => producer.enqueue(topic, output_of(&purchase)).await,
            (Some(topic), None) => purchase.emit(topic, output_of(&purchase)),
            (None, _) => {}
        }
        meter.count(records);
        if fail_every > 0 && black_box(&*purchase).number.is_multiple_of(fail_every) {
            meter.failed.fetch_add(1, Ordering::Relaxed);
            return Err(HandlerError::permanent(format!(
                "purchase {} has an unknown status",
                purchase.number
            )));
        }
        Ok(())
    });
    let order = if delay_ms > 0 { Order::Key { concurrency: 1000 } } else { Order::Partition };
    let consumer = Consumer::new(&services().kafka, unique("ours")).topic(&job.topic);
    let consumer = consumer.dead_letter_topic(&job.dead_letters).policy(Policy::new().order(order));
    let consumer = if exactly_once { consumer.exactly_once() } else { consumer };
    consumer.run_until(handler, meter.done.notified()).await.unwrap();
    if let Some(producer) = producer {
        producer.flush().await.unwrap();
    }
    meter.report(output.is_some());
}

fn output_of(purchase: &Purchase) -> restante_core::Record {
    json(purchase).unwrap().with_key(purchase.customer.clone())
}
