//! Reports through both halves, on the example's models.

use restante_core::{Failure, Kind, Letter, Record};
use restante_formats::mqtt;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::telemetry::{Drift, Settings, Telemetry};

const MODELS: &str = include_str!("../../../../examples/telemetry/models.toml");
const DEVICES: &str = "device_id,model,firmware,status\n\
                       d-1,th-100,1.0,active\nd-2,th-200,1.2,Active\nd-3,th-200,1.2,retired\nd-4,th-900,1,active\n";

struct Bench {
    folder: TempDir,
    settings: Settings,
    telemetry: Telemetry,
}

impl Bench {
    fn with(models: &str, registry: &str, devices: &str) -> Result<Self, String> {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        std::fs::write(path("models.toml"), models).unwrap();
        std::fs::write(path(registry), devices).unwrap();
        let table =
            json!({"models": path("models.toml"), "registry": path(registry), "store": path("store.db")});
        let settings = serde_json::from_value(table).unwrap();
        Ok(Self { telemetry: Telemetry::new(&settings)?, settings, folder })
    }

    fn new() -> Self {
        Self::with(MODELS, "devices.csv", DEVICES).unwrap()
    }

    /// The stage and the type of the rejection, or `stored`.
    fn take(&self, record: Record) -> String {
        let rejection = self.telemetry.take(&[record]).pop();
        rejection.map_or("stored".into(), |(_, it)| format!("{} {}", it.stage.name(), it.r#type))
    }

    fn latest(&self, device_id: &str) -> Value {
        let latest = self.settings.history(device_id, 0).unwrap().unwrap().latest;
        latest.into_iter().map(|(metric, latest)| (metric, latest.reading.value)).collect()
    }
}

fn from(device_id: &str, payload: impl ToString) -> Record {
    Record::new(mqtt::wrap(&format!("iot/{device_id}/telemetry"), payload.to_string().as_bytes()))
}

fn th_200(data: Value) -> Value {
    json!({"ts": 1_700_000_000_000_i64, "data": data})
}

/// One model, `th-100`, with the field `a` and these metrics.
fn schema(metrics: &str) -> Result<Bench, String> {
    let model = "[model.th-100]\ntime = 't'\ntime_format = 'epoch-seconds'\nfields = { a = '/a.b/0' }";
    Bench::with(&format!("{model}\n[schema.th-100]\n{metrics}"), "devices.csv", DEVICES)
}

#[test]
fn fields_are_converted_and_derived_metrics_build_on_each_other() {
    let bench = Bench::new();
    assert_eq!(bench.take(from("d-2", th_200(json!({"temp_f": 77, "rh": 60, "battery": 93.0})))), "stored");
    let expected = json!({"temperature": 25.0, "humidity": 60, "battery": 93, "dew_point": 16.7, "condensation_risk": false});
    assert_eq!(bench.latest("d-2"), expected);

    let bench = Bench::new();
    assert_eq!(bench.take(from("d-2", th_200(json!({"temp_f": 185, "rh": 0, "battery": null})))), "stored");
    assert_eq!(bench.latest("d-2"), json!({"temperature": 85.0, "humidity": 0}));
}

#[test]
fn the_manuals_models_work() {
    let examples = include_str!("../../../../docs/telemetry.md")
        .split("```")
        .filter_map(|part| part.strip_prefix("toml"));
    let bench = Bench::with(examples.last().unwrap(), "devices.csv", DEVICES).unwrap();
    assert_eq!(bench.take(from("d-2", th_200(json!({"temp_f": 68, "rh": 95})))), "stored");
    let expected = json!({"temperature": 20.0, "humidity": 95, "dew_point": 19.0, "condensation_risk": true});
    assert_eq!(bench.latest("d-2"), expected);
}

#[test]
fn each_bad_report_is_refused_at_its_stage() {
    let (bench, good) = (Bench::new(), th_200(json!({"temp_f": 70, "rh": 40})));
    for (record, expected) in [
        (Record::default(), "envelope InvalidEnvelope"),
        (Record::new(good.to_string()), "envelope InvalidEnvelope"),
        (from("d-2/x", &good), "topic UnknownTopic"),
        (from(&"d".repeat(129), &good), "topic InvalidDeviceId"),
        (from("d-2", json!({"id": "d-1"})), "topic DeviceMismatch"),
        (from("d-9", &good), "admission UnknownDevice"),
        (from("d-3", &good), "admission DisabledDevice"),
        (from("d-4", &good), "admission UnknownModel"),
        (from("d-2", ""), "parse TruncatedReport"),
        (from("d-2", "OK"), "parse InvalidJson"),
        (from("d-2", "[".repeat(100_000)), "parse InvalidJson"),
        (from("d-2", "7"), "parse MissingTime"),
        (from("d-1", json!({"time": "noon"})), "parse InvalidTime"),
        (from("d-2", th_200(json!({"temp_f": 70}))), "schema MissingMetric"),
        (from("d-2", th_200(json!({"temp_f": "70", "rh": 40}))), "schema WrongType"),
        (from("d-2", th_200(json!({"temp_f": 70, "rh": 40, "battery": 0.5}))), "schema WrongType"),
        (from("d-2", th_200(json!({"temp_f": 185.1, "rh": 40}))), "schema OutOfRange"),
        (from("d-2", th_200(json!({"temp_f": 1e308, "rh": 40}))), "schema ConversionFailed"),
    ] {
        assert_eq!(bench.take(record), expected);
    }
}

#[test]
fn a_letter_is_labelled_wherever_its_report_or_envelope_is_cut() {
    let bench = Bench::new();
    let labels = |record| Vec::from_iter(bench.telemetry.take(&[record]).remove(0).1.labels.into_values());
    let report =
        r#"{"model": "th-7", "firmware": "0.9", "ts": 1700000000000, "data": {"on": true, "t": -1.5}}"#;
    let known = ["d-2", "1.2", "th-200", "iot/d-2/telemetry"];
    let (rolled_out, named_at) =
        (["d-2", "0.9", "th-200", "iot/d-2/telemetry", "1.2"], report.find(", \"ts").unwrap());
    for length in 0..report.len() {
        assert_eq!(bench.take(from("d-2", &report[..length])), "parse TruncatedReport", "{length}");
        assert_eq!(
            labels(from("d-2", &report[..length])),
            if length < named_at { &known[..] } else { &rolled_out }
        );
    }
    assert_eq!(labels(Record::new(from("d-2", report).value.unwrap().slice(..50))), known);
    assert_eq!(labels(from("d-9", &report[..40])), ["d-9", "0.9", "th-7", "iot/d-9/telemetry"]);
    assert_eq!(labels(from("d-9", &report[..32])), ["d-9", "th-7", "iot/d-9/telemetry"]);
    assert_eq!(labels(from("d-9", r#"{"firmware": 1.2"#)), ["d-9", "iot/d-9/telemetry"]);
}

#[test]
fn a_registry_file_is_read_again_and_a_broken_one_is_an_outage() {
    let bench = Bench::with(MODELS, "devices.toml", "[device]").unwrap();
    let write = |text: &str| std::fs::write(bench.folder.path().join("devices.toml"), text).unwrap();
    let report = || from("d-2", th_200(json!({"temp_f": 70, "rh": 40})));
    assert_eq!(bench.take(report()), "admission UnknownDevice");
    write("[device.d-2]\nmodel = 'th-200'\nstatus = 'active'\nfirmware = 1.10");
    let rejection = bench.telemetry.refusal(&report()).unwrap();
    assert_eq!(rejection.kind, Kind::Unavailable);
    assert!(rejection.message.contains("devices.toml, line 4"), "{}", rejection.message);
    write("[device.d-2]\nmodel = 'th-200'\nstatus = 'active'");
    assert_eq!(bench.take(report()), "stored");
    write("[device.d-2]\nmodel = 'th-200'\nstatus = 'banned'");
    assert_eq!(bench.take(report()), "admission DisabledDevice");
}

#[test]
fn a_field_of_another_type_is_converted_only_when_the_schema_says_so() {
    let bench = schema("a = { type = 'boolean', from_type = 'string', convert = '. == \"on\"' }").unwrap();
    let report = |value: Value| from("d-1", json!({"t": 1_700_000_000, "a.b": [value]}));
    assert_eq!(bench.take(report(json!(true))), "schema WrongType");
    assert_eq!(bench.take(report(json!("x".repeat(1025)))), "schema OutOfRange");
    assert_eq!(bench.take(report(json!("on"))), "stored");
    assert_eq!(bench.latest("d-1"), json!({"a": true}));
}

#[test]
fn models_that_cannot_work_are_refused_with_the_reason() {
    let derived = |name: &str, code: &str| format!("{name} = {{ type = 'number', derive = '{code}' }}\n");
    let a = "a = { type = 'number' }\n";
    for (metrics, reason) in [
        (
            [a, &derived("b", ".c"), &derived("c", ".a + .d"), &derived("d", ".c")].concat(),
            "cycle: c needs d needs c",
        ),
        ([a, &derived("b", ".b")].concat(), "cycle: b needs b"),
        ([a, &derived("b", ".typo")].concat(), "typo, which is no metric"),
        ([a, &derived("b", ".a +")].concat(), "schema th-100: b: expected"),
        ("b = { type = 'number' }".into(), "no metric reads the field a"),
        ([a, "b = { type = 'number', required = true }"].concat(), "there is no field b"),
        ("a = { type = 'string', max = 5 }".into(), "are for numbers"),
        ("a = { type = 'number', min = 6, max = 5 }".into(), "must not be above"),
        ("a = { type = 'number', units = 'V' }".into(), "line 6: unknown field `units`"),
    ] {
        let error = schema(&metrics).err().unwrap();
        assert!(error.contains(reason), "{metrics}: {error}");
    }
}

/// One model, `th-100`, with these keys, and with the optional numbers `a` and `b`.
fn model(keys: &str) -> String {
    format!("[model.th-100]\n{keys}\n[schema.th-100]\na = {{ type = 'number' }}\nb = {{ type = 'number' }}")
}

impl Bench {
    fn events(&self) -> Vec<Value> {
        let events = self.settings.history("d-1", 100).unwrap().map_or(Vec::new(), |history| history.events);
        events.iter().rev().map(|event| json!(event)).collect()
    }

    /// Each event's time and its values of `a` and `b`.
    fn readings(&self) -> Value {
        let reading = |event: &Value| {
            json!([event["reported_at"], event["metrics"]["a"]["value"], event["metrics"]["b"]["value"]])
        };
        self.events().iter().map(reading).collect()
    }
}

#[test]
fn an_event_has_the_reports_firmware_and_the_registrys() {
    let bench =
        Bench::with(&model("time = 't'\nfirmware = 'meta.fw'\nfields = { a = 'a' }"), "devices.csv", DEVICES)
            .unwrap();
    for report in [
        r#"{"t": "2024-01-01T00:00:00Z", "a": 1, "meta": {"fw": 2.10}}"#,
        r#"{"t": "2024-01-02T00:00:00Z", "a": 1}"#,
    ] {
        assert_eq!(bench.take(from("d-1", report)), "stored");
    }
    let firmwares = Value::from_iter(
        bench.events().iter().map(|event| json!([event["firmware"], event["registry_firmware"]])),
    );
    assert_eq!(firmwares, json!([["2.10", "1.0"], ["1.0", "1.0"]]));
}

#[test]
fn a_report_with_no_metric_is_rejected_until_the_models_file_reads_one() {
    let reading = |path: &str| model(&format!("time = 't'\nfields = {{ a = '{path}' }}"));
    let bench = Bench::with(&reading("temp"), "devices.csv", DEVICES).unwrap();
    let report = || from("d-1", json!({"t": "2024-01-01T00:00:00Z", "temperature": 7}));
    assert_eq!(bench.take(report()), "schema NoMetric");
    let write = |text: &str| std::fs::write(bench.folder.path().join("models.toml"), text).unwrap();
    write("[model.th-100");
    let rejection = bench.telemetry.refusal(&report()).unwrap();
    assert_eq!((rejection.kind, rejection.r#type), (Kind::Unavailable, "ModelsUnavailable"));
    write(&reading("temperature"));
    assert_eq!((bench.take(report()), bench.latest("d-1")), ("stored".into(), json!({"a": 7})));
}

#[test]
fn equal_reports_of_a_device_with_no_clock_are_told_apart_by_their_arrival() {
    let bench = Bench::with(&model("fields = { a = 'a' }"), "devices.csv", DEVICES).unwrap();
    for arrival in ["2024-01-01T00:00:00.0015Z", "2024-01-01T00:01:00Z", "2024-01-01T00:01:00Z"] {
        let mut record = from("d-1", json!({"a": 7}));
        record.timestamp = arrival.parse().ok();
        assert_eq!(bench.take(record), "stored");
    }
    assert_eq!(
        bench.readings(),
        json!([["2024-01-01T00:00:00.001Z", 7, null], ["2024-01-01T00:01:00Z", 7, null]])
    );
}

#[test]
fn each_reading_of_a_report_is_an_event_and_a_bad_one_holds_back_all() {
    let keys = "time = 't'\nreadings = 'data.list'\nfields = { a = 'a', b = 'battery' }";
    let (bench, [first, second]) = (
        Bench::with(&model(keys), "devices.csv", DEVICES).unwrap(),
        ["2024-01-01T00:00:00Z", "2024-01-02T00:00:00Z"],
    );
    let report = |list: Value| from("d-1", json!({"t": second, "battery": 9, "data": {"list": list}}));
    assert_eq!(bench.take(report(json!([]))), "parse MissingReadings");
    assert_eq!(bench.take(report(json!([{"a": 1}, {"a": "x"}]))), "schema WrongType");
    for _ in 0..2 {
        assert_eq!(bench.take(report(json!([{"t": first, "a": 1}, {"a": 2}, {"a": 2}]))), "stored");
    }
    assert_eq!(bench.readings(), json!([[first, 1, 9], [second, 2, 9], [second, 2, 9]]));

    let bench = Bench::with(&model(&keys.replace("data.list", ".")), "devices.csv", DEVICES).unwrap();
    assert_eq!(bench.take(from("d-1", json!([{"t": first, "a": 1}, {"t": second, "a": 2}]))), "stored");
    assert_eq!(bench.readings(), json!([[first, 1, null], [second, 2, null]]));
}

#[test]
fn drift_lists_what_events_and_letters_have_and_no_model_reads() {
    let bench =
        Bench::with(&model("readings = 'list'\nfields = { a = 'a', b = 'b' }"), "devices.csv", DEVICES)
            .unwrap();
    let report = json!({"model": "th-100", "firmware": "2.0", "b": 1, "radio": {"rssi": -70}, "list": [{"a": 1, "co2": [4, 5]}, {"a": 2}]});
    assert_eq!(bench.take(from("d-1", report)), "stored");
    let renamed = from("d-1", json!({"list": [{"alpha": 1}]}));
    let mut letter = Letter::new("devices", renamed.clone(), Failure::new(""));
    letter
        .labels
        .extend(bench.telemetry.labels(&renamed).into_iter().map(|(name, value)| (name.into(), value)));
    let listed = |device_id| {
        let mut drift = Drift::of_store(&bench.settings, device_id).unwrap();
        drift.add_letter(&letter);
        Value::from_iter(
            drift.fields().into_iter().map(|one| json!([one.firmware, one.field, one.events, one.letters])),
        )
    };
    let expected =
        json!([["1.0", "list.*.alpha", 0, 1], ["2.0", "list.*.co2.*", 1, 0], ["2.0", "radio.rssi", 2, 0]]);
    assert_eq!(
        [listed(None), listed(Some("d-1")), listed(Some("d-2"))],
        [expected.clone(), expected, json!([])]
    );
}
