//! `restante alerts`, and the logs.

use restante_testkit::{Process, Reply, Request, WebServer};
use serde_json::{Value, json};

use crate::support::web::{CLIENT, Served};
use crate::support::{Desk, letter};

on_both![
    alerts_are_served_to_those_who_see_the_whole_ledger,
    a_check_tells_once_and_the_lists_show_it,
    each_kind_of_rule_can_be_checked
];

pub(crate) fn channel(hook: &WebServer) -> String {
    format!("[channel.oncall]\nkind = 'webhook'\nurl = '{}/hook-token'\n", hook.url())
}

/// Where a process has said that it listens.
#[cfg(feature = "services")]
pub(crate) fn address(process: &Process) -> String {
    let said = regex::Regex::new(r" at (http://127\.0\.0\.1:\d+)/").unwrap();
    process.wait_for("its address", || Some(said.captures(&process.stderr())?[1].to_owned()))
}

pub(crate) fn get(url: &str, token: Option<&str>) -> (u16, String) {
    let request = CLIENT.get(url);
    let reply = token.iter().fold(request, |request, token| request.bearer_auth(token)).send().unwrap();
    (reply.status().as_u16(), reply.text().unwrap())
}

fn alerts_are_served_to_those_who_see_the_whole_ledger(desk: &Desk) {
    let hook = WebServer::start(|_| Reply::new(200, ""));
    let [viewer, operator, confined] =
        ["viewer", "operator", "confined"].map(|name| format!("{name}-secret-0123456789"));
    let tokens = format!(
        "token = [{{ name = 'v', role = 'viewer', secret = '{viewer}' }}, {{ name = 'o', role = 'operator', secret = '{operator}' }},
            {{ name = 'c', role = 'operator', secret = '{confined}', query = 'consumer:mail' }}]"
    );
    desk.write("restante.toml", format!("{tokens}\nalerts.every = '200ms'\n{}", channel(&hook)));
    desk.import([letter(0, json!({"consumer": "<script>a", "labels": {"shop": "<script>b"}}))]);
    let Served { process: server, url, .. } = desk.serve();
    let told = server.wait_for("a notification", || hook.take().pop()).json();
    hook.answer(|_| Reply::new(500, "<script>c"));
    desk.import([letter(1, json!({}))]);

    let as_viewer = format!("--server {url} --token {viewer} alerts");
    let failed = |rows: &Vec<Value>| rows.first().is_some_and(|newest| newest["error"].is_string());
    let deliveries =
        server.wait_for("a failure", || Some(desk.json(&format!("{as_viewer} deliveries"))).filter(failed));
    assert_eq!((deliveries.len(), &deliveries[1]["id"]), (2, &told["id"]));
    let (_, second) = get(
        &format!("{url}/api/v1/alerts/deliveries?cursor={}", deliveries[0]["id"].as_str().unwrap()),
        Some(&viewer),
    );
    assert_eq!(serde_json::from_str::<Value>(&second).unwrap()["items"], json!(deliveries[1..]));
    assert_eq!(desk.json(&as_viewer).len(), 2);
    assert_eq!(desk.json(&format!("{as_viewer} rules")), desk.json("alerts rules"));
    desk.fails(1, &format!("{as_viewer} test"), "needs the role operator");
    desk.fails(2, &format!("{as_viewer} check"), "cannot work through --server");
    desk.fails(1, &format!("--server {url} --token {operator} alerts test oncall"), "failed: HTTP 500");

    let (status, page) = get(told["url"].as_str().unwrap(), Some(&viewer));
    for shown in
        ["New cause in &lt;script&gt;a", "shop=&lt;script&gt;b", "Error: &lt;script&gt;c", "new-cause"]
    {
        assert!(status == 200 && page.contains(shown), "{shown}: {page}");
    }
    assert!(!page.contains("<script>") && !page.contains("hook-token") && !page.contains("Send a test"));
    assert_eq!(get(told["alerts"][0]["url"].as_str().unwrap(), Some(&viewer)).0, 200);
    for path in ["metrics", "alerts", "api/v1/alerts", "api/v1/alerts/rules", "api/v1/alerts/deliveries"] {
        let statuses =
            [None, Some(&*confined), Some(&*viewer)].map(|token| get(&format!("{url}/{path}"), token).0);
        assert_eq!(statuses, [401, 403, 200], "{path}");
    }
}

fn a_check_tells_once_and_the_lists_show_it(desk: &Desk) {
    let hook = WebServer::start(|_| Reply::new(200, ""));
    desk.import((0..3).map(|offset| letter(offset, json!({"labels": {"shop": "eu\u{1b}[2J"}}))));
    desk.fails(0, "alerts", "The rules have never been checked");
    desk.fails(0, "alerts", "No channel is configured");

    desk.write("restante.toml", format!("alerts.resolve_after = '0s'\n{}", channel(&hook)));
    let checks = [(); 3].map(|()| desk.spawn("alerts check"));
    assert!(checks.iter().all(|check| check.wait().success()));
    let [told] = hook.take().try_into().unwrap();
    assert_eq!(told.json()["title"], "[warning] New cause in billing: 3 letters open");
    let alert = desk.one("alerts");
    assert_eq!((&alert["status"], &alert["labels"][0]["percent"]), (&json!("firing"), &json!(100)));
    assert_eq!(alert["causes"][0]["id"], desk.one("causes")["id"]);
    assert!(desk.run("alerts").contains("IllegalStateException: no stock"));
    assert_eq!(desk.one("alerts deliveries")["status"], "sent");

    hook.answer(|_| Reply::new(500, "broken"));
    desk.run("discard state:open --reason test --yes");
    desk.fails(
        1,
        "alerts check",
        "The latest delivery to oncall failed: HTTP 500 Internal Server Error: broken",
    );
    assert_eq!(hook.take()[0].json()["alerts"][0]["change"], "resolved");
    assert_eq!(
        (desk.json("alerts").len(), &desk.one("alerts list --all")["status"]),
        (0, &json!("resolved"))
    );
}

fn each_kind_of_rule_can_be_checked(desk: &Desk) {
    desk.import((0..60).map(|offset| letter(offset, json!({}))));
    desk.import([letter(99, json!({"failure": {"failed_at": "2020-01-01T00:00:00Z"}}))]);
    let rules = "alert = [{ backlog_above = 60, per = 'topic' }, { rate_above = '3/m' }, { burst = 60 },
        { in_a_row = 60 }, { older_than = '1h' }]";
    desk.write("restante.toml", rules);
    let alerts = desk.json("alerts check");
    let mut fired = Vec::from_iter(alerts.iter().map(|alert| alert["rule"].as_str().unwrap()));
    fired.sort_unstable();
    assert_eq!(
        fired,
        ["backlog_above", "burst", "first-backlog", "in_a_row", "older_than", "rate_above", "spike"]
    );
}

/// Gathers the change and rule of each alert told, until these are among them.
#[track_caller]
pub(crate) fn hear(server: &Process, hook: &WebServer, heard: &mut Vec<String>, wanted: &[&str]) {
    server.wait_for(&format!("{wanted:?}"), || has_heard(hook, heard, wanted).then_some(()));
}

pub(crate) fn has_heard(hook: &WebServer, heard: &mut Vec<String>, wanted: &[&str]) -> bool {
    heard.extend(news(hook));
    wanted.iter().all(|wanted| heard.iter().any(|heard| heard == wanted))
}

fn news(hook: &WebServer) -> Vec<String> {
    let told = Vec::from_iter(hook.take().iter().map(Request::json));
    let alerts = told.iter().flat_map(|told| told["alerts"].as_array().unwrap());
    let words = |alert: &Value| ["change", "rule"].map(|field| alert[field].as_str().unwrap()).join(" ");
    let mut news = Vec::from_iter(alerts.map(words));
    news.sort();
    news
}

#[test]
fn a_short_run_tells_of_its_fallback_and_its_spool_with_a_ledger_or_without() {
    for has_ledger in [false, true] {
        let (desk, hook) = (Desk::sqlite(), WebServer::start(|_| Reply::new(200, "")));
        if has_ledger {
            desk.import([letter(0, json!({}))]);
        }
        desk.write("restante.toml", channel(&hook));
        desk.write("app.log", "{}\nnot JSON\n");
        let run = "app.log --parse json --to out.jsonl --letters away/letters.jsonl,spool:spool";
        assert_eq!(desk.pipe(run), [1, 0, 1]);
        assert_eq!(news(&hook), ["firing fallback", "firing spool"]);
        // The ledger remembers what was told.
        desk.pipe(run);
        assert_eq!(news(&hook), if has_ledger { &[][..] } else { &["firing spool"] });
        std::fs::create_dir(desk.path("away")).unwrap();
        desk.pipe(run);
        assert!(news(&hook).is_empty());
    }
}

#[test]
fn a_pipeline_whose_letters_have_no_place_is_told_as_stalled_until_it_goes_on() {
    let (desk, hook) = (Desk::sqlite(), WebServer::start(|_| Reply::new(200, "")));
    let config = "alerts = { every = '200ms', grace = '200ms', resolve_after = '0s', disable = ['ledger-unreachable'] }
        pipeline.logs = { source = 'app.log', parse = 'json', to = 'out.jsonl', letters = ['away/letters.jsonl'] }";
    desk.write("restante.toml", format!("{config}\n{}", channel(&hook)));
    desk.write("app.log", "not JSON\n");
    let (server, mut heard) = (desk.spawn("serve"), Vec::new());
    hear(&server, &hook, &mut heard, &["firing stalled-source"]);
    // A write that outlasts the grace is told from memory, before the ledger has it.
    server.wait_for("the stored alert", || desk.json("alerts").pop());
    assert_eq!(desk.one("alerts")["subject"], "pipeline logs");
    std::fs::create_dir(desk.path("away")).unwrap();
    hear(&server, &hook, &mut heard, &["resolved stalled-source"]);
}

#[test]
fn a_channel_can_be_tried_with_no_ledger() {
    let (desk, hook) = (Desk::sqlite(), WebServer::start(|_| Reply::new(200, "")));
    desk.fails(2, "alerts test", "has no [channel.NAME]");
    desk.write("restante.toml", channel(&hook));
    assert_eq!(desk.one("alerts test"), json!({"channel": "oncall", "kind": "webhook", "error": null}));
    assert_eq!(hook.take()[0].json()["type"], "test");
    desk.fails(2, "alerts test pager", "has no [channel.pager]");
    assert!(desk.json("alerts rules").iter().all(|rule| rule["channels"] == json!(["oncall"])));

    drop(hook);
    let (stdout, stderr) = desk.exits(1, "alerts test oncall --log-level debug");
    assert!(stdout.contains("oncall (webhook): failed: no reply"), "{stdout}");
    assert!(!format!("{stdout}{stderr}").contains("hook-token"));
}

#[test]
fn mistakes_in_alerts_are_found_by_check() {
    let desk = Desk::sqlite();
    desk.import([letter(0, json!({}))]);
    desk.write("restante.toml", "[channel.c]\nkind = 'slack'\nulr = 'https://a.test'");
    desk.fails(2, "check", "line 3: unknown field `ulr`");
    desk.write("restante.toml", "[[alert]]\nburst = 1\nchannels = ['pager']");
    desk.fails(2, "check", "restante.toml: alerts are to go to `pager`");
    desk.write("restante.toml", "");
    desk.fails(0, "check", "alerts: no channel is configured");
    desk.write("restante.toml", "[[alert]]\nburst = 1\nquery = 'tpoic:orders'");
    desk.fails(1, "check", "`tpoic` is neither a field nor a label");
}

#[test]
fn logs_can_be_json_down_to_the_last_error() {
    let desk = Desk::sqlite();
    desk.import([letter(0, json!({}))]);
    for (code, arguments, level, saying) in [
        (0, "alerts check", "INFO", "alert new-cause is firing"),
        (2, "count state:opne", "ERROR", "the states are"),
    ] {
        let (_, log) = desk.exits(code, &format!("--log-format json {arguments}"));
        let line: Value = serde_json::from_str(log.lines().next().unwrap()).unwrap();
        assert!(line["level"] == level && line["message"].as_str().unwrap().contains(saying), "{line}");
        line["timestamp"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    }
}
