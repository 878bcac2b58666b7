//! Tables and collections on real servers.

mod columns;
mod places;
mod replays;

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::Desk;
use crate::support::tables::{FIELDS, Server};

/// Starting a server takes longer than any of these, so they share one.
fn all_on(mut server: Server) {
    no_row_is_missed(&server);
    writers_that_commit_out_of_order_make_one_letter_a_row(&server);
    places::it_conforms_and_a_repeat_adds_no_row(&server);
    an_outage_loses_nothing(&mut server);
}

#[test]
fn on_postgres() {
    all_on(Server::postgres());
}

#[test]
fn on_mariadb() {
    all_on(Server::mariadb());
}

#[test]
fn on_mongodb() {
    all_on(Server::mongo());
}

fn at(server: &Server, table: &str, more: &str) -> Desk {
    let desk = Desk::sqlite();
    server.session().create(table);
    desk.write("restante.toml", server.inbox(table, &format!("{FIELDS}\n{more}")));
    desk
}

#[track_caller]
fn has_each_once(desk: &Desk, rows: u64) {
    let letters = desk.json("export");
    let values =
        std::collections::BTreeSet::from_iter(letters.iter().map(|it| it["record"]["value"].to_string()));
    assert_eq!([letters.len() as u64, values.len() as u64], [rows; 2]);
    assert!(letters.iter().all(|letter| letter["repeats"] == 0));
}

fn no_row_is_missed(server: &Server) {
    let (desk, mut team) = (at(server, "failed", ""), server.session());
    assert_eq!(desk.collect(), 0);
    server.session().add_slowly("failed", "orders", 0..1, || {
        team.add("failed", 1..600);
        desk.crash("collect.read:1", "collect --until-end");
        desk.crash("collect.stored:1", "collect --until-end");
        desk.collect();
        assert_eq!(desk.count("topic:orders dlt:failed consumer:failed 'no stock'"), 599);
    });
    assert_eq!(desk.collect(), 1);
    team.sql("DELETE FROM failed WHERE id % 3 = 0");
    team.sql("UPDATE failed SET error = 'still no stock'");
    assert_eq!(desk.collect(), 0);
    for numbers in [600..1300, 1300..1302] {
        team.empty("failed");
        team.add("failed", numbers.clone());
        assert_eq!(desk.collect(), numbers.end - numbers.start);
    }
    has_each_once(&desk, 1302);
}

/// `TEST_WRITE_SECONDS` makes it longer.
fn writers_that_commit_out_of_order_make_one_letter_a_row(server: &Server) {
    let seconds = std::env::var("TEST_WRITE_SECONDS").map_or(2, |text| text.parse().unwrap());
    let (by_key, by_time, next) = (at(server, "busy", ""), Desk::sqlite(), AtomicU64::new(0));
    by_time.write("restante.toml", server.inbox("busy", &format!("{FIELDS}\norder = 'at'")));
    let collectors = [&by_key, &by_time].map(|desk| (desk, desk.spawn("collect")));
    collectors.iter().for_each(|(_, collector)| collector.wait_for_output("collecting busy"));
    let until = Instant::now() + Duration::from_secs(seconds);
    let write = |seed| {
        let (mut session, mut random) = (server.session(), fastrand::Rng::with_seed(seed));
        while Instant::now() < until {
            let rows = random.u64(1..4);
            let (first, open_for) =
                (next.fetch_add(rows, Ordering::Relaxed), random.choice([0, 0, 0, 5, 5, 30, 30, 600]));
            // The time that a transaction stays open is the load, and no wait for anything.
            let work = || std::thread::sleep(Duration::from_millis(open_for.unwrap()));
            session.add_slowly("busy", "orders", first..first + rows, work);
        }
    };
    std::thread::scope(|scope| (0..8).for_each(|seed| _ = scope.spawn(move || write(seed))));
    for (desk, collector) in collectors {
        desk.wait_for_count(&collector, "", next.load(Ordering::Relaxed));
        assert!(collector.terminate().success());
        assert_eq!(desk.collect(), 0);
        has_each_once(desk, next.load(Ordering::Relaxed));
    }
    println!("{next:?} rows in {seconds} s");
}

fn an_outage_loses_nothing(server: &mut Server) {
    let desk = at(server, "lasting", "");
    let place = format!("[inbox.dead]\ndatabase = '{}'\ntable = 'placed'", server.url("writer"));
    let pipeline = Desk::sqlite();
    pipeline.write(
        "restante.toml",
        format!("{place}\n[pipeline.logs]\nsource = 'app.log'\nparse = 'json'\nletters = ['inbox:dead']"),
    );
    pipeline.write("app.log", "before\n");
    pipeline.run("run");
    server.session().add("lasting", 0..10);
    let served = desk.serve();
    desk.wait_for_count(&served.process, "", 10);
    let source = || served.get("", "/api/v1/sources?lag=true").json()["topics"][0].clone();
    let state =
        served.process.wait_for("the table", || Some(source()).filter(|it| it["condition"] == "working"));
    assert_eq!(
        json!([state["cluster"], state["topic"], state["open"], state["lag"]]),
        json!(["lasting", "lasting", 10, 0])
    );

    server.kill();
    pipeline.write("app.log", "before\nmeanwhile\n");
    let run = pipeline.spawn("run");
    served.process.wait_for("the outage", || (source()["condition"] == "failing").then_some(()));
    run.wait_for_output("inbox:dead");
    server.start();
    server.session().add("lasting", 10..20);
    desk.wait_for_count(&served.process, "", 20);
    has_each_once(&desk, 20);
    assert!(run.wait().success());
    assert_eq!(server.session().column("placed", "consumer"), ["logs"; 2]);
    assert!(![served.process.stderr(), run.stderr()].concat().contains("ss-secret"));
}
