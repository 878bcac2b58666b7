//! Pages and requests on a large ledger, over HTTP.

use std::io::{BufWriter, Write};
use std::process::Stdio;
use std::time::Instant;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::Options;
use crate::standard::{CAUSES, LABEL, Standard, TOPICS};
use crate::support::Desk;
use crate::table::{median, verdict};

const WEEK_MS: u64 = 7 * 24 * 3_600_000;
const TARGET_MS: f64 = 100.0;
const SEARCH_MS_A_MILLION: f64 = 1500.0;
const INSIDE_MS: f64 = 2000.0;
const EXPLAIN: &str = "explain";
const SEARCH: &str = "text search";

pub(crate) fn run(options: &Options) {
    let letters = options.size(1_000_000);
    for (name, desk) in [("SQLite", Desk::sqlite()), ("PostgreSQL", Desk::postgres())] {
        desk.write("restante.toml", format!("web.query_timeout = '5m'\n{LABEL}"));
        fill(&desk, letters);
        let causes = desk.json("causes");
        assert_eq!((desk.count(""), causes.len()), (letters, CAUSES));
        if let Some(database) = &desk.database {
            // As autovacuum would within a minute.
            database.connect().batch_execute("VACUUM ANALYZE").unwrap();
        }
        let (served, rare) = (desk.serve(), Standard::new(letters / 2));
        println!("\n{:44}        ms   lowest to highest", format!("{letters} letters on {name}"));
        for (what, path, shows) in [
            ("the overview", "/".into(), "gateway"),
            ("a cause's page", format!("/causes/{}", causes[0]["id"].as_str().unwrap()), "OrderListener"),
            (
                "letters of a topic, open, since 24 h",
                "/letters?q=topic:orders3+state:open+since:24h".into(),
                "gateway",
            ),
            ("letters of a label's value", format!("/letters?q=device_id:{}", rare.device), "gateway"),
            ("causes", "/api/v1/causes".into(), "gateway"),
            ("count by label", "/api/v1/counts?by=device_id&limit=10".into(), "d-"),
            (SEARCH, format!("/api/v1/count?q=%22for+{}+in%22", rare.key), r#""count":1}"#),
            ("a path's value", format!("/api/v1/count?q=value.id:{}", rare.key), r#""count":1}"#),
            (
                "a path's value, in one topic of ten",
                format!("/api/v1/count?q=value.id:{}+topic:orders0", rare.key),
                r#""count":1}"#,
            ),
            ("a path that every letter has", "/api/v1/count?q=value.note:*".into(), "count"),
            ("count by path", "/api/v1/counts?by=value.device_id&limit=10".into(), "d-"),
            (
                "count by path, in one topic of ten",
                "/api/v1/counts?by=value.device_id&limit=10&q=topic:orders0".into(),
                "d-",
            ),
            (EXPLAIN, format!("/api/v1/causes/{}/explain", causes[0]["id"].as_str().unwrap()), "rows"),
        ] {
            let target = match what {
                SEARCH => SEARCH_MS_A_MILLION * letters as f64 / 1e6,
                EXPLAIN => INSIDE_MS,
                _ if what.contains("path") => INSIDE_MS * letters as f64 / 1e6,
                _ => TARGET_MS,
            };
            time(what, Some(target), || served.get("", &path).says(200, shows));
        }
    }
    if !options.tenfold {
        group_a_flat_table(letters);
    }
}

/// Imports letters that failed evenly over the last week.
pub(crate) fn fill(desk: &Desk, letters: u64) {
    let mut import = desk.command("import -").stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let (mut input, now) =
        (BufWriter::with_capacity(1 << 16, import.stdin.take().unwrap()), Timestamp::now());
    for number in 0..letters {
        let (standard, age) = (Standard::new(number), (letters - number) * WEEK_MS / letters);
        let (failed_at, (partition, offset)) =
            (now - SignedDuration::from_millis(age.cast_signed()), standard.position);
        let letter = json!({
            "consumer": "billing",
            "record": {"key": standard.key, "value": standard.value},
            "origin": {"kind": "kafka", "topic": format!("orders{}", number % TOPICS), "partition": partition, "offset": offset},
            "failure": {"message": standard.message, "trace": standard.trace(), "failed_at": failed_at},
        });
        serde_json::to_writer(&mut input, &letter).unwrap();
        input.write_all(b"\n").unwrap();
    }
    drop(input);
    assert!(import.wait().unwrap().success());
}

fn group_a_flat_table(letters: u64) {
    let desk = Desk::sqlite();
    let mut database = rusqlite::Connection::open(&desk.ledger).unwrap();
    let rows = database.transaction().unwrap();
    rows.execute("CREATE TABLE letters (topic INT, fault TEXT, device_id TEXT, value TEXT)", ()).unwrap();
    for number in 0..letters {
        let Standard { fault, device, value, .. } = Standard::new(number);
        let mut insert = rows.prepare_cached("INSERT INTO letters VALUES (?, ?, ?, ?)").unwrap();
        insert.execute(((number % TOPICS).cast_signed(), fault, device, value)).unwrap();
    }
    rows.commit().unwrap();
    println!("\nGROUP BY over a flat table in SQLite");
    for (what, columns) in [("causes", "topic, fault"), ("count by label", "device_id")] {
        let query = format!("SELECT SUM(n) FROM (SELECT COUNT(*) AS n FROM letters GROUP BY {columns})");
        time(what, None, || {
            assert_eq!(database.query_one(&query, (), |row| row.get(0)), Ok(letters.cast_signed()))
        });
    }
}

fn time(what: &str, target: Option<f64>, work: impl Fn()) {
    let mut times = [(); 5].map(|()| {
        let began = Instant::now();
        work();
        began.elapsed().as_secs_f64() * 1000.0
    });
    times.sort_by(f64::total_cmp);
    let (ms, [lowest, .., highest]) = (median(times), times);
    let target =
        target.map(|target| format!("  target {target:.0}: {}", verdict(ms < target))).unwrap_or_default();
    println!("  {what:42}{ms:10.1}  {lowest:7.1} to {highest:7.1}{target}");
}
