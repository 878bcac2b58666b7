//! From firing to the end, whatever the rule.

use restante_ledger::alerts::{AlertStatus, DeliveryStatus};

use super::*;

#[test]
fn an_alert_fires_reminds_and_resolves_across_restarts() {
    let mut bench = Bench::with_rule("backlog_above = 0\nremind = '2h'");
    let began = bench.fail(1, "no stock").tells("[warning] 1 letter open, above 0")["started_at"].take();
    bench.watch = bench.instance();
    bench.pass("119m").fail(1, "no stock").is_quiet();
    assert_eq!(bench.pass("1m").tells("[warning, still] 2 letters open, above 0")["started_at"], began);
    bench.watch = bench.instance();
    bench.discard("stock").pass("1s").resolves();
    assert_ne!(bench.fail(1, "no stock").tells("[warning] 1 letter open, above 0")["started_at"], began);
}

#[test]
fn an_alert_that_flickers_is_told_once() {
    let bench = Bench::with_rule("backlog_above = 0");
    bench.fail(1, "no stock").tells("[warning] 1 letter open, above 0");
    for _ in 0..5 {
        bench.discard("state:open").pass("2m").is_quiet();
        bench.pass("2m").fail(1, "no stock").is_quiet();
    }
}

#[test]
fn muted_causes_stay_quiet_until_the_mute_ends() {
    let bench = Bench::new("alerts.remind = '1h'\n[[alert]]\nbacklog_above = 3\n[[alert]]\nin_a_row = 2");
    let mute = |message, time| {
        bench.engine.ledger.causes().mute(&bench.cause(message), bench.now.get() + length(time), "ops")
    };
    bench.fail(4, "no stock").store(1, "no stock", |letter| letter["origin"]["offset"] = 1.into());
    mute("no stock", "3h").unwrap();
    bench.is_quiet();
    let alert_state = bench.engine.ledger.alerts().state().unwrap();
    assert_eq!(
        Vec::from_iter(alert_state.alerts.values().map(|tracked| tracked.alert.status)),
        [AlertStatus::Muted; 3]
    );

    bench.pass("1h").fail(1, "no card").tells("[warning] New cause in billing: 1 letter open");
    mute("no card", "9h").unwrap();
    bench.pass("119m").is_quiet();
    let alerts = bench.pass("2m").round()[0]["alerts"].take();
    assert_eq!(Vec::from_iter(alerts.as_array().unwrap().iter().map(|alert| &alert["letters"])), [5, 5]);
    assert!(!alerts.to_string().contains("no card"));
}

#[test]
fn instances_that_look_at_once_tell_once() {
    let bench = Bench::new("");
    bench.fail(3, "no stock");
    let (now, hook) = (bench.now.get(), &bench.engine.settings.alerts.channels["hook"]);
    std::thread::scope(|scope| {
        for watch in [(); 4].map(|()| bench.instance()) {
            scope.spawn(move || {
                watch.check_letters(now, true).unwrap();
                watch.deliver("hook", hook, now).unwrap();
            });
        }
    });
    assert_eq!(bench.round().len(), 1);
}

#[test]
fn a_flood_becomes_digests_that_leave_nothing_out() {
    let bench = Bench::new("[[alert]]\nquery = 'fire'\nbacklog_above = 0\nseverity = 'critical'");
    let mut sizes = Vec::new();
    let mut round =
        || sizes.extend(bench.round().iter().map(|told| told["alerts"].as_array().unwrap().len()));
    for cause in 'a'..='t' {
        bench.pass("10s").fail(1, &format!("fault {cause} {cause}"));
        round();
    }
    bench.pass("10m");
    round();
    assert_eq!(sizes, [1, 1, 1, 1, 1, 15]);

    for cause in 'u'..='z' {
        bench.pass("10s").fail(1, &format!("fault {cause} {cause}")).round();
    }
    bench.fail(1, "fire").tells("[critical] 1 letter open, above 0 (and 3 more)");
    // Their reminders come together, though they fired apart.
    assert_eq!(bench.pass("23h55m").round().len(), 1);
    assert!(bench.pass("30m").round().is_empty());
}

#[test]
fn a_rule_has_a_bounded_number_of_alerts() {
    let bench = Bench::new("");
    for consumer in 0..130 {
        bench.store(1, "no stock", |letter| letter["consumer"] = format!("c{consumer}").into());
    }
    let [digest] = &bench.round()[..] else { panic!("one digest") };
    assert_eq!((digest["alerts"].as_array().unwrap().len(), &digest["omitted"]), (100, &json!(1)));
    let alert_state = bench.engine.ledger.alerts().state().unwrap();
    assert!(
        alert_state.alerts.values().any(|tracked| tracked.alert.summary.starts_with("30 more are found"))
    );
    bench.pass("10s").is_quiet();
}

#[test]
fn rules_and_severities_choose_their_channels() {
    let pager = WebServer::start(|_| Reply::new(200, ""));
    let bench = Bench::new(&format!(
        "{NO_DEFAULTS}\nchannel.pager = {{ kind = 'webhook', url = '{}', min_severity = 'critical' }}
         alert = [{{ backlog_above = 0 }}, {{ burst = 2, severity = 'critical', channels = ['pager'] }}]",
        pager.url()
    ));
    bench.fail(1, "no stock").tells("[warning] 1 letter open, above 0");
    assert!(pager.take().is_empty());
    bench.fail(1, "no stock").is_quiet();
    assert_eq!(pager.take()[0].json()["title"], "[critical] 2 letters within 15m");
}

#[test]
fn top_labels_are_named_and_personal_data_is_not() {
    let bench =
        Bench::new("mask = [{ from = 'value.name' }, { from = 'label.phone' }, { pattern = 'acme\\w+' }]");
    bench.store(10, "no card for Wilhelmina", |letter| {
        let offset = letter["origin"]["offset"].as_u64().unwrap();
        letter["record"]["value"] = r#"{"name": "Wilhelmina"}"#.into();
        letter["consumer"] = "acmecorp".into();
        let firmware = if offset < 14 { "2.1" } else { "2.0" };
        letter["labels"] = json!({"firmware": firmware, "phone": "555-0100", "who": "Wilhelmina", "order": offset.to_string()});
    });
    let alert = bench.tells("[warning] New cause in [masked]: 10 letters open");
    assert_eq!(alert["labels"], json!([{"name": "firmware", "value": "2.1", "percent": 70}]));
    let told = format!("{alert} {:?}", bench.engine.ledger.alerts().state().unwrap());
    assert!(["Wilhelmina", "555-0100", "acmecorp"].iter().all(|secret| !told.contains(secret)), "{told}");
}

#[test]
fn a_rules_own_query_is_masked_too() {
    let bench = Bench::with_rule("query = 'acmecorp'\nbacklog_above = 0\n[[mask]]\npattern = 'acme\\w+'");
    let alert = bench.fail(1, "no stock for acmecorp").tells("[warning] 1 letter open, above 0");
    assert_eq!(alert["rule"], "backlog_above [masked]");
    assert!(!alert.to_string().contains("acmecorp"), "{alert}");
    bench.discard("stock").pass("1s").resolves();
}

#[test]
fn a_failed_delivery_is_shown_and_tried_again_while_news_gathers() {
    let bench = Bench::new("");
    let troubled =
        || Vec::from_iter(bench.deliveries().into_iter().filter(|delivery| delivery.error.is_some()));
    bench.hook.answer(|_| Reply::new(503, "down for repairs"));
    let first = bench.fail(1, "fault a").round();
    assert_eq!(troubled()[0].error.as_deref(), Some("HTTP 503 Service Unavailable: down for repairs"));
    for wait in [5, 10, 20, 40, 80, 160, 300, 300] {
        bench.pass(&format!("{}s", wait - 1)).is_quiet();
        assert_eq!(bench.pass("1s").round(), first);
    }
    bench.fail(1, "fault b").fail(1, "fault c").is_quiet();
    bench.hook.answer(|_| Reply::new(200, ""));
    assert_eq!(bench.pass("5m").round(), first);
    bench.tells("[warning] New cause in billing: 1 letter open (and 1 more)");
    assert!(troubled().is_empty());
}

#[test]
fn a_delivery_is_given_up_after_three_refusals_or_a_day() {
    for (status, attempts) in [(404, 3), (500, 5)] {
        let bench = Bench::with_rule("backlog_above = 0\nremind = 'never'");
        bench.hook.answer(move |_| Reply::new(status, ""));
        bench.fail(1, "no stock");
        assert_eq!((0..8).map(|_| bench.pass("6h").round().len()).sum::<usize>(), attempts);
        assert_eq!(bench.deliveries()[0].status, DeliveryStatus::Failed);
    }
}

#[test]
fn a_delivery_whose_sender_died_is_sent_by_another() {
    let bench = Bench::new("");
    bench.fail(1, "no stock").watch.check_letters(bench.now.get(), true).unwrap();
    let claimed =
        bench.engine.ledger.deliveries().claim("hook", length("0s"), bench.now.get()).unwrap().unwrap();
    bench.pass("1m").is_quiet();
    assert_eq!(bench.pass("1m").round()[0]["id"], claimed.id);
}

#[test]
fn a_notification_whose_sender_died_is_sent_again_with_its_id() {
    let bench = Bench::with_rule("backlog_above = 0");
    bench.fail(1, "no stock");
    assert!(
        restante_core::fail_point::crash_at(Some("notification.sent"), || bench.turn(&bench.instance()))
            .is_none()
    );
    let [first] = bench.received().try_into().unwrap();
    bench.pass("1m").is_quiet();
    assert_eq!(Vec::from_iter(bench.pass("2m").round().iter().map(|again| &again["id"])), [&first["id"]]);
}

#[test]
fn each_tenfold_growth_is_told_once() {
    let bench = Bench::with_rule("on = 'new-cause'\nremind = 'never'");
    bench.fail(24, "no stock").tells("[warning] New cause in billing: 24 letters open");
    bench.pass("1m").fail(215, "no stock").is_quiet();
    let alert = bench
        .pass("1m")
        .fail(1, "no stock")
        .tells("[warning, up from 24] New cause in billing: 240 letters open");
    assert_eq!((&alert["change"], &alert["grown_from"]), (&json!("reminder"), &json!(24)));
    bench.pass("1m").fail(2159, "no stock").is_quiet();
    bench
        .pass("1m")
        .fail(1, "no stock")
        .tells("[warning, up from 240] New cause in billing: 2,400 letters open");
}

#[test]
fn an_end_that_leaves_letters_open_says_what_ended_and_what_is_left() {
    for (rule, ending) in [
        ("spike = 4\nat_least = 20", "The sudden rise in billing is over"),
        ("burst = 20\nper = 'consumer'", "The burst of consumer billing is over"),
        ("rate_above = '1/m'", "Letters no longer arrive at more than 1/m"),
    ] {
        let bench = Bench::with_rule(rule);
        bench.fail(1, "no stock").is_quiet();
        assert_eq!(bench.pass("2h").fail(30, "no stock").round().len(), 1);
        let alert = bench
            .discard("offset:0..4")
            .pass("1h")
            .tells(&format!("[ended] {ending}; 28 letters still open"));
        assert_eq!((&alert["change"], &alert["still_open"]), (&json!("resolved"), &json!(28)));
    }
    let bench = Bench::with_rule("burst = 2");
    bench.fail(2, "no stock").tells("[warning] 2 letters within 15m");
    bench.discard("stock").pass("1h").tells("[resolved] 2 letters within 15m");
}

#[test]
fn an_alert_quotes_one_real_message_under_the_masks() {
    let bench = Bench::new("mask = [{ from = 'value.name' }]");
    bench.store(2, "Wilhelmina timed out after 30000 ms", |letter| {
        letter["record"]["value"] = r#"{"name": "Wilhelmina"}"#.into()
    });
    let [told] = bench.round().try_into().unwrap();
    assert_eq!(told["alerts"][0]["example"], "[masked] timed out after 30000 ms");
    let text = crate::alerts::text::Text::of(&serde_json::from_value(told).unwrap()).body();
    assert!(
        text.contains("For example: [masked] timed out after 30000 ms") && !text.contains("Wilhelmina"),
        "{text}"
    );
}

#[test]
fn an_alert_knows_whether_it_was_delivered_held_back_or_failed() {
    use crate::alerts::DeliveryState::{Delivered, Failed, HeldBack, Sending};
    let bench = Bench::new("");
    let states = |message| {
        let (cause, all) = (Some(bench.cause(message)), bench.engine.ledger.alerts().state().unwrap().alerts);
        let tracked = all.values().find(|tracked| tracked.alert.subject == cause).unwrap();
        Vec::from_iter(crate::alerts::Notified::of(tracked, &bench.deliveries()).iter().map(|one| one.state))
    };
    bench.hook.answer(|_| Reply::new(404, ""));
    bench.fail(1, "no stock").round();
    bench.pass("1s").fail(1, "no card").round();
    assert_eq!(["no stock", "no card"].map(states), [[Sending], [HeldBack]]);
    (0..2).for_each(|_| drop(bench.pass("1m").round()));
    bench.hook.answer(|_| Reply::new(200, ""));
    bench.pass("1m").round();
    assert_eq!(["no stock", "no card"].map(states), [[Failed], [Delivered]]);
}
