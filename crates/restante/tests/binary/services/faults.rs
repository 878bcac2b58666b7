//! Collecting through crashes and outages.

use std::process::Command;

use restante_testkit::{PrivateBroker, Process};

use crate::support::Desk;
use crate::support::kafka::{Kafka, dead_orders};

on_both![kills_and_a_second_collector_lose_and_double_nothing];

#[track_caller]
fn assert_each_once(desk: &Desk, letters: usize) {
    let all = desk.json("letters --all");
    assert_eq!((all.len(), desk.count("")), (letters, letters as u64));
    assert!(all.iter().all(|letter| letter["repeats"] == 0), "a record was stored twice");
}

fn kills_and_a_second_collector_lose_and_double_nothing(desk: &Desk) {
    let kafka = Kafka::new(desk);
    let (orders, dlt) = kafka.orders(4);
    desk.collect();
    for (round, point) in (0..).zip(["collect.read:1", "collect.stored:1"]) {
        kafka.send(&dlt, dead_orders(&orders, round * 1000..(round + 1) * 1000));
        desk.crash(point, "collect");
        assert_eq!(desk.count("") > 0, point.contains("stored"));
    }
    kafka.send(&dlt, dead_orders(&orders, 2000..4000));
    let both = [(); 2].map(|()| desk.spawn("collect --until-end"));
    assert!(both.iter().all(|collector| collector.wait().success()));
    assert_each_once(desk, 4000);
}

#[test]
fn collecting_waits_for_postgres() {
    let mut desk = Desk::postgres();
    let proxy;
    (proxy, desk.ledger) = desk.database.as_ref().unwrap().proxied();
    let kafka = Kafka::new(&desk);
    let (orders, dlt) = kafka.orders(2);
    proxy.cut();
    let collector = desk.spawn("collect");
    collector.wait_for_output("waiting for it");
    proxy.restore();
    kafka.send(&dlt, dead_orders(&orders, 0..100));
    desk.wait_for_count(&collector, "", 100);
    proxy.cut();
    kafka.send(&dlt, dead_orders(&orders, 100..200));
    collector.wait_for_output("collecting waits");
    proxy.restore();
    desk.wait_for_count(&collector, "", 200);
    assert_each_once(&desk, 200);
}

/// A limit on the size of files stands in for the disk: both make SQLite's writes fail.
#[test]
fn collecting_waits_for_space() {
    let desk = Desk::sqlite();
    let kafka = Kafka::new(&desk);
    let (orders, dlt) = kafka.orders(1);
    desk.collect();
    kafka.send(&dlt, dead_orders(&orders, 0..5000));
    let script = format!(
        "trap '' XFSZ; exec prlimit --fsize=200000:unlimited {} collect",
        env!("CARGO_BIN_EXE_restante")
    );
    let collector = Process::spawn(Command::new("sh").args(["-c", &script]).current_dir(desk.path("")));
    collector.wait_for_output("collecting waits");
    assert!(desk.count("") < 5000);
    assert!(
        Command::new("prlimit")
            .args(["--fsize=unlimited", "--pid", &collector.id().to_string()])
            .status()
            .unwrap()
            .success()
    );
    desk.wait_for_count(&collector, "", 5000);
    collector.wait_for_output("collecting has resumed");
    assert_each_once(&desk, 5000);
}

#[test]
fn collecting_and_replaying_outlast_a_broker_restart() {
    let (desk, mut broker) = (Desk::sqlite(), PrivateBroker::launch());
    let kafka = Kafka::at(broker.address(), &desk);
    let (orders, dlt) = kafka.orders(1);
    kafka.send(&dlt, dead_orders(&orders, 0..600));
    let server = desk.spawn("serve");
    desk.wait_for_count(&server, "", 600);
    // It must still be sending when a slow broker has come down.
    let replay = desk.spawn("replay state:open --rate 25 --canary 0 --yes");
    replay.wait_for("the first sends", || (kafka.size(&orders) > 0).then_some(()));
    broker.stop();
    replay.wait_for_output("waits");
    broker.start();
    desk.wait_for_count(&server, "state:replayed", 600);
    let keys: Vec<_> = kafka.read(&orders).into_iter().map(|message| message.record.key.unwrap()).collect();
    assert_eq!(keys, Vec::from_iter((0..600).map(|n| format!("o-{n}"))), "once each, and in order");
    kafka.send(&dlt, dead_orders(&orders, 1000..1010));
    desk.wait_for_count(&server, "", 610);

    broker.deny_write(&orders);
    desk.fails(1, "replay state:open --canary 0 --yes", "uthorization");
    assert_eq!(desk.count("state:open"), 10);
}
