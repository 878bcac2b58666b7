//! The whole loop on a real Valkey.

use restante_adapters::kafka::Collect;
use restante_adapters::redis::Redis;
use restante_adapters::testing::conformance;
use restante_adapters::{Broker, Mode};
use restante_core::{Bytes, Record};
use restante_ledger::{Ledger, Location, Open};
use restante_testkit::{Process, Valkey, free_addresses};
use serde_json::{Value, json};

use crate::support::Desk;

fn at(valkey: &Valkey, more: &str) -> Desk {
    let desk = Desk::sqlite();
    desk.write("restante.toml", format!("[cluster.jobs]\nredis = '{}'\n{more}", valkey.url()));
    desk
}

/// The fields of each entry.
fn entries(valkey: &Valkey, stream: &str) -> Vec<Value> {
    valkey
        .ask(&format!("XRANGE {stream} - +"))
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| entry[1].clone())
        .collect()
}

fn fail_orders(valkey: &Valkey, count: u32) {
    valkey.ask("XGROUP CREATE orders billing $ MKSTREAM");
    let script = "for n = 1, ARGV[1] do redis.call('XADD', 'orders:dlq', '*', 'kind', 'a', 'data', '{\"n\":' .. n .. '}', 'kind', 'b', 'error', 'no stock') end return 1";
    valkey.ask_with(&["EVAL", script, "0", &count.to_string()]);
}

#[test]
fn it_conforms() {
    let (valkey, desk) = (Valkey::launch(""), Desk::sqlite());
    let ledger = Ledger::open(Location::Sqlite(desk.path("restante.db")), Open::Create).unwrap();
    let broker = Redis::new(
        "jobs",
        valkey.url().parse().unwrap(),
        Vec::new(),
        Collect::default(),
        restante_engine::Settings::default().dialects(),
    );
    valkey.ask_with(&["EVAL", r"redis.call('XADD', 'a:dlq', '*', 'b', '\255', 'data', '', 'b', '') return redis.call('XADD', 'a:dlq', '*', 'n', 1)", "0"]);
    let mut first =
        Record::default().with_header("b", &b"\xff"[..]).with_header("data", "").with_header("b", "");
    restante_formats::stream::split(&mut first, None);
    let store = |receipt: &restante_adapters::inbox::Receipt| {
        _ = ledger.arrivals().store(&[], &receipt.advances).unwrap()
    };
    conformance::inbox(
        &[first, Record::default().with_header("n", "1")],
        || broker.inbox(&ledger, Mode::UntilEnd),
        store,
    );
    assert_eq!(valkey.ask("XLEN a:dlq"), 2, "nothing is deleted");

    valkey.ask("XGROUP CREATE a billing $ MKSTREAM");
    let arrived = || {
        entries(&valkey, "a")
            .iter()
            .map(|fields| Bytes::from(fields[1].as_str().unwrap().to_owned()))
            .collect()
    };
    conformance::target(&mut *broker.target(&ledger).unwrap(), "a", arrived);
}

#[test]
fn a_killed_replay_adds_each_entry_once_with_the_applications_fields() {
    let mut valkey = Valkey::launch("");
    let desk = at(&valkey, "");
    fail_orders(&valkey, 1500);
    desk.crash("collect.stored:1", "collect");
    desk.collect();
    assert_eq!(desk.count("topic:orders dlt:orders:dlq value.n:1..1500 'no stock'"), 1500);
    desk.crash("replay.sent:1", "replay state:open --canary 0 --yes");
    valkey.kill();
    valkey.start();
    desk.run(&format!("replays resume {}", desk.one("replays")["id"].as_str().unwrap()));
    let (sent, job) = (entries(&valkey, "orders"), desk.one("replays"));
    assert_eq!(json!([sent.len(), job["sent"], job["unverified"]]), json!([1500, 1500, 0]));
    assert_eq!(
        sent[0].as_array().unwrap()[..7],
        ["kind", "a", "data", sent[0][3].as_str().unwrap(), "kind", "b", "restante-replay-id"]
    );
}

#[test]
fn an_entry_recovers_once_it_is_acknowledged_and_bounces_if_it_is_copied_back() {
    let valkey = Valkey::launch("");
    let desk = at(&valkey, "");
    fail_orders(&valkey, 3);
    // One that is stuck from before holds up no outcome.
    valkey.ask("XADD orders * data old");
    valkey.ask("XREADGROUP GROUP billing one STREAMS orders >");
    let server: Process = desk.spawn("serve");
    desk.wait_for_count(&server, "", 3);
    desk.run("replay state:open --canary 0 --yes");
    let taken = valkey.ask("XREADGROUP GROUP billing one STREAMS orders >")[0][1].clone();
    let fields = taken[1][1].as_array().unwrap().iter().map(|field| field.as_str().unwrap());
    valkey.ask_with(&Vec::from_iter(["XADD", "orders:dlq", "*", "error", "again"].into_iter().chain(fields)));
    [0, 1].into_iter().for_each(|index| {
        _ = valkey.ask(&format!("XACK orders billing {}", taken[index][0].as_str().unwrap()))
    });
    desk.wait_for_count(&server, "state:recovered", 1);
    assert_eq!(desk.by("state", ""), json!({"recovered": 1, "bounced": 1, "open": 1, "replayed": 1}));
}

#[test]
fn a_dialect_names_the_fields_and_a_pipeline_uses_streams_over_tls() {
    let (desk, [secure, _]) = (Desk::sqlite(), free_addresses());
    let [certificate, key] = desk.certify("cache").map(|path| path.display().to_string());
    let valkey = Valkey::launch(&format!(
        "--tls-port {} --tls-cert-file {certificate} --tls-key-file {key} --tls-auth-clients no",
        secure.rsplit(':').next().unwrap()
    ));
    let dialect = "[dialect.ours]\ndetect = ['header.why']\nvalue = 'header.blob'\nmessage = 'header.why'\ntopic = 'header.from'";
    desk.write(
        "restante.toml",
        format!("[cluster.jobs]\nredis = 'rediss://{secure}'\nqueues = ['oops', 'logs:bad']\n{dialect}"),
    );
    desk.fails(1, "collect --until-end", "certificate");
    let run = |line: &str| desk.command(line).env("SSL_CERT_FILE", &certificate).output().unwrap();
    for command in [
        "XADD oops * data 1 blob {} why late from mail",
        "XGROUP CREATE mail g $ MKSTREAM",
        "XADD logs * body {\"a\":1} host h",
        "XADD logs * body {",
    ] {
        valkey.ask(command);
    }
    for _ in 0..2 {
        run("run redis:logs --name logs --parse json --to redis:clean --letters redis:logs:bad");
    }
    assert_eq!(entries(&valkey, "clean"), [json!(["body", r#"{"a":1}"#, "host", "h"])]);
    assert_eq!(valkey.ask("XPENDING logs logs")[0], 0);
    for line in ["collect --until-end", "replay topic:mail late --fix '.ok = 1' --canary 0 --yes"] {
        assert!(run(line).status.success(), "{line}");
    }
    assert_eq!(desk.by("topic", ""), json!({"logs": 1, "mail": 1}));
    assert_eq!(entries(&valkey, "mail")[0].as_array().unwrap()[..4], ["data", "1", "blob", r#"{"ok":1}"#]);
}
