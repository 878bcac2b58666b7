//! PagerDuty, Teams, Feishu and WeCom, each played by a server that enforces what the service documents.

use restante_ledger::alerts::DeliveryStatus;
use restante_testkit::Request;

use super::channels::{FORGERY, hmac};
use super::*;

fn with_channel(keys: &str, service: impl Fn(&Request) -> Reply + Send + 'static) -> (Bench, WebServer) {
    let server = WebServer::start(service);
    (Bench::new(&format!("[channel.other]\nurl = '{}/hook/a-secret-key'\n{keys}", server.url())), server)
}

fn latest(bench: &Bench) -> (DeliveryStatus, String) {
    let delivery = bench.deliveries().into_iter().find(|delivery| delivery.channel == "other").unwrap();
    (delivery.status, delivery.error.unwrap_or_default())
}

fn pagerduty(request: &Request) -> Reply {
    let event = request.json();
    let payload = &event["payload"];
    let is_trigger = event["event_action"] == "trigger"
        && payload["summary"].as_str().is_some_and(|summary| summary.len() <= 1024)
        && payload["source"].is_string()
        && ["critical", "error", "warning", "info"].iter().any(|severity| payload["severity"] == *severity);
    let is_valid = event["routing_key"] == "R0UTE"
        && event["dedup_key"].is_string()
        && (is_trigger || event["event_action"] == "resolve");
    Reply::new(if is_valid { 202 } else { 400 }, "{}")
}

#[test]
fn pagerduty_gets_an_incident_for_each_alert_and_its_end_even_when_it_was_muted() {
    let (bench, server) = with_channel("kind = 'pagerduty'\nrouting_key = 'R0UTE'", pagerduty);
    let keys = |action: &str| {
        let events = Vec::from_iter(server.take().iter().map(Request::json));
        assert!(events.iter().all(|event| event["event_action"] == action), "{events:?}");
        std::collections::BTreeSet::from_iter(events.iter().map(|event| event["dedup_key"].to_string()))
    };
    bench.fail(1, "no stock").fail(1, "card declined").round();
    let triggered = keys("trigger");
    assert_eq!((triggered.len(), latest(&bench).0), (2, DeliveryStatus::Sent));
    bench
        .engine
        .ledger
        .causes()
        .mute(&bench.cause("no stock"), bench.now.get() + length("1d"), "ops")
        .unwrap();
    bench.pass("1m").round();
    bench.discard("state:open").pass("10m").round();
    assert_eq!(keys("resolve"), triggered);
}

#[test]
fn teams_gets_a_card_of_runs_that_fits() {
    let (bench, server) = with_channel("kind = 'teams'", |request| {
        Reply::new(if request.body.len() * 2 < 28_000 { 202 } else { 413 }, "")
    });
    (0..30).for_each(|number| {
        _ = bench.store(1, &format!("{FORGERY} {}", "long ".repeat(200)), |letter| {
            letter["consumer"] = format!("c{number}").into()
        })
    });
    bench.round();
    let sent = server.take().remove(0);
    assert_eq!(
        (latest(&bench).0, &sent.json()["attachments"][0]["content"]["type"]),
        (DeliveryStatus::Sent, &json!("AdaptiveCard"))
    );
    assert!(
        sent.body.contains("TextRun")
            && !sent.body.contains("\"TextBlock")
            && !sent.body.contains("https://evil")
    );
}

#[test]
fn feishu_and_wecom_refuse_with_the_status_200() {
    let feishu = |request: &Request| {
        let message = request.json();
        let is_signed = message["sign"]
            == hmac(format!("{}\nright", message["timestamp"].as_str().unwrap()).as_bytes(), "");
        Reply::new(
            200,
            if is_signed { json!({"code": 0}) } else { json!({"code": 19_021, "msg": "sign match fail"}) },
        )
    };
    let wecom = |code: i64| {
        move |request: &Request| {
            let fits = request.json()["text"]["content"].as_str().unwrap().len() <= 2048;
            Reply::new(
                200,
                json!({"errcode": if fits { code } else { 40_058 }, "errmsg": "invalid webhook url a-secret-key"}),
            )
        }
    };
    for ((bench, server), refusal) in [
        (with_channel("kind = 'feishu'\nsecret = 'right'", feishu), ""),
        (with_channel("kind = 'feishu'\nsecret = 'wrong'", feishu), "code 19021: sign match fail"),
        (with_channel("kind = 'wecom'", wecom(0)), ""),
        (with_channel("kind = 'wecom'", wecom(93_000)), "errcode 93000: invalid webhook url [hidden]"),
    ] {
        let message = format!("<at user_id=\"all\"></at> {FORGERY} {}", "库存不足 ".repeat(100));
        (0..9).for_each(|number| {
            _ = bench.store(1, &message, |letter| letter["consumer"] = format!("c{number}").into())
        });
        bench.round();
        let status = if refusal.is_empty() { DeliveryStatus::Sent } else { DeliveryStatus::Pending };
        assert_eq!(latest(&bench), (status, refusal.into()));
        let body = server.take().remove(0).body;
        assert!(!body.contains(['<', '@']) && body.contains("https://restante.test/"), "{body}");
    }
}
