//! Every route for a person of one team, and for a person of two.

use reqwest::Method;
use restante_testkit::WebServer;
use serde_json::{Value, json};

use super::roles::{API, PAGES};
use super::{serve, text};
use crate::support::web::{Reply, Served};
use crate::support::{Desk, letter};

/// Each team's name, and a word that only its letters have.
pub(crate) const TEAMS: [(&str, &str); 2] = [("billing", "invoice"), ("payroll", "salary")];
const PROXY: &str = "[web.proxy]\nfrom = ['127.0.0.1']\nheader = 'X-User'\ngroups_header = 'X-Groups'\n";

/// The group of a team's name operates its letters, and the group `NAME-viewers` looks.
pub(crate) fn teams(hook: &WebServer) -> String {
    String::from_iter(TEAMS.map(|(team, _)| {
        let groups = format!("{{ {team} = 'operator', {team}-viewers = 'viewer' }}");
        format!(
            "[team.{team}]\nquery = 'consumer:{team}'\ngroups = {groups}\nchannels = ['{team}']\n\
             [channel.{team}]\nkind = 'webhook'\nurl = '{}/{team}'\n",
            hook.url()
        )
    }))
}

/// Gives each team ten letters, and its alert.
pub(crate) fn fill(desk: &Desk) {
    desk.import(TEAMS.into_iter().flat_map(|(team, word)| {
        let fields = json!({
            "consumer": team, "origin": {"topic": word}, "record": {"value": format!(r#"{{"n":"{word}"}}"#)},
            "labels": {"kind": word}, "failure": {"type": word},
        });
        (0..10).map(move |offset| letter(offset, fields.clone()))
    }));
    desk.run("alerts check");
}

fn ask(served: &Served, groups: &str, method: Method, path: &str, body: &str) -> Reply {
    let request = served.request("", method, path).header("x-user", "ann").header("x-groups", groups);
    Reply::to(request.body(body.to_owned()))
}

on_both!(
    no_route_shows_or_changes_another_teams_letters,
    a_person_in_two_teams_has_each_role_on_its_own_letters
);

fn no_route_shows_or_changes_another_teams_letters(desk: &Desk) {
    let hook = WebServer::start(|_| restante_testkit::Reply::new(200, "{}"));
    let served = serve(
        desk,
        &format!("{PROXY}{}[pipeline.payroll]\nsource = '*.txt'\nto = 'pay.jsonl'", teams(&hook)),
    );
    fill(desk);
    let ids = |team: &str| {
        let order = json!({"q": "offset:7..9", "rate": 1}).to_string();
        let job = ask(&served, team, Method::POST, "/api/v1/replays", &order).json();
        let cancel =
            ask(&served, team, Method::POST, &format!("/api/v1/replays/{}/cancel", text(&job["id"])), "");
        // Its three letters take only two seconds.
        assert!(cancel.status == 200 || cancel.text().contains("has ended: it is done"), "{}", cancel.text());
        ask(&served, team, Method::POST, "/api/v1/discard", r#"{"q": "offset:1", "reason": "noise"}"#).json();
        let first = desk.one(&format!("letters consumer:{team} offset:0"));
        json!({"letters": first["id"], "causes": first["cause"], "replays": job["id"]})
    };
    let (own, other) = (ids("billing"), ids("payroll"));
    let untouched = || {
        [
            desk.json("export consumer:payroll offset:0..6"),
            Vec::from_iter(desk.json("causes consumer:payroll offset:0..6")),
        ]
    };
    let before = untouched();
    let routes = API.iter().map(|route| ("/api/v1", route)).chain(PAGES.iter().map(|route| ("", route)));
    for (root, (route, input, allowed)) in routes {
        let (method, path) = route.split_once(' ').unwrap();
        let input = input.replace("{letter}", &letter(5000, json!({"consumer": "x"})).to_string());
        let input = input.replace("{fresh}", "4").replace("{other}", &text(&other["causes"]));
        for (groups, ids) in
            ["billing-viewers", "billing"].into_iter().flat_map(|groups| [(groups, &other), (groups, &own)])
        {
            let id = ids[path.split('/').nth(1).unwrap()].as_str().unwrap_or_default();
            let address = format!("{root}{}", path.replace("{id}", id));
            let reply = match method {
                "GET" => ask(&served, groups, Method::GET, &format!("{address}?{input}"), ""),
                _ => ask(&served, groups, Method::POST, &address, &input),
            };
            let said = format!("{route} as {groups}: {} {}", reply.status, reply.text());
            assert!(!said.contains("payroll") && !said.contains("salary") && reply.status < 500, "{said}");
            if !allowed.contains(if groups == "billing" { "operator" } else { "viewer" }) {
                assert_eq!(reply.status, 403, "{said}");
            } else if path.contains("{id}") && *ids == other {
                assert_eq!(reply.status, 404, "{said}");
            } else if method == "GET" {
                let is_of_the_whole_ledger = ["/metrics", "/mirror"].contains(&path);
                assert_eq!(reply.status, if is_of_the_whole_ledger { 403 } else { 200 }, "{said}");
            }
        }
    }
    assert_eq!((untouched(), desk.count("consumer:x")), (before, 0));
    let heard = hook.take();
    for ((team, word), (_, foreign)) in TEAMS.into_iter().zip(TEAMS.into_iter().rev()) {
        let told =
            String::from_iter(heard.iter().filter(|one| one.target.ends_with(team)).map(|one| &one.body[..]));
        assert!(told.contains(word) && !told.contains(foreign), "{told}");
    }
}

fn a_person_in_two_teams_has_each_role_on_its_own_letters(desk: &Desk) {
    let hook = WebServer::start(|_| restante_testkit::Reply::new(200, "{}"));
    let served = serve(desk, &format!("{PROXY}{}", teams(&hook)));
    fill(desk);
    desk.import([letter(0, json!({"consumer": "nobodys"}))]);
    let both = |method, path: &str, body: Value| {
        ask(&served, "billing, payroll-viewers, other", method, &format!("/api/v1{path}"), &body.to_string())
    };
    assert_eq!(both(Method::GET, "/count", Value::Null).json()["count"], 20);
    assert_eq!(both(Method::GET, "/me", Value::Null).json()["teams"], json!(["billing", "payroll"]));
    both(Method::POST, "/discard", json!({"q": "offset:0..2", "reason": "noise"})).json();
    assert_eq!(desk.by("consumer", "state:discarded"), json!({"billing": 3}));
    let report = both(Method::GET, "/report", Value::Null).json();
    assert_eq!(
        [&report["failed"], &report["new_causes"]["count"], &report["open"], &report["discarded"]],
        [20, 2, 17, 3]
    );
    let said = desk.run("report --team billing");
    for part in ["10 letters failed", "invoice: no stock", "7 open", "3 by ann: noise"] {
        assert!(said.contains(part) && !said.contains("salary"), "{said}");
    }
    ask(&served, "other", Method::GET, "/api/v1/count", "").says(403, "ann has no role");
}
