//! The example's simulated fleet of 1,000 devices, while the process is killed and the database crashes.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use restante_core::Record;
use restante_testkit::{Mosquitto, PrivatePostgres, Process, wait_until};
use serde::Deserialize;
use serde_json::Value;

use crate::support::Desk;
use crate::support::kafka::Kafka;
use crate::telemetry::EXAMPLE;

const REPORTS: usize = 3;
/// The reports are sent in so many parts.
const ROUNDS: usize = 3;

/// A line of the simulator's tally.
#[derive(Deserialize)]
struct Sent {
    device_id: String,
    model: String,
    firmware: String,
    kind: String,
    time: jiff::Timestamp,
    payload: String,
}

struct Site {
    desk: Desk,
    kafka: Kafka,
    postgres: PrivatePostgres,
    events: String,
}

impl Site {
    /// The ledger and the store share a database.
    fn new() -> Self {
        let (mut desk, postgres) = (Desk::sqlite(), PrivatePostgres::launch());
        desk.ledger = postgres.url().into();
        let kafka = Kafka::new(&desk);
        let site = Self { events: kafka.topic("events", 4, &[]), desk, kafka, postgres };
        let registry = site.simulate("registry");
        assert!(registry.wait().success());
        site.desk.write("devices.csv", registry.stdout());
        site.desk.write("models.toml", include_str!("../../../../../examples/telemetry/models.toml"));
        site
    }

    /// The example's configuration, with this test's names and addresses.
    fn configure(&self, source: &str) {
        let prefix = &self.kafka.prefix;
        let quick = "properties = { 'session.timeout.ms' = 3000, 'heartbeat.interval.ms' = 300 }";
        let text = include_str!("../../../../../examples/telemetry/restante.toml")
            .replace("\"localhost:9092\"", &format!("'{}'\n{quick}", self.kafka.cluster.settings().brokers))
            .replace("mqtt://localhost:1883/iot/+/telemetry", source)
            .replace("pipeline.devices", &format!("pipeline.{prefix}"))
            .replace("telemetry.db", self.postgres.url())
            .replace("iot.events", &self.events);
        self.desk.write("restante.toml", format!("{text}\n[collect]\ntopics = '^{prefix}.*DLT'"));
    }

    fn simulate(&self, arguments: &str) -> Process {
        let mut python = Command::new("python3");
        python.arg(format!("{EXAMPLE}/simulate.py")).args(arguments.split(' '));
        python.args(["--devices", "1000", "--reports", &REPORTS.to_string(), "--tally"]);
        Process::spawn(python.arg(self.desk.path("tally.jsonl")))
    }

    /// Counts a table's rows at each call, on one connection, since signing in costs more than counting.
    fn counter(&self, table: &str) -> impl FnMut() -> Option<usize> + use<> {
        let (mut client, query) = (self.postgres.connect(), format!("SELECT COUNT(*) FROM {table}"));
        move || client.query_one(query.as_str(), &[]).ok()?.get::<_, i64>(0).try_into().ok()
    }

    fn wait_for_events(&self, process: &Process, least: usize) {
        let mut count = self.counter("telemetry_events");
        process.wait_for("more events", || count().filter(|rows| *rows >= least));
    }

    /// The process dies with reports stored and with events relayed, and the database crashes. `send` begins a round.
    fn suffer(&self, command: &str, mut send: impl FnMut(usize)) -> Process {
        send(0);
        self.desk.crash("pipeline.delivered:1", command);
        self.desk.crash("relay.sent:1", command);
        let process = self.desk.spawn(command);
        send(1);
        self.wait_for_events(&process, 100);
        self.postgres.crash();
        send(2);
        // For the store or for the ledger, which are in one database.
        let waits = || {
            ["the telemetry store is unavailable", "; waiting for it"]
                .iter()
                .any(|text| process.stderr().contains(text))
        };
        process.wait_for("a wait for the database", || waits().then_some(()));
        self.postgres.start();
        process
    }

    fn tally(&self) -> Vec<Sent> {
        let sent = Vec::from_iter(
            self.desk.text_of("tally.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()),
        );
        assert_eq!(BTreeSet::from_iter(sent.iter().map(|one: &Sent| &one.payload)).len(), 1002 * REPORTS);
        sent
    }

    /// The store has each of these reports once, with its time, and the topic has each device's events in order.
    fn assert_events<'a>(&self, expected: impl Iterator<Item = &'a Sent>) {
        let mut count = self.counter("telemetry_outbox");
        wait_until("an empty outbox", || count().filter(|rows| *rows == 0));
        let query = "SELECT device_id, reported_at, raw, id FROM telemetry_events ORDER BY sequence";
        let rows = self.postgres.connect().query(query, &[]).unwrap();
        let mut stored = Vec::from_iter(rows.iter().map(|row| (row.get(0), row.get(1), row.get(2))));
        let mut expected =
            Vec::from_iter(expected.map(|one| (&*one.device_id, one.time.as_millisecond(), &*one.payload)));
        stored.sort_unstable();
        expected.sort_unstable();
        assert!(stored == expected, "{} events for {} good reports", stored.len(), expected.len());

        let (mut in_store, mut on_topic) =
            (BTreeMap::<String, Vec<String>>::new(), BTreeMap::<_, Vec<_>>::new());
        rows.iter().for_each(|row| in_store.entry(row.get(0)).or_default().push(row.get(3)));
        let mut seen = BTreeSet::new();
        for Record { key, value, .. } in
            self.kafka.read(&self.events).into_iter().map(|message| message.record)
        {
            let id =
                serde_json::from_slice::<Value>(&value.unwrap()).unwrap()["id"].as_str().unwrap().to_owned();
            if seen.insert(id.clone()) {
                on_topic.entry(String::from_utf8(key.unwrap().into()).unwrap()).or_default().push(id);
            }
        }
        assert!(on_topic == in_store, "{} events on the topic, and {} stored", seen.len(), rows.len());
    }

    fn assert_letters(&self, bad: &[&Sent], payload: fn(&str) -> String) {
        let desk = &self.desk;
        let found = |letter: &Value| {
            let labels = ["device_id", "mqtt_topic", "model", "firmware"].map(|name| &letter["labels"][name]);
            let failure = ["stage", "type"].map(|name| &letter["failure"][name]);
            let words = Vec::from_iter(labels.iter().chain(&failure).map(|word| word.as_str().unwrap()));
            (payload(letter["record"]["value"].as_str().unwrap()), words.join(" "))
        };
        let expected = |Sent { device_id, model, firmware, kind, payload, .. }: &&Sent| {
            let failure = match kind.as_str() {
                "truncated" => "parse TruncatedReport",
                "unregistered" => "admission UnknownDevice",
                "out_of_range" | "stuck" => "schema OutOfRange",
                _ => "schema MissingMetric",
            };
            (payload.clone(), format!("{device_id} iot/{device_id}/telemetry {model} {firmware} {failure}"))
        };
        let letters = desk.json("letters --all");
        assert_eq!(letters.len(), bad.len());
        assert_eq!(BTreeSet::from_iter(letters.iter().map(found)), bad.iter().map(expected).collect());
        let causes = desk.json("causes");
        assert_eq!(causes.len(), 4, "{causes:?}");

        let mut by_device = BTreeMap::<&str, u64>::new();
        bad.iter().for_each(|one| *by_device.entry(&one.device_id).or_default() += 1);
        assert_eq!(desk.by("device_id", "since:24h"), serde_json::to_value(by_device).unwrap());
        let of_one_firmware = bad.iter().filter(|one| one.model == "th-200" && one.firmware == "1.2").count();
        assert_eq!(desk.count("model:th-200 firmware:1.2 since:24h"), of_one_firmware as u64);
        assert!(of_one_firmware > 30 * REPORTS);
    }

    /// `payload` finds the report in a letter's value.
    fn account_for_every_report(&self, process: &Process, payload: fn(&str) -> String) {
        let sent = self.tally();
        let (good, bad): (Vec<_>, Vec<_>) = sent.iter().partition(|one| one.kind == "good");
        self.wait_for_events(process, good.len());
        self.desk.wait_for_count(process, "", bad.len() as u64);
        assert!(process.terminate().success());
        // A run to the end takes whatever is yet to be delivered again, which must change nothing.
        self.desk.run("run");
        self.assert_events(good.into_iter());
        self.assert_letters(&bad, payload);

        self.desk.append("devices.csv", "d-17,th-200,1.2,active\n");
        assert_eq!(self.desk.one("replay device_id:d-17 --yes")["recovered"], REPORTS);
        self.assert_events(sent.iter().filter(|one| one.kind == "good" || one.device_id == "d-17"));
        let times = sent.iter().rev().filter(|one| one.device_id == "d-17").map(|one| one.time.to_string());
        assert_eq!(self.desk.times("d-17"), Vec::from_iter(times));
    }
}

#[test]
fn from_mqtt_each_report_is_one_event_or_one_letter() {
    let (site, broker) = (Site::new(), Mosquitto::launch());
    site.configure(&format!("mqtt://{}/iot/+/telemetry", broker.address()));
    // The broker keeps messages only for a session that has subscribed.
    assert_eq!(site.desk.pipe(""), [0, 0, 0]);
    let fleet = site.simulate(&format!("publish --broker {} --rate 1000", broker.address()));
    let process = site.suffer("run --follow", |_| {});
    assert!(fleet.wait().success());
    site.account_for_every_report(&process, str::to_owned);
}

#[test]
fn from_kafka_each_report_is_one_event_or_one_letter_by_topic_and_directly() {
    let site = Site::new();
    let raw = site.kafka.topic("raw", 3, &[]);
    site.configure(&format!("kafka:{raw}"));
    let fleet = site.simulate("envelopes");
    assert!(fleet.wait().success());
    let records = Vec::from_iter(fleet.stdout().lines().map(|line| Record::new(line.to_owned())));
    let mut rounds = Vec::from_iter(records.chunks(records.len() / ROUNDS).map(<[Record]>::to_vec));
    let process =
        site.suffer("serve", |round| drop(site.kafka.send(&raw, std::mem::take(&mut rounds[round]))));
    let payload =
        |envelope: &str| serde_json::from_str::<Value>(envelope).unwrap()["payload"].as_str().unwrap().into();
    site.account_for_every_report(&process, payload);

    let letters = site.desk.count("");
    assert!(site.kafka.size(&format!("{raw}.DLT")) >= letters as i64);
    assert_eq!((site.desk.collect(), site.desk.count("")), (0, letters));
    assert_eq!(site.desk.count(&format!("dlt:{raw}.DLT not:state:recovered")), letters - REPORTS as u64);
}
