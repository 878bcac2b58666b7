//! Personal data stays hidden wherever it is shown, and is whole where it is sent again.

use serde_json::json;

use super::{serve, text};
use crate::support::{Desk, letter};

const PHONE: &str = "13800138000";
const MAIL: &str = "buyer@example.com";
const RULES: &str = "[[mask]]\ntopic = 'orders'\nfrom = 'value.phone'\n[[mask]]\ntopic = 'orders'\nbuiltin = 'email'\n\
                     [[label]]\nname = 'phone'\nfrom = 'value.phone'\n[[label]]\nname = 'mail'\nfrom = 'value.mail'\n\
                     [[label]]\nname = 'buyer'\nfrom = 'key'";

on_both!(
    masked_text_shows_nowhere_and_exposing_it_is_an_audited_admin_action,
    a_fix_can_neither_read_nor_change_a_hidden_field,
    a_new_mask_holds_for_what_was_stored_before
);

fn masked_text_shows_nowhere_and_exposing_it_is_an_audited_admin_action(desk: &Desk) {
    let served = serve(desk, RULES);
    let (value, message) =
        (json!({"phone": PHONE, "mail": MAIL}).to_string(), format!("cannot call {PHONE} or {MAIL}"));
    let record = json!({"key": PHONE, "value": value, "headers": [{"name": "to", "value": MAIL}]});
    let personal =
        json!({"record": record, "failure": {"message": message, "trace": format!("E: {message}")}});
    let plain = letter(9, json!({"origin": {"topic": "stock"}}));
    desk.import([letter(0, personal.clone()), letter(1, personal), plain]);
    let first = desk.one("letters offset:0");
    let (id, cause) = (text(&first["id"]), text(&first["cause"]));

    let exposing = [
        format!("/api/v1/letters/{id}/value"),
        format!("/api/v1/letters/{id}/exact"),
        format!("/letters/{id}/edit"),
        "/api/v1/export?format=csv".into(),
    ];
    let on_the_masked_view = [
        format!("/letters?q={PHONE}"),
        "/api/v1/count?q=not:no-such-text".into(),
        "/api/v1/count?q=phone:138*".into(),
        format!("/api/v1/count?q=mail:{MAIL}"),
        format!("/api/v1/count?q=key:{PHONE}"),
        format!("/api/v1/count?q=buyer:{PHONE}"),
        "/api/v1/count?q=value.phone:138*".into(),
        "/api/v1/counts?by=phone".into(),
        "/api/v1/counts?by=key".into(),
        "/api/v1/counts?by=buyer".into(),
        "/replay?q=topic:orders&fix=.copy%3D.phone".into(),
    ];
    let exposures =
        || served.get("admin", "/api/v1/audit?action=expose").json()["items"].as_array().unwrap().len();
    for (before, path) in exposing.iter().chain(&on_the_masked_view).enumerate() {
        let reply = served.get("operator", path);
        if exposing.contains(path) {
            reply.says(403, "needs the role admin");
        } else if path.contains("count?") {
            assert_eq!(reply.json()["count"], if path.contains("not:") { 3 } else { 0 }, "{path}");
        } else {
            let text = reply.text();
            assert!(
                reply.status == 200
                    && !text.contains(MAIL)
                    && if path.contains(PHONE) { !text.contains(&id) } else { !text.contains(PHONE) },
                "{path}: {text}"
            );
        }
        assert_eq!(
            (exposures(), served.get("admin", path).status, exposures()),
            (before, 200, before + 1),
            "{path}"
        );
    }
    assert_eq!(served.get("viewer", "/api/v1/count?q=topic:stock+stock").json()["count"], 1);

    served.post("operator", "/api/v1/replays", json!({"q": "offset:0"})).json();
    desk.wait_for_lines(&served.process, &format!("{value}\n"));
    let order = json!({"q": format!("offset:1 {PHONE}"), "fix": format!("error(.phone + \"{PHONE}\")")});
    let job = text(&served.post("admin", "/api/v1/replays", order).json()["id"]);
    served.process.wait_for("the replay's end", || {
        (served.get("admin", &format!("/api/v1/replays/{job}")).json()["failed"] == 1).then_some(())
    });

    let second = text(&desk.one("letters offset:1")["id"]);
    let both = [
        "/letters".into(),
        format!("/letters/{id}"),
        format!("/letters/{second}"),
        format!("/causes/{cause}"),
    ];
    let both = both.into_iter().chain(["/audit".into(), "/replays".into(), format!("/replays/{job}")]);
    let paths = both.flat_map(|path: String| [format!("/api/v1{path}"), path]);
    let others = [
        "/",
        "/api/v1/causes",
        "/api/v1/facets",
        "/api/v1/counts?by=mail",
        "/counts?by=value.phone,header.to",
        "/replay?q=offset:1",
        "/discard?q=offset:1",
    ];
    for path in paths.chain(others.map(String::from)) {
        let reply = served.get("operator", &path);
        assert!(
            reply.status == 200 && !reply.text().contains(PHONE) && !reply.text().contains(MAIL),
            "{path}: {}",
            reply.text()
        );
    }
    assert!(!desk.run(&format!("show {id}")).contains(PHONE));
}

fn a_fix_can_neither_read_nor_change_a_hidden_field(desk: &Desk) {
    let served = serve(desk, RULES);
    let value = json!({"n": 1, "phone": PHONE}).to_string();
    desk.import([letter(0, json!({"record": {"value": value, "headers": [{"name": "to", "value": MAIL}]}}))]);
    let preview = |part: &str, fix: &str| {
        served.post("operator", "/api/v1/replays/preview", json!({"q": "offset:0", part: fix})).json()
    };
    for (part, fix) in [
        ("fix", ".copy = .phone"),
        ("fix", ".phone = 1"),
        ("fix", "del(.phone)"),
        ("fix", "error(.phone)"),
        ("fix_headers", "map(.name = \"cc\")"),
    ] {
        let preview = preview(part, fix);
        assert!(preview["refused"] == 1 && !preview.to_string().contains(PHONE), "{fix}: {preview}");
    }
    let fix = ".n = (if .phone | startswith(\"138\") then 3 else 2 end)";
    let shown = preview("fix", fix).to_string();
    assert!(shown.contains("[masked]") && !shown.contains(PHONE) && !shown.contains(MAIL), "{shown}");
    served.post("operator", "/api/v1/replays", json!({"q": "offset:0", "fix": fix})).json();
    desk.wait_for_lines(&served.process, &format!("{}\n", json!({"n": 2, "phone": PHONE})));
}

fn a_new_mask_holds_for_what_was_stored_before(desk: &Desk) {
    let before =
        "label = [{ name = 'who', from = 'header.who' }]\n[[alert]]\nquery = 'state:open'\nbacklog_above = 0";
    desk.write("restante.toml", before);
    let record =
        json!({"value": r#"{"name":"M\u00fc\u00dfig"}"#, "headers": [{"name": "who", "value": "Müßig"}]});
    desk.import(
        (0..3).map(|n| letter(n, json!({"record": record, "failure": {"message": "MÜSSIG has no card"}}))),
    );
    desk.run("alerts check");
    assert!(["Müßig", "MÜSSIG"].iter().all(|name| desk.run("--json alerts").contains(name)));
    let served = serve(desk, &format!("{before}\n[[mask]]\nfrom = 'value.name'"));
    for path in ["/causes", "/alerts?all=true", "/facets", "/counts?by=who", "/letters"] {
        let reply = served.get("viewer", &format!("/api/v1{path}"));
        assert!(
            reply.status == 200 && !reply.text().contains("Müßig") && !reply.text().contains("MÜSSIG"),
            "{path}: {}",
            reply.text()
        );
    }
    let count =
        |query: &str| served.get("viewer", &format!("/api/v1/count?q={query}")).json()["count"].clone();
    assert_eq!([count("who:Müßig"), count("müssig"), count("card")], [0, 0, 3]);
}

#[test]
fn what_a_sink_that_is_down_quotes_reaches_no_page_alert_or_log() {
    let desk = Desk::sqlite();
    let sink = crate::pipelines::service::Service::start(|request| {
        format!("503 Away\n\ncannot take {}", request.body)
    });
    let hook = restante_testkit::WebServer::start(|_| restante_testkit::Reply::new(200, ""));
    desk.write("in.log", format!("{}\n", json!({"phone": PHONE})));
    let pipeline = format!("[pipeline.calls]\nsource = 'in.log'\nto = '{}'", sink.url());
    let alerts = format!(
        "[alerts]\nevery = '100ms'\ngrace = '100ms'\n[channel.hook]\nkind = 'webhook'\nurl = '{}'",
        hook.url()
    );
    desk.write("restante.toml", format!("[[mask]]\nfrom = 'value.phone'\n{pipeline}\n{alerts}"));
    let served = desk.serve();
    // On a busy machine a slow start is an alert of its own.
    let mut sent = String::new();
    served.process.wait_for("the alert", || {
        sent.extend(hook.take().into_iter().map(|request| request.body));
        sent.contains("stalled-source").then_some(())
    });
    let pages = ["/sources", "/api/v1/sources", "/alerts"].map(|path| {
        served
            .process
            .wait_for(path, || Some(served.get("", path).text()).filter(|text| text.contains("503")))
    });
    for text in pages.into_iter().chain([sent, served.process.stderr()]) {
        assert!(text.contains("503") && !text.contains(PHONE), "{text}");
    }
}
