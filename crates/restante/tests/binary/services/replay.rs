//! What a replay sends, and where.

use std::process::Command;

use restante_core::{Header, Record};
use restante_testkit::Process;
use serde_json::json;

use crate::support::Desk;
use crate::support::kafka::{Kafka, dead, dead_orders, order};

on_both![exact_bytes_go_out_with_only_our_two_headers];

fn setting() -> (Desk, Kafka, String, String) {
    let desk = Desk::sqlite();
    let kafka = Kafka::new(&desk);
    let (orders, dlt) = kafka.orders(1);
    (desk, kafka, orders, dlt)
}

fn values(kafka: &Kafka, topic: &str) -> Vec<String> {
    kafka
        .read(topic)
        .into_iter()
        .map(|message| String::from_utf8(message.record.value.unwrap().into()).unwrap())
        .collect()
}

fn exact_bytes_go_out_with_only_our_two_headers(desk: &Desk) {
    let kafka = Kafka::new(desk);
    kafka.configure(desk, "[replay]\nstrip = ['__mm2_*']");
    let (orders, dlt) = kafka.orders(3);
    type Nullable = Option<&'static [u8]>;
    let pairs: [(Nullable, Nullable); 6] = [
        (Some(b"k"), None),
        (Some(b"k"), Some(b"")),
        (None, Some(b"v")),
        (Some(b""), Some(b"v")),
        (Some(b"\xff\0"), Some(b"\0\0\0\0\x2a\xff")),
        (Some(b"json"), Some(br#"{"n":1}"#)),
    ];
    let mut records = pairs.map(|(key, value)| {
        let mut record =
            Record::default().with_header("a", &b"\0\0\0\x07"[..]).with_header("a", &b"\xff\xfe"[..]);
        record.headers.extend([
            Header::nullable("b", None),
            Header::new("c", ""),
            Header::new(&b"\xff"[..], "x"),
        ]);
        (record.key, record.value) = (key.map(Into::into), value.map(Into::into));
        record
    });
    let marked = |(offset, record): (i64, &Record)| {
        let record =
            record.clone().with_header("retry_topic-attempts", "9").with_header("__mm2_source", "eu");
        dead(record, &orders, (2, offset), "billing")
            .with_header("kafka_dlt-exception-message", &b"\0\xff"[..])
    };
    kafka.send(&dlt, (0..).zip(&records).map(marked));
    let first = Desk::sqlite();
    kafka.configure(&first, "");
    first.collect();
    desk.import(first.json("export"));

    desk.fails(1, "replay offset:4 --fix .a=1 --yes", "neither JSON nor UTF-8");
    desk.run("replay offset:0..4 --canary 0 --yes");
    desk.run("replay offset:5 --fix .n=2 --yes");
    records[5].value = Some(r#"{"n":2}"#.into());
    let sent = kafka.read(&orders);
    assert_eq!(sent.len(), records.len());
    for (message, mut record) in sent.into_iter().zip(records) {
        let id = message.record.header("restante-replay-id").unwrap().to_vec();
        record.timestamp = message.record.timestamp;
        let expected = record
            .with_header("restante-replay-id", id)
            .with_header("restante-replay-for", format!("{orders}:billing"));
        assert_eq!((message.partition, message.record), (2, expected));
    }
}

#[test]
fn the_selection_is_fixed_at_the_preview() {
    let (desk, kafka, orders, dlt) = setting();
    kafka.send(&dlt, dead_orders(&orders, 0..5));
    desk.collect();
    desk.run("discard offset:4 --reason test --yes");
    desk.fails(2, "replay state:open", "--yes");
    desk.fails(2, "replay --yes", "say which letters");
    assert!(desk.run("replay day:today,yesterday --dry-run").contains("4 records would be sent"));

    let at_a_terminal = format!("{} replay state:open", env!("CARGO_BIN_EXE_restante"));
    let replay = Process::spawn(
        Command::new("script").args(["-qec", &at_a_terminal, "/dev/null"]).current_dir(desk.path("")),
    );
    replay.wait_for_output("Send 4 records? [y/N]");
    kafka.send(&dlt, dead_orders(&orders, 5..105));
    desk.collect();
    desk.run("restore offset:4");
    assert_eq!(kafka.size(&orders), 0);
    replay.send_line("y");
    assert!(replay.wait().success());
    assert_eq!((kafka.size(&orders), desk.by("state", "")), (4, json!({"open": 101, "replayed": 4})));
}

#[test]
fn a_record_on_which_two_groups_failed_is_sent_once_for_both() {
    let (desk, kafka, orders, dlt) = setting();
    let groups = ["billing", "email"].map(|name| kafka.name(name));
    let origin = kafka.send(&orders, [order(1, "pending")])[0];
    groups.iter().for_each(|group| kafka.commit(group, &orders, 1));
    kafka.send(&dlt, groups.iter().map(|group| dead(order(1, "pending"), &orders, origin, group)));
    desk.collect();
    desk.fails(1, "replay consumer:*email --yes", "--accept other-groups");
    let job = desk.one("replay state:open --yes");
    assert_eq!([&job["sent"], &job["records"]], [2, 1]);
    let sent = kafka.read(&orders).split_off(1);
    let addresses: Vec<_> = sent.iter().flat_map(|message| &message.record.headers[1..]).cloned().collect();
    assert_eq!(
        addresses,
        groups.map(|group| Header::new("restante-replay-for", format!("{orders}:{group}")))
    );
}

#[test]
fn a_target_that_is_not_safe_is_refused_with_the_reason() {
    let (desk, kafka, orders, dlt) = setting();
    kafka.configure(
        &desk,
        &format!("[replay]\nallow = ['{}.*']\n[consumer.sink]\nreplay_to = 'kafka:{orders}'", kafka.prefix),
    );
    let (repartition, compacted) =
        (kafka.topic("app-repartition", 1, &[]), kafka.topic("prices", 1, &[("cleanup.policy", "compact")]));
    let cases = [
        ("__consumer_offsets", "an internal topic"),
        ("payments", "not in the allow-list"),
        (&dlt, "a dead-letter topic"),
        (&kafka.name("typo"), "does not exist"),
        (&repartition, "internal to a Streams application"),
        (&compacted, "--accept compacted"),
    ];
    kafka.send(&dlt, cases.iter().map(|(topic, _)| dead(order(1, "pending"), topic, (0, 0), "billing")));
    kafka.send(&dlt, [dead(order(2, "pending"), "elsewhere", (0, 0), "sink")]);
    kafka.send(&kafka.topic("dlq.dlq", 1, &[]), [Record::new("v")]);
    desk.collect();
    for (topic, reason) in cases {
        desk.fails(1, &format!("replay topic:{topic} --yes"), reason);
    }
    assert_eq!(desk.by("state", ""), json!({"open": 8}));
    assert!(
        desk.run(&format!("show {}", desk.one("letters topic:payments")["id"]))
            .contains("not sent in replay")
    );
    desk.run(&format!("replay topic:{repartition} --to kafka:{repartition} --accept rewritten --yes"));
    desk.run("replay consumer:sink --yes");
    assert_eq!([kafka.size(&repartition), kafka.size(&orders), kafka.size(&compacted)], [1, 1, 0]);
}

#[test]
fn a_letter_that_kafka_refuses_holds_up_no_other() {
    let (desk, kafka, _, dlt) = setting();
    let small = kafka.topic("small", 1, &[("max.message.bytes", "2000")]);
    // The first is over the limit by itself; the second only once it has our headers and Kafka's framing.
    let size = |offset| [3000, 1990].get(offset as usize % 50).copied().unwrap_or(300);
    kafka.send(
        &dlt,
        (0..100).map(|offset| dead(Record::new("x".repeat(size(offset))), &small, (0, offset), "billing")),
    );
    desk.collect();
    desk.fails(1, "replay state:open --canary 0 --yes", "4 letters could not be sent");
    assert_eq!((kafka.size(&small), desk.by("state", "")), (96, json!({"open": 4, "replayed": 96})));
}

#[test]
fn a_fix_changes_what_it_can_and_leaves_the_rest_open() {
    let (desk, kafka, orders, dlt) = setting();
    let value = |status: &str| format!(r#"{{"id":9007199254740993,"status":"{status}","amt":1.10}}"#);
    let record = |offset| Record::new(if offset % 400 == 7 { "not JSON".into() } else { value("pending") });
    kafka.send(&dlt, (0..1000).map(|offset| dead(record(offset), &orders, (0, offset), "billing")));
    desk.collect();
    let replay = "replay state:open --canary 0 --fix '.status |= ascii_upcase'";
    let odd = desk.run(r#"replay state:open --dry-run --fix '.status = "PAID"'"#);
    assert!(odd.contains("status: 997 letters, such as"), "{odd}");
    let preview = desk.one(&format!("{replay} --dry-run"));
    assert_eq!([&preview["changed"], &preview["refused"]], [997, 3]);
    assert!(
        desk.run(&format!("{replay} --dry-run"))
            .contains("- \"status\": \"pending\"\n    + \"status\": \"PENDING\"")
    );

    desk.fails(1, &format!("{replay} --yes"), "3 letters could not be sent");
    assert_eq!(values(&kafka, &orders), vec![value("PENDING"); 997]);
    let open: Vec<_> = desk.json("export state:open").iter().map(|letter| letter["id"].clone()).collect();
    assert_eq!(json!(open), preview["refusals"][0]["letters"]);
    assert_eq!(desk.one("letters offset:0")["record"]["value"], value("pending"));
    assert!(desk.run("--json audit").contains("ascii_upcase"));
}

#[test]
fn a_fix_cannot_look_around_or_run_away() {
    let (desk, kafka, orders, dlt) = setting();
    kafka.send(&dlt, dead_orders(&orders, 0..2));
    desk.collect();
    desk.fails(2, "replay state:open --fix env --yes", "`env` is not defined");
    desk.fails(2, "replay state:open --fix '.a |' --yes", "not valid jq");
    for (fix, reason) in [("last(repeat(1))", "more than 5 s"), (r#""x" * 3000000000"#, "more than 1024 MiB")]
    {
        let preview = desk.one(&format!(
            r#"replay state:open --dry-run --fix 'if .id == "o-0" then {fix} else .a = 1 end'"#
        ));
        assert!(
            preview["changed"] == 1 && preview["refusals"][0]["reason"].as_str().unwrap().contains(reason),
            "{preview}"
        );
    }
}

#[test]
fn keys_headers_commands_and_editors_can_fix_too() {
    let (desk, kafka, orders, dlt) = setting();
    kafka.send(&dlt, dead_orders(&orders, 0..4));
    desk.collect();
    desk.run(
        r#"replay offset:0 --fix-key ascii_upcase --fix-headers '. + [{name: "fixed", value: "yes"}]' --yes"#,
    );
    desk.run("replay offset:1 --fix-exec \"sed 's/pending/$HOME;/'\" --yes");
    desk.fails(
        1,
        "replay offset:2 --fix-exec 'sh -c \"echo no such order >&2; exit 3\"' --yes",
        "no such order",
    );
    desk.fails(2, "replay state:open --edit --yes", "exactly one");
    assert!(
        desk.command("replay offset:2 --edit --yes")
            .env("EDITOR", "sed -i s/pending/edited/")
            .output()
            .unwrap()
            .status
            .success()
    );
    let first = kafka.read(&orders).remove(0).record;
    assert_eq!((first.key.as_deref(), first.header("fixed")), (Some(&b"O-0"[..]), Some(&b"yes"[..])));
    let expected = (0..)
        .zip(["pending", "$HOME;", "edited"])
        .map(|(number, status)| order(number, status).value.unwrap());
    assert_eq!(values(&kafka, &orders), Vec::from_iter(expected));

    desk.exits(1, "replay offset:3 --fix-exec cat --canary 1 --outcome-timeout 0s --yes");
    desk.fails(
        2,
        &format!("replays resume {}", desk.one("replays list --limit 1")["id"]),
        "give it again with --fix-exec",
    );
}

#[test]
fn an_origin_that_does_not_exist_holds_up_no_other() {
    let (desk, kafka, orders, dlt) = setting();
    let origin = kafka.send(&orders, [order(1, "pending")])[0];
    let origins =
        [("a\0b", origin), ("gone", origin), (&orders, (7, 0)), (&orders, (0, 99)), (&orders, origin)];
    kafka.send(&dlt, origins.map(|(topic, at)| dead(Record::new("rewritten"), topic, at, "billing")));
    desk.collect();
    desk.fails(1, "replay state:open --from-origin --yes", "4 letters could not be sent");
    assert_eq!(values(&kafka, &orders), vec![order(1, "pending").value.unwrap(); 2]);
}
