//! The console in Chromium. The scripts under `tests/browser` do the clicking, and fail on any console error or
//! serious accessibility finding.

use std::process::Command;

use restante_core::Record;
use serde_json::json;

use crate::alerts::get;
use crate::support::kafka::{Kafka, dead};
use crate::support::web::{PATIENT, console_of, secret, token};
use crate::support::{Desk, letter};

#[track_caller]
pub(super) fn browse(script: &str, arguments: &[&str]) {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/browser");
    let ended = Command::new("node").arg(script).args(arguments).current_dir(folder).output().unwrap();
    assert!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));
}

#[test]
fn the_demos_top_cause_is_fixed_and_recovers() {
    let desk = Desk::sqlite();
    let demo = desk.spawn("demo");
    // The demo's own child must end too, also when the script fails.
    let browsed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        let url = console_of(&demo);
        demo.wait_for("readiness", || (get(&format!("{url}/readyz"), None).0 == 200).then_some(()));
        browse("demo.js", &[&url]);
    }));
    assert!(demo.terminate().success() && browsed.is_ok());
}

#[test]
fn hostile_text_in_every_field_shows_as_text() {
    let desk = Desk::sqlite();
    let text =
        "</textarea></title>\"'><script>alert(1)</script><img src=x onerror=alert(1)>=cmd()\u{1b}[2J\u{202e}";
    let chain = json!([{"type": text, "message": text}, {"type": text, "message": text}]);
    let headers = json!([{"name": text, "value": text}]);
    let hostile = json!({
        "consumer": text, "trace_id": text, "schema": text, "labels": {text: text, "a": text},
        "record": {"key": text, "value": text, "headers": headers},
        "origin": {"topic": text, "group": text, "cluster": text},
        "found_at": {"topic": text, "dialect": text, "headers": headers},
        "failure": {"type": text, "message": text, "trace": text, "stage": text, "chain": chain},
        "processor": {"name": text, "version": text, "host": text},
        "history": [{"at": "2026-01-01T00:00:00Z", "action": text, "actor": text, "replay": text, "detail": text}],
    });
    desk.import((0..3).map(|offset| letter(offset, hostile.clone())).chain([letter(9, json!({}))]));
    let pipeline = "[pipeline.out]\nsource = '*.log'\nto = 'out.jsonl'";
    desk.write(
        "restante.toml",
        format!("public_url = 'http://localhost/dlq'\n{}{pipeline}{PATIENT}", token("ops", "admin", "")),
    );
    let served = desk.serve();
    browse("hostile.js", &[&format!("{}/dlq", served.url), &secret("ops"), text]);
    assert_eq!(desk.count("state:discarded"), 1);
}

#[test]
fn an_edit_keeps_every_digit_and_line_break_and_one_of_two_editors_wins() {
    let desk = Desk::sqlite();
    let kafka = Kafka::new(&desk);
    kafka.configure(&desk, PATIENT);
    let (orders, dlt) = kafka.orders(1);
    let value = "\n{\"id\":9007199254740993,\n\"amt\":1.10,\"s\":\"x\"}";
    kafka.send(&dlt, [dead(Record::new(value), &orders, (0, 0), "billing")]);
    desk.collect();
    browse("edit.js", &[&desk.serve().url]);
    let sent: Vec<_> = kafka.read(&orders).into_iter().map(|message| message.record.value.unwrap()).collect();
    assert_eq!(sent, [value.replace('x', "y")]);
}
