//! The manual's commands for a cluster, against a real Spring consumer.

use restante_testkit::{Launch, Mode, services, wait_until};
use serde_json::json;

use crate::support::Desk;
use crate::support::kafka::{Kafka, order};

#[test]
fn the_runbook_leads_from_a_backlog_to_none() {
    let desk = Desk::sqlite();
    let kafka = Kafka::new(&desk);
    let (orders, dead_letters) = kafka.orders(2);
    let shop = Launch::spring(&[(Mode::Single, &orders, &kafka.name("billing"))]).start();
    kafka.send(
        &orders,
        (0..20).map(|number| order(number, "pending")).chain([restante_core::Record::new("junk")]),
    );
    wait_until("the dead letters", || (kafka.size(&dead_letters) == 21).then_some(()));

    let on_our_broker = |script: String| script.replace("kafka:9092", &services().kafka);
    let printed =
        desk.follow("getting-started.md", ["## On your cluster", "### Keep it running"], on_our_broker);
    assert!(printed.contains("IllegalStateException"), "{printed}");

    let cause = desk.one("causes type:IllegalStateException")["id"].take();
    let letter = desk.one("letters key:o-17")["id"].take();
    let junk = desk.one("letters 'Unrecognized token'")["cause"].take();
    let of_our_letters = |script: String| {
        script
            .replace("3fa81c", cause.as_str().unwrap())
            .replace("9b07e2", junk.as_str().unwrap())
            .replace("--reason", "--yes --reason")
            .replace("v1pfg00000024r4guj2jdvc0p4", letter.as_str().unwrap())
    };
    desk.follow("runbook.md", ["# Runbook", "## When a step"], of_our_letters);
    assert_eq!(desk.by("state", ""), json!({"recovered": 20, "discarded": 1}));
    assert_eq!(shop.stop().len(), 20);
}

#[test]
fn the_readme_leads_from_serve_to_recovered_letters() {
    let desk = Desk::sqlite();
    let kafka = Kafka::new(&desk);
    let (orders, _) = kafka.orders(2);
    let shop = Launch::spring(&[(Mode::Single, &orders, &kafka.name("billing"))]).start();
    kafka.send(&orders, (0..20).map(|number| order(number, "pending")));
    let readme = std::fs::read_to_string(format!("{}/README.md", crate::support::ROOT)).unwrap();
    let command = |name: &str| {
        let mut lines = readme.lines().filter_map(|line| line.strip_prefix("restante "));
        lines.find(|line| line.starts_with(name)).unwrap().replace("kafka:9092", &services().kafka)
    };
    let server = desk.spawn(&command("serve"));
    desk.wait_for_count(&server, "", 20);
    let cause = desk.one(&command("causes"))["id"].take();
    desk.run(&format!("{} --yes", command("replay").replace("3fa8", cause.as_str().unwrap())));
    assert_eq!((desk.by("state", ""), shop.stop().len()), (json!({"recovered": 20}), 20));
}
