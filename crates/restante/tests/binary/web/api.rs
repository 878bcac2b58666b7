//! Letters in and out, paging, previews, and mistakes.

use std::collections::BTreeSet;

use crate::pipelines::gzip;
use crate::support::web::Reply;
use reqwest::Method;
use serde_json::json;

use super::{orders, serve, text};
use crate::support::{Desk, letter};

on_both![
    posted_letters_are_durable_once_and_all_or_none,
    a_senders_id_does_not_make_two_letters_one,
    pages_hold_each_letter_once_while_more_arrive,
    a_change_takes_only_what_was_previewed_and_one_of_two_wins,
    a_slow_query_is_stopped_with_advice,
];

fn lines(letters: impl Iterator<Item = serde_json::Value>) -> String {
    letters.map(|letter| format!("{letter}\r\n")).collect()
}

fn posted_letters_are_durable_once_and_all_or_none(desk: &Desk) {
    let served = serve(desk, "");
    let post = |body: String| served.post("intake", "/api/v1/letters", body);
    let bare =
        json!({"record": {"value": {"base64": "/wA="}}, "failure": {"message": "no"}, "state": "recovered"});
    assert_eq!(post(format!("\u{feff}{bare:#}")).json(), json!({"new": 1, "repeats": 0}));
    assert_eq!(post(bare.to_string()).json(), json!({"new": 0, "repeats": 1}));
    post(lines(orders(2)) + r#"{"record": {"value": "v"}}"#)
        .says(400, "letter 3 cannot be read: missing field `failure`");
    post("7".into()).says(400, "JSON Lines");
    assert_eq!(post(format!("{:#}", json!([bare, bare]))).json(), json!({"new": 0, "repeats": 2}));
    post(json!([letter(900, json!({})), {}]).to_string()).says(400, "letter 2 cannot be read");
    let value = r#"{"z": 9007199254740993, "a": 1.10}"#;
    let packed =
        |text: String| Reply::to(served.request("intake", Method::POST, "/api/v1/letters").body(gzip(text)));
    packed(format!(
        r#"[{{"consumer": "own", "record": {{"value": {value}}}, "failure": {{"message": "no"}}}}]"#
    ))
    .json();
    assert_eq!(desk.one("letters consumer:own")["record"]["value"], value);
    packed(" ".repeat(33 << 20)).says(400, "at most 32 MiB");
    assert_eq!(post(lines(orders(300))).json()["new"], 300);
    let id = text(&served.get("viewer", "/api/v1/letters?q=consumer:unknown").json()["items"][0]["id"]);
    assert_eq!(served.get("viewer", &format!("/api/v1/letters/{id}/value")).bytes, b"\xff\0");
    served.process.kill();
    assert_eq!(desk.by("state", ""), json!({"open": 302}));
}

fn a_senders_id_does_not_make_two_letters_one(desk: &Desk) {
    let served = serve(desk, "");
    for (consumer, value, new) in [("mail", "a", 1), ("parcels", "a", 1), ("mail", "b", 1), ("mail", "a", 0)]
    {
        let fields =
            json!({"id": "order-17", "consumer": consumer, "origin": null, "record": {"value": value}});
        assert_eq!(served.post("intake", "/api/v1/letters", letter(0, fields)).json()["new"], new);
    }
}

fn pages_hold_each_letter_once_while_more_arrive(desk: &Desk) {
    desk.import(orders(25));
    let served = serve(desk, "");
    let (mut cursor, mut seen) = (Some(String::new()), Vec::new());
    while let Some(after) = cursor {
        let page = served.get("viewer", &format!("/api/v1/letters?limit=10&cursor={after}")).json();
        seen.extend(
            page["items"]
                .as_array()
                .unwrap()
                .iter()
                .map(|letter| letter["origin"]["offset"].as_u64().unwrap()),
        );
        served.post("intake", "/api/v1/letters", letter(100 + seen.len() as u64, json!({}))).json();
        cursor = page["next"].as_str().map(String::from);
    }
    assert_eq!((seen.len(), BTreeSet::from_iter(seen)), (25, (0..25).collect()));
}

fn a_change_takes_only_what_was_previewed_and_one_of_two_wins(desk: &Desk) {
    desk.import(orders(4));
    let served = serve(desk, "");
    let post = |path: &str, body| served.post("operator", &format!("/api/v1/{path}"), body);
    let (discard, replay) = ("not:offset:0,1", "not:offset:2,3");
    let selections = [("discard", discard), ("replays", replay)]
        .map(|(what, q)| post(&format!("{what}/preview"), json!({"q": q})).json()["selection"].take());
    post("letters", letter(9, json!({}))).json();
    assert_eq!(
        post("discard", json!({"q": discard, "reason": "r", "selection": selections[0]})).json()["letters"],
        2
    );
    let order = json!({"q": replay, "selection": selections[1]});
    let mut statuses = std::thread::scope(|scope| {
        [(); 2].map(|()| scope.spawn(|| post("replays", order.clone()).status)).map(|one| one.join().unwrap())
    });
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 409]);
    served.process.wait_for("the outcomes", || (desk.count("state:recovered") == 2).then_some(()));
    assert_eq!((desk.text_of("out.jsonl").lines().count(), desk.count("offset:9 state:open")), (2, 1));
}

fn a_slow_query_is_stopped_with_advice(desk: &Desk) {
    desk.import(orders(5000));
    let served = serve(desk, "[web]\nquery_timeout = '0s'");
    served.get("viewer", "/api/v1/count?q=needle").says(422, "narrow it");
}

#[test]
fn mistakes_get_a_clear_refusal() {
    let desk = Desk::sqlite();
    desk.import(orders(2));
    let served = serve(&desk, "");
    for (path, status, saying) in [
        ("letters?q=colour:red", 400, "neither a field nor a label"),
        ("letters?qeury=x", 400, "unknown field `qeury`"),
        ("letters?cursor=x", 400, "cursor"),
        ("export?q=colour:red", 400, "neither a field nor a label"),
        ("letters/nothing", 404, "there is no letter"),
        ("nothing", 404, "no such route"),
        ("discard", 405, "no such route"),
    ] {
        let reply = served.get("admin", &format!("/api/v1/{path}"));
        reply.says(status, saying);
        assert_eq!(reply.header("content-type"), "application/problem+json");
    }
    let deep = format!(r#"{{"q": {}}}"#, "[".repeat(100_000));
    for (body, saying) in [
        (json!({}).to_string(), "say which letters"),
        (json!({"q": "state:open", "fix_exec": "id"}).to_string(), "unknown field `fix_exec`"),
        (json!({"q": "state:open", "to": "exec:id"}).to_string(), "kafka:TOPIC"),
        (json!({"q": "state:open", "pipeline": "exec:id"}).to_string(), "pipeline"),
        (json!({"q": "state:open", "value": "1"}).to_string(), "exactly one open letter"),
        (deep, "recursion limit"),
    ] {
        served.post("admin", "/api/v1/replays", body).says(400, saying);
    }
    assert_eq!(desk.by("state", ""), json!({"open": 2}));
}

#[test]
fn a_spreadsheet_gets_text_and_no_formula() {
    let (desk, formula) = (Desk::sqlite(), "=cmd|' /C calc'!A0");
    let record = json!({"key": " @SUM(1)", "value": "+1,\"2\"\n\u{1b}[2J订单"});
    let failure = json!({"type": "-2", "message": formula, "stage": formula});
    desk.import([letter(
        0,
        json!({"consumer": formula, "origin": {"topic": formula}, "record": record, "failure": failure}),
    )]);
    let reply = desk.serve().get("", "/api/v1/export?format=csv");
    assert_eq!(reply.text(), desk.run("export --csv"));
    let mut table = csv::Reader::from_reader(reply.bytes.strip_prefix(b"\xef\xbb\xbf").unwrap());
    let [row] = &table.records().collect::<Result<Vec<_>, _>>().unwrap()[..] else {
        panic!("{}", reply.text())
    };
    assert!(row.iter().all(|cell| !cell.trim_start().starts_with(['=', '+', '-', '@'])), "{row:?}");
    assert_eq!((&row[10], &row[14]), (&*format!("'{formula}"), "'+1,\"2\"\n\\u{1b}[2J订单"));
}

#[cfg(feature = "services")]
#[test]
fn while_the_ledger_is_down_probes_say_so_and_nothing_is_acknowledged() {
    let mut desk = Desk::postgres();
    let server = restante_testkit::services().postgres_address();
    let proxy = restante_testkit::Proxy::to(server);
    desk.ledger = desk.ledger.replace(&server.to_string(), &proxy.address().to_string());
    let served = desk.serve();
    let post = || served.post("", "/api/v1/letters", letter(0, json!({})));
    proxy.cut();
    assert_eq!(
        [served.get("", "/healthz").status, served.get("", "/readyz").status, post().status],
        [200, 503, 503]
    );
    proxy.restore();
    served.process.wait_for("the ledger", || (post().status == 200).then_some(()));
    assert_eq!(desk.count(""), 1);
}
