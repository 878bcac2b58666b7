//! A table as a place for letters, and as a device registry.

use mongodb::bson::doc;
use mysql::prelude::Queryable;
use restante_adapters::testing::conformance;
use restante_adapters::{Clusters, Mode};
use restante_core::{Failure, Letter, LetterSink, Record};
use restante_ledger::{Ledger, Location, Open};
use restante_testkit::MariaDb;
use serde_json::json;

use crate::support::Desk;
use crate::support::tables::{FIELDS, Server, found};
use crate::telemetry::{mild, report};

pub(super) fn it_conforms_and_a_repeat_adds_no_row(server: &Server) {
    let desk = Desk::sqlite();
    let table = |table: &str, user: &str| format!("database = '{}'\ntable = '{table}'", server.url(user));
    let inboxes = [
        ("dead", table("dead", "writer")),
        ("read", table("dead", "reader")),
        ("theirs", table("failed", "writer")),
    ];
    let inboxes = inboxes.map(|(name, text)| (name.into(), toml::from_str(&text).unwrap()));
    let clusters = Clusters { inboxes: inboxes.into(), ..Clusters::default() };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let store =
        |name: &str, letters: &[Letter]| runtime.block_on(clusters.place(name).unwrap().store(letters));
    let letter = |record| Letter::new("billing", record, Failure::of_type("Boom", "no\0 库存 😀"));
    let letters = Vec::from_iter(conformance::awkward_records().into_iter().map(letter));
    if let Server::Mongo(mongo) = server {
        mongo.run(doc! {"profile": 2});
    }
    store("dead", &letters[..2]).unwrap();
    store("dead", &letters).unwrap();
    assert_eq!(server.session().column("dead", "error_message"), ["no\u{fffd} 库存 😀"; 4]);
    assert!(store("theirs", &letters).unwrap_err().to_string().contains("has not made failed"));
    assert!(store("read", &[letter(Record::new("more"))]).is_err());
    if let Server::Mongo(mongo) = server {
        mongo.run(doc! {"profile": 0});
        let inserts = found(mongo, doc! {"find": "system.profile", "filter": {"command.insert": "dead"}});
        let concern = inserts[0].get_document("command").unwrap().get_document("writeConcern").unwrap();
        assert_eq!((concern.get_str("w").unwrap(), concern.get_bool("j").unwrap()), ("majority", true));
    }

    let ledger = Ledger::open(Location::Sqlite(desk.path("restante.db")), Open::Create).unwrap();
    let brokers = clusters.brokers(&Default::default(), &restante_engine::Settings::default().dialects());
    let broker = brokers.iter().find(|broker| broker.name() == "read").unwrap();
    conformance::inbox(
        &conformance::awkward_records(),
        || broker.inbox(&ledger, Mode::UntilEnd),
        |receipt| _ = ledger.arrivals().store(&[], &receipt.advances).unwrap(),
    );
    a_pipelines_letters_go_there_and_come_back(server);
}

fn a_pipelines_letters_go_there_and_come_back(server: &Server) {
    let desk = Desk::sqlite();
    let configure = |more: &str| {
        let pipeline = "[pipeline.logs]\nsource = 'app.log'\nparse = 'json'\nto = 'out.jsonl'\nletters = ['inbox:logs', 'rest.jsonl']";
        let inbox = format!("[inbox.logs]\ndatabase = '{}'\ntable = 'of logs'", server.url("writer"));
        desk.write("restante.toml", format!("{pipeline}\n{inbox}\n{more}"));
    };
    configure(FIELDS);
    desk.write("app.log", "{}\nnot json\n{\"cut\": 1\n");
    desk.fails(1, "check", "is only read");
    configure("");
    desk.fails(0, "check", "is made with a pipeline's first letter");
    desk.crash("pipeline.delivered:1", "run");
    desk.run("run");
    desk.run("run --from-start");
    let table = if let Server::Postgres(_) = server {
        "\"of logs\""
    } else if let Server::MariaDb(_) = server {
        "`of logs`"
    } else {
        "of logs"
    };
    let origins = server.session().column(table, "origin");
    assert!(origins.len() == 2 && origins[0].ends_with("app.log"), "{origins:?}");
    assert_eq!((desk.collect(), desk.count("consumer:logs")), (2, 2));
    assert!(!desk.path("rest.jsonl").exists());

    // MariaDB's default for a packet is the same as MongoDB's limit for a document.
    if !matches!(server, Server::Postgres(_)) {
        let large = "\u{1}".repeat(3 << 20);
        desk.write("large.log", format!("{large}\nsmall\n"));
        desk.run("run large.log --name large --parse json --max-record 4MB --letters inbox:logs --letters rest.jsonl");
        let whole: serde_json::Value = serde_json::from_str(&desk.text_of("rest.jsonl")).unwrap();
        assert!(whole["record"]["value"] == large);
        assert_eq!(server.session().column(table, "consumer"), ["logs", "logs", "large"]);
    }
}

#[test]
fn a_registry_in_mysql_admits_its_devices_and_outlasts_an_outage() {
    let (desk, mut server) = (Desk::sqlite(), MariaDb::launch(""));
    for statement in [
        "CREATE TABLE devices (device_id VARCHAR(40) PRIMARY KEY, model TEXT, firmware DECIMAL(3, 1), status TEXT) CHARSET latin1",
        "INSERT INTO devices VALUES ('d-2', 'th-200', 1.2, 'active'), ('d-3', 'th-200', NULL, 'retired')",
    ] {
        server.connect().query_drop(statement).unwrap();
    }
    let configure = |table: &str| {
        let registry = format!("registry = {{ database = '{}', table = '{table}' }}", server.url("reader"));
        desk.write("restante.toml", desk.telemetry("devices", "reports.jsonl", &registry));
    };
    let ids = ["d-2", "d-3", "D-2", "d-😀", "d-2') OR ('1"];
    desk.write("reports.jsonl", ids.map(|id| report(id, 0, mild())).concat() + &report("d-2", 1, json!({})));
    configure("nothing");
    desk.fails(1, "run", "doesn't exist");
    configure("shop.devices");
    server.kill();
    let run = desk.spawn("run");
    run.wait_for_output("(outage): the registry is unavailable");
    server.start();
    assert!(run.wait().success());
    assert_eq!((desk.times("d-2").len(), desk.count("firmware:1.2")), (1, 1));
    assert_eq!(desk.by("type", ""), json!({"DisabledDevice": 1, "UnknownDevice": 3, "MissingMetric": 1}));

    server.connect().query_drop("SET GLOBAL innodb_flush_log_at_trx_commit = 2").unwrap();
    let place = format!("[inbox.dead]\ndatabase = '{}'\ntable = 'dead'", server.url("writer"));
    desk.write(
        "restante.toml",
        format!("{place}\n[pipeline.logs]\nsource = 'app.log'\nletters = ['inbox:dead']"),
    );
    desk.fails(1, "check", "answers before a row is on its disk");
}
