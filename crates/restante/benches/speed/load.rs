//! Requests while everything else goes on: 50 clients beside a collector, a replay and a bulk discard.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::Options;
use crate::letters::Backlog;
use crate::queries::fill;
use crate::standard::{LABEL, Standard};
use crate::support::web::{Reply, Served};
use crate::support::{Desk, letter};
use crate::table::verdict;

const CLIENTS: u64 = 50;
/// Between a client's requests.
const PAUSE: Duration = Duration::from_millis(500);
const LONGEST_POST_MS: f64 = 200.0;
const POST: &str = "post a letter";

type Times = BTreeMap<&'static str, Vec<f64>>;

pub(crate) fn run(options: &Options) {
    let (stored, arriving) = (options.size(1_000_000), options.size(200_000));
    let backlog = Backlog::new(arriving);
    for (name, desk) in [("SQLite", Desk::sqlite()), ("PostgreSQL", Desk::postgres())] {
        // The server reads its file again when that changes, and must not collect.
        backlog.kafka.configure(&desk, LABEL);
        std::fs::rename(desk.path("restante.toml"), desk.path("kafka.toml")).unwrap();
        desk.write("restante.toml", LABEL);
        fill(&desk, stored);
        let (served, posted) = (desk.serve(), AtomicU64::new(0));
        let post = |_: u64| {
            let new = letter(
                posted.fetch_add(1, Relaxed),
                json!({"consumer": "poster", "origin": {"topic": "posted"}}),
            );
            (POST, served.post("", "/api/v1/letters", new))
        };

        let discard =
            || assert_eq!(desk.one("discard topic:orders* --reason load --yes")["discarded"], stored);
        let (times, seconds) = beside(&[&discard], 1, Duration::from_millis(20), &post);
        let longest = times[POST].iter().copied().fold(0.0, f64::max);
        println!(
            "\nA discard of {stored} letters on {name} took {seconds:.1} s. The longest of {} posts: {longest:.0} ms",
            times[POST].len()
        );
        println!("  target {LONGEST_POST_MS}: {}", verdict(longest < LONGEST_POST_MS));
        desk.run("restore topic:orders0,orders1,orders2");

        let cause = desk.json("causes topic:orders2")[0]["id"].as_str().unwrap().to_owned();
        let collect = || assert_eq!(desk.one("collect --until-end --config kafka.toml")["new"], arriving);
        let replay = || {
            let replay = format!(
                "replay topic:orders2 --to kafka:{} --canary 0 --accept stale --yes --config kafka.toml",
                backlog.origins[0]
            );
            assert_eq!(desk.one(&replay)["sent"], stored / 10);
        };
        let discard = || {
            assert_eq!(desk.one("discard topic:orders0,orders1 --reason load --yes")["discarded"], stored / 5)
        };
        let mixed = |number: u64| if number % 10 < 3 { post(number) } else { look(&served, number, &cause) };
        let (times, seconds) = beside(&[&collect, &replay, &discard], CLIENTS, PAUSE, &mixed);
        println!(
            "\n{:44}  requests    median       p99 ms",
            format!("{CLIENTS} clients on {name}, for {seconds:.0} s")
        );
        for (kind, mut times) in times {
            times.sort_by(f64::total_cmp);
            println!(
                "  {kind:42}{:10}{:10.0}{:10.0}",
                times.len(),
                times[times.len() / 2],
                times[times.len() * 99 / 100]
            );
        }
    }
}

fn look(served: &Served, number: u64, cause: &str) -> (&'static str, Reply) {
    let (kind, path) = match number % 10 {
        3 => ("the overview", "/".into()),
        4 if number % 100 == 4 => ("a cause's page", format!("/causes/{cause}")),
        4 | 5 => ("causes", "/api/v1/causes".into()),
        6 => ("letters of a topic", "/api/v1/letters?limit=50&q=topic:orders3".into()),
        7 => (
            "letters of a label's value",
            format!("/api/v1/letters?limit=50&q=device_id:{}", Standard::new(number).device),
        ),
        8 if number % 100 == 8 => ("count by label", "/api/v1/counts?by=device_id&limit=10".into()),
        _ => ("a count", "/api/v1/count?q=state:open".into()),
    };
    (kind, served.get("", &path))
}

/// Times the clients' requests, by kind, for as long as any of the jobs runs. Returns the seconds too.
fn beside(
    jobs: &[&(dyn Fn() + Sync)],
    clients: u64,
    pause: Duration,
    ask: &(dyn Fn(u64) -> (&'static str, Reply) + Sync),
) -> (Times, f64) {
    let (is_over, asked, began) = (AtomicBool::new(false), AtomicU64::new(0), Instant::now());
    let client = || {
        let mut times = Vec::new();
        thread::sleep(pause.mul_f64(fastrand::f64()));
        while !is_over.load(Relaxed) {
            let began = Instant::now();
            let (kind, reply) = ask(asked.fetch_add(1, Relaxed));
            times.push((
                if reply.status == 200 { kind } else { "REFUSED" },
                began.elapsed().as_secs_f64() * 1000.0,
            ));
            thread::sleep(pause);
        }
        times
    };
    thread::scope(|scope| {
        let clients = Vec::from_iter((0..clients).map(|_| scope.spawn(client)));
        let ended = Vec::from_iter(
            Vec::from_iter(jobs.iter().map(|job| scope.spawn(job))).into_iter().map(|job| job.join()),
        );
        is_over.store(true, Relaxed);
        assert!(ended.iter().all(Result::is_ok));
        let (mut times, seconds) = (Times::new(), began.elapsed().as_secs_f64());
        clients
            .into_iter()
            .flat_map(|client| client.join().unwrap())
            .for_each(|(kind, time)| times.entry(kind).or_default().push(time));
        (times, seconds)
    })
}
