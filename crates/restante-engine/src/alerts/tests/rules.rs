//! Each rule at its threshold, and to its end.

use restante_ledger::{JobStatus, NewJob};

use super::*;

#[test]
fn backlog_counts_the_open_letters_of_its_query() {
    let bench = Bench::with_rule("query = 'topic:orders'\nbacklog_above = 10\nseverity = 'info'");
    bench
        .fail(10, "no stock")
        .store(50, "no stock", |letter| letter["origin"]["topic"] = "other".into())
        .is_quiet();
    let alert = bench.fail(1, "no card").tells("[info] 11 letters open, above 10");
    assert_eq!(alert["url"], "https://restante.test/letters?q=topic%3Aorders+state%3Aopen");
    assert_eq!(
        (&alert["causes"][0]["message"], &alert["causes"][1]["letters"]),
        (&json!("no stock"), &json!(1))
    );
    bench.discard("card").pass("1s").resolves();
}

#[test]
fn per_gives_each_consumer_its_own_alert() {
    let bench = Bench::with_rule("backlog_above = 2\nper = 'consumer'");
    let of_mail = |letter: &mut Value| letter["consumer"] = "mail \"eu\"".into();
    bench.fail(2, "no stock").store(2, "no address", of_mail).is_quiet();
    bench.fail(1, "no stock").tells("[warning] 3 letters open, above 2, of consumer billing");
    let alert = bench
        .store(2, "no address", of_mail)
        .tells("[warning] 4 letters open, above 2, of consumer mail \"eu\"");
    let url: url::Url = alert["url"].as_str().unwrap().parse().unwrap();
    assert_eq!(
        bench
            .engine
            .ledger
            .counts()
            .total(&Query::parse(&url.query_pairs().next().unwrap().1).unwrap())
            .unwrap(),
        4
    );
}

#[test]
fn rate_is_the_mean_over_its_window() {
    let bench = Bench::with_rule("rate_above = '2/m'\nwithin = '5m'");
    bench.fail(10, "no stock").is_quiet();
    bench.pass("6m").fail(6, "no stock").is_quiet();
    bench.pass("4m").fail(5, "no stock").tells("[warning] Letters arrive at 2.2/m over 5m, above 2/m");
    bench.pass("61s").resolves();
}

#[test]
fn a_burst_counts_letters_of_any_state_and_one_from_the_future_only_as_it_arrives() {
    let bench = Bench::with_rule("burst = 5\nwithin = '1m'");
    bench.store(4, "skewed", |letter| letter["failure"]["failed_at"] = "2200-01-01T00:00:00Z".into());
    bench.pass("61s").fail(4, "no stock").discard("stock").is_quiet();
    bench.pass("59s").fail(1, "no stock").tells("[warning] 5 letters within 1m");
    bench.pass("2s").resolves();
}

#[test]
fn in_a_row_needs_neighbouring_offsets_of_one_partition() {
    let bench = Bench::with_rule("in_a_row = 4\nwithin = '2m'");
    let at = |partition: u32, offset: u64| {
        bench.store(1, "no stock", |letter| {
            (letter["origin"]["partition"], letter["origin"]["offset"]) = (partition.into(), offset.into());
        })
    };
    bench.fail(20, "no stock");
    for (partition, offset) in [(1, 7), (1, 8), (2, 9), (1, 10), (1, 11)] {
        at(partition, offset).is_quiet();
    }
    let alert = at(1, 9).tells("[warning] 5 letters in a row from billing on orders, partition 1");
    assert_eq!(alert["letters"], 5);
    bench.pass("121s").resolves();
}

#[test]
fn age_is_that_of_the_oldest_open_letter() {
    let bench = Bench::with_rule("older_than = '2h'");
    bench.fail(1, "no card").pass("1h").fail(3, "no stock").pass("59m").is_quiet();
    bench.pass("2m").tells("[warning] 1 letter open for more than 2h");
    bench.discard("state:open").pass("1s").resolves();
}

#[test]
fn a_spike_is_measured_against_the_causes_own_past() {
    let bench = Bench::with_rule("spike = 4\nwithin = '10m'\nbaseline = '2h'\nat_least = 20");
    for _ in 0..14 {
        bench.pass("10m1s").fail(30, "busy").fail(1, "rare").is_quiet();
    }
    bench.fail(70, "busy").fail(18, "rare").fail(500, "young").is_quiet();
    let alert = bench
        .fail(1, "rare")
        .tells("[warning] Sudden rise in billing: 20 letters in 10m, where 1.0 is usual");
    assert_eq!(alert["subject"], bench.cause("rare"));
    bench.pass("10m").is_quiet();
    bench.pass("1s").resolves();
}

#[test]
fn a_new_cause_lasts_while_it_has_open_letters() {
    let bench = Bench::with_rule("on = 'new-cause'\nremind = 'never'");
    let alert = bench.fail(2, "no stock").tells("[warning] New cause in billing: 2 letters open");
    assert_eq!(alert["url"], format!("https://restante.test/causes/{}", bench.cause("no stock")));
    bench.pass("3d").fail(5, "no stock").is_quiet();
    bench.discard("stock").pass("1s").resolves();
    bench.fail(1, "no stock").is_quiet();
}

#[test]
fn a_regression_counts_what_failed_after_the_cause_was_resolved() {
    let bench = Bench::with_rule("on = 'regressed-cause'");
    let resolve = || bench.engine.ledger.causes().resolve(&bench.cause("no stock"), "ops").unwrap();
    bench.pass("1h").fail(9, "no stock").is_quiet();
    resolve();
    bench.is_quiet();
    bench
        .pass("1m")
        .fail(2, "no stock")
        .tells("[warning] A resolved cause is back in billing: 2 letters open");
    resolve();
    bench.pass("1s").resolves();
}

#[test]
fn parked_letters_fire_until_they_are_dealt_with() {
    let bench = Bench::with_rule("on = 'parked'");
    bench.fail(3, "no stock").is_quiet();
    bench.engine.ledger.triage().park(&Query::parse("offset:0..2").unwrap(), "ops", "test").unwrap();
    bench.tells("[warning] 2 letters parked, with no replay left");
    bench.discard("state:parked").pass("1s").resolves();
}

#[test]
fn a_halted_replay_is_told_once() {
    let bench =
        Bench::with_rule("on = 'halted-replay'\n[[alert]]\non = 'halted-replay'\nquery = 'topic:other'");
    let (ledger, query) = (&bench.fail(3, "no stock").engine.ledger, Query::default());
    let end = |status| {
        let job = NewJob {
            skipped: &[],
            query: &query,
            previewed: 3,
            actor: "ops",
            reason: None,
            plan: Value::Null,
            summary: None,
        };
        let lease = ledger.replays().claim(&job).unwrap().unwrap();
        ledger.replays().set_status(&lease.job, status, "restante", Some("3 of 3 came back")).unwrap().id
    };
    end(JobStatus::Cancelled);
    bench.is_quiet();
    let id = end(JobStatus::Halted);
    let alert = bench.tells(&format!("[warning] Replay {id} halted: 3 of 3 came back"));
    assert_eq!(alert["url"], format!("https://restante.test/replays/{id}"));
    for _ in 0..4 {
        bench.pass("12h").is_quiet();
    }
    assert!(
        ledger.alerts().state().unwrap().alerts.values().all(|tracked| tracked.alert.resolved_at.is_some())
    );
}

#[test]
fn by_default_a_forgotten_letter_is_told_after_a_day() {
    let bench = Bench::new("alerts.disable = ['new-cause']");
    bench.fail(1, "no stock").pass("23h").is_quiet();
    bench.pass("61m").tells("[warning] 1 letter open for more than 24h");
}

#[test]
fn an_old_backlog_is_one_summary_once_it_is_read() {
    let bench = Bench::new("");
    let began = bench.now.get();
    for (ago, causes) in [("30d", 'a'..='m'), ("2d", 'n'..='z'), ("1m", 'a'..='z')] {
        for cause in causes {
            let old = |letter: &mut Value| letter["failure"]["failed_at"] = json!(began - length(ago));
            bench.store(50, &format!("fault {cause} {cause}"), old);
        }
        bench.pass("10s").is_quiet();
    }
    let alert = bench.pass("10s").tells("[warning] 2,600 letters open from before this ledger began");
    assert_eq!((&alert["cause_count"], alert["causes"].as_array().unwrap().len()), (&json!(26), 3));
    bench.pass("20h").is_quiet();
}

#[test]
fn by_default_a_flood_of_a_resolved_cause_is_told_again_only_when_it_has_grown_tenfold() {
    let bench = Bench::new("alerts.disable = ['new-cause']");
    bench
        .pass("1h")
        .fail(1, "no stock")
        .pass("3h")
        .engine
        .ledger
        .causes()
        .resolve(&bench.cause("no stock"), "ops")
        .unwrap();
    bench.fail(1, "no stock").tells("[warning] A resolved cause is back in billing: 1 letter open");
    bench.pass("10s").fail(8, "no stock").is_quiet();
    bench
        .pass("10s")
        .fail(491, "no stock")
        .tells("[warning, up from 1] A resolved cause is back in billing: 500 letters open");
    bench.pass("10s").fail(500, "no stock").is_quiet();
}

#[test]
fn a_rule_that_cannot_be_checked_is_an_alert_and_stops_no_other() {
    let bench =
        Bench::with_rule("name = 'typo'\nquery = 'tpoic:orders'\nburst = 1\n[[alert]]\nbacklog_above = 0");
    let alerts = bench.fail(1, "no stock").round()[0]["alerts"].take();
    assert_eq!([&alerts[0]["rule"], &alerts[1]["rule"]], ["backlog_above", "broken-rule"]);
    assert!(alerts[1]["summary"].as_str().unwrap().contains("`typo` cannot be checked: `tpoic` is neither"));
}
