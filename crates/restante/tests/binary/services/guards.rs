//! What a replay with no flags does about newer records and rewritten letters, against real Spring consumers.

use restante_core::Record;
use restante_testkit::{Launch, Mode, Reply, WebServer};
use serde_json::json;

use crate::alerts::{channel, hear};
use crate::support::Desk;
use crate::support::kafka::{Kafka, order};

on_both![newer_records_stop_a_replay_before_it_and_in_the_middle_of_it];

fn newer_records_stop_a_replay_before_it_and_in_the_middle_of_it(desk: &Desk) {
    let kafka = Kafka::new(desk);
    let (orders, _) =
        (kafka.topic("orders", 2, &[("cleanup.policy", "compact")]), kafka.topic("orders-dlt", 2, &[]));
    let group = kafka.name("billing");
    kafka.configure(desk, &format!("[consumer.'{group}']\naccept = ['compacted']"));
    let shop = Launch::spring(&[(Mode::Single, &orders, &group)]).start();
    kafka.send(&orders, (0..40).map(|number| order(number, "pending")));
    desk.wait_for_count(&desk.spawn("collect"), "", 40);
    shop.mend();
    kafka.send(
        &orders,
        (10..14).map(|number| order(number, "PAID")).chain([Record::default().with_key("o-14")]),
    );

    let (_, said) = desk.exits(1, "replay state:open --yes");
    assert!(
        said.contains("stale: 5 letters") && said.find("--skip stale") < said.find("--accept stale"),
        "{said}"
    );
    assert_eq!(kafka.size(&orders), 45);
    // The job stands still after its canary, and a process that has seen nothing yet goes on with it.
    desk.fails(1, "replay state:open --skip stale --outcome-timeout 0s --yes", "is paused");
    kafka.send(&orders, [order(39, "PAID")]);
    let server = desk.serve();
    desk.wait_for_count(&server.process, "state:recovered", 5);
    let job = desk.one("replays")["id"].take();
    server.post("", &format!("/api/v1/replays/{}/resume", job.as_str().unwrap()), "{}").json();
    desk.wait_for_count(&server.process, "state:recovered", 34);
    assert_eq!(
        (desk.count("state:open key:o-10,o-11,o-12,o-13,o-14,o-39"), kafka.size(&orders)),
        (6, 46 + 34)
    );
    server.post("", "/api/v1/replays", json!({"q": "state:open"})).says(409, "stale: 6 letters");
}

#[test]
fn a_field_that_springs_template_lost_goes_out_even_after_retention() {
    let desk = Desk::sqlite();
    let kafka = Kafka::new(&desk);
    let (orders, _) = kafka.orders(1);
    let shop = Launch::spring(&[(Mode::Typed, &orders, &kafka.name("billing"))]).start();
    let noted = |number| {
        Record::new(format!(r#"{{"id":"o-{number}","status":"pending","quantity":2,"note":"fragile"}}"#))
    };
    let spaced =
        |number| Record::new(format!(r#"{{"status": "pending", "id": "o-{number}", "quantity": 2}}"#));
    let records =
        Vec::from_iter((0..100).map(|number| if number % 30 == 29 { noted(number) } else { spaced(number) }));
    kafka.send(&orders, records.clone());
    desk.wait_for_count(&desk.spawn("collect"), "", 100);
    assert_eq!(desk.count("fragile"), 0);
    let differences = desk.one("replay state:open --dry-run")["differences"].take();
    assert_eq!(
        json!([differences[0]["fields"], differences[0]["letters"], differences[1]]),
        json!([["note"], 3, null])
    );

    let server = desk.spawn("serve");
    desk.wait_for_count(&server, "fragile", 3);
    server.terminate();
    kafka.delete_before(&orders, 100);
    let moved = Desk::postgres();
    kafka.configure(&moved, "");
    moved.import(desk.json("export"));
    shop.mend();
    assert_eq!(moved.one("replay state:open --yes --wait")["recovered"], 100);
    assert!(
        kafka
            .read(&orders)
            .iter()
            .map(|sent| &sent.record.value)
            .eq(records.iter().map(|record| &record.value))
    );
    assert_eq!(moved.one("purge fragile state:recovered --yes")["letters"], 3);
}

#[test]
fn a_rule_sends_what_is_safe_and_alerts_for_the_rest() {
    let (desk, hook) = (Desk::sqlite(), WebServer::start(|_| Reply::new(200, "")));
    let kafka = Kafka::new(&desk);
    let (orders, _) = kafka.orders(1);
    desk.collect();
    let shop = Launch::spring(&[(Mode::Single, &orders, &kafka.name("billing"))]).start();
    kafka.send(&orders, [order(1, "pending"), order(2, "pending"), order(1, "PAID")]);
    shop.wait_for_handled(1);
    shop.mend();
    let rule = "[[rule]]\nquery = 'key:o-*'\nreplay = { after = ['1s'] }";
    kafka.configure(&desk, &format!("{rule}\n[alerts]\nevery = '300ms'\n{}", channel(&hook)));
    let server = desk.spawn("serve");
    hear(&server, &hook, &mut Vec::new(), &["firing blocked-rule"]);
    desk.wait_for_count(&server, "state:recovered key:o-2", 1);
    assert_eq!((desk.count("state:open key:o-1"), kafka.size(&orders)), (1, 4));
}
