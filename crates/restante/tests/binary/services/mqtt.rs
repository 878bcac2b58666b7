//! MQTT as the source of any pipeline.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use restante_testkit::{Mosquitto, Proxy, SASL_PASSWORD, SASL_USER};
use serde_json::json;

use crate::pipelines::outcomes;
use crate::pipelines::service::Service;
use crate::support::Desk;
use crate::support::kafka::Kafka;

on_both![each_equal_report_is_a_letter_of_its_own];

fn each_equal_report_is_a_letter_of_its_own(desk: &Desk) {
    let broker = Mosquitto::launch();
    let run = format!("mqtt://{}/# --parse json --to out.jsonl", broker.address());
    desk.pipe(&run);
    broker.publish("d-1", "stuck");
    desk.pipe(&run);
    desk.run("discard state:open --reason known --yes");
    (0..3).for_each(|_| broker.publish("d-1", "stuck"));
    ["one", "other"].iter().for_each(|report| broker.publish("d-2", report));
    assert_eq!(desk.pipe(&run), [0, 0, 5]);
    assert_eq!(desk.by("mqtt_topic", "state:open"), json!({"d-1": 3, "d-2": 2}));
}

#[test]
fn what_a_broker_resends_on_each_connection_is_handled_once() {
    let (desk, broker, is_up) = (Desk::sqlite(), Mosquitto::launch(), Arc::new(AtomicBool::new(false)));
    let (proxy, up) = (Proxy::to(broker.address().parse().unwrap()), Arc::clone(&is_up));
    let service = Service::start(move |_| if up.load(SeqCst) { "200 OK" } else { "503 Away" }.into());
    let run = format!("mqtt://{}/# --parse json --to {}", proxy.address(), service.url());
    desk.pipe(&run);
    ["1", "1", "2"].iter().for_each(|report| broker.publish("d-1", report));
    let process = desk.spawn(&format!("run {run} --follow"));
    process.wait_for_output("(outage)");
    for round in 1..=2 {
        proxy.cut();
        proxy.restore();
        process.wait_for("a new connection", || {
            (process.stderr().matches("(source): over").count() >= round).then_some(())
        });
    }
    broker.publish("d-1", "3");
    is_up.store(true, SeqCst);
    process.wait_for("the last message", || service.taken().contains('3').then_some(()));
    assert!(process.terminate().success());
    assert_eq!((service.taken().as_str(), desk.pipe(&run)), ("1\n1\n2\n3\n", [0, 0, 0]));
}

#[test]
fn a_bridge_carries_what_the_broker_kept_to_kafka_in_envelopes() {
    let (desk, broker) = (Desk::sqlite(), Mosquitto::launch());
    let kafka = Kafka::new(&desk);
    let raw = kafka.topic("raw", 1, &[]);
    let run =
        format!("mqtt://{0}/iot/# mqtt://{0}/other/+ --to kafka:{raw} --max-record 20KiB", broker.address());
    assert_eq!(desk.pipe(&run), [0, 0, 0]);
    broker.publish("iot/d-1/telemetry", "{\"n\":\n1}");
    broker.publish("iot/d-2/telemetry", "x".repeat(3_000_000));
    broker.publish("elsewhere", "1");
    broker.publish("other/d-3", b"\xff");
    broker.publish("other/d-4", "y".repeat(20 << 10));
    assert_eq!([desk.pipe(&run), desk.pipe(&run)], [[3, 0, 1], [0, 0, 0]]);

    let records = Vec::from_iter(kafka.read(&raw).into_iter().map(|message| message.record));
    assert_eq!((records.len(), records[0].key.as_deref()), (3, Some(&b"iot/d-1/telemetry"[..])));
    assert_eq!(
        records[0].value.as_deref().unwrap(),
        br#"{"topic":"iot/d-1/telemetry","payload":"{\"n\":\n1}"}"#
    );
    assert_eq!(records[1].value.as_deref().unwrap(), br#"{"topic":"other/d-3","payload":{"base64":"/w=="}}"#);
    assert_eq!(records[0].headers, []);
    let letter = desk.one("letters mqtt_topic:iot/d-2/telemetry 3000000");
    assert_eq!(
        ["kind", "topic", "broker"].map(|field| letter["origin"][field].clone()),
        ["mqtt", "iot/d-2/telemetry", broker.address()]
    );
    assert_eq!(
        (&letter["incomplete"], &letter["record"]["value"]),
        (&json!("cut"), &json!("x".repeat(4096)))
    );
}

#[test]
fn a_message_is_acknowledged_only_when_it_is_delivered_or_its_letter_is_durable() {
    let (desk, broker) = (Desk::sqlite(), Mosquitto::launch());
    let run = format!("mqtt://{}/# --name logs --parse json", broker.address());
    let away = Service::start(|_| "503 Away".into());
    let process = desk.spawn(&format!("run {run} --to {} --follow", away.url()));
    process.wait_for_output("subscribed");
    broker.publish("a", "1");
    process.wait_for_output("(outage)");
    process.kill();

    broker.publish("a", "bad");
    broker.publish("b", "2");
    let process = desk.spawn(&format!("run {run} --to out.jsonl --letters missing/letters.jsonl --follow"));
    process.wait_for_output("no place takes the letter for a message on a");
    desk.wait_for_lines(&process, "1\n2\n");
    assert!(process.terminate().success());

    assert_eq!(desk.pipe(&format!("{run} --to again.jsonl")), [1, 0, 1]);
    assert_eq!(desk.text_of("again.jsonl"), "2\n");
    desk.fails(1, "replay mqtt_topic:a --yes", "logs is not a configured pipeline");
    assert_eq!(desk.run("replay mqtt_topic:a --parse json --fix '{word: .}' --yes"), "{\"word\":\"bad\"}\n");
}

#[test]
fn a_pipeline_outlasts_its_broker_and_keeps_equal_messages_apart() {
    let (desk, mut broker, service) =
        (Desk::sqlite(), Mosquitto::launch(), Service::start(|_| "200 OK".into()));
    let process =
        desk.spawn(&format!("--json run mqtt://{}/door --to {} --follow", broker.address(), service.url()));
    process.wait_for_output("subscribed");
    broker.stop();
    process.wait_for_output("(source): ");
    broker.start();
    broker.publish("door", "open");
    broker.publish("door", "open");
    let requests = process.wait_for("both", || Some(service.requests()).filter(|all| all.len() == 2));
    assert_eq!(requests[1].body, r#"{"topic":"door","payload":"open"}"#);
    assert_ne!(requests[0].headers["idempotency-key"], requests[1].headers["idempotency-key"]);
    assert!(process.terminate().success());
    assert_eq!(outcomes(&process.stdout()), [2, 0, 0]);
}

#[test]
fn tls_and_the_password_are_checked() {
    let (desk, broker) = (Desk::sqlite(), Mosquitto::launch());
    let [certificate, key] = broker.certificate().map(|path| path.display().to_string());
    let configure = |source: &str, more: &str| {
        let mqtt = format!("certificate = '{certificate}'\nkey = '{key}'\n{more}");
        desk.write(
            "restante.toml",
            format!("[pipeline.p]\nsource = '{source}/#'\nto = 'out.jsonl'\n[pipeline.p.mqtt]\n{mqtt}"),
        );
    };
    let (address, ca) = (broker.secure_address(), format!("ca = '{certificate}'"));
    let login = format!("{SASL_USER}:{SASL_PASSWORD}");
    for (source, more, reason) in [
        (format!("mqtts://{login}@{address}"), "", "certificate verify failed"),
        (format!("mqtts://{login}@{}", address.replace("127.0.0.1", "localhost")), &*ca, "mismatch"),
        (format!("mqtts://{login}-wrong@{address}"), &*ca, "refuses the login"),
    ] {
        configure(&source, more);
        desk.fails(1, "check", reason);
        let (_, said) = desk.exits(1, "run");
        assert!(said.contains(reason) && !said.contains(SASL_PASSWORD), "{said}");
    }
    desk.fails(1, &format!("run mqtt://{address}/#"), "needs mqtts://");

    let more = format!("{ca}\nusername = '{SASL_USER}'\npassword = '{SASL_PASSWORD}'\nenvelope = false");
    configure(&format!("mqtts://{address}"), &more);
    assert_eq!(desk.pipe(""), [0, 0, 0]);
    broker.publish("a", "kept");
    desk.run("check");
    assert_eq!((desk.pipe(""), desk.text_of("out.jsonl")), ([1, 0, 0], "kept\n".into()));
}

#[test]
fn the_letter_of_a_report_that_is_too_long_names_its_device() {
    let (desk, broker) = (Desk::postgres(), Mosquitto::launch());
    desk.write("restante.toml", desk.telemetry("devices", &format!("mqtt://{}/iot/#", broker.address()), ""));
    assert_eq!(desk.pipe(""), [0, 0, 0]);
    broker.publish("iot/d-2/telemetry", " ".repeat(2 << 20));
    assert_eq!(desk.pipe(""), [0, 0, 1]);
    assert_eq!(desk.count("stage:read device_id:d-2 model:th-200 firmware:1.2"), 1);
}
