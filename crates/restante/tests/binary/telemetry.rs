//! Telemetry from a file of envelopes. The store shares its database with the ledger.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::Desk;

on_both![
    a_late_report_overwrites_nothing_and_none_is_stored_twice,
    a_report_that_the_store_refuses_is_rolled_back_alone_and_keeps_its_letter,
    a_registry_in_a_table_admits_a_device_once_it_has_a_row,
    one_count_names_the_stuck_device_and_one_the_bad_firmware_whatever_is_replayed,
];

pub(crate) const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/telemetry");

/// The envelope of a th-200's report at this minute of a day in 2024.
pub(crate) fn report(device_id: &str, minute: u64, data: Value) -> String {
    let payload = json!({"ts": 1_704_067_200_000 + minute * 60_000, "data": data});
    format!("{}\n", json!({"topic": format!("iot/{device_id}/telemetry"), "payload": payload.to_string()}))
}

pub(crate) fn mild() -> Value {
    json!({"temp_f": 68, "rh": 50})
}

impl Desk {
    /// The tables of a pipeline with the example's models, and with its registry unless `more` names one.
    pub(crate) fn telemetry(&self, name: &str, source: &str, more: &str) -> String {
        let registry = if more.contains("registry") {
            String::new()
        } else {
            format!("registry = '{EXAMPLE}/devices.csv'")
        };
        format!(
            "[pipeline.{name}]\nsource = '{source}'\nretry = {{ delay = '1ms' }}\n[pipeline.{name}.telemetry]\n\
             models = '{EXAMPLE}/models.toml'\nstore = '{}'\n{registry}\n{more}",
            self.ledger
        )
    }

    fn configure_telemetry(&self, more: &str) {
        self.write("restante.toml", self.telemetry("devices", "reports.jsonl", more));
    }

    fn execute(&self, script: &str) {
        match &self.database {
            Some(database) => database.connect().batch_execute(script).unwrap(),
            None => rusqlite::Connection::open(&self.ledger).unwrap().execute_batch(script).unwrap(),
        }
    }

    /// The report times of a device's events, newest first.
    pub(crate) fn times(&self, device_id: &str) -> Vec<String> {
        let device = self.one(&format!("device {device_id} --limit 1000"));
        let events = device["events"].as_array().unwrap();
        events.iter().map(|event| event["reported_at"].as_str().unwrap().into()).collect()
    }
}

fn a_late_report_overwrites_nothing_and_none_is_stored_twice(desk: &Desk) {
    desk.configure_telemetry("");
    desk.fails(1, "device d-2", "there is no telemetry store");
    let newest = report("d-2", 9, mild());
    desk.write(
        "reports.jsonl",
        [newest.clone(), report("d-2", 5, json!({"temp_f": 32, "rh": 10})), newest].concat(),
    );
    assert_eq!(desk.pipe(""), [3, 0, 0]);
    desk.append("reports.jsonl", &report("d-2", 1, json!({"temp_f": 50, "rh": 20, "battery": 7})));
    assert_eq!([desk.pipe(""), desk.pipe("--from-start")], [[1, 0, 0], [4, 0, 0]]);

    assert_eq!(desk.times("d-2"), ["09", "05", "01"].map(|minute| format!("2024-01-01T00:{minute}:00Z")));
    let device = desk.one("device d-2 --limit 1");
    let latest = |value: Value, unit: &str, minute: &str| json!({"value": value, "unit": unit, "reported_at": format!("2024-01-01T00:{minute}:00Z")});
    assert_eq!(device["latest"]["temperature"], latest(json!(20.0), "°C", "09"));
    assert_eq!(device["latest"]["battery"], latest(json!(7), "%", "01"));
    let raw = json!({"ts": 1_704_067_740_000_u64, "data": mild()}).to_string();
    assert_eq!((device["events"].as_array().unwrap().len(), &device["events"][0]["raw"]), (1, &json!(raw)));
    let table = desk.run("device d-2");
    assert!(table.contains("dew_point 9.3 °C") && table.contains("th-200"), "{table}");
    desk.fails(1, "device d-3", "no event of d-3");
}

fn a_report_that_the_store_refuses_is_rolled_back_alone_and_keeps_its_letter(desk: &Desk) {
    desk.configure_telemetry("");
    desk.write("reports.jsonl", report("d-2", 0, mild()));
    assert_eq!(desk.pipe(""), [1, 0, 0]);
    // On the last table that is written, so that there is an event to roll back.
    let (refuse, mend) = match desk.database {
        Some(_) => (
            "ALTER TABLE telemetry_latest ADD CONSTRAINT refuse CHECK (device_id <> 'd-3')",
            "ALTER TABLE telemetry_latest DROP CONSTRAINT refuse",
        ),
        None => (
            "CREATE TRIGGER refuse BEFORE INSERT ON telemetry_latest WHEN NEW.device_id = 'd-3'
             BEGIN SELECT RAISE(ABORT, 'refused'); END",
            "DROP TRIGGER refuse",
        ),
    };
    desk.execute(refuse);
    desk.append("reports.jsonl", &["d-2", "d-3", "d-4", "d-17"].map(|id| report(id, 1, mild())).concat());
    assert_eq!(desk.pipe(""), [2, 0, 2]);
    desk.fails(1, "device d-3", "no event of d-3");
    let letter = desk.one("letters stage:store");
    let labels =
        json!({"device_id": "d-3", "mqtt_topic": "iot/d-3/telemetry", "model": "th-200", "firmware": "1.0"});
    assert_eq!((&letter["labels"], &letter["failure"]["attempts"]), (&labels, &json!(4)));

    desk.execute(mend);
    assert_eq!(desk.one("replay stage:store --yes")["recovered"], 1);
    assert_eq!(["d-2", "d-3", "d-4"].map(|id| desk.times(id).len()), [2, 1, 1]);
}

fn a_registry_in_a_table_admits_a_device_once_it_has_a_row(desk: &Desk) {
    desk.configure_telemetry(&format!("registry = {{ database = '{}', table = 'fleet' }}", desk.ledger));
    desk.write("reports.jsonl", ["7", "8", "9'--"].map(|id| report(id, 0, mild())).concat());
    desk.fails(1, "run", "the registry failed");
    desk.execute(
        "CREATE TABLE fleet (device_id INTEGER PRIMARY KEY, model TEXT, firmware TEXT, status TEXT, owner TEXT);
         INSERT INTO fleet VALUES (7, 'th-200', NULL, 'disabled', 'lab')",
    );
    desk.run("check");
    assert_eq!(desk.pipe(""), [0, 0, 3]);
    assert_eq!(desk.by("type", "stage:admission"), json!({"DisabledDevice": 1, "UnknownDevice": 2}));
    assert!(desk.run("replay device_id:8 --dry-run").contains("is not in the registry"));

    desk.execute("INSERT INTO fleet VALUES (8, 'th-200', '1.10', 'active', 'lab')");
    assert_eq!(desk.one("replay device_id:8 --yes")["recovered"], 1);
    let event = &desk.one("device 8")["events"][0];
    assert_eq!([&event["firmware"], &event["reported_at"]], ["1.10", "2024-01-01T00:00:00Z"]);
}

fn one_count_names_the_stuck_device_and_one_the_bad_firmware_whatever_is_replayed(desk: &Desk) {
    desk.configure_telemetry("");
    let fleet =
        Command::new("python3").args([&format!("{EXAMPLE}/simulate.py"), "envelopes"]).output().unwrap();
    desk.write("reports.jsonl", fleet.stdout);
    desk.pipe("");
    let worst = |label: &str| desk.one(&format!("count since:24h --by {label} --limit 1"));
    let expected = [json!({"value": "d-7", "count": 30}), json!({"value": "2.0", "count": 50})];
    assert_eq!([worst("device_id"), worst("firmware")], expected);
    assert_eq!(desk.count("firmware:2.0 registry_firmware:1.*"), 50);
    assert_eq!(
        desk.json("device --drift"),
        [json!({"model": "th-200", "firmware": "2.0", "field": "data.humidity", "events": 0, "letters": 50})]
    );

    for _ in 0..3 {
        desk.run("replay device_id:d-17 --canary 0 --yes");
    }
    assert_eq!(desk.count("device_id:d-17"), 40);
    assert_eq!(worst("device_id"), expected[0]);
    assert_eq!(
        desk.one("count device_id:d-17 --by device_id"),
        json!({"value": "d-17", "count": 40, "replays": 30})
    );
    let table = desk.run("count device_id:d-17 --by device_id");
    assert_eq!(
        Vec::from_iter(table.split_whitespace()),
        ["FAILURES", "FAILED", "REPLAYS", "VALUE", "10", "30", "d-17"]
    );
}

#[test]
fn a_configuration_that_cannot_work_is_refused_with_the_reason() {
    let desk = Desk::sqlite();
    desk.write("reports.jsonl", "");
    desk.fails(2, "device d-1", "no configured pipeline has a telemetry table");
    for (more, code, reason) in [
        ("events = 'iot.events'", 2, "kafka:TOPIC"),
        ("events = 'kafka:iot.events'", 2, "no Kafka is named"),
        ("topic = 'iot/+/telemetry'", 2, "{device_id} once"),
        ("registry = 'postgres://db/fleet'", 2, "a .csv or .toml file"),
        ("registry = { database = 'fleet.db', table = 'a; b' }", 2, "NAME or SCHEMA.NAME"),
        ("registry = { database = 'fleet.db', table = 'devices' }", 1, "there is no registry at fleet.db"),
        ("registry = 'missing.csv'", 1, "cannot read missing.csv"),
    ] {
        desk.configure_telemetry(more);
        desk.fails(code, "run", reason);
        let check = desk.output("check");
        let said = [check.stdout, check.stderr].concat();
        assert!(!check.status.success() && String::from_utf8_lossy(&said).contains(reason), "{more}");
    }
    desk.configure_telemetry("");
    desk.fails(2, "run --name devices --parse json", "takes no parse");
    desk.write(
        "restante.toml",
        desk.telemetry("devices", "reports.jsonl", "").replace("retry =", "to = 'out'\nretry ="),
    );
    desk.fails(2, "run", "takes no `to`");
}
