//! PostgreSQL servers as companies set them up.

use restante_testkit::{Database, PrivatePostgres};
use serde_json::json;

use crate::support::{Desk, letter};

#[test]
fn what_was_acknowledged_outlasts_a_crash_of_a_server_that_commits_lazily() {
    let (postgres, mut desk) = (PrivatePostgres::launch(), Desk::sqlite());
    for setting in ["synchronous_commit = off", "wal_writer_delay = '10s'"] {
        postgres.connect().batch_execute(&format!("ALTER SYSTEM SET {setting}")).unwrap();
    }
    postgres.crash();
    postgres.start();
    desk.ledger = postgres.url().into();
    let served = desk.serve();
    (0..20).for_each(|offset| drop(served.post("", "/api/v1/letters", letter(offset, json!({}))).json()));
    postgres.crash();
    postgres.start();
    assert_eq!(desk.count(""), 20);
}

#[test]
fn a_database_that_cannot_hold_every_script_is_refused_at_the_start() {
    let (database, mut desk) =
        (Database::with("ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0"), Desk::sqlite());
    desk.ledger = database.url().into();
    for command in ["check", "serve"] {
        desk.fails(1, command, "has the encoding LATIN1");
    }
}

const WRITERS: i64 = 8_243_121_636_836_734_053;

#[test]
fn intake_goes_on_beside_another_instances_and_waits_for_a_change_of_state() {
    let desk = Desk::postgres();
    desk.import([letter(0, json!({}))]);
    let mut other = desk.database.as_ref().unwrap().connect();
    desk.write("next.jsonl", letter(1, json!({})).to_string());
    other.execute("SELECT pg_advisory_lock_shared($1)", &[&WRITERS]).unwrap();
    // It stores its letter at once. Only its entry in the audit trail takes the lock alone.
    let import = desk.spawn("import next.jsonl");
    desk.wait_for_count(&import, "", 2);
    // Longer than a silent server is borne, which is three times `connect_timeout`.
    let waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory' AND query_start < now() - interval '20 s'";
    import.wait_for("a long wait", || other.query_opt(waiting, &[]).unwrap());
    other.execute("SELECT pg_advisory_unlock_shared($1)", &[&WRITERS]).unwrap();
    assert!(import.wait().success());
}

#[test]
fn writers_side_by_side_keep_every_number_right() {
    let desk = Desk::postgres();
    desk.write("restante.toml", "label = [{ name = 'shop', from = 'value.shop' }]");
    let of = |n: u64| letter(n, json!({"record": {"value": json!({"shop": n % 3}).to_string()}}));
    desk.import([of(0)]);
    // So that a segment of the labels' index fills meanwhile.
    let skip = "UPDATE ledger SET letters = 32500; SELECT setval('letter_numbers', 32500)";
    desk.database.as_ref().unwrap().connect().batch_execute(skip).unwrap();
    let servers = [desk.serve(), desk.serve()];
    std::thread::scope(|scope| {
        for (writer, served) in (0..4).zip(servers.iter().cycle()) {
            // Every fifth batch comes from all of them.
            let batches = (0..30_u64).filter(move |batch| batch % 5 == 0 || batch % 4 == writer);
            let lines =
                move |batch: u64| String::from_iter((batch * 20..batch * 20 + 20).map(|n| of(n).to_string()));
            scope.spawn(move || {
                batches.for_each(|batch| drop(served.post("", "/api/v1/letters", lines(batch)).json()))
            });
        }
    });
    let each = json!({"0": 200, "1": 200, "2": 200});
    assert_eq!(
        [desk.by("shop", ""), desk.by("shop", "offset:0.."), desk.by("value.shop", "")],
        [(); 3].map(|()| each.clone())
    );
    let repeats: u64 = desk.json("export").iter().map(|letter| letter["repeats"].as_u64().unwrap()).sum();
    assert_eq!((desk.count(""), repeats), (600, 6 * 3 * 20 + 1));
}

#[test]
fn a_connection_that_goes_silent_is_given_up() {
    let mut desk = Desk::postgres();
    let (proxy, url) = desk.database.as_ref().unwrap().proxied();
    desk.ledger = url;
    let served = desk.serve();
    served.post("", "/api/v1/letters", letter(0, json!({}))).json();
    proxy.freeze();
    assert_eq!(served.post("", "/api/v1/letters", letter(1, json!({}))).json()["new"], 1);
}
