//! One send for each letter, whatever happens to the job.

use std::collections::BTreeSet;

use restante_testkit::{Denial, Proxy, TamperedBroker, services};
use serde_json::json;

use crate::support::Desk;
use crate::support::kafka::{Kafka, dead_orders};

on_both![
    a_replay_that_dies_at_each_step_sends_each_letter_once,
    two_operators_send_each_letter_once,
    a_job_is_paused_resumed_and_cancelled,
    a_quota_only_slows_a_replay,
];

fn backlog(desk: &Desk, kafka: &Kafka, count: u64) -> String {
    let (orders, dlt) = kafka.orders(1);
    kafka.send(&dlt, dead_orders(&orders, 0..count));
    assert_eq!(desk.collect(), count);
    orders
}

#[track_caller]
fn assert_once_in_order(kafka: &Kafka, topic: &str, count: u64) {
    let sent = kafka.read(topic);
    assert_eq!(sent.len() as u64, count);
    assert!(
        (0..).zip(&sent).all(|(number, message)| message.record.key == Some(format!("o-{number}").into()))
    );
    assert_eq!(
        BTreeSet::from_iter(sent.iter().map(|message| message.record.header("restante-replay-id").unwrap()))
            .len(),
        sent.len()
    );
}

fn a_replay_that_dies_at_each_step_sends_each_letter_once(desk: &Desk) {
    let kafka = Kafka::new(desk);
    let orders = backlog(desk, &kafka, 2000);
    desk.crash("replay.sent:2", "replay state:open --canary 0 --yes");
    assert!(
        kafka.size(&orders) > desk.one("replays")["sent"].as_i64().unwrap(),
        "a batch is there, and not recorded"
    );
    let resume = format!("replays resume {}", desk.one("replays")["id"]);
    desk.crash("replay.between-batches:2", &resume);
    desk.crash("replay.marked:1", &resume);
    desk.spawn("serve").wait_for_output("is done");
    assert_once_in_order(&kafka, &orders, 2000);
    let job = desk.one("replays");
    assert_eq!([&job["sent"], &job["records"], &job["unverified"]], [2000, 2000, 0]);
    assert_eq!(desk.by("state", ""), json!({"replayed": 2000}));
}

fn two_operators_send_each_letter_once(desk: &Desk) {
    let kafka = Kafka::new(desk);
    let orders = backlog(desk, &kafka, 2000);
    let operators =
        [desk.spawn("replay state:open --canary 0 --yes"), desk.spawn("replay state:open --canary 0 --yes")];
    let ends = operators.each_ref().map(|operator| (operator.wait(), operator.stderr()));
    assert_eq!(
        ends.iter().filter(|(status, said)| status.success() && said.contains("is sending")).count(),
        1,
        "{ends:?}"
    );
    assert_once_in_order(&kafka, &orders, 2000);
}

fn a_job_is_paused_resumed_and_cancelled(desk: &Desk) {
    let kafka = Kafka::new(desk);
    let orders = backlog(desk, &kafka, 2000);
    let running = |arguments: &str| {
        let (before, process) = (kafka.size(&orders), desk.spawn(arguments));
        process.wait_for("more sends", || (kafka.size(&orders) > before).then_some(()));
        process
    };
    assert_eq!(running("replay state:open --rate 20 --canary 0 --yes").terminate().code(), Some(1));
    let job = desk.one("replays");
    assert_eq!((&job["status"], &job["sent"]), (&json!("paused"), &json!(kafka.size(&orders))));
    desk.fails(0, "replay topic:* --yes", "no matching letter is open");

    for (action, status) in [("pause", "paused"), ("cancel", "cancelled")] {
        let process = running(&format!("replays resume {}", job["id"]));
        assert_eq!(desk.one(&format!("replays {action} {}", job["id"]))["status"], status);
        assert_eq!(process.wait().code(), Some(1));
    }
    let sent = kafka.size(&orders);
    assert_eq!(desk.by("state", ""), json!({"replayed": sent, "open": 2000 - sent}));
    desk.fails(1, &format!("replays resume {}", job["id"]), "has ended");
    desk.run("replay state:open --canary 0 --yes");
    assert_once_in_order(&kafka, &orders, 2000);
}

fn a_quota_only_slows_a_replay(desk: &Desk) {
    let kafka = Kafka::new(desk);
    let (orders, dlt) = kafka.orders(1);
    let padded = dead_orders(&orders, 0..1000).map(|record| record.with_header("padding", "x".repeat(900)));
    kafka.send(&dlt, padded);
    assert_eq!(desk.collect(), 1000);
    restante_testkit::limit_writes(&kafka.prefix, 50_000);
    let job = desk.one(&format!(
        "replay state:open --canary 0 --yes -X client.id={} -X batch.size=100000",
        kafka.prefix
    ));
    assert_eq!([&job["sent"], &job["unverified"]], [1000, 0]);
    assert_once_in_order(&kafka, &orders, 1000);
}

#[test]
fn a_companys_usual_properties_just_work() {
    let desk = Desk::sqlite();
    let kafka = Kafka::new(&desk);
    let (orders, dlt) = kafka.orders(1);
    let usual = [
        "acks=1",
        "message.max.bytes=100000000",
        "request.required.acks=0 -X retries=0 -X max.in.flight.requests.per.connection=10",
        "linger.ms=100 -X delivery.timeout.ms=120000 -X enable.idempotence=false -X transactional.id=billing",
        "max.poll.interval.ms=5000 -X reconnect.backoff.ms=5000 -X enable.auto.commit=true",
    ];
    for (number, properties) in (0..).zip(usual) {
        kafka.send(&dlt, dead_orders(&orders, number..number + 1));
        assert_eq!(desk.one(&format!("collect --until-end -X {properties}"))["new"], 1);
        assert_eq!(desk.one(&format!("replay state:open --canary 0 --yes -X {properties}"))["sent"], 1);
    }
    assert_once_in_order(&kafka, &orders, 5);
}

#[test]
fn a_replay_outlasts_a_ledger_outage() {
    let mut desk = Desk::postgres();
    let proxy: Proxy;
    (proxy, desk.ledger) = desk.database.as_ref().unwrap().proxied();
    let kafka = Kafka::new(&desk);
    let orders = backlog(&desk, &kafka, 400);
    // It must still be sending when a slow test gets to the cut.
    let replay = desk.spawn("replay state:open --rate 20 --canary 0 --yes");
    replay.wait_for("the first sends", || (kafka.size(&orders) > 0).then_some(()));
    proxy.cut();
    replay.wait_for_output("waits: the ledger is unavailable");
    proxy.restore();
    assert!(replay.wait().success());
    assert_once_in_order(&kafka, &orders, 400);
}

#[test]
fn a_target_that_is_deleted_during_a_replay_holds_up_no_other() {
    let desk = Desk::sqlite();
    let kafka = Kafka::new(&desk);
    let (orders, dlt) = kafka.orders(1);
    let doomed = kafka.topic("doomed", 1, &[]);
    kafka.send(&dlt, dead_orders(&doomed, 0..1000).chain(dead_orders(&orders, 0..10)));
    assert_eq!(desk.collect(), 1010);
    let replay = desk.spawn("replay state:open --rate 20 --canary 0 --yes");
    replay.wait_for("the first sends", || (kafka.size(&doomed) > 0).then_some(()));
    kafka.delete(&doomed);
    assert_eq!(replay.wait().code(), Some(1));
    assert!(replay.stdout().contains(&format!("the topic {doomed} does not exist")));
    assert_once_in_order(&kafka, &orders, 10);
}

fn a_written_batch_is_not_sent_again(denial: Denial) {
    let desk = Desk::sqlite();
    let kafka = Kafka::new(&desk);
    let orders = backlog(&desk, &kafka, 10);
    let broker = TamperedBroker::before(services().kafka.parse().unwrap(), &orders, denial);
    kafka.configure_at(&desk, &broker.address().to_string(), "");
    let replay = desk.spawn("replay state:open --canary 0 --yes");
    replay.wait_for("the write that the broker denies", || (kafka.size(&orders) > 0).then_some(()));
    replay.wait_for_output("waits: ");
    broker.restore();
    assert!(replay.wait().success());
    assert_once_in_order(&kafka, &orders, 10);
    assert_eq!(desk.count("state:replayed"), 10);
}

#[test]
fn a_batch_that_was_written_as_its_leader_left_is_not_sent_again() {
    a_written_batch_is_not_sent_again(Denial::NotLeader);
}

#[test]
fn a_batch_that_was_written_before_its_topic_seemed_gone_is_not_sent_again() {
    a_written_batch_is_not_sent_again(Denial::NoTopic);
}
