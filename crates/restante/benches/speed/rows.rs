//! Collecting standard letters from a table of each database, beside the same letters from Kafka.

use std::cell::LazyCell;
use std::io::Write;

use mongodb::bson::doc;
use mysql::prelude::Queryable;
use restante_testkit::MariaDb;
use serde_json::json;

use crate::Options;
use crate::measure::{Run, whole};
use crate::standard::{CAUSES, LABEL, Standard, TOPICS};
use crate::support::Desk;
use crate::support::kafka::Kafka;
use crate::support::tables::{Server, Session};
use crate::table::Table;

const MEMORY_LIMIT_MB: u64 = 200;
/// Each has the fact of its name, after `f_`.
const FACTS: [&str; 10] =
    ["topic", "partition", "offset", "group", "key", "value", "headers", "type", "message", "trace"];

fn row(number: u64) -> [String; 10] {
    let letter = Standard::new(number);
    let parent = String::from_utf8(letter.original().header("traceparent").unwrap().into()).unwrap();
    [
        format!("orders{}", number % TOPICS),
        letter.position.0.to_string(),
        letter.position.1.to_string(),
        "billing".into(),
        letter.key.clone(),
        letter.value.clone(),
        json!({"traceparent": parent}).to_string(),
        "com.shop.OrderException".into(),
        format!("could not charge {}", letter.key),
        letter.trace(),
    ]
}

fn fill(server: &Server, letters: u64) {
    let (mut session, columns) = (server.session(), FACTS.map(|fact| format!("f_{fact}")));
    let id = if matches!(server, Server::MariaDb(_)) { "BIGINT AUTO_INCREMENT" } else { "BIGSERIAL" };
    session.sql(&format!("CREATE TABLE failed (id {id} PRIMARY KEY, {} TEXT)", columns.join(" TEXT, ")));
    for first in (0..letters).step_by(500) {
        let rows = Vec::from_iter((first..letters.min(first + 500)).map(row));
        match &mut session {
            Session::Postgres(client) => {
                let mut csv = csv::Writer::from_writer(Vec::new());
                rows.iter().for_each(|row| csv.write_record(row).unwrap());
                let mut copy =
                    client.copy_in(&format!("COPY failed ({}) FROM STDIN CSV", columns.join(", "))).unwrap();
                copy.write_all(&csv.into_inner().unwrap()).unwrap();
                copy.finish().unwrap();
            }
            Session::MariaDb(conn) => {
                let values = vec![format!("({})", ["?"; FACTS.len()].join(",")); rows.len()].join(",");
                conn.exec_drop(
                    format!("INSERT INTO failed ({}) VALUES {values}", columns.join(", ")),
                    rows.concat(),
                )
                .unwrap();
            }
            Session::Mongo(mongo) => {
                let document = |row: [String; 10]| {
                    let mut document = doc! {"_id": mongodb::bson::oid::ObjectId::new()};
                    columns.iter().zip(row).for_each(|(name, cell)| _ = document.insert(name, cell));
                    document
                };
                mongo.run(
                    doc! {"insert": "failed", "documents": Vec::from_iter(rows.into_iter().map(document))},
                );
            }
        }
    }
    if matches!(server, Server::Postgres(_)) {
        session.sql("VACUUM ANALYZE failed");
    }
}

fn collect(desk: &Desk, letters: u64) -> Run {
    let (run, _) = whole(&mut desk.command("collect --until-end"), letters);
    assert_eq!((desk.count(""), desk.json("causes").len()), (letters, CAUSES));
    run
}

/// One database at a time, since a million letters take some gigabytes in each. `BENCH_ROWS` sets another number.
pub(crate) fn run(options: &Options) {
    let letters = std::env::var("BENCH_ROWS").map_or(options.size(1_000_000), |text| text.parse().unwrap());
    let kafka = LazyCell::new(|| {
        let kafka = Kafka::new(&Desk::sqlite());
        for index in 0..TOPICS {
            let (origin, topic) =
                (format!("orders{index}"), kafka.topic(&format!("orders{index}.DLT"), 4, &[]));
            kafka.send(
                &topic,
                (index..letters).step_by(TOPICS as usize).map(|number| Standard::new(number).dead(&origin)),
            );
        }
        kafka
    });
    let mariadb = || Server::MariaDb(MariaDb::launch("--innodb-log-file-size=512M"));
    let servers: [(_, fn() -> Server); 3] =
        [("PostgreSQL", Server::postgres), ("MariaDB", mariadb), ("MongoDB", Server::mongo)];
    for (name, launch) in servers {
        let (server, fields) = (launch(), FACTS.map(|fact| format!("{fact} = 'f_{fact}'")).join(", "));
        fill(&server, letters);
        Table::new(options, format!("Collect {letters} rows from {name}"))
            .ours("Restante on SQLite", || {
                let desk = Desk::sqlite();
                desk.write(
                    "restante.toml",
                    server.inbox("failed", &format!("fields = {{ {fields} }}\n{LABEL}")),
                );
                collect(&desk, letters)
            })
            .peer("the same letters from Kafka", Some(0.5), || {
                let desk = Desk::sqlite();
                kafka.configure(&desk, LABEL);
                collect(&desk, letters)
            })
            .print(Some(MEMORY_LIMIT_MB));
    }
}
