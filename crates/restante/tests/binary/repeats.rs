//! Which arrivals are one letter, and when a failure happened.

use serde_json::{Value, json};

use crate::support::{Desk, letter};

on_both![
    with_no_position_only_the_same_time_is_a_repeat,
    only_an_mqtt_redelivery_is_a_repeat,
    a_time_in_the_future_does_not_keep_a_cause_from_regressing,
];

fn with_no_position_only_the_same_time_is_a_repeat(desk: &Desk) {
    let at = |time: &str| letter(0, json!({"origin": null, "failure": {"failed_at": time}}));
    let times = ["2026-01-01T00:00:00Z", "2026-02-01T00:00:00Z", "2100-01-01T00:00:00Z"];
    desk.import([at(times[0])]);
    desk.run("discard state:open --reason known --yes");
    assert_eq!([desk.import(times.map(at))["new"].take(), desk.import(times.map(at))["new"].take()], [2, 0]);

    let served = desk.serve();
    let post = |time| {
        let mut letter = at(time);
        letter["id"] = "order-17".into();
        served.post("", "/api/v1/letters", letter).json()["new"].take()
    };
    assert_eq!([times[0], times[0], times[1], times[1]].map(post), [1, 0, 1, 0]);
    assert_eq!(desk.by("state", ""), json!({"open": 4, "discarded": 1}));
}

fn only_an_mqtt_redelivery_is_a_repeat(desk: &Desk) {
    let report = |second: u32, packet: u16, redelivered: bool| {
        let mut report = letter(0, json!({}));
        let at = format!("2026-01-01T00:00:{second:02}Z");
        report["origin"] = json!({"kind": "mqtt", "topic": "d-1", "received_at": at, "packet_id": packet, "redelivered": redelivered});
        report
    };
    let new = |report: Value| desk.import([report])["new"].take();
    let arrivals = [
        report(0, 1, false),
        report(1, 2, false),
        report(2, 2, true),
        report(3, 3, true),
        report(4, 1, false),
    ];
    assert_eq!(arrivals.map(new), [1, 1, 0, 1, 1]);
}

fn a_time_in_the_future_does_not_keep_a_cause_from_regressing(desk: &Desk) {
    desk.import([letter(0, json!({"failure": {"failed_at": "2100-01-01T00:00:00Z"}}))]);
    desk.run("discard state:open --reason known --yes");
    desk.run(&format!("resolve {}", desk.one("letters state:discarded")["cause"]));
    desk.import([letter(1, json!({}))]);
    assert_eq!(desk.one("causes")["status"], "regressed");
}
