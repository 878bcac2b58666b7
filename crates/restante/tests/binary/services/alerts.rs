//! Alerts from `serve`, on real Kafka and PostgreSQL.

use restante_ledger::alerts::FLOOD_WINDOW;
use restante_testkit::{Process, Proxy, Reply, WebServer};
use serde_json::Value;

use super::metrics::scrape;
use crate::alerts::{channel, has_heard, hear};
use crate::support::Desk;
use crate::support::kafka::{Kafka, dead_orders};

/// A channel, and rules that are checked often.
fn watched(desk: &Desk, more: &str) -> (Kafka, WebServer) {
    let (kafka, hook) = (Kafka::new(desk), WebServer::start(|_| Reply::new(200, "")));
    kafka.configure(desk, &format!("[alerts]\nevery = '300ms'\n{more}\n{}", channel(&hook)));
    (kafka, hook)
}

#[test]
fn many_batches_of_one_cause_are_one_notification_for_each_tenfold() {
    let desk = Desk::sqlite();
    let (kafka, hook) = watched(&desk, "");
    let (orders, dlt) = kafka.orders(4);
    let server = desk.spawn("serve");
    server.wait_for_output("collecting");
    kafka.send(&dlt, dead_orders(&orders, 0..12_000));
    desk.wait_for_count(&server, "", 12_000);
    server
        .wait_for("the alert's count", || (desk.json("alerts").first()?["letters"] == 12_000).then_some(()));
    assert!(server.terminate().success());

    desk.run("alerts check");
    let told = Vec::from_iter(hook.take().iter().map(|request| request.json()["alerts"][0].take()));
    assert_eq!((&told[0]["rule"], &told[0]["change"]), (&"new-cause".into(), &"firing".into()));
    for pair in told.windows(2) {
        assert_eq!(pair[1]["grown_from"], pair[0]["letters"]);
        assert!(pair[1]["letters"].as_u64().unwrap() >= 10 * pair[0]["letters"].as_u64().unwrap());
    }
    let attempts = desk.json("alerts deliveries").into_iter().map(|sent| sent["attempts"].as_u64());
    assert_eq!(Vec::from_iter(attempts), vec![Some(1); told.len()]);
}

/// Five letters are collected, and the ledger is then behind a proxy.
fn with_ledger_to_cut() -> (Desk, Proxy, Kafka, WebServer) {
    let mut desk = Desk::postgres();
    let proxy;
    (proxy, desk.ledger) = desk.database.as_ref().unwrap().proxied();
    let times = "grace = '2s'\ncollector_behind = '2s'\nresolve_after = '0s'";
    let (kafka, hook) = watched(&desk, &format!("{times}\ndisable = ['new-cause', 'first-backlog']"));
    let (orders, dlt) = kafka.orders(1);
    kafka.send(&dlt, dead_orders(&orders, 0..5));
    desk.collect();
    (desk, proxy, kafka, hook)
}

/// Like `hear`, but what was sent leaves the flood window at once. On a busy machine the start has alerts of its own,
/// and the last news of an outage would wait ten minutes for a digest.
#[track_caller]
fn hear_undelayed(desk: &Desk, server: &Process, hook: &WebServer, heard: &mut Vec<String>, wanted: &[&str]) {
    let mut ledger = desk.database.as_ref().unwrap().connect();
    server.wait_for(&format!("{wanted:?}"), || {
        let edge = (jiff::Timestamp::now() - FLOOD_WINDOW).as_millisecond();
        let age = "UPDATE deliveries SET created_at = $1 WHERE status = 'sent' AND created_at > $1";
        ledger.execute(age, &[&edge]).unwrap();
        has_heard(hook, heard, wanted).then_some(())
    });
}

#[test]
fn a_ledger_that_is_away_from_the_start_is_told_of_and_so_is_a_loss_meanwhile() {
    let (desk, proxy, kafka, hook) = with_ledger_to_cut();
    proxy.cut();
    let (server, mut heard, dlt) = (desk.spawn("serve"), Vec::new(), kafka.name("orders-dlt"));
    hear(&server, &hook, &mut heard, &["firing ledger-unreachable"]);
    kafka.send(&dlt, dead_orders(&kafka.name("orders"), 5..10));
    kafka.cluster.delete_before(&[((dlt, 0), 8)].into()).unwrap();
    proxy.restore();
    hear_undelayed(
        &desk,
        &server,
        &hook,
        &mut heard,
        &["resolved ledger-unreachable", "firing collector-overtaken"],
    );
    let is_sure =
        |alert: &Value| alert["summary"].to_string().contains("are lost: Kafka deleted offsets 5 to 7");
    server.wait_for("the collector's note", || desk.json("alerts").iter().any(is_sure).then_some(()));
    assert!(!server.stderr().contains("hook-token") && !server.stderr().contains("restante-secret"));
}

#[test]
fn the_collectors_alerts_fire_while_postgres_is_away() {
    let (desk, proxy, kafka, hook) = with_ledger_to_cut();
    let (server, mut heard, dlt) = (desk.spawn("serve"), Vec::new(), kafka.name("orders-dlt"));
    let lag =
        |records| format!(r#"restante_collector_lag_records{{cluster="test",topic="{dlt}"}} {records}"#);
    scrape(&desk, &server, &["restante_ledger_up 1", &lag(0)]);
    // On a busy machine a slow start is an alert of its own.
    let is_quiet = || {
        desk.json("alerts").iter().all(|alert| alert["status"] != "firing")
            && desk.json("alerts deliveries").iter().all(|sent| sent["status"] == "sent")
    };
    server.wait_for("quiet", || is_quiet().then_some(()));
    proxy.cut();
    kafka.send(&dlt, dead_orders(&kafka.name("orders"), 5..10));
    hear(&server, &hook, &mut heard, &["firing ledger-unreachable", "firing collector-behind"]);
    scrape(&desk, &server, &["restante_ledger_up 0", &lag(5)]);
    kafka.cluster.delete_before(&[((dlt, 0), 8)].into()).unwrap();
    hear(&server, &hook, &mut heard, &["firing collector-overtaken"]);
    // The end of an alert from the start must not pass for that of the outage.
    heard.clear();
    proxy.restore();
    hear_undelayed(
        &desk,
        &server,
        &hook,
        &mut heard,
        &["resolved ledger-unreachable", "resolved collector-behind"],
    );
}
