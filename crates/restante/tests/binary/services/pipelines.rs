//! Pipelines with Kafka as their source, sink or place for letters.

use std::collections::BTreeSet;

use restante_core::{Header, Record};
use restante_testkit::{PrivateBroker, Search};
use serde_json::json;

use crate::pipelines::service::Service;
use crate::pipelines::{numbered, outcomes};
use crate::support::Desk;
use crate::support::kafka::{Kafka, order};

#[test]
fn a_record_with_no_stages_passes_untouched_and_one_too_large_costs_no_other() {
    let desk = Desk::sqlite();
    let kafka = Kafka::new(&desk);
    let (from, to) = (kafka.topic("from", 1, &[]), kafka.topic("to", 1, &[("max.message.bytes", "2000")]));
    let mut odd =
        Record::new(&b"\0\xff\n"[..]).with_key("").with_header(&b"\xff"[..], "a").with_header("b", "");
    odd.headers.push(Header::nullable("b", None));
    kafka.send(
        &from,
        [odd, Record::default().with_key("gone"), Record::new("x".repeat(5000)), Record::new("")],
    );
    let run = format!("kafka:{from} --name {} --to kafka:{to}", kafka.prefix);
    assert_eq!([desk.pipe(&run), desk.pipe(&run)], [[3, 0, 1], [0, 0, 0]]);
    let records = |topic| Vec::from_iter(kafka.read(topic).into_iter().map(|message| message.record));
    let mut expected = records(&from);
    expected.remove(2);
    assert_eq!(records(&to), expected);
    assert_eq!(desk.count(&format!("type:TooLarge topic:{from} offset:2")), 1);
    assert_eq!(desk.pipe(&format!("{run} --from-start")), [3, 0, 1]);
    desk.fails(1, &format!("run kafka:{from} --to kafka:{to}-typo"), "is missing or denied");
    kafka.configure(&desk, &format!("[pipeline.typo]\nsource = 'kafka:{from}-typo'"));
    desk.fails(1, "check", &format!("pipeline typo: the topic {from}-typo is missing"));
}

#[test]
fn an_exactly_once_pipeline_writes_its_output_and_letters_in_transactions() {
    let desk = Desk::sqlite();
    let kafka = Kafka::new(&desk);
    let (from, to) = (kafka.topic("from", 1, &[]), kafka.topic("to", 1, &[("max.message.bytes", "2000")]));
    kafka.send(&from, [order(1, "paid"), Record::new("{"), order(2, &"x".repeat(5000)), order(3, "paid")]);
    let table = format!(
        "[pipeline.{}]\nsource = 'kafka:{from}'\nto = 'kafka:{to}'\nparse = 'json'\nexactly_once = true",
        kafka.prefix
    );
    kafka.configure(&desk, &table);
    let run = format!("--name {}", kafka.prefix);
    assert_eq!([desk.pipe(&run), desk.pipe(&run)], [[2, 0, 2], [0, 0, 0]]);
    assert!(kafka.size(&to) > 2, "a transaction's marker takes an offset");
    assert_eq!((desk.collect(), desk.by("stage", "")), (2, json!({"parse": 1, "deliver": 1})));
    desk.fails(2, &format!("run {run} --letters ledger"), "no other place can be part of the transaction");
    desk.fails(2, &format!("run kafka:{from} --exactly-once"), "from Kafka to Kafka");
}

#[test]
fn serve_gives_a_service_in_any_language_retries_letters_and_replays() {
    let desk = Desk::sqlite();
    let kafka = Kafka::new(&desk);
    let ((orders, dlt), name) = (kafka.orders(3), &kafka.prefix);
    let service =
        Service::start(|request| if request.body.contains("pending") { "422 No" } else { "200 OK" }.into());
    let pipeline = format!(
        "source = 'kafka:{orders}'\nto = '{}'\nconcurrency = 4\nletters = 'kafka:{dlt}'",
        service.url()
    );
    kafka.configure(&desk, &format!("[pipeline.'{name}']\n{pipeline}"));
    kafka.send(&orders, (0..30).map(|n| order(n, if n % 10 == 0 { "pending" } else { "PAID" })));
    let serve = desk.spawn("serve");
    desk.wait_for_count(&serve, &format!("consumer:{name} topic:{orders} type:Http422"), 3);
    assert_eq!(desk.one("replay state:open --fix '.status |= ascii_upcase' --yes")["recovered"], 3);
    serve.wait_for("every order", || (service.taken().lines().count() == 30).then_some(()));
    assert!(serve.terminate().success());
    assert_eq!(kafka.size(&orders), 30, "the replay went to the service, and not to the topic");
    let keys: BTreeSet<_> =
        service.requests().into_iter().map(|request| request.headers["restante-key"].clone()).collect();
    assert_eq!(keys.len(), 30);
}

#[test]
fn with_kafka_down_letters_reach_the_spool_and_drain_by_themselves() {
    let (desk, mut broker) = (Desk::sqlite(), PrivateBroker::launch());
    let kafka = Kafka::at(broker.address(), &desk);
    let dlt = kafka.topic("logs.DLT", 1, &[]);
    broker.stop();
    desk.write("app.log", format!("bad\n{}worse\n", numbered(0..2)));
    let flags = format!("--name logs --parse json --to out.jsonl --letters kafka:{dlt},spool:spool --follow");
    let process = desk.spawn(&format!("--json run app.log {flags}"));
    let spooled = || {
        let files = std::fs::read_dir(desk.path("spool/logs")).into_iter().flatten().flatten();
        let files = files.filter(|file| file.path().extension().is_some());
        files
            .filter_map(|file| std::fs::read_to_string(file.path()).ok())
            .map(|text| text.lines().count())
            .sum::<usize>()
    };
    process.wait_for("two spooled letters", || (spooled() == 2).then_some(()));
    desk.append("app.log", &numbered([2]));
    desk.wait_for_lines(&process, &numbered(0..3));

    broker.start();
    process.wait_for("an empty spool", || (spooled() == 0).then_some(()));
    assert!(process.terminate().success());
    assert_eq!(outcomes(&process.stdout()), [3, 0, 2]);
    assert_eq!(desk.collect(), 2);
    let letter = desk.one("letters consumer:logs file:*/app.log stage:parse worse");
    assert_eq!(json!([letter["origin"]["kind"], letter["origin"]["line"]]), json!(["file", 4]));
}

#[test]
fn each_item_that_opensearch_rejects_is_its_own_letter() {
    let (desk, search) = (Desk::sqlite(), Search::launch());
    search.call("PUT /logs", r#"{"mappings": {"properties": {"n": {"type": "long"}}}}"#);
    desk.write(
        "app.log",
        format!("{}{{\"n\":\"seven\"}}\n[]\n{{\"n\":{{}}}}\n{}", numbered(0..600), numbered(600..700)),
    );
    let to = format!("--name logs --to {}/logs/_bulk", search.url());
    let indexed = || {
        search.call("POST /logs/_refresh", "");
        search.call("GET /logs/_count", "")["count"].clone()
    };
    assert_eq!((desk.pipe(&format!("app.log {to}")), indexed()), ([700, 0, 3], json!(700)));
    assert_eq!(desk.count("stage:deliver 'field [n] of type [long]'"), 2);
    assert_eq!((desk.pipe(&format!("app.log {to} --from-start")), indexed()), ([700, 0, 3], json!(700)));

    let replay = format!("replay state:open seven --fix '.n = 7' --to {}/logs/_bulk --yes", search.url());
    assert_eq!((desk.one(&replay)["recovered"].clone(), indexed()), (json!(1), json!(701)));
}
