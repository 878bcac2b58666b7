//! `explain` and `timeline` on real topics.

use restante_core::Record;
use serde_json::{Value, json};

use crate::support::Desk;
use crate::support::kafka::{Kafka, dead};
use crate::support::web::token;

/// 6,000 orders, most of them on one partition. Each message's letters have lost `note`, as by a template.
fn shop(desk: &Desk, fails: impl Fn(u64) -> Option<&'static str>) -> (Kafka, String) {
    let kafka = Kafka::new(desk);
    let (orders, dlt) = kafka.orders(3);
    let order = |n: u64, whole: bool| {
        let tenant = if fails(n) == Some("no tenant") {
            "initech"
        } else {
            ["acme", "globex", "hooli"][n as usize * 7 / 3 % 3]
        };
        let mut value =
            json!({"id": n, "customer": {"tenant": tenant}, "total": n * 7919 % 500, "note": "none"});
        value.as_object_mut().unwrap().retain(|name, _| whole || name != "note");
        Record::new(value.to_string()).with_key(if n % 10 < 2 {
            format!("o-{}", n % 1000)
        } else {
            "big".into()
        })
    };
    let places = kafka.send(&orders, (0..6000).map(|n| order(n, true)));
    let group = kafka.name("billing");
    let letter = |(n, place)| {
        Some(
            dead(order(n, false), &orders, place, &group)
                .with_header("kafka_dlt-exception-message", fails(n)?),
        )
    };
    kafka.send(&dlt, (0..).zip(places).filter_map(letter));
    kafka.commit_all(&group, &kafka.ends(&orders));
    desk.collect();
    (kafka, orders)
}

#[test]
fn explain_finds_the_tenant_and_nothing_in_random_failures() {
    let desk = Desk::sqlite();
    let (kafka, _) = shop(&desk, |n| {
        [(23, "no tenant"), (17, "timed out")]
            .into_iter()
            .find(|(every, _)| n % every == 3)
            .map(|(_, message)| message)
    });
    let cause = |words: &str| desk.one(&format!("causes '{words}'"))["id"].as_str().unwrap().to_owned();
    let row = json!({"path": "value.customer.tenant", "kind": "value", "value": "initech", "share": 1.0, "baseline": 0.0});
    assert_eq!(desk.json(&format!("explain {}", cause("no tenant"))), [row]);
    assert_eq!(desk.json(&format!("explain {}", cause("timed out"))), [json!(null); 0]);
    desk.fails(0, &format!("explain {}", cause("timed out")), "healthy records from the same offset range");

    let alert = format!("[[alert]]\nquery = 'cause:{}'\nbacklog_above = 0\n", cause("no tenant"));
    kafka.configure(
        &desk,
        &[alert, token("all", "viewer", ""), token("some", "viewer", "query = 'offset:0..'")].concat(),
    );
    let (line, served) = ("all have customer.tenant = initech; no healthy record has", desk.serve());
    served.process.wait_for("the alert", || served.get("all", "/alerts").text().contains(line).then_some(()));
    assert!(served.get("all", &format!("/causes/{}", cause("no tenant"))).text().contains(line));
    let confined = served.get("some", &format!("/api/v1/causes/{}/explain", cause("no tenant"))).json();
    assert_eq!(confined["compared_with"], "letters");
}

#[test]
fn a_timeline_has_each_record_of_the_key_and_its_outcome() {
    let desk = Desk::sqlite();
    let (kafka, orders) = shop(&desk, |n| (n == 2011).then_some("no stock"));
    let mut tombstone = Record::default().with_key("o-11");
    tombstone.value = None;
    kafka.send(&orders, [tombstone]);
    let items = desk.json("timeline o-11");
    let states = Vec::from_iter(items.iter().map(|item| item["consumers"][0]["state"].clone()));
    assert_eq!(states, ["passed", "passed", "open", "passed", "passed", "passed", "unread"]);
    assert!(items[6]["tombstone"] == true && items[0]["value"].as_str().unwrap().contains(r#""id":11,"#));
    assert_eq!(desk.json(&format!("timeline o-10 --topic {orders}")).len(), 6);

    kafka.configure(&desk, &token("viewer", "viewer", ""));
    let served = desk.serve();
    let seen = served.get("viewer", "/api/v1/timeline?key=o-11").json();
    assert_eq!(
        seen["items"].as_array().unwrap().iter().filter(|item| item["value"] != Value::Null).count(),
        1
    );
    served.get("viewer", "/api/v1/timeline?key=k&topic=payroll").says(404, "no letter is of the topic");
    assert!(served.get("viewer", "/timeline?key=o-11").text().contains("(tombstone)"));
}

#[test]
fn check_suggests_a_dialect_for_an_unknown_writer() {
    let desk = Desk::sqlite();
    let kafka = Kafka::new(&desk);
    let (_, dlt) = kafka.orders(2);
    kafka.send(&dlt, [Record::new("v").with_header("lastError", "no stock")]);
    desk.collect();
    let said = desk.run("check");
    let table = said[said.find("[dialect.").unwrap()..]
        .lines()
        .take_while(|line| line.starts_with('[') || line.contains(" = "));
    kafka.configure(&desk, &Vec::from_iter(table).join("\n"));
    desk.run("reclassify");
    assert!(desk.one("causes")["message"] == "no stock" && !desk.run("check").contains("[dialect."));
}
