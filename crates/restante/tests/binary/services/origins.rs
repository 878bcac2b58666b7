//! The topics that letters came from: which are live, whose they are, and whether they still hold the same records.

use restante_core::Record;
use serde_json::json;

use crate::support::kafka::{Kafka, dead, dead_orders, order};
use crate::support::web::token;
use crate::support::{Desk, letter};

on_both![a_refilled_origin_topic_gives_no_other_record, a_confined_token_sends_only_to_its_own_origins];

fn a_refilled_origin_topic_gives_no_other_record(desk: &Desk) {
    let kafka = Kafka::new(desk);
    let (orders, dlt) = kafka.orders(1);
    // One customer's orders of one millisecond, as a copy keeps them.
    let copy = |number| {
        let mut record = order(number, "pending").with_key("customer-1");
        record.timestamp = Some(
            jiff::Timestamp::now().round(jiff::Unit::Hour).unwrap() - jiff::SignedDuration::from_hours(2),
        );
        record
    };
    let records = Vec::from_iter((0..4).map(copy));
    kafka.send(&orders, records.clone());
    kafka.send(&dlt, [dead(records[1].clone(), &orders, (0, 1), "billing")]);
    desk.collect();
    assert_eq!(desk.one("replay state:open --from-origin --dry-run")["records"], 1);

    kafka.delete(&orders);
    kafka.topic("orders", 1, &[]);
    kafka.send(&orders, records[1..].to_vec());
    desk.fails(1, "replay state:open --from-origin --yes", "gone from Kafka");
    assert_eq!((kafka.size(&orders), desk.count("state:open")), (3, 1));
}

#[test]
fn a_pattern_passes_over_live_topics_and_says_so() {
    let desk = Desk::sqlite();
    let kafka = Kafka::new(&desk);
    let [events, dlt, payments, oops, profiles] =
        ["events", "events.DLT", "payments", "oops", "profiles"].map(|name| kafka.topic(name, 1, &[]));
    for live in [&events, &payments, &profiles] {
        kafka.send(live, (0..5).map(|_| Record::new("healthy")));
    }
    kafka.send(&dlt, dead_orders(&events, 10..12));
    kafka.send(&oops, dead_orders(&payments, 10..11));
    let brokers = &kafka.cluster.settings().brokers;
    desk.write(
        "restante.toml",
        format!("[cluster.test]\nbrokers = '{brokers}'\n[collect]\ntopics = '^{}'", kafka.prefix),
    );
    let (_, said) = desk.exits(0, "collect --until-end");
    assert_eq!(desk.by("dlt", ""), json!({&dlt: 2, &oops: 1}));
    assert!(
        said.contains(&format!("{payments}: skipped, since it is live, and its dead letters go to {oops}")),
        "{said}"
    );
    desk.fails(0, "check", &format!("its dead letters go to {dlt}"));
    assert_eq!(desk.one("replay state:open --yes")["sent"], 3);
    assert_eq!(desk.one(&format!("collect --until-end --topics '^{profiles}$'"))["new"], 5);
}

fn a_confined_token_sends_only_to_its_own_origins(desk: &Desk) {
    let kafka = Kafka::new(desk);
    let [own, sibling, others] = ["ship.in", "ship.out", "pay"].map(|name| kafka.topic(name, 1, &[]));
    let by_topic = token("ship", "operator", &format!("query = 'topic:{}*'", kafka.name("ship.")));
    let by_consumer = token("billing", "operator", "query = 'consumer:billing'");
    let more = format!(
        "[consumer.payer]\nreplay_to = 'kafka:{others}'\n[pipeline.audit]\nsource = '*.log'\nto = 'out.jsonl'"
    );
    kafka.configure(desk, &format!("{by_topic}{by_consumer}{more}"));
    let served = desk.serve();
    let post = |who, offset, consumer: &str, topic: &str| {
        served
            .post(
                who,
                "/api/v1/letters",
                letter(offset, json!({"consumer": consumer, "origin": {"topic": topic}})),
            )
            .json();
    };
    post("ship", 0, "shipper", &own);
    post("ship", 1, "payer", &own);
    post("billing", 2, "billing", &others);

    served
        .post("ship", "/api/v1/replays", json!({"q": "offset:0", "to": format!("kafka:{others}")}))
        .says(403, "outside the query");
    for (who, order) in [
        ("ship", json!({"q": "offset:0", "to": format!("kafka:{sibling}")})),
        ("ship", json!({"q": "offset:0", "pipeline": "audit"})),
        ("ship", json!({"q": "offset:1"})),
        ("billing", json!({"q": "offset:2"})),
    ] {
        let job = served.post(who, "/api/v1/replays", &order).json()["id"].take();
        let job = served.process.wait_for("the replay's end", || {
            Some(desk.one(&format!("replays show {job}"))).filter(|job| job["status"] != "running")
        });
        assert_eq!([&job["sent"], &job["failed"]], [0, 1], "{order}");
    }
    served.post("ship", "/api/v1/replays", json!({"q": "offset:0"})).json();
    desk.wait_for_count(&served.process, "state:replayed", 1);
    assert_eq!([&own, &sibling, &others].map(|topic| kafka.size(topic)), [1, 0, 0]);
}
