//! Several instances on one PostgreSQL.

use restante_testkit::{PrivatePostgres, Process, Search, wait_until};
use serde_json::{Value, json};

use super::mirror::{found, wait_until_mirrored};
use crate::support::Desk;
use crate::support::kafka::{Kafka, dead_orders};

#[test]
fn three_instances_take_each_letter_once_through_kills_and_restarts() {
    const ROUNDS: u64 = 3;
    const EACH: u64 = 1200;
    let (postgres, mut search, mut desk) = (PrivatePostgres::launch(), Search::launch(), Desk::sqlite());
    desk.ledger =
        format!("{}?sslmode=verify-full&sslrootcert={}", postgres.url(), postgres.demand_tls().display());
    let kafka = Kafka::new(&desk);
    let (orders, dlt) = kafka.orders(6);
    kafka.configure(&desk, &format!("[mirror]\nurl = '{}'", search.url()));
    let mut instances = [(); 3].map(|()| desk.spawn("serve"));
    instances.iter().for_each(|instance| instance.wait_for_output("collecting"));
    for round in 0..ROUNDS {
        kafka.send(&dlt, dead_orders(&orders, round * EACH..(round + 1) * EACH));
        let victim = &mut instances[round as usize % 3];
        victim.kill();
        *victim = desk.spawn("serve");
        match round {
            1 => {
                postgres.crash();
                postgres.start();
            }
            2 => search.restart(),
            _ => {}
        }
        // Each fault meets letters on their way.
        desk.wait_for_at_least(&instances[0], "", round * EACH + 1);
    }
    desk.wait_for_count(&instances[0], "", ROUNDS * EACH);
    desk.run("discard offset:0..999 --reason noise --yes");
    wait_until_mirrored(&desk, &instances[0]);
    assert_eq!([found(&search, "*"), found(&search, "state:discarded")], [ROUNDS * EACH, 1000]);
    assert_eq!(
        [desk.count(""), desk.count("offset:0..")],
        [ROUNDS * EACH; 2],
        "by the counts, and by the letters"
    );
    assert!(instances.iter().all(Process::is_running));
}

#[test]
fn collectors_share_the_partitions_and_take_over() {
    let desk = Desk::postgres();
    let kafka = Kafka::new(&desk);
    let (orders, dlt) = kafka.orders(4);
    let first = desk.spawn("--json collect");
    first.wait_for_output("collecting");
    let second = desk.spawn("--json collect");
    second.wait_for_output("collecting");
    kafka.send(&dlt, dead_orders(&orders, 0..60));
    desk.wait_for_count(&first, "", 60);
    // By its next word to the ledger, the first has heard of the second.
    let mut database = desk.database.as_ref().unwrap().connect();
    let mut spoke = || database.query_one("SELECT MIN(at) FROM collectors", &[]).unwrap().get::<_, i64>(0);
    let now = jiff::Timestamp::now().as_millisecond();
    wait_until("both to have spoken", || (spoke() > now).then_some(()));
    kafka.send(&dlt, dead_orders(&orders, 60..660));
    desk.wait_for_count(&first, "", 660);
    assert!(second.terminate().success());
    let its_share = serde_json::from_str::<Value>(&second.stdout()).unwrap()["new"].as_u64().unwrap();
    assert!((225..435).contains(&its_share), "{its_share}");
    kafka.send(&dlt, dead_orders(&orders, 660..720));
    desk.wait_for_count(&first, "", 720);
}

#[test]
fn tls_is_verified_as_the_url_says() {
    let (postgres, desk) = (PrivatePostgres::launch(), Desk::sqlite());
    let root = postgres.demand_tls().display().to_string();
    let stranger = restante_testkit::services().kafka_ca.display().to_string();
    desk.write("empty.jsonl", "");
    let with = |query: &str| format!("--ledger '{}?{query}' import empty.jsonl", postgres.url());
    for query in ["", "sslmode=require", &format!("sslmode=verify-ca&sslrootcert={root}&connect_timeout=5")] {
        desk.run(&with(query));
    }
    desk.fails(1, &with("sslmode=disable"), "no encryption");
    desk.fails(1, &with("sslmode=verify-full"), "certificate");
    desk.fails(1, &with(&format!("sslmode=require&sslrootcert={stranger}")), "certificate");
    desk.fails(1, &with("sslrootcert=missing.pem"), "sslrootcert missing.pem");
    for query in ["sslmode=verify-ca", "sslmode=verify-ca&sslrootcert=system"] {
        desk.fails(2, &with(query), "needs sslrootcert");
    }
    desk.fails(2, &with("sslmode=sure"), "sslmode is");

    let [certificate, key] = postgres.demand_certificate().map(|path| path.display().to_string());
    desk.fails(1, &with(""), "client certificate");
    let query =
        format!("sslcert={certificate}&sslkey={key}&channel_binding=require&options=-c%20work_mem%3D8MB");
    desk.run(&with(&query));
    desk.run(&with(&query).replace('@', "@127.0.0.1:1,"));
}

#[test]
fn a_ledger_moves_to_postgres_whole_and_collecting_again_doubles_nothing() {
    let (old, new) = (Desk::sqlite(), Desk::postgres());
    let kafka = Kafka::new(&old);
    let (orders, dlt) = kafka.orders(2);
    for desk in [&old, &new] {
        kafka.configure(desk, "[[mask]]\nfrom = 'value.id'\nredact = true");
    }
    kafka.send(&dlt, dead_orders(&orders, 0..30));
    old.collect();
    old.run("discard offset:0..9 --reason noise --yes");
    old.run("restore offset:0");
    new.write("all.jsonl", old.run("export"));
    new.run("import all.jsonl");
    assert_eq!(new.json("export"), old.json("export"));
    assert_eq!(new.collect(), 0);
    assert_eq!(new.by("state", ""), json!({"open": 21, "discarded": 9}));
}
