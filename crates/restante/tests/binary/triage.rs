//! A change takes the letters that were meant, and no others.

use serde_json::json;

use crate::support::{Desk, letter};

on_both![a_confirmation_never_exceeds_its_preview, a_short_type_is_found_in_any_language];

fn a_confirmation_never_exceeds_its_preview(desk: &Desk) {
    let configure = |from: &str| {
        let pipeline = "[pipeline.billing]\nsource = '*.log'\nto = 'out.jsonl'";
        desk.write("restante.toml", format!("{pipeline}\n[[label]]\nname = 'team'\nfrom = 'value.{from}'"));
    };
    configure("old");
    let value = |offset| json!({"old": if offset == 0 { "a" } else { "b" }, "new": "a"}).to_string();
    desk.import((0..50).map(|offset| letter(offset, json!({"record": {"value": value(offset)}}))));
    let served = desk.serve();
    let preview = |path| {
        let mut preview = served.post("", &format!("/api/v1/{path}/preview"), json!({"q": "team:a"})).json();
        assert_eq!(preview["letters"], 1);
        json!({"q": "team:a", "reason": "previewed", "selection": preview["selection"].take()})
    };
    let [replay, discard, purge] = ["replays", "discard", "purge"].map(preview);
    configure("new");
    desk.run("reclassify");
    assert_eq!(desk.count("team:a"), 50);
    assert_eq!(served.post("", "/api/v1/discard", discard).json()["letters"], 1);
    served.post("", "/api/v1/replays", replay).says(409, "nothing was sent");
    assert_eq!(served.post("", "/api/v1/purge", purge).json()["letters"], 0);
    assert_eq!(desk.count("state:open"), 49);
}

/// A request that began before a reload can be the last to hold the old ledger.
#[cfg(feature = "services")]
#[test]
fn a_postgres_ledger_can_be_dropped_by_an_async_task() {
    use restante_ledger::{Ledger, Open};
    let desk = Desk::postgres();
    let ledger = Ledger::open(desk.ledger.parse().unwrap(), Open::Create).unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    assert!(runtime.block_on(runtime.spawn(async { drop(ledger) })).is_ok());
}

fn a_short_type_is_found_in_any_language(desk: &Desk) {
    let types =
        ["NoRoute", "a.b.NoRoute", "shop::NoRoute", r"App\NoRoute", "a.Outer$NoRoute", "a.AlsoNoRoute"];
    desk.import((0..).zip(types).map(|(offset, name)| letter(offset, json!({"failure": {"type": name}}))));
    assert_eq!(
        (desk.count("type:NoRoute"), desk.by("type", "not:type:NoRoute")),
        (5, json!({"a.AlsoNoRoute": 1}))
    );
}
