//! Days and times in the configured zone.

use jiff::Timestamp;
use serde_json::json;

use crate::support::{Desk, letter};

on_both![days_begin_at_the_zones_midnight];

fn days_begin_at_the_zones_midnight(desk: &Desk) {
    // Berlin is an hour ahead on the first day, and two on the others.
    let times =
        ["2024-03-30T22:59:00Z", "2024-03-30T23:00:00Z", "2024-03-31T21:59:00Z", "2024-03-31T22:00:00Z"];
    desk.import(
        (0..).zip(times).map(|(offset, time)| letter(offset, json!({"failure": {"failed_at": time}}))),
    );
    assert_eq!(desk.by("day", ""), json!({"2024-03-30": 2, "2024-03-31": 2}));
    desk.write("restante.toml", "time_zone = 'Europe/Berlin'");
    let days = json!({"2024-03-30": 1, "2024-03-31": 2, "2024-04-01": 1});
    assert_eq!([desk.by("day", ""), desk.by("day", "key:o-*")], [days.clone(), days]);
    assert_eq!(desk.json("count offset:3 --by day,offset")[0]["value"], json!(["2024-04-01", 3]));
    assert_eq!(
        ["day:2024-04-01", "day:2024-04-01Z", "since:2024-03-31T00:00"].map(|query| desk.count(query)),
        [1, 0, 3]
    );
    assert!(
        desk.run(&format!("show {}", desk.one("letters offset:3")["id"]))
            .contains("2024-04-01 00:00:00 CEST")
    );

    desk.write("restante.toml", "time_zone = 'Asia/Kolkata'");
    let midnight = Timestamp::now()
        .in_tz("Asia/Kolkata")
        .unwrap()
        .yesterday()
        .unwrap()
        .start_of_day()
        .unwrap()
        .timestamp();
    let around = [midnight - jiff::SignedDuration::from_secs(1), midnight];
    desk.import(
        (10..).zip(around).map(|(offset, time)| letter(offset, json!({"failure": {"failed_at": time}}))),
    );
    assert!(desk.run("report").contains(" IST."));
    let served = desk.serve();
    let series = served.get("", "/api/v1/series?span=30d").json();
    assert!(series["start"].as_str().unwrap().ends_with("T18:30:00Z"), "{series}");
    let filled = series["counts"].as_array().unwrap().iter().filter(|count| **count != 0);
    assert_eq!(Vec::from_iter(filled), [1, 1]);
    assert!(served.get("", "/").text().contains("Times are in Asia/Kolkata."));

    desk.write("restante.toml", "time_zone = 'UTC+8'");
    desk.fails(2, "count", "line 1: `UTC+8` is no offset");
}
