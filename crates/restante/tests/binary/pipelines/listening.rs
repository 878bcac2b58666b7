//! A pipeline that takes HTTP requests.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use reqwest::blocking::{Client, RequestBuilder};
use restante_testkit::{DEADLINE, Process};
use serde_json::{Value, json};

use super::service::Service;
use super::{gzip, numbered};
use crate::support::Desk;
use crate::support::web::{CLIENT, Reply};

const TOKEN: &str = "0123456789abcdef";

struct Listening {
    process: Process,
    url: String,
    client: Client,
}

impl Listening {
    fn to(process: Process) -> Self {
        let url = process.wait_for("the address", || {
            Some(process.stderr().split_once("are taken at ")?.1.split_once("/\n")?.0.into())
        });
        Self { process, url, client: CLIENT.clone() }
    }

    fn request(&self, path: &str, body: impl Into<Vec<u8>>) -> RequestBuilder {
        self.client.post(format!("{}{path}", self.url)).body(body.into())
    }

    fn post(&self, path: &str, body: impl Into<Vec<u8>>) -> Reply {
        Reply::to(self.request(path, body))
    }
}

impl Desk {
    fn listen(&self, flags: &str) -> Listening {
        Listening::to(self.spawn(&format!("run listen:127.0.0.1:0 {flags}")))
    }

    fn records(&self) -> Vec<Value> {
        self.text_of("out.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

#[test]
fn an_answer_means_that_each_record_is_delivered_or_is_a_letter() {
    let desk = Desk::sqlite();
    let listening = desk.listen("--parse json --to out.jsonl");
    assert_eq!(listening.post("/", numbered(0..2) + "bad\n").json(), json!({"records": 3}));
    listening.post("/any/path", "[\n  {\"n\":2},\n  {\"n\":3}\n]").json();
    listening.post("/", gzip(numbered(4..6))).json();
    assert_eq!(listening.post("/", "").json(), json!({"records": 0}));
    listening.post("/", &gzip(numbered(0..99))[..40]).says(400, "gzip is damaged");
    listening.post("/", gzip("\n".repeat(17 << 20))).says(413, "at most 16 MiB");
    listening.post("/v1/logs", numbered([9])).says(400, "no resourceLogs");
    listening.post("/v1/traces", "{}").says(404, "/v1/logs");
    Reply::to(listening.request("/", "x").header("content-encoding", "zstd")).says(415, "gzip");
    Reply::to(listening.request("/", "{}").header("origin", "https://example.test")).says(403, "web page");
    listening.process.kill();
    assert_eq!(desk.text_of("out.jsonl"), numbered(0..6));
    let letter = desk.one("letters file:listen*");
    assert_eq!(letter["origin"]["host"], "127.0.0.1");
    assert_eq!([&letter["record"]["value"], &letter["origin"]["line"]], [&json!("bad"), &json!(3)]);
}

#[test]
fn a_request_is_not_answered_by_a_process_that_dies_or_stops() {
    let desk = Desk::sqlite();
    let dying =
        Listening::to(desk.spawn_failing("pipeline.delivered:1", "run listen:127.0.0.1:0 --to out.jsonl"));
    assert!(dying.request("/", numbered([0])).send().is_err());

    let service = Service::start(|_| "503 Away".into());
    let listening = desk.listen(&format!("--to {}", service.url()));
    thread::scope(|scope| {
        scope.spawn(|| listening.post("/", numbered([0])).says(503, "send these again"));
        listening.process.wait_for_output("(outage)");
        assert!(listening.process.terminate().success());
    });
}

#[test]
fn a_pipeline_that_is_behind_pushes_back_and_takes_none_of_those() {
    let (desk, is_up) = (Desk::sqlite(), Arc::new(AtomicBool::new(false)));
    let up = Arc::clone(&is_up);
    let service = Service::start(move |_| if up.load(SeqCst) { "200 OK" } else { "503 Away" }.into());
    let (listening, large) =
        (desk.listen(&format!("--to {}", service.url())), format!("{}\n", "x".repeat(1_000_000)).repeat(9));
    thread::scope(|scope| {
        scope.spawn(|| assert_eq!(listening.post("/", large.as_str()).json()["records"], 9));
        listening.process.wait_for_output("(outage)");
        let refused = listening.post("/", numbered([0]));
        assert_eq!((refused.status, refused.header("retry-after")), (429, "1"));
        is_up.store(true, SeqCst);
    });
    listening.post("/", numbered([1])).json();
    assert!(service.taken() == large + &numbered([1]));
}

#[test]
fn serve_listens_with_tls_and_a_token() {
    let desk = Desk::sqlite();
    let [certificate, _] = desk.certify("logs");
    let keys = format!("listen_token = '{TOKEN}'\ntls = {{ certificate = 'logs.pem', key = 'logs.key' }}");
    desk.write(
        "restante.toml",
        format!("[pipeline.logs]\nsource = 'listen:127.0.0.1:0'\nparse = 'logfmt'\nto = 'out.jsonl'\n{keys}"),
    );
    let trusted = reqwest::Certificate::from_pem(&std::fs::read(certificate).unwrap()).unwrap();
    let client =
        Client::builder().no_proxy().timeout(DEADLINE).add_root_certificate(trusted).build().unwrap();
    let listening = Listening { client, ..Listening::to(desk.spawn("serve")) };
    listening.post("/", "n=0").says(401, "listen_token");
    Reply::to(listening.request("/", "n=0").bearer_auth("0123456789abcdeX")).says(401, "listen_token");
    Reply::to(listening.request("/", "n=1").bearer_auth(TOKEN)).json();
    Reply::to(listening.request("/", "n=2").basic_auth("any", Some(TOKEN))).json();
    assert_eq!(desk.records(), [json!({"n": "1"}), json!({"n": "2"})]);
}

#[test]
fn otlp_in_json_gives_plain_records() {
    let desk = Desk::sqlite();
    let listening = desk.listen("--to out.jsonl");
    let pair = |key: &str, value: Value| json!({"key": key, "value": value});
    let record = json!({
        "timeUnixNano": "1798185600123000000", "severityNumber": 17, "body": {"stringValue": "no stock"}, "spanId": "",
        "traceId": "5B8EFFF798038103D269B633813FC60C", "attributes": [pair("id", json!({"intValue": "9007199254740993"}))],
    });
    let resource = json!({"attributes": [pair("service.name", json!({"stringValue": "shop"}))]});
    let request = json!({"resourceLogs": [{"resource": resource, "scopeLogs": [{"logRecords": [record]}]}]});
    assert_eq!(listening.post("/v1/logs", request.to_string()).json(), json!({}));
    let expected = json!({
        "time": "2026-12-25T08:00:00.123Z", "level": "ERROR", "message": "no stock", "attributes": {"id": 9_007_199_254_740_993_u64},
        "resource": {"service.name": "shop"}, "trace_id": "5b8efff798038103d269b633813fc60c",
    });
    assert_eq!(desk.records(), [expected]);
}

#[cfg(feature = "services")]
#[test]
fn opentelemetrys_exporter_delivers_its_logs() {
    let desk = Desk::sqlite();
    let listening =
        desk.listen(&format!("--listen-token {TOKEN} --jq '.attributes.order += 1' --to out.jsonl"));
    let mut python = std::process::Command::new(std::env::var("TEST_CONFLUENT_PYTHON").unwrap());
    python.arg(format!("{}/tests/shippers/otlp.py", crate::support::ROOT)).env_clear();
    python.env("OTEL_EXPORTER_OTLP_ENDPOINT", &listening.url).env("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip");
    python
        .env("OTEL_EXPORTER_OTLP_HEADERS", format!("authorization=Bearer%20{TOKEN}"))
        .env("OTEL_SERVICE_NAME", "shop");
    assert!(Process::spawn(&mut python).wait().success());
    let records = desk.records();
    assert_eq!(
        Vec::from_iter(records.iter().map(|record| record["attributes"]["order"].as_u64().unwrap())),
        Vec::from_iter(1..=1000)
    );
    let first = &records[0];
    assert_eq!(
        json!([
            first["level"],
            first["message"],
            first["resource"]["service.name"],
            first["scope"],
            first["time"]
        ]),
        json!(["WARN", {"paid": true, "lines": [1.5, "订单"]}, "shop", "orders", "2026-12-25T08:00:00Z"])
    );
    assert_eq!(desk.one("letters stage:transform")["trace_id"], "5b8efff798038103d269b633813fc60c");
}
