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
