//! Archives, large values and chains on an S3 server, and retention under load.

use std::collections::BTreeSet;

use restante_core::{Letter, LetterSink, Record};
use restante_kafka::ObjectStore;
use restante_testkit::S3;
use serde_json::json;

use crate::storage::aged;
use crate::support::kafka::{Kafka, dead};
use crate::support::{Desk, letter};

on_both!(archiving_outlasts_kills_and_gives_back_the_bytes, the_ledger_levels_off_under_steady_arrivals);

fn archiving_outlasts_kills_and_gives_back_the_bytes(desk: &Desk) {
    const LETTERS: u64 = 5300;
    let (s3, kafka) = (S3::launch("letters"), Kafka::new(desk));
    let (orders, dlt) = kafka.orders(1);
    let stores = "[large_values]\nabove = '10kB'\nstore = 's3://letters/values'\n\
                  [[retention]]\nafter = '0s'\narchive = 's3://letters/archive'";
    kafka.configure(desk, &format!("{}\n{stores}", s3.table()));
    // The first batch has no large value, so it reaches the store only to write.
    let mut random = fastrand::Rng::with_seed(8);
    let mut record = |n: u64| {
        let bytes = std::iter::repeat_with(|| random.u8(..)).take(if n > 5000 && n.is_multiple_of(100) {
            50_000
        } else {
            40
        });
        Record::new(Vec::from_iter(bytes)).with_key(n.to_string()).with_header("odd", vec![0xff, 0])
    };
    let records = Vec::from_iter((0..LETTERS).map(&mut record));
    kafka.send(&dlt, (0..).zip(&records).map(|(n, record)| dead(record.clone(), &orders, (0, n), "billing")));
    desk.collect();
    desk.run("discard state:open --reason later --yes");

    s3.proxy.cut();
    desk.fails(1, "retention", "s3://letters");
    s3.proxy.restore();
    desk.crash("archive.written:1", "retention");
    assert!(desk.count("") == LETTERS && !s3.names("archive").is_empty());
    desk.crash("archive.written:2", "retention");
    assert!((1..LETTERS).contains(&desk.count("")));
    desk.run("retention");
    assert_eq!((desk.count(""), s3.names("values").len(), desk.collect()), (0, 0, 0));

    assert_eq!(desk.one("import s3://letters/archive")["new"], LETTERS);
    // The objects of the crashed runs are there yet, and their repeats leave loose values.
    desk.run("retention");
    assert_eq!(s3.names("values").len(), 2);
    desk.run("replay state:open --canary 0 --yes");
    let essence =
        |record: &Record| (record.key.clone(), record.value.clone(), record.headers[0].value.clone());
    let sent = kafka.read(&orders);
    assert_eq!(sent.len() as u64, LETTERS);
    assert!(
        BTreeSet::from_iter(sent.iter().map(|message| essence(&message.record)))
            == records.iter().map(essence).collect()
    );
}

fn the_ledger_levels_off_under_steady_arrivals(desk: &Desk) {
    const EACH: u64 = 1500;
    desk.write("restante.toml", "[[retention]]\nafter = '1s'\nremember = '1s'");
    desk.import([]);
    let size = || match &desk.database {
        Some(database) => {
            let query = "SELECT SUM(pg_total_relation_size(relid))::BIGINT FROM pg_stat_user_tables";
            database.connect().query_one(query, &[]).unwrap().get::<_, i64>(0).cast_unsigned()
        }
        None => {
            let pages = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
            let connection = rusqlite::Connection::open(&desk.ledger).unwrap();
            connection.query_one(pages, (), |row| row.get::<_, i64>(0)).unwrap().cast_unsigned()
        }
    };
    let (empty, mut sizes, mut served) = (size(), Vec::new(), None);
    for round in 0..16 {
        let numbered = |n| {
            let mut letter = aged(n, "discarded", 1, "orders");
            letter["record"]["value"] = format!("{n:0400}").into();
            letter["labels"] = json!({"order": n.to_string()});
            letter["failure"]["trace"] = format!("Boom\n\tat com.shop.Step{round}.run(Step.java:1)").into();
            letter
        };
        // The open ones stay, so that the tables are never empty.
        desk.import(
            (round * EACH..(round + 1) * EACH).map(numbered).chain([letter(1_000_000 + round, json!({}))]),
        );
        sizes.push(size() - empty);
        // Only now, since the first size is the yardstick, and retention could shrink it before it is read.
        let served = served.get_or_insert_with(|| desk.serve());
        served.process.wait_for("retention", || (desk.count("state:discarded") == 0).then_some(()));
    }
    let (early, late) = (sizes[..8].iter().max().unwrap(), sizes[8..].iter().max().unwrap());
    assert!(*late < early * 3 / 2 && *late < 5 * sizes[0], "{sizes:?}");
}

#[test]
fn a_chain_falls_back_to_a_bucket_and_the_collector_empties_it() {
    let (desk, s3) = (Desk::sqlite(), S3::launch("letters"));
    let chain = "[pipeline.logs]\nsource = 'app.log'\nparse = 'json'\nletters = ['inbox.jsonl/missing', 's3://letters/inbox']";
    desk.write("restante.toml", format!("collect.stores = ['s3://letters/inbox']\n{}\n{chain}", s3.table()));
    desk.write("app.log", "{}\nnot json\n");
    desk.write("inbox.jsonl", "not a folder");
    desk.run("run");
    let library = ObjectStore::builder("s3://letters/inbox").endpoint(s3.endpoint());
    let letters: [Letter; 1] = [serde_json::from_value(letter(0, json!({}))).unwrap()];
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let store = |secret| {
        runtime.block_on(library.clone().keys(S3::ACCESS_KEY, secret).build().unwrap().store(&letters))
    };
    assert!(store("wrong").is_err() && store(S3::SECRET_KEY).is_ok() && library.clone().build().is_err());

    let serve = desk.spawn("collect");
    desk.wait_for_count(&serve, "", 2);
    assert_eq!(desk.one("letters consumer:logs")["record"]["value"], "not json");
    serve.wait_for("an empty inbox", || s3.names("inbox").is_empty().then_some(()));
    desk.fails(1, "check", "s3://letters/inbox: it can be written and read");
}
