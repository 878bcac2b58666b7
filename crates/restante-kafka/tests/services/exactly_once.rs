//! Outputs, letters and offsets in one transaction.

use std::time::Duration;

use restante_kafka::{
    Consumer, ErrorKind, Handler, HandlerError, LetterFile, Message, Order, Policy, Record, Retry, Spool,
    Trouble, handler,
};
use restante_testkit::{unique, wait_until};

use crate::support::*;

/// Every tenth number fails for good, and every seventh once, after it has emitted.
fn invoicing(to: &str) -> impl Handler + use<> {
    let to = to.to_owned();
    handler::json(move |number: Message<u64>| {
        number.emit(&to, Record::new(number.to_string()).with_key((*number % 5).to_string()));
        std::future::ready(match (*number % 10, *number % 7, number.attempt()) {
            (0, ..) => Err(HandlerError::permanent("bad order")),
            (_, 0, 1) => Err("the lock timed out".into()),
            _ => Ok(()),
        })
    })
}

fn values(kafka: &Kafka, topic: &str) -> Vec<u64> {
    kafka
        .read(topic)
        .into_iter()
        .map(|message| serde_json::from_slice(&message.record.value.expect("a value")).expect("a number"))
        .collect()
}

fn quick(consumer: Consumer) -> Consumer {
    let policy =
        Policy::new().retry(Retry::fixed(1, Duration::from_millis(2))).order(Order::Key { concurrency: 16 });
    // A transaction that times out fences a consumer with a fixed id.
    watchful(consumer).property("transaction.timeout.ms", "60000").policy(policy).exactly_once()
}

#[track_caller]
fn assert_each_once(kafka: &Kafka, from: &str, to: &str, count: u64) {
    // A transaction that a kill has left open hides what follows it, until the broker ends it.
    let (mut outputs, mut letters) = wait_until("the outputs", || {
        let both = (values(kafka, to), values(kafka, &format!("{from}.DLT")));
        (both.0.len() + both.1.len() >= count as usize).then_some(both)
    });
    outputs.sort_unstable();
    letters.sort_unstable();
    assert_eq!((letters, outputs), (0..count).partition(|number| number % 10 == 0));
}

#[test]
fn each_input_is_one_output_or_one_letter_in_key_order_through_a_rebalance() {
    let kafka = Kafka::shared();
    let (from, to) = (kafka.orders(3), kafka.orders(1));
    let keyed = |range: std::ops::Range<u64>| {
        range.map(|number| Record::new(number.to_string()).with_key((number % 5).to_string()))
    };
    kafka.write(&from, None, keyed(0..1000));
    let first = Running::start(quick(kafka.consumer(&from)), invoicing(&to));
    wait_until("a commit", || kafka.committed(&from).filter(|sum| *sum > 0));
    let second = Running::start(quick(kafka.consumer(&from)), invoicing(&to));
    kafka.write(&from, None, keyed(1000..2000));
    first.stop();
    kafka.wait_for_commit(&from, 2000);
    second.stop();
    assert_each_once(&kafka, &from, &to, 2000);
    let outputs = values(&kafka, &to);
    assert!((0..5).all(|key| outputs.iter().filter(|number| *number % 5 == key).is_sorted()));
}

#[test]
fn a_kill_repeats_nothing() {
    if let Some([from, to]) = role::<[String; 2]>() {
        let consumer = mortal(quick(Kafka::shared().consumer(&from))).property("transactional.id", &from);
        return block_on(consumer.run(invoicing(&to))).unwrap();
    }
    let kafka = Kafka::shared();
    let (from, to) = (kafka.orders(2), kafka.orders(2));
    for round in 0..3 {
        let (process, before) = (spawn_self(&[&from, &to]), kafka.committed(&from));
        kafka.write(&from, None, numbers(round * 3000..(round + 1) * 3000));
        process.wait_for("a commit", || kafka.committed(&from).filter(|now| Some(*now) > before));
        process.kill();
    }
    let _process = spawn_self(&[&from, &to]);
    kafka.wait_for_commit(&from, 9000);
    assert_each_once(&kafka, &from, &to, 9000);
}

#[test]
fn a_fenced_consumer_stops_and_its_successor_goes_on() {
    let kafka = Kafka::shared();
    let (from, to) = (kafka.orders(1), kafka.orders(1));
    let start =
        || Running::start(quick(kafka.consumer(&from)).property("transactional.id", &from), invoicing(&to));
    kafka.write(&from, None, numbers(0..20));
    let first = start();
    kafka.wait_for_commit(&from, 20);
    answer("a rival", || restante_rdkafka::Transactor::new(kafka.cluster.settings(), &from));
    kafka.write(&from, None, numbers(20..40));
    assert_eq!((first.failure().kind(), kafka.committed(&from)), (ErrorKind::Fenced, Some(20)));
    let second = start();
    kafka.wait_for_commit(&from, 40);
    second.stop();
    assert_each_once(&kafka, &from, &to, 40);
}

#[test]
fn an_output_that_is_too_large_makes_one_letter_and_a_missing_topic_holds_up_one_partition() {
    let kafka = Kafka::shared();
    let (from, small, missing) = (kafka.orders(2), unique("small"), unique("missing"));
    kafka.create(&small, 1, &[("max.message.bytes", "2000")]);
    kafka.write(&from, Some(0), numbers(0..20));
    kafka.write(&from, Some(1), numbers(20..21));
    let topics = [small.clone(), missing.clone()];
    let handler = handler::json(move |number: Message<u64>| {
        let padding = " ".repeat(if *number == 13 { 3000 } else { 300 });
        number.emit(&topics[number.partition() as usize], Record::new(format!("{}{padding}", *number)));
        std::future::ready(Ok(()))
    });
    let running = Running::start(kafka.consumer(&from).exactly_once(), handler);
    kafka.wait_for_commit(&from, 20);
    running.wait_for_reason(Trouble::Stalled, &missing);
    kafka.create(&missing, 1, &[]);
    kafka.wait_for_commit(&from, 21);
    running.wait_until_healthy();
    running.stop();
    assert_eq!(
        (values(&kafka, &small), values(&kafka, &missing)),
        ((0..20).filter(|number| *number != 13).collect(), vec![20])
    );
    let [letter] = &kafka.dead_letters(&from)[..] else { panic!("one letter") };
    assert_eq!(
        (text(letter, "kafka_dlt-exception-cause-fqcn"), letter.value.as_deref()),
        ("TooLarge".into(), Some(&b"13"[..]))
    );
}

#[test]
fn what_cannot_be_part_of_a_transaction_is_refused_and_so_is_emitting_without_one() {
    let kafka = Kafka::shared();
    let (from, folder) = (kafka.orders(1), tempfile::tempdir().unwrap());
    let (new, file) =
        (|| kafka.consumer(&from).exactly_once(), || LetterFile::new(folder.path().join("letters")));
    for consumer in [new().fallback(file()), new().copy_to(file()), new().spool(Spool::new(folder.path()))] {
        assert_eq!(Running::start(consumer, invoicing(&from)).failure().kind(), ErrorKind::Settings);
    }
    kafka.write(&from, None, numbers(1..2));
    let failure = Running::start(kafka.consumer(&from), invoicing(&from)).failure();
    assert!(failure.to_string().contains("exactly_once"), "{failure}");
    assert_eq!(kafka.committed(&from), Some(0));
}
