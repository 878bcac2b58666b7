//! Clients that are slow, or never finish.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use restante_testkit::Process;
use serde_json::json;

use crate::support::web::Served;
use crate::support::{Desk, letter};

fn begin(served: &Served, request: &str) -> TcpStream {
    let mut stream = TcpStream::connect(served.url.trim_start_matches("http://")).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    stream
}

fn wait_for(stream: &mut TcpStream, status: &str) {
    let mut start = [0; 12];
    stream.read_exact(&mut start).unwrap();
    assert_eq!(start, format!("HTTP/1.1 {status}").as_bytes());
}

#[test]
fn a_client_that_stalls_holds_no_turn_and_no_transaction() {
    let desk = Desk::sqlite();
    // More than the sockets' buffers take.
    desk.import((0..60).map(|offset| letter(offset, json!({"record": {"value": "v".repeat(200_000)}}))));
    let (served, mut stalled) = (desk.serve(), Vec::new());
    for _ in 0..4 {
        for path in ["letters", "import"] {
            let head = format!(
                "POST /api/v1/{path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\nExpect: 100-continue\r\n\r\n"
            );
            wait_for(stalled.push_mut(begin(&served, &head)), "100");
        }
        wait_for(
            stalled.push_mut(begin(
                &served,
                "GET /api/v1/export HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n",
            )),
            "200",
        );
    }
    assert_eq!(served.post("", "/api/v1/letters", letter(60, json!({}))).json()["new"], 1);
    assert_eq!(
        served.post("", "/api/v1/discard", json!({"q": "offset:60", "reason": "noise"})).json()["letters"],
        1
    );
    assert_eq!(served.get("", "/api/v1/export?q=offset:60").text().lines().count(), 1);
    let ledger = rusqlite::Connection::open(&desk.ledger).unwrap();
    let is_busy =
        || ledger.query_one("PRAGMA wal_checkpoint(TRUNCATE)", (), |row| row.get::<_, bool>(0)).unwrap();
    served.process.wait_for("SQLite's log to be free", || (!is_busy()).then_some(()));
    let mut rest = Vec::new();
    stalled.pop().unwrap().read_to_end(&mut rest).unwrap();
    assert!(rest.len() > 60 * 200_000 && rest.ends_with(b"\r\n0\r\n\r\n"), "the export goes on to its end");
}

#[test]
fn connections_that_never_finish_a_request_give_way() {
    let (desk, mut prlimit) = (Desk::sqlite(), Command::new("prlimit"));
    prlimit.arg("--nofile=1024");
    let served = Served::of(Process::spawn(&mut desk.command_under(prlimit, "serve"))).ready();
    rlimit::increase_nofile_limit(4096).unwrap();
    let stalled = Vec::from_iter((0..1100).map(|_| begin(&served, "GET /healthz HTTP/1.1\r\n")));
    wait_for(&mut begin(&served, "GET /api/v1/count HTTP/1.1\r\nHost: localhost\r\n\r\n"), "200");
    assert!(matches!((&stalled[0]).read(&mut [0]), Ok(0) | Err(_)), "the oldest is closed");
}
