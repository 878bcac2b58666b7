//! Commits, rebalances, pauses and subscriptions.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use restante_core::replay;
use restante_kafka::{Consumer, Handler, Message, Order, Policy, Record, Retry, handler};
use restante_testkit::wait_until;

use crate::support::*;

fn eager(consumer: Consumer) -> Consumer {
    watchful(consumer)
}

fn cooperative(consumer: Consumer) -> Consumer {
    watchful(consumer).property("partition.assignment.strategy", "cooperative-sticky")
}

fn kip_848(consumer: Consumer) -> Consumer {
    consumer.property("group.protocol", "consumer")
}

fn noting(log: &'static Log<u64>) -> impl Handler {
    handler::json(move |number: Message<u64>| async move {
        log.push(*number);
        Ok(())
    })
}

/// A second member joins and leaves under load, with lanes so small that they are paused and resumed all the time.
fn rebalances_drain(protocol: fn(Consumer) -> Consumer, order: Order) {
    const RECORDS: u64 = 20_000;
    let kafka = Kafka::shared();
    let topic = kafka.orders(4);
    kafka.write(&topic, None, numbers(0..RECORDS));
    let (logs, slow): (_, &AtomicBool) = ([Log::new(), Log::new()], Box::leak(Box::new(true.into())));
    let start = |log: &'static Log<u64>| {
        let handler = handler::json(move |number: Message<u64>| async move {
            log.push(*number);
            if slow.load(Ordering::Relaxed) {
                tokio::time::sleep(Duration::from_millis(20 + *number % 30)).await;
            }
            Ok(())
        });
        Running::start(
            protocol(kafka.consumer(&topic)).buffer(100_000).policy(Policy::new().order(order)),
            handler,
        )
    };
    let first = start(logs[0]);
    wait_until("the first member's work", || (logs[0].all().len() > 20).then_some(()));
    let second = start(logs[1]);
    wait_until("the second member's work", || (logs[1].all().len() > 20).then_some(()));
    second.stop();
    slow.store(false, Ordering::Relaxed);
    kafka.wait_for_commit(&topic, RECORDS.cast_signed());
    first.stop();
    let counts = tally(logs.iter().flat_map(|log| log.all()));
    let repeated: Vec<_> = counts.iter().filter(|(_, count)| **count > 1).collect();
    assert_eq!((counts.len() as u64, repeated), (RECORDS, vec![]));
}

#[test]
fn an_eager_rebalance_neither_loses_nor_repeats() {
    rebalances_drain(eager, Order::Key { concurrency: 4 });
}

#[test]
fn a_cooperative_rebalance_neither_loses_nor_repeats() {
    rebalances_drain(cooperative, Order::Partition);
}

#[test]
fn a_kip_848_rebalance_neither_loses_nor_repeats() {
    rebalances_drain(kip_848, Order::None { concurrency: 4 });
}

/// An eviction would start the count of attempts again, so a second attempt proves that there was none.
#[test]
fn a_back_off_longer_than_the_poll_interval_evicts_nobody() {
    let kafka = Kafka::shared();
    let topic = kafka.orders(2);
    (0..2).for_each(|partition| kafka.write(&topic, Some(partition), numbers(0..2000)));
    let (calls, handled) = (Log::new(), Log::new());
    let start = |member: u8| {
        let handler = handler::raw(move |message| async move {
            if message.offset() == 0 {
                calls.push((member, message.partition(), message.attempt()));
                if message.attempt() == 1 {
                    return Err("busy".into());
                }
            }
            handled.push((message.partition(), message.offset()));
            Ok(())
        });
        // Both outlast a stall of the machine, and the second member comes and goes within one back-off.
        let consumer = cooperative(kafka.consumer(&topic))
            .property("session.timeout.ms", "25000")
            .property("max.poll.interval.ms", "25000")
            .buffer(10_000);
        Running::start(
            consumer.policy(Policy::new().retry(Retry::fixed(1, Duration::from_secs(30)))),
            handler,
        )
    };
    let first = start(1);
    wait_until("both partitions to wait", || (calls.all().len() >= 2).then_some(()));
    let second = start(2);
    let moved = wait_until("a partition to move", || calls.all().into_iter().find(|call| call.0 == 2)).1;
    second.stop();
    kafka.wait_for_commit(&topic, 4000);
    assert_eq!(first.health.problems(), []);
    let attempts =
        |partition| calls.all().iter().filter(|call| call.1 == partition).map(|call| call.2).collect();
    assert_eq!([1 - moved, moved].map::<_, Vec<_>>(attempts), [vec![1, 2], vec![1, 1, 1, 2]]);
    assert_eq!((handled.all().len(), tally(handled.all()).len()), (4000, 4000));
}

#[test]
fn a_stuck_partition_is_paused_while_the_others_go_on() {
    let kafka = Kafka::shared();
    let topic = kafka.orders(2);
    kafka.write(&topic, Some(0), numbers(0..20_000));
    let (beyond, gate): (_, &tokio::sync::Notify) = (Log::new(), Box::leak(Box::default()));
    let handler = handler::raw(move |message| async move {
        match (message.partition(), message.offset()) {
            (0, 0) => gate.notified().await,
            (0, offset) => beyond.push(offset),
            _ => {}
        }
        Ok(())
    });
    let policy = Policy::new().order(Order::Key { concurrency: 8 });
    let _running = Running::start(kafka.consumer(&topic).buffer(500_000).policy(policy), handler);
    wait_until("work beyond the stuck record", || beyond.all().pop());
    kafka.write(&topic, Some(1), numbers(0..20_000));
    kafka.wait_for_commit(&topic, 20_000);
    assert!(beyond.all().len() < 2000, "{} records were held", beyond.all().len());
    gate.notify_one();
    kafka.wait_for_commit(&topic, 40_000);
    assert_eq!((beyond.all().len(), tally(beyond.all()).len()), (19_999, 19_999));
}

#[test]
fn a_failing_last_record_leaves_no_lag_and_one_letter() {
    let kafka = Kafka::shared();
    let topic = kafka.orders(2);
    kafka.write(&topic, Some(0), numbers(0..3));
    for round in 0..4 {
        // The other partition shows that this run has begun to read.
        kafka.write(&topic, Some(1), numbers(0..1));
        let handler = handler::raw(async |message| match (message.partition(), message.offset()) {
            (0, 2) => Err("bad".into()),
            _ => Ok(()),
        });
        let running =
            Running::start(kafka.consumer(&topic).policy(Policy::new().retry(Retry::never())), handler);
        kafka.wait_for_commit(&topic, 4 + round);
        running.stop();
    }
    assert_eq!(origin_offsets(&kafka.dead_letters(&topic)), [2]);
}

#[test]
fn a_replay_for_other_groups_is_skipped_and_committed() {
    let kafka = Kafka::shared();
    let topic = kafka.orders(1);
    let addresses = [(&*topic, "email"), (&*topic, &*topic), ("upstream", "email"), (&*topic, "email")];
    let addressed = |(mut record, (topic, group)): (Record, _)| {
        record.headers.push(replay::address(topic, group));
        record
    };
    kafka.write(&topic, None, numbers(0..4).zip(addresses).map(addressed));
    let handled = Log::new();
    let _running = Running::start(kafka.consumer(&topic), noting(handled));
    kafka.wait_for_commit(&topic, 4);
    assert_eq!(handled.all(), [1, 2]);
}

#[test]
fn a_pattern_finds_new_topics_but_not_their_dead_letters() {
    let kafka = Kafka::shared();
    let topic = kafka.orders(1);
    kafka.write(&topic, None, numbers(0..1));
    let seen = Log::new();
    let handler = handler::raw(move |message| async move {
        seen.push(message.topic().to_owned());
        Err("always".into())
    });
    let consumer = watchful(consumer(kafka.brokers(), &topic)).topics_matching(format!("^{topic}.*"));
    let consumer = consumer.property("topic.metadata.refresh.interval.ms", "300");
    let running = Running::start(consumer.policy(Policy::new().retry(Retry::never())), handler);
    kafka.wait_for_commit(&topic, 1);
    // The look that finds this topic also sees the older dead-letter topic.
    let later = format!("{topic}-eu");
    kafka.create(&later, 1, &[]);
    kafka.write(&later, None, numbers(0..1));
    wait_until("the new topic's letter", || kafka.topic(&format!("{later}.DLT")));
    running.stop();
    assert_eq!(seen.all(), [topic.clone(), later]);
    assert_eq!(kafka.topic(&format!("{topic}.DLT.DLT")), None);
}
