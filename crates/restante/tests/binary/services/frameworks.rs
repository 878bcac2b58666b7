//! Dead letters that the real frameworks write, and what their consumers get back.

use restante_core::Record;
use restante_testkit::{Launch, Mode, ShareLetters};
use serde_json::{Value, json};

use crate::support::Desk;
use crate::support::kafka::{Kafka, order};

/// Origin offset, consumer, root type and dialect of each letter from a topic.
fn summary(desk: &Desk, topic: &str) -> Value {
    let mut letters = desk.json(&format!("letters topic:{topic} partition:0"));
    letters.sort_by_key(|letter| letter["origin"]["offset"].as_u64());
    let root = |letter: &Value| {
        letter["failure"]["type"].as_str().map(|name| name.rsplit('.').next().unwrap().to_owned())
    };
    letters
        .iter()
        .map(|letter| {
            json!([
                letter["origin"]["offset"],
                letter["consumer"],
                root(letter),
                letter["found_at"]["dialect"]
            ])
        })
        .collect()
}

fn traffic() -> [Record; 3] {
    [
        order(0, "PAID"),
        order(1, "pending").with_header("tenant", "acme"),
        Record::new("{broken").with_key("o-2"),
    ]
}

#[test]
fn spring_letters_are_understood_and_reach_the_mended_listener_once() {
    let desk = Desk::sqlite();
    let kafka = Kafka::new(&desk);
    let modes = [
        (Mode::Single, "single"),
        (Mode::Batch, "batch"),
        (Mode::Retryable, "retryable"),
        (Mode::Typed, "typed"),
    ];
    let listeners =
        modes.map(|(mode, name)| (mode, kafka.topic(name, 1, &[]), kafka.name(&format!("{name}-group"))));
    let shop = Launch::spring(
        &listeners.each_ref().map(|(mode, topic, group)| (*mode, topic.as_str(), group.as_str())),
    )
    .start();
    listeners.iter().for_each(|(_, topic, _)| drop(kafka.send(topic, traffic())));
    let collector = desk.spawn("collect");
    desk.wait_for_count(&collector, "", 8);
    for (_, topic, group) in &listeners {
        let dialect = if topic.ends_with("retryable") { "spring-retry" } else { "spring" };
        let expected =
            json!([[1, group, "IllegalStateException", dialect], [2, group, "StreamReadException", dialect]]);
        assert_eq!(summary(&desk, topic), expected);
    }
    let cause = desk.one("causes topic:*.single type:IllegalStateException");
    assert_eq!(
        [&cause["message"], &cause["frame"]],
        ["Order <id> has unknown status '<status>'", "com.shop.Billing.checkStatus"]
    );

    shop.mend();
    let replay = "replay not:stage:deserialize --yes --wait";
    assert_eq!(desk.one(replay)["recovered"], 7);
    desk.fails(0, replay, "no matching letter is open");
    let handled = shop.stop();
    for (_, topic, _) in &listeners[..3] {
        let got = handled
            .iter()
            .filter(|record| record.topic == *topic)
            .map(|record| (record.key.clone(), record.value.clone()));
        let sent = traffic().map(|record| (record.key.map(Vec::from), record.value.map(Vec::from)));
        let mut got: Vec<_> = got.collect();
        got.sort();
        assert_eq!(got, sent, "{topic}");
    }
    assert_eq!(handled.iter().filter(|record| record.topic == listeners[3].1).count(), 2);
}

#[test]
fn connect_and_streams_letters_are_understood() {
    let desk = Desk::sqlite();
    let kafka = Kafka::new(&desk);
    let [sunk, streamed] = ["sunk", "streamed"].map(|name| kafka.topic(name, 1, &[]));
    let (connector, streams_dlq) = (kafka.name("sink"), kafka.name("app.dlq"));
    let _connect = Launch::connect(&sunk, &connector, &kafka.name("sink.dlq")).start();
    let _streams = Launch::streams(&streamed, &kafka.name("app"), &streams_dlq).start();
    kafka.send(&sunk, traffic());
    kafka.send(&streamed, traffic());
    desk.wait_for_count(&desk.spawn("collect"), "", 4);
    let expected = json!([
        [1, connector, "IllegalStateException", "connect"],
        [2, connector, "JsonParseException", "connect"]
    ]);
    assert_eq!(summary(&desk, &sunk), expected);
    let expected = json!([
        [1, streams_dlq, "IllegalStateException", "streams"],
        [2, streams_dlq, "StreamReadException", "streams"]
    ]);
    assert_eq!(summary(&desk, &streamed), expected);
    // Its letters name no group, and the canary's bounce is known by its position.
    // With no group to read, a bounce that takes longer than the settle time would let the canary pass.
    kafka.configure(&desk, &format!("[consumer.'{streams_dlq}']\nsettle = '5m'"));
    let replay = format!("replay topic:{streamed} --canary 1 --yes");
    desk.fails(1, &replay, "1 of the canary's 1 letters came back");
}

#[test]
fn a_share_groups_pointer_is_sent_from_its_origin_and_its_bounce_is_known_by_position() {
    let desk = Desk::sqlite();
    let kafka = Kafka::new(&desk);
    let (orders, group) = (kafka.topic("orders", 1, &[]), kafka.name("sharers"));
    let _shop = Launch::share(&orders, &group, &format!("dlq.{orders}"), ShareLetters::Pointers).start();
    kafka.send(&orders, traffic().into_iter().take(2));
    let collector = desk.spawn("collect");
    desk.wait_for_count(&collector, "", 1);
    assert_eq!(summary(&desk, &orders), json!([[1, group, null, "share-group"]]));

    desk.fails(1, "replay state:open --as-stored --yes", "it has no payload");
    assert_eq!(kafka.size(&orders), 2);
    desk.run("replay state:open --yes");
    let sent = kafka.read(&orders).pop().unwrap().record;
    assert_eq!((&sent.value, sent.header("tenant")), (&traffic()[1].value, Some(&b"acme"[..])));
    desk.wait_for_count(&collector, "state:bounced", 1);
    assert_eq!(desk.one("letters replays:1")["parent"], desk.one("letters state:bounced")["id"]);
}

#[test]
fn what_a_json_template_rewrites_is_named_or_unwrapped() {
    let desk = Desk::sqlite();
    let kafka = Kafka::new(&desk);
    let [quoted, wrapped, keyed] = ["quoted", "wrapped", "keyed"].map(|name| kafka.topic(name, 1, &[]));
    let [first, second, third] = ["first", "second", "third"].map(|name| kafka.name(name));
    let shop = Launch::spring(&[
        (Mode::StringJsonTemplate, &quoted, &first),
        (Mode::TypedJsonTemplate, &wrapped, &second),
        (Mode::KeyedJsonTemplate, &keyed, &third),
    ])
    .start();
    kafka.send(&quoted, [order(1, "pending"), order(2, "pending")]);
    kafka.send(&wrapped, [Record::new(r#"{"id":"o-3","status":"PAID","quantity":2"#)]);
    kafka.send(&keyed, [Record::new("{broken").with_key("o-4").with_header("tenant", "acme")]);
    desk.wait_for_count(&desk.spawn("collect"), "", 4);
    shop.mend();

    // Spring could read neither its key nor its value.
    let record = &desk.one(&format!("letters topic:{keyed}"))["record"];
    assert_eq!([&record["key"], &record["value"]], ["o-4", "{broken"]);
    assert_eq!(record["headers"], json!([{"name": "tenant", "value": "acme"}]));

    assert_eq!(desk.count("'\"\\\"status\\\":\\\"PAID\"'"), 1);
    assert_eq!(desk.one(&format!("replay topic:{wrapped} --fix '. + \"}}\"' --yes --wait"))["recovered"], 1);

    desk.fails(
        0,
        &format!("replay topic:{quoted} --dry-run"),
        "value and header __TypeId__: 2 letters, such as",
    );
    kafka.delete_before(&quoted, 1);
    desk.fails(1, &format!("replay topic:{quoted} --yes"), "--skip rewritten");
    desk.fails(1, &format!("replay topic:{quoted} --from-origin --yes --wait"), "gone from Kafka");
    assert_eq!(desk.one(&format!("letters state:open not:topic:{keyed}"))["record"]["key"], "o-1");
    let handled = shop.stop();
    assert_eq!((handled.len(), handled[1].value.as_deref()), (2, order(2, "pending").value.as_deref()));
}

#[test]
fn other_groups_are_named_and_a_spring_filter_skips_what_is_not_for_it() {
    let desk = Desk::sqlite();
    let kafka = Kafka::new(&desk);
    let (orders, _) = kafka.orders(1);
    let [email, billing, audit] = ["email", "billing", "audit"].map(|name| kafka.name(name));
    let shop = Launch::spring(&[
        (Mode::Single, &orders, &email),
        (Mode::Addressed, &orders, &billing),
        (Mode::Healthy, &orders, &audit),
    ])
    .start();
    kafka.send(&orders, [order(1, "pending")]);
    let collector = desk.spawn("collect");
    desk.wait_for_count(&collector, "", 1);
    let others = || desk.one("replay state:open --dry-run")["targets"][0]["other_groups"].clone();
    collector.wait_for("both commits", || (others() == json!([audit, billing])).then_some(()));
    desk.fails(1, "replay state:open --yes", &billing);
    assert_eq!(kafka.size(&orders), 1);

    shop.mend();
    desk.run("replay state:open --yes --accept other-groups");
    kafka.send(&orders, [order(2, "PAID")]);
    let handled = shop.wait_for_handled(7);
    let offsets = |group: &str| {
        Vec::from_iter(handled.iter().filter(|record| record.group == group).map(|record| record.offset))
    };
    assert_eq!(
        [offsets(&email), offsets(&billing), offsets(&audit)],
        [vec![1, 2], vec![0, 2], vec![0, 1, 2]]
    );
}

#[test]
fn the_demo_runs_on_a_real_cluster() {
    Desk::sqlite()
        .see_the_demo(&format!("--brokers {}", restante_testkit::services().kafka), "restante-demo-");
}
