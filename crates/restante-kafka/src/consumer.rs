use std::io;
use std::path::PathBuf;
use std::pin::pin;
use std::time::Duration;

use restante_core::replay::RECEIPTS_TOPIC;
use restante_core::source::Source;
use restante_core::{Handler, Health, LetterSink, Policy, Runner, Spool};
use restante_rdkafka::Settings;

use crate::dead_letters::DeadLetterTopic;
use crate::naming::{Naming, check_name};
use crate::source::{Group, Joining};
use crate::subscription::Subscription;
use crate::{Error, ErrorKind};

/// A member of a consumer group that retries what fails, and makes dead letters of what keeps failing.
///
/// | Guarantee | Its cost |
/// |---|---|
/// | **No loss.** An offset is committed only when every record before it was handled or has a durable letter. | A record can be handled again after a crash, so make handlers idempotent. While no place takes a letter, its partition's commit stands still, and [`Health`] says so. |
/// | **No blocking.** No content and no panic stops the consumer. A wait never stops polling or holds up another partition. | A record that waits holds up those ordered behind it; see [`Order`](crate::Order). One that kills the process needs the [`crash_guard`](Self::crash_guard). |
/// | **Exact bytes.** A dead letter has the record's key, value and headers. Only diagnostics are cut to fit. | A record that fills the dead-letter topic's size limit needs a [`fallback`](Self::fallback), or a higher limit. |
/// | **One letter per failure.** A repeated dead letter has the same [identity](crate::Letter::identity), so a ledger keeps one. | The topic itself can hold repeats after a crash. |
/// | **Bounded memory.** See [`buffer`](Self::buffer). | A partition whose share is full is paused. |
///
/// A replay that is addressed only to other groups is skipped. Each replayed record gets a [receipt](Self::receipts).
#[derive(Debug)]
#[must_use = "a consumer does nothing until it is run"]
pub struct Consumer {
    settings: Settings,
    group: String,
    topics: Vec<String>,
    patterns: Vec<String>,
    dead_letter_topic: String,
    drain_timeout: Duration,
    until_end: bool,
    receipts: Option<String>,
    exactly_once: bool,
    /// A place for letters that is not Kafka, if there is one.
    other_place: Option<&'static str>,
    runner: Runner,
}

impl Consumer {
    /// A consumer in `group`. `brokers` is `host:port`, or several with commas between them.
    pub fn new(brokers: impl Into<String>, group: impl Into<String>) -> Self {
        let group = group.into();
        Self {
            settings: Settings::new(brokers),
            runner: Runner::new(&group),
            group,
            topics: Vec::new(),
            patterns: Vec::new(),
            dead_letter_topic: "{topic}.DLT".into(),
            drain_timeout: Duration::from_secs(10),
            until_end: false,
            receipts: Some(RECEIPTS_TOPIC.into()),
            exactly_once: false,
            other_place: None,
        }
    }

    /// Adds a topic to read.
    pub fn topic(mut self, topic: impl Into<String>) -> Self {
        self.topics.push(topic.into());
        self
    }

    /// Adds the topics whose whole name matches a regular expression, except Kafka's internal ones and any named like
    /// this consumer's dead-letter topics. New ones are found within 30 s.
    pub fn topics_matching(mut self, pattern: impl Into<String>) -> Self {
        self.patterns.push(pattern.into());
        self
    }

    /// Sets a librdkafka property, for the consumer and for the producer of its dead letters.
    ///
    /// A new group starts at the earliest offset and reads only committed records, unless told otherwise here. The
    /// properties on which a guarantee rests cannot be changed: `group.id`, `enable.auto.commit`,
    /// `enable.auto.offset.store`, `enable.partition.eof`, and the producer's `acks`, idempotence and timeouts.
    pub fn property(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.settings.properties.insert(name.into(), value.into());
        self
    }

    /// Order, retries, timeouts, the kinds of errors, and redaction.
    pub fn policy(mut self, policy: Policy) -> Self {
        self.runner = self.runner.policy(policy);
        self
    }

    /// Names the dead-letter topic; `{topic}` and `{group}` stand for the source's. Default: `{topic}.DLT`.
    ///
    /// If it is missing at the first letter, it is created with the source's number of partitions, a size limit above
    /// the source's, and the broker's default retention. A letter keeps its partition's number where that exists.
    pub fn dead_letter_topic(mut self, template: impl Into<String>) -> Self {
        self.dead_letter_topic = template.into();
        self
    }

    /// Adds a place for the letters that the dead-letter topic and earlier fallbacks refuse. Each try at the topic
    /// takes up to 5 s.
    pub fn fallback(mut self, sink: impl LetterSink) -> Self {
        (self.runner, self.other_place) = (self.runner.fallback(sink), Some("fallback"));
        self
    }

    /// Keeps on a local disk the letters that every other place refuses, until the dead-letter topic takes them.
    pub fn spool(mut self, spool: Spool) -> Self {
        (self.runner, self.other_place) = (self.runner.spool(spool), Some("spool"));
        self
    }

    /// Also offers each letter to `sink`, once. If it fails or falls behind, that is logged and changes nothing.
    pub fn copy_to(mut self, sink: impl LetterSink) -> Self {
        (self.runner, self.other_place) = (self.runner.copy_to(sink), Some("copy"));
        self
    }

    /// Makes a letter of a record that kills the process, by an abort or by exhausting memory, once it has been alone
    /// in flight at this many crashes (at least two).
    ///
    /// Each call of the handler is noted in `file`, which costs two unsynced writes. Records that were in flight at a
    /// crash run one at a time when they come again, while all others wait. The file must outlive the process, and
    /// belong to one consumer.
    pub fn crash_guard(mut self, file: impl Into<PathBuf>, crashes: u32) -> Self {
        self.runner = self.runner.crash_guard(file, crashes);
        self
    }

    /// The program that letters name. Default: the executable's name, and no version.
    pub fn processor(mut self, name: impl Into<String>, version: impl Into<String>) -> Self {
        self.runner = self.runner.processor(name, version);
        self
    }

    /// The bytes of records held beyond the finished offsets, shared evenly among the partitions. Default: 64 MiB.
    ///
    /// A partition can exceed its share by 256 KiB and one record. librdkafka fetches up to
    /// about 16 MiB ahead of that.
    pub fn buffer(mut self, bytes: usize) -> Self {
        self.runner = self.runner.buffer(bytes);
        self
    }

    /// How long a rebalance or a stop waits for the calls and letters in flight. Default: 10 s.
    ///
    /// After it they are cancelled, and their records come again. Keep it under `max.poll.interval.ms`.
    pub fn drain_timeout(mut self, timeout: Duration) -> Self {
        self.drain_timeout = timeout;
        self
    }

    /// Names the topic for receipts, or with `None` sends none. Default: `restante.receipts`, created if it is missing.
    ///
    /// A receipt tells Restante that a replayed record was handled, or skipped. It never fails or delays a handler: one
    /// that cannot be written is logged and counted.
    pub fn receipts(mut self, topic: Option<&str>) -> Self {
        self.receipts = topic.map(String::from);
        self
    }

    /// Commits what the handler [emits](crate::Message::emit), the dead letters and the offsets in one Kafka
    /// transaction, about ten times a second. A `read_committed` reader then sees each record's outputs, or its letter,
    /// once. The handler can still be called again after a crash, so its other effects must be idempotent.
    ///
    /// A record whose output Kafka refuses as too large or invalid becomes a letter. While a topic is missing or denied,
    /// the partitions that write to it wait, and [`Health`] says so. It cannot have a [`fallback`](Self::fallback), a
    /// [`spool`](Self::spool) or a [copy](Self::copy_to).
    ///
    /// Its `transactional.id` is `restante-{group}-` and a random number. With that [property](Self::property) set, a
    /// consumer that another of the same id has fenced stops with [`ErrorKind::Fenced`].
    pub fn exactly_once(mut self) -> Self {
        self.exactly_once = true;
        self
    }

    /// Also ends the run once this member's partitions are finished up to where they ended at its start.
    pub fn until_end(mut self) -> Self {
        self.until_end = true;
        self
    }

    /// A handle that shows this consumer's problems while it runs.
    pub fn health(&self) -> Health {
        self.runner.health()
    }

    /// Runs until SIGTERM or Ctrl-C, which from then on no longer end the process by themselves. See
    /// [`run_until`](Self::run_until).
    pub async fn run(self, handler: impl Handler) -> Result<(), Error> {
        let stop = signals().map_err(|error| Error::new(ErrorKind::Other, error))?;
        self.run_until(handler, stop).await
    }

    /// Runs until `stop` completes; then lets the work in flight end, commits, and leaves the group.
    ///
    /// It adds a panic hook, once, that takes the backtrace of a handler's panic and then calls the earlier hook.
    ///
    /// # Errors
    /// If the settings are wrong, if the cluster cannot be reached at the start, or if the group shuts this member
    /// out for good. Any later outage is waited out, and shown by [`Health`].
    pub async fn run_until(self, handler: impl Handler, stop: impl Future<Output = ()>) -> Result<(), Error> {
        let connecting = self.connect()?;
        let dead_letters = DeadLetterTopic::open(self.settings.clone(), self.naming()?)?;
        let mut stop = pin!(stop);
        let group = tokio::select! {
            group = connecting => group?,
            () = &mut stop => return Ok(()),
        };
        let ended = self.runner.run(group, handler, dead_letters, stop).await;
        ended.map_err(|error| {
            error.downcast_ref().cloned().unwrap_or_else(|| Error::new(ErrorKind::Other, error))
        })
    }

    /// Connects, and gives only the group's records, for a [`Runner`] of your own. The policy and the places for
    /// letters are then that runner's.
    pub async fn into_source(self) -> Result<impl Source, Error> {
        self.connect()?.await
    }

    fn naming(&self) -> Result<Naming, Error> {
        Naming::new(&self.dead_letter_topic, &self.group)
    }

    fn connect(&self) -> Result<impl Future<Output = Result<Group, Error>> + use<>, Error> {
        if self.group.is_empty() {
            return Err(Error::new(ErrorKind::Settings, "the consumer's group has no name"));
        }
        if let Some(place) = self.other_place.filter(|_| self.exactly_once) {
            let message = format_args!(
                "an exactly-once consumer can have no {place}, since that cannot be part of a Kafka transaction"
            );
            return Err(Error::new(ErrorKind::Settings, message));
        }
        self.receipts.iter().try_for_each(|topic| check_name(topic))?;
        let mut settings = self.settings.clone();
        if self.exactly_once {
            // This also makes a new member wait for the offsets of a transaction that is still open.
            settings.properties.insert("isolation.level".into(), "read_committed".into());
        }
        let joining = Joining {
            settings,
            group: self.group.clone(),
            subscription: Subscription::new(self.topics.clone(), &self.patterns, self.naming()?)?
                .except(self.receipts.clone()),
            drain_timeout: self.drain_timeout,
            until_end: self.until_end,
            receipts: self.receipts.clone(),
            exactly_once: self.exactly_once.then(|| self.naming()).transpose()?,
        };
        Ok(joining.connect())
    }
}

#[cfg(unix)]
fn signals() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(windows)]
fn signals() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { interrupt.recv().await.unwrap_or_default() })
}
