//! The search mirror, on OpenSearch.

use std::sync::atomic::{AtomicBool, Ordering};

use restante_testkit::{Process, Reply, Search, WebServer};
use serde_json::{Value, json};

use crate::storage::{aged, days_ago};
use crate::support::{Desk, letter};

/// Waits until the ledger has nothing left to send, for as long as that gets less.
pub(super) fn wait_until_mirrored(desk: &Desk, beside: &Process) {
    let mut left = u64::MAX;
    while left > 0 {
        left = beside.wait_for(&format!("a backlog below {left}"), || {
            std::thread::sleep(std::time::Duration::from_millis(300));
            let state: Value = serde_json::from_slice(&desk.output("--json mirror").stdout).ok()?;
            state["backlog"].as_u64().filter(|now| state["on"] == true && *now < left)
        });
    }
}

pub(super) fn found(search: &Search, query: &str) -> u64 {
    try_found(search, query).unwrap()
}

fn try_found(search: &Search, query: &str) -> Result<u64, String> {
    search.try_call("POST /dead-letter-*/_refresh", "")?;
    Ok(search.try_call(&format!("GET /dead-letter-*/_count?q={query}"), "")?["count"].as_u64().unwrap())
}

#[test]
fn the_mirror_follows_the_ledger() {
    let (desk, search) = (Desk::sqlite(), Search::launch());
    let configure = |keep: &str| {
        let masks = "mask = [{ from = 'value.phone' }]\nlabel = [{ name = 'order', from = 'key' }]";
        let pipeline = "[pipeline.billing]\nsource = '*.log'\nto = 'out.jsonl'";
        desk.write(
            "restante.toml",
            format!("mirror = {{ url = '{}', keep = '{keep}' }}\n{masks}\n{pipeline}", search.url()),
        );
    };
    configure("30d");
    let odd = |n: u64| {
        let value = json!({format!("field{n}"): n, "phone": "555-0100", "word": "apricot"}).to_string();
        letter(n, json!({"record": {"value": value}, "labels": {format!("a.{n}"): "x".repeat(40_000)}}))
    };
    // Letters from before the mirror, and an index of the same name that is someone else's.
    desk.import((0..20).map(odd).chain([aged(50, "open", 10, "orders"), aged(51, "open", 90, "orders")]));
    search.call("PUT /dead-letter-2001.01.01", "{}");
    desk.crash("mirror.written:1", "serve");
    let serve = desk.spawn("serve");
    wait_until_mirrored(&desk, &serve);
    assert_eq!(
        ["*", "body:apricot", "body:0100", "labels:%22order=o-3%22"].map(|query| found(&search, query)),
        [21, 20, 0, 1]
    );
    let index = format!("dead-letter-{}", days_ago(0).strftime("%Y.%m.%d"));
    let fields = &search.call(&format!("GET /{index}/_mapping"), "")[&index]["mappings"]["properties"];
    assert_eq!(fields.as_object().unwrap().len(), 26);

    let hit = search.call("GET /dead-letter-*/_search?q=offset:3", "")["hits"]["hits"][0].take();
    let shown = &hit["_source"];
    assert_eq!(json!([shown["topic"], shown["partition"], shown["error"]]), json!(["orders", 0, "no stock"]));
    desk.run(&format!("replay id:{} --yes", hit["_id"].as_str().unwrap()));
    desk.run("discard offset:4..9 --reason noise --yes");
    wait_until_mirrored(&desk, &serve);
    assert_eq!(
        ["state:recovered", "state:discarded", "state:open"].map(|query| found(&search, query)),
        [1, 6, 14]
    );

    serve.terminate();
    desk.run("purge offset:0,1 --yes");
    assert_eq!(found(&search, "*"), 19, "a purge does not wait for a server");
    desk.run("mirror rebuild");
    assert_eq!(found(&search, "*"), 0);
    let serve = desk.spawn("serve");
    wait_until_mirrored(&desk, &serve);
    assert_eq!(found(&search, "*"), 19);

    serve.terminate();
    // A rebuild that ends before it has dropped the indices, as a killed one does.
    search.call(&format!("PUT /{index}/_doc/stray"), "{}");
    let away = WebServer::start(|_| Reply::new(503, ""));
    desk.write("restante.toml", format!("mirror.url = '{}'", away.url()));
    desk.exits(1, "mirror rebuild");
    configure("30d");
    let serve = desk.spawn("serve");
    wait_until_mirrored(&desk, &serve);
    assert_eq!(found(&search, "*"), 19);

    serve.terminate();
    configure("5d");
    let serve = desk.spawn("serve");
    serve.wait_for("the old index to go", || {
        search.try_call("GET /_cat/indices/dead*?format=json", "").ok()?[2].is_null().then_some(())
    });
    assert_eq!(found(&search, "*"), 18);
    search.call("GET /dead-letter-2001.01.01", "");

    serve.terminate();
    desk.import([letter(60, json!({"record": {"value": r#"{"to":"M\u00fc\u00dfig","also":"quince"}"#}}))]);
    desk.write(
        "restante.toml",
        format!("mirror.url = '{}'\nmask = [{{ from = 'value.word' }}]", search.url()),
    );
    let serve = desk.spawn("serve");
    serve.wait_for("the new mask", || (try_found(&search, "body:quince") == Ok(1)).then_some(()));
    wait_until_mirrored(&desk, &serve);
    assert_eq!([found(&search, "body:apricot"), found(&search, "body:0100")], [0, 18]);
    let has_it = || {
        let documents = search.call("GET /dead-letter-*/_search?size=1000", "").to_string();
        regex::Regex::new("(?i)müßig|müssig|u00fc").unwrap().is_match(&documents)
    };
    assert!(has_it());
    desk.run("purge müßig --yes");
    assert_eq!((found(&search, "body:quince"), has_it()), (0, false));
}

#[test]
fn an_item_that_is_refused_is_sent_again_alone() {
    let is_first = AtomicBool::new(true);
    let cluster = WebServer::start(move |request| {
        if !request.target.contains("_bulk") {
            return Reply::new(200, "{}");
        }
        let first = is_first.swap(false, Ordering::Relaxed);
        let status = |index| json!({"index": {"status": if first && index == 1 { 429 } else { 201 }}});
        Reply::new(200, json!({"items": Vec::from_iter((0..request.body.lines().count() / 2).map(status))}))
    });
    let desk = Desk::sqlite();
    desk.write("restante.toml", format!("mirror.url = '{}'", cluster.url()));
    desk.import((0..3).map(|offset| letter(offset, json!({}))));
    wait_until_mirrored(&desk, &desk.spawn("serve"));
    let bulks = Vec::from_iter(cluster.take().into_iter().filter(|request| request.target.contains("_bulk")));
    assert_eq!(Vec::from_iter(bulks.iter().map(|bulk| bulk.body.lines().count())), [6, 2]);
    assert!(bulks[1].body.contains(r#""key":"o-1""#));
}
