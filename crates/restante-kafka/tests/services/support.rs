use std::collections::BTreeMap;
use std::process::Command;
use std::sync::Mutex;
use std::thread::{self, JoinHandle};

use restante_kafka::{Consumer, Error, Handler, HandlerError, Health, Record, Trouble, handler};
use restante_rdkafka::{Cluster, Delivery, Isolation, Offsets, Outgoing, Reader, Settings, Topic, Writer};
use restante_testkit::{DEADLINE, Process, services, unique, wait_until};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::runtime::Runtime;
use tokio::sync::oneshot;

/// Asks again after an error, since a busy broker outlasts the clients' timeouts.
#[track_caller]
pub(crate) fn answer<T>(what: &str, mut ask: impl FnMut() -> restante_rdkafka::Result<T>) -> T {
    wait_until(what, || ask().inspect_err(|error| eprintln!("{what}: {error}")).ok())
}

/// A broker, seen through clients other than those under test.
pub(crate) struct Kafka {
    pub(crate) cluster: Cluster,
}

impl Kafka {
    pub(crate) fn shared() -> Self {
        Self::at(&services().kafka)
    }

    pub(crate) fn at(brokers: &str) -> Self {
        Self { cluster: answer("a connection", || Cluster::connect(&Settings::new(brokers))) }
    }

    pub(crate) fn brokers(&self) -> &str {
        &self.cluster.settings().brokers
    }

    pub(crate) fn create(&self, name: &str, partitions: i32, config: &[(&str, &str)]) {
        let topic = Topic { name: name.into(), partitions };
        answer("a new topic", || self.cluster.create_topic(&topic, config));
        self.wait_for_leaders(name);
    }

    pub(crate) fn wait_for_leaders(&self, topic: &str) {
        wait_until("the topic's leaders", || self.cluster.ends(self.topic(topic)?.each_partition()).ok());
    }

    /// A new topic, whose name also serves as its group's.
    pub(crate) fn orders(&self, partitions: i32) -> String {
        let name = unique("orders");
        self.create(&name, partitions, &[]);
        name
    }

    pub(crate) fn topic(&self, name: &str) -> Option<Topic> {
        answer("the topics", || self.cluster.topics()).into_iter().find(|topic| topic.name == name)
    }

    pub(crate) fn write(
        &self,
        topic: &str,
        partition: Option<i32>,
        records: impl IntoIterator<Item = Record>,
    ) {
        let outgoing = |record| Outgoing { topic: topic.into(), partition, record };
        let batch: Vec<_> = records.into_iter().map(outgoing).collect();
        let mut writer = Writer::new(self.cluster.settings()).expect("a writer");
        for delivery in writer.send_while(&batch, |waiting| waiting.silent_for < DEADLINE) {
            assert!(matches!(delivery, Delivery::Written { .. }), "{delivery:?}");
        }
    }

    pub(crate) fn read(&self, topic: &str) -> Vec<restante_rdkafka::Message> {
        let Some(topic) = self.topic(topic) else { return Vec::new() };
        let starts: Offsets = topic.each_partition().map(|partition| (partition, 0)).collect();
        answer("the records", || {
            let mut messages = Vec::new();
            let keep = |message| {
                messages.push(message);
                true
            };
            Reader::new(self.cluster.settings(), "unused", Isolation::Committed)?.scan(&starts, keep)?;
            Ok(messages)
        })
    }

    pub(crate) fn dead_letters(&self, topic: &str) -> Vec<Record> {
        self.read(&format!("{topic}.DLT")).into_iter().map(|message| message.record).collect()
    }

    /// The sum of what the group named after `topic` has committed on it.
    pub(crate) fn committed(&self, topic: &str) -> Option<i64> {
        let found = self.topic(topic)?;
        Some(answer("the commits", || self.cluster.committed(topic, found.each_partition())).values().sum())
    }

    #[track_caller]
    pub(crate) fn wait_for_commit(&self, topic: &str, sum: i64) {
        wait_until(&format!("a commit of {sum} on {topic}"), || {
            self.committed(topic).filter(|now| *now == sum)
        });
    }

    pub(crate) fn consumer(&self, topic: &str) -> Consumer {
        consumer(self.brokers(), topic).topic(topic)
    }
}

/// One that commits often.
pub(crate) fn consumer(brokers: &str, group: &str) -> Consumer {
    Consumer::new(brokers, group).property("auto.commit.interval.ms", "100")
}

/// Makes it notice soon that a member has joined or left.
pub(crate) fn watchful(consumer: Consumer) -> Consumer {
    consumer.property("heartbeat.interval.ms", "200")
}

/// Makes the group notice soon that it was killed. A stall then evicts it too, and its records come again.
pub(crate) fn mortal(consumer: Consumer) -> Consumer {
    watchful(consumer).property("session.timeout.ms", "3000")
}

/// Records whose keys and values are these numbers.
pub(crate) fn numbers(range: std::ops::Range<u64>) -> impl Iterator<Item = Record> {
    range.map(|number| Record::new(number.to_string()).with_key(number.to_string()))
}

pub(crate) fn failing(fails: impl Fn(u64) -> bool + Send + Sync + 'static) -> impl Handler {
    handler::raw(move |message| {
        std::future::ready(if fails(message.offset()) {
            Err(HandlerError::permanent("bad order"))
        } else {
            Ok(())
        })
    })
}

pub(crate) fn text(record: &Record, header: &str) -> String {
    String::from_utf8_lossy(record.header(header).unwrap_or_else(|| panic!("no {header}"))).into_owned()
}

/// A header in Spring's form for numbers.
pub(crate) fn number(record: &Record, header: &str) -> i64 {
    record.header(header).expect("the header").iter().fold(0, |number, byte| number << 8 | i64::from(*byte))
}

pub(crate) fn origin_offsets(letters: &[Record]) -> Vec<i64> {
    letters.iter().map(|letter| number(letter, "kafka_dlt-original-offset")).collect()
}

/// A list that a handler and its test share.
pub(crate) struct Log<T>(Mutex<Vec<T>>);

impl<T: Clone> Log<T> {
    /// Leaked, so that closures can copy it.
    pub(crate) fn new() -> &'static Self {
        Box::leak(Box::new(Self(Mutex::default())))
    }

    pub(crate) fn push(&self, item: T) {
        self.0.lock().expect("the log").push(item);
    }

    pub(crate) fn all(&self) -> Vec<T> {
        self.0.lock().expect("the log").clone()
    }
}

pub(crate) fn block_on<T>(future: impl Future<Output = T>) -> T {
    Runtime::new().expect("a runtime").block_on(future)
}

/// A consumer in this process.
pub(crate) struct Running {
    pub(crate) health: Health,
    stop: oneshot::Sender<()>,
    thread: JoinHandle<Result<(), Error>>,
}

impl Running {
    pub(crate) fn start(consumer: Consumer, handler: impl Handler) -> Self {
        let (health, (stop, stopped)) = (consumer.health(), oneshot::channel());
        let running = consumer.run_until(handler, async { stopped.await.unwrap_or_default() });
        Self { health, stop, thread: thread::spawn(|| block_on(running)) }
    }

    #[track_caller]
    pub(crate) fn wait_for(&self, trouble: Trouble) {
        self.wait_for_reason(trouble, "");
    }

    /// Returns the whole reason. An earlier one may be a timeout.
    #[track_caller]
    pub(crate) fn wait_for_reason(&self, trouble: Trouble, part: &str) -> String {
        let found = wait_until(&format!("{trouble:?} {part}"), || {
            let mut problems = self.health.problems().into_iter();
            problems.find(|problem| problem.trouble == trouble && problem.reason.contains(part))
        });
        found.reason
    }

    #[track_caller]
    pub(crate) fn wait_until_healthy(&self) {
        wait_until("an end to all problems", || self.health.is_ok().then_some(()));
    }

    /// Waits for it to end by itself.
    pub(crate) fn failure(self) -> Error {
        wait_until("the consumer's end", || self.thread.is_finished().then_some(()));
        self.thread.join().expect("no panic").expect_err("a failure")
    }

    pub(crate) fn stop(self) {
        drop(self.stop);
        self.thread.join().expect("no panic").expect("a clean end");
    }
}

const ROLE: &str = "RESTANTE_TEST_ROLE";

/// Runs the current test again in a process of its own, where [`role`] gives `role`.
pub(crate) fn spawn_self(role: &impl Serialize) -> Process {
    let mut command = Command::new(std::env::current_exe().expect("the test binary"));
    command.args(["--exact", thread::current().name().expect("the test's name"), "--nocapture"]);
    Process::spawn(command.env(ROLE, serde_json::to_string(role).expect("JSON")))
}

pub(crate) fn role<T: DeserializeOwned>() -> Option<T> {
    let role = serde_json::from_str(&std::env::var(ROLE).ok()?).expect("the role's JSON");
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    Some(role)
}

pub(crate) fn tally<T: Ord>(items: impl IntoIterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    items.into_iter().for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}
