//! The audit trail's filters, and what goes into it.

use reqwest::Method;
use serde_json::json;

use super::{orders, serve, text};
use crate::support::web::Reply;
use crate::support::{Desk, letter};

on_both!(the_trail_is_filtered_by_person_action_letter_and_time);

fn the_trail_is_filtered_by_person_action_letter_and_time(desk: &Desk) {
    desk.import(orders(3));
    let served = serve(desk, "");
    desk.run("--actor ann discard offset:0..1 --reason noise --yes");
    desk.run("--actor bob restore offset:1");
    desk.run("--actor ann replay offset:1 --yes");
    let [first, second, third] =
        [0, 1, 2].map(|offset| text(&desk.one(&format!("letters offset:{offset}"))["id"]));
    let actions = |filter: &str| {
        Vec::from_iter(desk.json(&format!("audit {filter}")).iter().map(|entry| text(&entry["action"])))
            .join(" ")
    };
    assert_eq!(actions("--by ann"), "replay discard");
    assert_eq!(actions("--by ann --action discard --since 1h"), "discard");
    assert_eq!(
        [first, second, third].map(|id| actions(&format!("--letter {id}"))),
        ["discard", "finish replay restore discard", ""]
    );
    assert_eq!(actions("--until 1h"), "");
    desk.fails(2, "audit --since soon", "expected a time");
    let page = served.get("viewer", "/audit?actor=bob").text();
    assert!(page.contains(">restore<") && !page.contains(">discard<"), "{page}");
    served.get("viewer", "/audit?actor=bob&since=soon").says(400, r#"value="bob""#);
}

#[test]
fn a_refreshed_search_is_in_the_trail_once_and_each_reveal_is() {
    let desk = Desk::sqlite();
    desk.import([letter(0, json!({"record": {"value": r#"{"phone":"555-0100","card":"4111"}"#}}))]);
    let served = serve(&desk, "mask = [{ from = 'value.phone' }, { from = 'value.card' }]");
    let exposures =
        || Vec::from_iter(desk.json("audit --action expose").iter().map(|entry| text(&entry["detail"])));
    for query in ["555", "555", "555", "556"] {
        assert_eq!(served.get("admin", &format!("/?q={query}")).status, 200);
    }
    assert_eq!(exposures(), ["text search"; 2]);

    let page = format!("/letters/{}", text(&desk.one("letters")["id"]));
    let reveal =
        |body: &'static str| Reply::to(served.request("admin", Method::POST, &page).body(body)).text();
    let shows = |page: String| ["555-0100", "4111"].map(|secret| page.contains(secret));
    assert_eq!(shows(served.get("admin", &format!("{page}?whole=true")).text()), [false, false]);
    assert_eq!(
        ["field=value.phone", "field=value.phone", ""].map(|body| shows(reveal(body))),
        [[true, false], [true, false], [true, true]]
    );
    assert_eq!(
        exposures()[..3],
        ["revealing the whole letter", "revealing value.phone", "revealing value.phone"]
    );
}
