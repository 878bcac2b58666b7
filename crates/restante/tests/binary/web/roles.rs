//! Every route against every role, and every reply against the description.

use std::collections::BTreeSet;

use reqwest::Method;
use restante_testkit::WebServer;
use serde_json::{Value, json};

use super::{ROLES, orders, serve, text};
use crate::support::web::Reply;
use crate::support::{Desk, letter};

const LOOK: &str = "viewer operator admin";
const OPERATE: &str = "operator admin";
/// The query string or the body of each, and who may use it.
#[rustfmt::skip]
pub(super) const API: &[(&str, &str, &str)] = &[
    ("GET /letters", "limit=1", LOOK), ("GET /letters/{id}", "", LOOK), ("GET /letters/{id}/exact", "", LOOK),
    ("GET /letters/{id}/family", "", LOOK), ("GET /letters/{id}/value", "", LOOK), ("GET /export", "format=csv", LOOK),
    ("GET /count", "q=state:open", LOOK), ("GET /counts", "by=key", LOOK), ("GET /facets", "", LOOK),
    ("GET /series", "span=1h", LOOK), ("GET /backlog", "", LOOK), ("GET /causes", "", LOOK),
    ("GET /causes/{id}", "", LOOK), ("GET /replays", "", LOOK), ("GET /replays/{id}", "", LOOK),
    ("GET /replays/{id}/progress", "", LOOK), ("POST /restore/preview", r#"{"q": "offset:1"}"#, OPERATE),
    ("GET /audit", "", LOOK), ("GET /sources", "lag=true", LOOK), ("GET /me", "", LOOK), ("GET /check", "", "admin"),
    ("GET /alerts", "", LOOK), ("GET /alerts/deliveries", "", LOOK), ("GET /alerts/rules", "", LOOK),
    ("GET /causes/{id}/explain", "", LOOK), ("GET /timeline", "key=o-0", LOOK),
    ("GET /report", "since=1d", LOOK), ("POST /alerts/test", "", OPERATE),
    ("GET /mirror", "", LOOK), ("POST /mirror/rebuild", "", "admin"), ("POST /mirror/stop", "", "admin"),
    ("POST /purge/preview", r#"{"q": "offset:3"}"#, "admin"), ("POST /purge", r#"{"q": "offset:3"}"#, "admin"),
    ("POST /letters", "{letter}", "intake operator admin"),
    ("POST /import", "{letter}", "admin"),
    ("POST /reclassify", "", "admin"),
    ("POST /causes/{id}/mute", r#"{"for": "1h"}"#, OPERATE),
    ("POST /causes/{id}/resolve", "", OPERATE),
    ("POST /causes/{id}/notes", r#"{"text": "known"}"#, OPERATE),
    ("POST /causes/{id}/merge", r#"{"with": ["{other}"]}"#, OPERATE), ("POST /causes/{id}/split", "", OPERATE),
    ("POST /discard/preview", r#"{"q": "offset:1"}"#, OPERATE),
    ("POST /discard", r#"{"q": "offset:1", "reason": "noise"}"#, OPERATE),
    ("POST /restore", r#"{"q": "offset:1"}"#, OPERATE),
    ("POST /replays/preview", r#"{"q": "offset:2", "fix": ".n += 1"}"#, OPERATE),
    ("POST /replays", r#"{"q": "offset:{fresh}"}"#, OPERATE),
    ("POST /replays/{id}/pause", "", OPERATE), ("POST /replays/{id}/resume", "", OPERATE),
    ("POST /replays/{id}/cancel", "", OPERATE),
];
#[rustfmt::skip]
pub(super) const PAGES: &[(&str, &str, &str)] = &[
    ("GET /", "", LOOK), ("GET /letters", "", LOOK), ("GET /letters/{id}", "", LOOK), ("GET /causes/{id}", "", LOOK),
    ("GET /replays", "", LOOK), ("GET /replays/{id}", "", LOOK), ("GET /audit", "", LOOK), ("GET /sources", "", LOOK),
    ("GET /alerts", "", LOOK), ("POST /alerts", "", OPERATE), ("GET /metrics", "", LOOK),
    ("GET /counts", "by=value.n", LOOK), ("GET /timeline", "key=o-0", LOOK), ("GET /report", "", LOOK),
    ("GET /api/v1/openapi.json", "", "intake viewer operator admin"),
    ("GET /letters/{id}/edit", "once=a", OPERATE), ("GET /discard", "q=offset:1&once=a", OPERATE),
    ("POST /letters/{id}", "field=value.n", "admin"), ("GET /restore", "q=offset:1&once=a", OPERATE),
    ("GET /replay", "q=offset:2&once=a", OPERATE), ("POST /replay", "q=offset:2&value=1", OPERATE),
    ("POST /causes/{id}/mute", "for=1h", OPERATE), ("POST /causes/{id}/resolve", "", OPERATE),
    ("POST /causes/{id}/notes", "text=known", OPERATE), ("POST /discard", "q=offset:1&reason=noise", OPERATE),
    ("POST /causes/{id}/merge", "with={other}", OPERATE), ("POST /causes/{id}/split", "", OPERATE),
    ("POST /restore", "q=offset:1", OPERATE), ("POST /replays", "q=offset:{fresh}", OPERATE),
    ("POST /replays/{id}/pause", "", OPERATE), ("POST /replays/{id}/resume", "", OPERATE),
    ("POST /replays/{id}/cancel", "", OPERATE),
];

on_both!(each_route_serves_its_roles_and_no_other);

fn each_route_serves_its_roles_and_no_other(desk: &Desk) {
    desk.import(orders(2000));
    let hook = WebServer::start(|_| restante_testkit::Reply::new(200, "{}"));
    let served = serve(
        desk,
        &format!("mirror.url = '{0}'\n[channel.hook]\nkind = 'webhook'\nurl = '{0}'", hook.url()),
    );
    let spec = served.get("viewer", "/api/v1/openapi.json").json();
    let operations = spec["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        methods.as_object().unwrap().keys().map(move |method| format!("{} {path}", method.to_uppercase()))
    });
    assert_eq!(BTreeSet::from_iter(operations), API.iter().map(|route| route.0.into()).collect());

    let first = desk.one("letters offset:0");
    let (mut fresh, mut validated) = ((1..).map(|number| number * 50), BTreeSet::new());
    let routes = API.iter().map(|route| ("/api/v1", route)).chain(PAGES.iter().map(|route| ("", route)));
    for (root, (route, input, allowed)) in routes {
        let (method, path) = route.split_once(' ').unwrap();
        for who in ["", "stranger"].into_iter().chain(ROLES) {
            let is_allowed = allowed.split(' ').any(|role| role == who);
            let needs_replay = is_allowed && path.starts_with("/replays/{id}");
            let id = match path.split('/').nth(1) {
                _ if needs_replay => {
                    let from = fresh.next().unwrap();
                    let slow = json!({"q": format!("offset:{from}..{}", from + 49), "rate": 1});
                    text(&served.post("admin", "/api/v1/replays", slow).json()["id"])
                }
                Some("causes") => text(&first["cause"]),
                _ => text(&first["id"]),
            };
            let mut input = input.replace("{letter}", &letter(5000, json!({})).to_string());
            if input.contains("{fresh}") && is_allowed {
                input = input.replace("{fresh}", &fresh.next().unwrap().to_string());
            }
            if is_allowed && (path.ends_with("/merge") || path.ends_with("/split")) {
                let offset = 6000 + fresh.next().unwrap();
                desk.import([letter(offset, json!({"failure": {"type": format!("a.E{offset}")}}))]);
                let other = text(&desk.one(&format!("letters offset:{offset}"))["cause"]);
                input = input.replace("{other}", &other);
                path.ends_with("/split").then(|| desk.run(&format!("merge {id} {other}")));
            }
            let address = format!("{root}{}", path.replace("{id}", &id));
            let reply = Reply::to(match method {
                "GET" => served.request(who, Method::GET, &format!("{address}?{input}")),
                _ => served.request(who, Method::POST, &address).body(input),
            });
            let expected: &[u16] = match who {
                _ if is_allowed => &[200, 303],
                "" | "stranger" => &[401],
                _ => &[403],
            };
            assert!(
                expected.contains(&reply.status),
                "{route} as `{who}`: {} {}",
                reply.status,
                reply.text()
            );
            // Each check compiles a schema, and refusals are the same on many routes.
            let kind = (
                (reply.status == 200).then_some(*route),
                reply.headers.get("content-type").map(|kind| kind.as_bytes().to_vec()),
            );
            if !root.is_empty() && validated.insert((kind, reply.bytes.clone())) {
                is_as_described(&spec, &spec["paths"][path][method.to_lowercase()], &reply);
            }
            if needs_replay {
                // It would send for another 49 s.
                served.post("admin", &format!("/api/v1/replays/{id}/cancel"), "");
            }
        }
    }
}

#[track_caller]
fn is_as_described(spec: &Value, operation: &Value, reply: &Reply) {
    let described = if reply.status == 200 {
        &operation["responses"]["200"]
    } else {
        &spec["components"]["responses"]["Problem"]
    };
    let kind = reply.header("content-type").split(';').next().unwrap();
    let content = &described["content"][kind];
    assert!(content.is_object(), "{kind} is not among {described}");
    if kind.ends_with("json") {
        let schema = json!({"allOf": [content["schema"]], "components": spec["components"]});
        let found = serde_json::from_slice(&reply.bytes).unwrap();
        jsonschema::validate(&schema, &found)
            .unwrap_or_else(|error| panic!("{}: {error}", operation["operationId"]));
    }
}

#[test]
fn the_description_is_the_one_in_the_manual() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/openapi.json");
    let desk = Desk::sqlite();
    let spec = desk.serve().get("", "/api/v1/openapi.json");
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(path, &spec.bytes).unwrap();
    }
    let kept: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert!(spec.json() == kept, "the API has changed; if it should have, run this with UPDATE_SNAPSHOTS=1");
}
