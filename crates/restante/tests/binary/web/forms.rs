//! A form acts once, and on what it showed.

use regex::Regex;
use reqwest::Method;

use super::{orders, serve};
use crate::support::Desk;
use crate::support::web::{Reply, Served};

on_both!(submits_at_once_to_two_instances_act_once_and_lead_to_one_result);

/// What a browser would post of the page's hidden fields.
fn hidden_fields(served: &Served, page: &str) -> Vec<(String, String)> {
    let field = Regex::new(r#"<input type="hidden" name="(\w+)" value="([^"]*)">"#).unwrap();
    field
        .captures_iter(&served.get("operator", page).text())
        .map(|found| (found[1].into(), found[2].into()))
        .collect()
}

fn submit(served: &Served, path: &str, fields: &[(String, String)], more: &str) -> Reply {
    let body = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
    Reply::to(served.request("operator", Method::POST, path).body(format!("{body}&{more}")))
}

fn submits_at_once_to_two_instances_act_once_and_lead_to_one_result(desk: &Desk) {
    desk.import(orders(300));
    let instances = [serve(desk, ""), desk.serve()];
    let cause = format!("/causes/{}", super::text(&desk.one("causes")["id"]));
    for (page, path, more, action, did) in [
        ("/discard?q=offset:0..99", "/discard", "reason=noise", "discard", "did=discard&n=100"),
        ("/restore?q=offset:0..9", "/restore", "", "restore", "did=restore&n=10"),
        ("/replay?q=offset:100..", "/replays", "q=offset:100..", "replay", "did=replay&n=200"),
        (&cause, &format!("{cause}/notes"), "text=known", "note", "did=note"),
    ] {
        let fields = hidden_fields(&instances[0], page);
        let results = std::thread::scope(|scope| {
            let submits = [0, 1, 0, 1]
                .map(|index| (&instances[index], &fields))
                .map(|(served, fields)| scope.spawn(move || submit(served, path, fields, more)));
            submits.map(|submit| submit.join().unwrap().header("location").to_owned())
        });
        let [first] = Vec::from_iter(results.iter().filter(|result| !result.contains("again")))[..] else {
            panic!("{results:?}")
        };
        assert!(first.contains(did) && results.iter().all(|result| result.starts_with(first)), "{results:?}");
        assert_eq!(desk.json(&format!("audit --action {action}")).len(), 1);
    }
}

#[test]
fn a_form_sends_only_what_it_previewed_and_can_be_sent_again_after_a_refusal() {
    let desk = Desk::sqlite();
    desk.import(orders(3));
    let served = serve(&desk, "");
    let fields = hidden_fields(&served, "/replay?q=state:open");
    let refused = submit(&served, "/replays", &fields, "q=state:open&rate=7");
    refused.says(400, "not those that were previewed");
    refused.says(400, r#"name="rate" value="7""#);
    assert_eq!(desk.count("state:open"), 3);

    desk.import([crate::support::letter(3, serde_json::json!({}))]);
    assert!(submit(&served, "/replays", &fields, "q=state:open").header("location").ends_with("n=3"));
}

#[test]
fn a_query_that_times_out_is_not_shown_as_one_without_letters() {
    let desk = Desk::sqlite();
    desk.import(orders(2000));
    let served = serve(&desk, "[web]\nquery_timeout = '0s'");
    for page in ["/?q=needle", "/letters?q=needle", "/counts?q=needle"] {
        let reply = served.get("viewer", page);
        reply.says(422, "took too long");
        assert!(!reply.text().contains("No letter"), "{page}");
    }
}
