//! Restante's own health, with the ledger and without.

use restante_adapters::target::Offsets;
use restante_core::{Health, Trouble};
use restante_ledger::alerts::DeliveryStatus;
use restante_ledger::{Action, Position};

use super::*;
use crate::Error;
use crate::alerts::lag::{Lag, Reading};

impl Bench {
    /// An instance that finds no ledger until [`Self::link`].
    fn cut_off(&self, scope: Scope) -> Alerter {
        crate::run::alerter(
            &self.engine.settings,
            Location::Sqlite(self.path("link/restante.db")),
            crate::Brokers::default(),
            scope,
        )
    }

    fn link(&self) {
        std::os::unix::fs::symlink(self.folder.path(), self.path("link")).unwrap();
    }

    /// The change and the rule of each alert told since the last call.
    fn news(&self) -> Vec<String> {
        let told = self.received();
        let alerts = told.iter().flat_map(|told| told["alerts"].as_array().unwrap());
        let word = |value: &Value| value.as_str().unwrap().to_owned();
        alerts
            .map(|alert| {
                format!("{} {} {}", word(&alert["change"]), word(&alert["severity"]), word(&alert["rule"]))
            })
            .collect()
    }

    fn news_of(&self, watches: &[&Alerter]) -> Vec<String> {
        watches.iter().for_each(|watch| self.turn(watch));
        self.news()
    }
}

const NONE: [&str; 0] = [];

#[test]
fn a_fallback_or_spool_fires_at_once_and_a_stall_after_the_grace() {
    let (bench, health) = (Bench::new(""), Health::default());
    bench.watch.attend("logs", health.clone());
    let (watch, other) = (&bench.watch, &bench.instance());
    let fallback = health.alarm(Trouble::Fallback, "kafka:logs.DLT");
    fallback.raise("denied");
    watch.guard(bench.now.get());
    fallback.clear();
    assert_eq!(bench.news_of(&[watch, other]), ["firing critical fallback"], "though it is over already");

    let alarms =
        [Trouble::Spooled, Trouble::Stalled, Trouble::Source].map(|trouble| health.alarm(trouble, "logs[0]"));
    alarms.iter().for_each(|alarm| alarm.raise("no place takes it"));
    bench.now.set(health.problems()[0].since + length("59s"));
    assert_eq!(bench.news_of(&[watch, other]), ["firing critical spool"]);
    assert_eq!(bench.pass("1m").news_of(&[other, watch]), ["firing critical stalled-source"]);
    assert_eq!(bench.pass("4m").news_of(&[other, watch]), ["resolved critical fallback"]);
    drop(alarms);
    assert_eq!(bench.pass("5m").news_of(&[other, watch]).len(), 2);
}

#[test]
fn a_fallback_that_was_over_before_any_look_fires_too() {
    let bench = Bench::new("");
    crate::meters::install();
    bench.watch.attend("brief", Health::default());
    metrics::counter!("restante_fallback_letters_total", "consumer" => "brief", "place" => "spool:/s")
        .increment(3);
    let title = bench.round()[0]["title"].take();
    assert!(title.as_str().unwrap().ends_with("has used a fallback: 3 letters to spool:/s"), "{title}");
    bench.pass("1s").resolves();
}

#[test]
fn without_the_ledger_each_instance_tells_and_with_it_one() {
    let (bench, health) = (Bench::new(""), Health::default());
    let watches = [&bench.cut_off(Scope::All), &bench.cut_off(Scope::All)];
    watches[0].attend("logs", health.clone());
    let spool = health.alarm(Trouble::Spooled, "spool");
    spool.raise("letters stay in it");
    assert_eq!(bench.news_of(&watches), ["firing critical spool"]);
    assert_eq!(bench.pass("59s").news_of(&watches), NONE);
    assert_eq!(bench.pass("1s").news_of(&watches), ["firing critical ledger-unreachable"; 2]);
    assert_eq!(bench.pass("1h").news_of(&watches[1..]), ["reminder critical ledger-unreachable"]);
    assert_eq!(bench.news_of(&watches).len(), 2);

    bench.link();
    assert_eq!(bench.pass("1s").news_of(&watches), NONE, "the spool is not told again");
    assert_eq!(bench.pass("5m").news_of(&watches), ["resolved critical ledger-unreachable"]);
    let deliveries = bench.deliveries();
    assert_eq!(Vec::from_iter(deliveries.iter().map(|delivery| delivery.status)), [DeliveryStatus::Sent; 6]);
}

#[test]
fn a_delivery_that_failed_without_the_ledger_is_handed_to_it() {
    let bench = Bench::new("");
    let watch = bench.cut_off(Scope::All);
    bench.hook.answer(|_| Reply::new(502, ""));
    bench.turn(&watch);
    assert_eq!(bench.pass("1m").news_of(&[&watch]), ["firing critical ledger-unreachable"]);
    bench.link();
    assert_eq!(bench.news_of(&[&watch]), NONE);
    bench.hook.answer(|_| Reply::new(200, ""));
    assert_eq!(bench.pass("5s").news_of(&[&bench.watch, &watch]), ["firing critical ledger-unreachable"]);
}

#[test]
fn a_ledger_that_hangs_is_unreachable_too() {
    let bench = Bench::new("");
    let (watch, began) = (&bench.watch, bench.now.get());
    bench.is_quiet();
    std::thread::scope(|scope| {
        let hold = |_: &mut _, _| {
            scope.spawn(move || watch.report_faults(began));
            let told = restante_testkit::wait_until("the alert", || {
                watch.guard(began + length("1m"));
                bench.received().pop()
            });
            assert_eq!(told["title"], "[critical] The ledger cannot be written to: it does not answer");
            Vec::new()
        };
        bench.engine.ledger.alerts().change_state(began, hold).unwrap();
    });
}

#[test]
fn a_pipeline_needs_no_ledger() {
    let (bench, health) = (Bench::new(""), Health::default());
    let watch = bench.cut_off(Scope::Pipelines);
    watch.attend("logs", health.clone());
    for _ in 0..2 {
        watch.report_faults(bench.pass("1h").now.get()).unwrap_err();
        watch.guard(bench.now.get());
    }
    assert_eq!(bench.news(), NONE);

    let (fallback, stop) = (health.alarm(Trouble::Fallback, "kafka:logs.DLT"), crate::Stop::default());
    fallback.raise("denied");
    stop.set();
    watch.keep(&Brokers::default(), &stop);
    assert_eq!(bench.news(), ["firing critical fallback"], "a run that ends at once still tells");
}

#[test]
fn a_loss_that_a_collector_noted_is_told_once() {
    let bench = Bench::new("");
    let note = Action::new("restante", "lost", "orders.DLT[0]").because("Kafka deleted offsets 5 to 9");
    bench.engine.ledger.audit().record(&note, None).unwrap();
    bench.tells("[critical] Letters of orders.DLT[0] are lost: Kafka deleted offsets 5 to 9");
    for _ in 0..4 {
        bench.pass("12h").is_quiet();
    }
}

#[test]
fn the_collector_is_behind_a_queue_that_gets_no_shorter() {
    let (mut lag, general, mut now) = (Lag::default(), General::default(), Timestamp::UNIX_EPOCH);
    let alerts = [9, 3, 0, 5, 5, 8].map(|waiting| {
        now += length("4m");
        let (starts, ends, waiting) =
            (Offsets::new(), Offsets::new(), [("orders.dlq".into(), waiting)].into());
        lag.judge(
            "mq",
            Ok(Reading { starts, ends, waiting, positions: Some(Default::default()) }),
            &general,
            now,
        )
        .len()
    });
    assert_eq!(alerts, [0, 0, 0, 0, 0, 1]);
}

#[test]
fn the_collector_is_behind_when_one_letter_waits_too_long() {
    let (mut lag, general, mut now) = (Lag::default(), General::default(), Timestamp::UNIX_EPOCH);
    let mut after = |time, offsets: Option<(i64, Option<i64>, i64)>| {
        now += length(time);
        let partition = || ("orders.DLT".to_owned(), 0);
        let reading = offsets.map(|(start, next, end)| Reading {
            starts: Offsets::from([(partition(), start)]),
            ends: Offsets::from([(partition(), end)]),
            waiting: Default::default(),
            positions: next.map(|next| [(partition(), Position { topic_id: None, next })].into()),
        });
        let found = lag.judge("prod", reading.ok_or(Error::Failed("no broker".into())), &general, now);
        Vec::from_iter(found.into_iter().map(|(fault, finding)| format!("{fault}: {}", finding.summary)))
    };
    // It always has a lag, but keeps up.
    for round in 0..4 {
        assert_eq!(after("4m", Some((0, Some(round * 100), round * 100 + 100))), NONE);
    }
    // The ledger is away, and the last position stands.
    assert_eq!(after("4m", Some((0, None, 500))), NONE);
    let behind =
        "collector-behind: The collector is more than 5m behind on cluster prod: 300 to read in orders.DLT";
    assert_eq!(after("1m", Some((0, None, 600))), [behind]);
    let lost = "collector-overtaken: Letters of orders.DLT[0] may be lost: Kafka deleted offsets 300 to 349 before they were stored";
    assert_eq!(after("1m", Some((350, None, 650))), [lost, behind]);
    assert_eq!(after("1m", Some((350, Some(650), 650))), NONE);

    assert_eq!(after("1m", None), NONE);
    assert_eq!(
        after("1m", None),
        ["stalled-source: The dead-letter topics of cluster prod cannot be read: no broker"]
    );
}
