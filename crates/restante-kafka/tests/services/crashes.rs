//! Consumers in processes of their own. Each test begins with what its children do.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use restante_engine::{Brokers, Engine, Settings, Stop};
use restante_kafka::{Consumer, HandlerError, LetterFile, Message, Order, Policy, Record, Retry, handler};
use restante_ledger::{Ledger, Location, Open, Query};
use restante_testkit::{PrivateBroker, Process, wait_until};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::support::*;

#[derive(Serialize, Deserialize)]
struct Child {
    brokers: String,
    topic: String,
    folder: PathBuf,
    /// Tells the children of one test apart.
    flag: bool,
}

/// The numbers that children have handled, in a file that they share.
struct Journal(File);

impl Journal {
    fn note(&self, number: u64) -> Result<(), HandlerError> {
        Ok((&self.0).write_all(&number.to_le_bytes())?)
    }

    fn read(folder: &Path) -> Vec<u64> {
        let bytes = fs::read(folder.join("handled")).unwrap_or_default();
        bytes.as_chunks().0.iter().map(|number| u64::from_le_bytes(*number)).collect()
    }
}

impl Child {
    fn spawn(kafka: &Kafka, topic: &str, folder: &TempDir, flag: bool) -> Process {
        spawn_self(&Self {
            brokers: kafka.brokers().into(),
            topic: topic.into(),
            folder: folder.path().into(),
            flag,
        })
    }

    fn consumer(&self, policy: Policy) -> Consumer {
        watchful(consumer(&self.brokers, &self.topic)).topic(&self.topic).policy(policy)
    }

    fn journal(&self) -> &'static Journal {
        let file = File::options().create(true).append(true).open(self.folder.join("handled"));
        Box::leak(Box::new(Journal(file.expect("open the journal"))))
    }
}

/// No loss, and one letter for each failure, through `kill -9`, rebalances and a restart of the broker.
#[test]
fn every_record_is_handled_or_one_letter_whatever_dies() {
    const RECORDS: u64 = 100_000;
    let is_bad = |number: u64| number % 100 == 37;
    if let Some(child) = role::<Child>() {
        let journal = child.journal();
        let handler = handler::json(move |number: Message<u64>| async move {
            match *number {
                bad if is_bad(bad) => Err(HandlerError::permanent(format!("order {bad} has no status"))),
                busy if busy % 100 == 73 && number.attempt() < 3 => Err("lock timeout".into()),
                good => journal.note(good),
            }
        });
        // The waits, and the small buffer, make the work last through all that is done to it.
        let order = if child.flag { Order::Key { concurrency: 16 } } else { Order::Partition };
        let policy = Policy::new().order(order).retry(Retry::fixed(3, Duration::from_millis(60)));
        let consumer =
            mortal(child.consumer(policy)).copy_to(LetterFile::new(child.folder.join("copies.jsonl")));
        return block_on(consumer.buffer(200_000).run(handler)).unwrap();
    }
    let (mut broker, folder) = (PrivateBroker::launch(), TempDir::new().unwrap());
    let kafka = Kafka::at(broker.address());
    let topic = kafka.orders(6);
    let mut members = [false, true].map(|flag| Child::spawn(&kafka, &topic, &folder, flag));
    // One that is still starting has no handler for SIGTERM, and gives up if the broker is away.
    let wait_until_joined = |member: &Process| member.wait_for_output("assigned [");
    // A tenth at a time, so that each blow falls on records in flight however fast the machine is.
    for tenth in 0..10 {
        if matches!(tenth, 4 | 7) {
            members.iter().for_each(wait_until_joined);
        }
        let range = tenth * RECORDS / 10..(tenth + 1) * RECORDS / 10;
        kafka.write(&topic, None, numbers(range.clone()));
        let begun =
            || Journal::read(folder.path()).iter().filter(|number| range.contains(number)).count() > 1000;
        wait_until("work on the new records", || begun().then_some(()));
        let index = tenth as usize % 2;
        match tenth {
            4 => broker.restart(),
            7 => assert!(members[index].terminate().success()),
            _ => drop(members[index].kill()),
        }
        if tenth == 4 {
            kafka.wait_for_leaders(&topic);
        } else {
            members[index] = Child::spawn(&kafka, &topic, &folder, index == 1);
        }
        assert!(members[1 - index].is_running());
    }
    kafka.wait_for_commit(&topic, RECORDS.cast_signed());
    members.iter().for_each(wait_until_joined);
    assert!(members.iter().all(|member| member.terminate().success()));

    let (bad, good): (BTreeSet<_>, BTreeSet<_>) = (0..RECORDS).partition(|number| is_bad(*number));
    let handled = Journal::read(folder.path());
    assert!(handled.len() > good.len(), "no kill fell on work in flight");
    assert!(BTreeSet::from_iter(handled) == good);
    let letters = kafka.dead_letters(&topic);
    let value = |letter: &Record| serde_json::from_slice::<u64>(letter.value.as_deref().unwrap()).unwrap();
    assert_eq!(letters.iter().map(value).collect::<BTreeSet<_>>(), bad);
    assert_one_letter_each(&kafka, folder.path(), bad.len() as u64);
}

/// Collects the dead letters into a new ledger, and then imports the copies that came the other way.
fn assert_one_letter_each(kafka: &Kafka, folder: &Path, failures: u64) {
    let ledger = Ledger::open(Location::Sqlite(folder.join("ledger.db")), Open::Create).expect("a ledger");
    let settings = Settings::default();
    let cluster = restante_adapters::kafka::Kafka::new(
        "test",
        kafka.cluster.settings().clone(),
        settings.collect.clone(),
        settings.dialects(),
    );
    let engine = Engine::new(ledger, settings, Brokers::new([std::sync::Arc::new(cluster) as _]));
    restante_engine::run::collect(&engine, true, &Default::default(), &Stop::default()).expect("collect");
    assert_eq!(engine.ledger.counts().total(&Query::default()).expect("count"), failures);

    let copies = fs::read(folder.join("copies.jsonl")).expect("the copies");
    // A kill may have torn a line.
    let stored = engine.intake().import(&copies[..], "copies", "test", |_, _| {}).expect("import");
    assert!(stored.new == 0 && stored.repeats > failures / 2, "{stored:?}");
}

#[test]
fn in_key_order_a_hanging_record_comes_again_after_a_kill() {
    if let Some(child) = role::<Child>() {
        let journal = child.journal();
        let handler = handler::raw(move |message| async move {
            match message.offset() {
                3 if child.flag => std::future::pending().await,
                7 => Err(HandlerError::permanent("bad order")),
                offset => journal.note(offset),
            }
        });
        let consumer = child.consumer(Policy::new().order(Order::Key { concurrency: 4 }));
        let consumer = if child.flag { mortal(consumer) } else { consumer };
        return block_on(consumer.run(handler)).unwrap();
    }
    let (kafka, folder) = (Kafka::shared(), TempDir::new().unwrap());
    let topic = kafka.orders(1);
    kafka.write(&topic, None, numbers(0..10));
    let hanging = Child::spawn(&kafka, &topic, &folder, true);
    hanging.wait_for("the others", || (tally(Journal::read(folder.path())).len() == 8).then_some(()));
    hanging.wait_for("the letter", || kafka.dead_letters(&topic).pop());
    kafka.wait_for_commit(&topic, 3);
    hanging.kill();
    assert_eq!(kafka.committed(&topic), Some(3));

    let _mended = Child::spawn(&kafka, &topic, &folder, false);
    kafka.wait_for_commit(&topic, 10);
    assert_eq!(tally(Journal::read(folder.path()))[&3], 1);
    assert_eq!(BTreeSet::from_iter(origin_offsets(&kafka.dead_letters(&topic))), [7].into());
}

#[test]
fn sigterm_commits_exactly_what_was_handled() {
    if let Some(child) = role::<Child>() {
        let journal = child.journal();
        let handler = handler::raw(move |message| async move {
            journal.note(message.offset())?;
            tokio::time::sleep(Duration::from_millis(50)).await;
            Ok(())
        });
        let consumer = child.consumer(Policy::new()).property("auto.commit.interval.ms", "600000");
        return block_on(consumer.run(handler)).unwrap();
    }
    let (kafka, folder) = (Kafka::shared(), TempDir::new().unwrap());
    let topic = kafka.orders(2);
    kafka.write(&topic, None, numbers(0..10_000));
    let child = Child::spawn(&kafka, &topic, &folder, false);
    child.wait_for("some work", || (Journal::read(folder.path()).len() > 10).then_some(()));
    assert!(child.terminate().success());
    let handled = Journal::read(folder.path()).len() as i64;
    assert!(handled < 10_000);
    assert_eq!(kafka.committed(&topic), Some(handled));
}

#[test]
fn only_the_record_that_kills_the_process_becomes_a_letter() {
    if let Some(child) = role::<Child>() {
        let journal = child.journal();
        let handler = handler::raw_batch(3, move |batch| async move {
            tokio::time::sleep(Duration::from_millis(20)).await;
            if batch.iter().any(|message| message.offset() == 7) {
                // No destructor runs, as in an abort, but no core is dumped.
                std::process::exit(134);
            }
            batch.iter().try_for_each(|message| journal.note(message.offset()))
        });
        let consumer = mortal(child.consumer(Policy::new().order(Order::None { concurrency: 8 })));
        return block_on(consumer.crash_guard(child.folder.join("guard"), 2).run(handler)).unwrap();
    }
    let (kafka, folder) = (Kafka::shared(), TempDir::new().unwrap());
    let topic = kafka.orders(1);
    kafka.write(&topic, None, numbers(0..20));
    let mut crashes = 0;
    loop {
        let child = Child::spawn(&kafka, &topic, &folder, false);
        let survived = || kafka.committed(&topic) == Some(20);
        wait_until("a crash or the last commit", || (!child.is_running() || survived()).then_some(()));
        if survived() {
            break;
        }
        crashes += 1;
        assert!(crashes <= 3, "{}", child.stderr());
    }
    assert_eq!(crashes, 3, "one crash in company, and two alone");
    let letters = kafka.dead_letters(&topic);
    assert_eq!(
        (origin_offsets(&letters), text(&letters[0], "kafka_dlt-exception-fqcn")),
        (vec![7], "crash".into())
    );
    assert_eq!(tally(Journal::read(folder.path())).len(), 19);
}
