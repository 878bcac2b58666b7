//! Canaries, halts and rules, against real Spring consumers.

use restante_core::Record;
use restante_testkit::{Launch, Mode, Program};
use serde_json::json;

use crate::support::kafka::{Kafka, dead, dead_orders, order};
use crate::support::{Desk, letter};

on_both![a_canary_halts_an_unmended_replay_and_a_fix_recovers_all, a_late_bounce_overrides_recovered];

const FIX: &str = "--fix '.status |= ascii_upcase'";

/// A listener that has failed on so many orders, all of them collected.
fn failing(desk: &Desk, kafka: &Kafka, mode: Mode, count: u64) -> (String, Program) {
    let (orders, _) = kafka.orders(2);
    let shop = Launch::spring(&[(mode, &orders, &kafka.name("billing"))]).start();
    kafka.send(&orders, (0..count).map(|number| order(number, "pending")));
    let collector = desk.spawn("collect");
    desk.wait_for_count(&collector, "", count);
    collector.terminate();
    (orders, shop)
}

fn canary_then_fix(desk: &Desk, mode: Mode, count: u64) {
    let kafka = Kafka::new(desk);
    let (orders, shop) = failing(desk, &kafka, mode, count);
    let cause = format!("cause:{}", desk.one("causes")["id"]);
    desk.fails(1, &format!("replay {cause} --yes --wait"), "5 of the canary's 5 letters came back");
    assert_eq!(kafka.size(&orders), count.cast_signed() + 5);
    assert_eq!(
        (desk.by("state", ""), &desk.one("replays")["status"]),
        (json!({"open": count, "bounced": 5}), &json!("halted"))
    );

    let job = desk.one(&format!("replay {cause} {FIX} --reason 'wrong case' --yes --wait"));
    assert_eq!([&job["sent"], &job["recovered"]], [count, count]);
    assert_eq!(desk.by("state", ""), json!({"recovered": count, "bounced": 5}));
    let mut handled: Vec<_> = shop.stop().iter().map(|record| record.key.clone()).collect();
    let all = handled.len() as u64;
    handled.sort();
    handled.dedup();
    assert_eq!((all, handled.len() as u64), (count, count));

    let shown = desk.run(&format!("show {}", desk.one("letters state:bounced --limit 1")["id"]));
    let history = shown.split_once("\nHistory\n").unwrap().1;
    let steps: Vec<_> =
        history.lines().map(|line| line.split_whitespace().nth(3).unwrap().trim_end_matches(',')).collect();
    assert_eq!(
        steps,
        ["failed", "claimed", "replayed", "bounced", "failed", "claimed", "replayed", "recovered"],
        "{history}"
    );
    assert!(
        history.contains("wrong case")
            && history.contains("ascii_upcase")
            && shown.contains(r#""status":"pending""#)
    );
}

fn a_canary_halts_an_unmended_replay_and_a_fix_recovers_all(desk: &Desk) {
    // Enough for a third wave, after 5 and 50.
    canary_then_fix(desk, Mode::Single, 60);
}

#[test]
fn a_canary_waits_for_retry_topics() {
    canary_then_fix(&Desk::sqlite(), Mode::Retryable, 20);
}

#[test]
fn a_rule_ends_with_parked_letters() {
    let desk = &Desk::postgres();
    let kafka = Kafka::new(desk);
    let (orders, dlt) = kafka.orders(1);
    kafka.send(&dlt, [dead(order(99, "pending"), &orders, (0, 99), "older than the ledger")]);
    let rules = "[[rule]]\nquery = 'key:o-*'\nreplay = { after = ['1s', '1s', '1s'] }\n[[rule]]\nquery = 'key:ping'\ndiscard = 'noise'\n\
                 [[rule]]\nquery = 'key:once'\nreplay = { after = ['1s'] }";
    kafka.configure(desk, rules);
    let server = desk.spawn("serve");
    desk.wait_for_count(&server, "", 1);
    let _shop = Launch::spring(&[(Mode::Single, &orders, &kafka.name("billing"))]).start();
    kafka.send(&orders, (0..5).map(|number| order(number, "pending")));
    kafka.send(&orders, [order(5, "pending").with_key("once")]);
    desk.wait_for_count(&server, "state:parked", 6);
    // Once this is discarded, the rules have had another turn.
    kafka.send(&orders, [Record::new("ping").with_key("ping")]);
    desk.wait_for_count(&server, "state:discarded", 1);
    assert_eq!(desk.by("state", ""), json!({"open": 1, "bounced": 16, "parked": 6, "discarded": 1}));
    assert_eq!(kafka.size(&orders), 23);

    desk.fails(0, "replay replays:3 --yes", "Add state:parked");
    desk.fails(1, "replay state:parked --yes", "--accept parked");
    assert_eq!(
        desk.one(&format!("replay state:parked {FIX} --accept parked --canary 0 --yes --wait"))["recovered"],
        6
    );
}

fn a_late_bounce_overrides_recovered(desk: &Desk) {
    let kafka = Kafka::new(desk);
    let (orders, dlt) = kafka.orders(1);
    let group = kafka.name("billing");
    kafka.send(&dlt, [dead(order(1, "pending"), &orders, (0, 50), &group)]);
    desk.collect();
    desk.run("replay state:open --yes");
    let server = desk.spawn("serve");
    kafka.commit(&group, &orders, 1);
    desk.wait_for_count(&server, "state:recovered", 1);
    // With no origin position, only the replay id links it.
    let replayed = kafka.read(&orders).pop().unwrap().record;
    kafka.send(&dlt, ["another", &group].map(|group| dead(replayed.clone(), &orders, (-1, -1), group)));
    desk.wait_for_count(&server, "replays:1", 2);
    let job = desk.one("replays");
    assert_eq!((&job["recovered"], &job["bounced"], desk.count("state:bounced")), (&json!(0), &json!(1), 1));
    assert_eq!(desk.one("letters consumer:another")["parent"], json!(null));
}

#[test]
fn a_canary_draws_across_causes_and_pauses_while_the_consumer_is_down() {
    let desk = Desk::sqlite();
    let kafka = Kafka::new(&desk);
    let (orders, dlt) = kafka.orders(1);
    let group = kafka.name("billing");
    kafka.configure(&desk, &format!("[consumer.billing]\ngroup = '{group}'"));
    let message =
        |number| ["common", "rare", "rarer"][[48, 49].iter().filter(|from| number >= **from).count()];
    kafka.send(
        &dlt,
        (0..)
            .zip(dead_orders(&orders, 0..50))
            .map(|(n, record)| record.with_header("kafka_dlt-exception-message", message(n))),
    );
    desk.collect();
    desk.fails(
        1,
        &format!("replay state:open {FIX} --canary 3 --outcome-timeout 6s --yes"),
        "is the consumer running?",
    );
    assert_eq!((desk.json("causes state:replayed").len(), desk.count("state:replaying")), (3, 47));

    let _shop = Launch::spring(&[(Mode::Single, &orders, &group)]).start();
    let server = desk.spawn("serve");
    desk.wait_for_count(&server, "state:recovered", 3);
    // The job keeps its short timeout, which a later wave can meet on a busy machine.
    server.wait_for("the rest to recover", || {
        let job = desk.one("replays");
        if job["status"] == "paused" {
            let resumed = desk.spawn(&format!("replays resume {}", job["id"]));
            assert!(resumed.wait().success() || resumed.stderr().contains("had no outcome in"));
        }
        (job["recovered"] == 50).then_some(())
    });
}

#[test]
fn a_writer_that_keeps_neither_origin_nor_headers_still_halts_a_canary() {
    let desk = Desk::postgres();
    let kafka = Kafka::new(&desk);
    let (orders, dlt) = kafka.orders(1);
    kafka.send(&dlt, (0..20).map(|number| order(number, "pending")));
    desk.collect();
    desk.fails(0, "replay state:open --dry-run", "counts as the bounce");
    kafka.configure(&desk, &format!("[consumer.'{dlt}']\ngroup = '{}'", kafka.name("billing")));
    let replay = desk.spawn("replay state:open --yes");
    replay.wait_for("the canary", || (kafka.size(&orders) == 5).then_some(()));
    kafka.send(&dlt, (0..5).map(|number| order(number, "pending")));
    assert_eq!(replay.wait().code(), Some(1));
    assert_eq!((desk.by("state", ""), desk.count("replays:1")), (json!({"open": 20, "bounced": 5}), 5));
}

#[test]
fn a_reset_is_no_recovery() {
    let desk = Desk::sqlite();
    let kafka = Kafka::new(&desk);
    let (orders, shop) = failing(&desk, &kafka, Mode::Single, 12);
    shop.stop();
    let group = kafka.name("billing");
    restante_testkit::wait_until("the member to leave", || {
        desk.run("replay state:open --dry-run").contains("has no member").then_some(())
    });
    let replay = desk.spawn("replay key:o-0,o-1,o-2 --wait --yes");
    replay.wait_for("the sends", || (kafka.size(&orders) == 15).then_some(()));
    kafka.commit_all(&group, &kafka.ends(&orders));
    assert_eq!(replay.wait().code(), Some(1));
    assert!(replay.stderr().contains("while it had no member"), "{}", replay.stderr());
    assert_eq!(desk.by("state", ""), json!({"open": 9, "replayed": 3}));
    assert_eq!(desk.one("restore state:replayed")["restored"], 3);
}

#[test]
fn with_no_group_named_the_waves_go_on_and_the_letters_stay_replayed() {
    let desk = Desk::sqlite();
    let kafka = Kafka::new(&desk);
    let (orders, dlt) = kafka.orders(1);
    // The only reader is past every send, which proves nothing for letters that do not name it.
    kafka.commit(&kafka.name("billing"), &orders, 20);
    kafka.send(&dlt, (0..20).map(|number| order(number, "pending")));
    desk.collect();
    let job = desk.one("replay state:open --yes");
    assert_eq!([&job["sent"], &job["quiet"], &job["recovered"]], [20, 5, 0]);
    assert_eq!((kafka.size(&orders), desk.count("state:replayed")), (20, 20));
}

#[test]
fn a_record_in_a_retry_topic_of_any_name_has_not_recovered() {
    let desk = Desk::sqlite();
    let kafka = Kafka::new(&desk);
    let (orders, dlt) = kafka.orders(1);
    let (retries, group, retrier) =
        (kafka.topic("orders.retry.1", 1, &[]), kafka.name("billing"), kafka.name("later"));
    kafka.send(&dlt, [dead(order(1, "pending"), &orders, (0, 50), &group)]);
    desk.collect();
    let replay = desk.spawn("replay state:open --canary 1 --outcome-timeout 8s --yes");
    let sent = replay.wait_for("the send", || kafka.read(&orders).pop());
    kafka.send(&retries, [sent.record]);
    kafka.commit(&retrier, &retries, 0);
    kafka.commit(&group, &orders, 1);
    assert_eq!((replay.wait().code(), desk.count("state:replayed")), (Some(1), 1));
    kafka.commit(&retrier, &retries, 1);
    // Not by resuming the job, whose short timeout could end before every group has been asked.
    desk.wait_for_count(&desk.spawn("serve"), "state:recovered", 1);
}

#[test]
fn a_posted_letter_that_names_no_cluster_is_the_collected_one() {
    let desk = Desk::sqlite();
    let kafka = Kafka::new(&desk);
    let (orders, dlt) = kafka.orders(1);
    kafka.send(&dlt, [dead(order(1, "pending"), &orders, (0, 7), "billing")]);
    desk.collect();
    let record = desk.one("letters")["record"].take();
    let posted = letter(7, json!({"origin": {"topic": orders}, "record": record}));
    assert_eq!(desk.serve().post("", "/api/v1/letters", posted).json(), json!({"new": 0, "repeats": 1}));
}
