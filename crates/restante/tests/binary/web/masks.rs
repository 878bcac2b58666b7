//! Personal data stays hidden wherever it is shown, and is whole where it is sent again.

use serde_json::json;

use super::{serve, text};
use crate::support::{Desk, letter};

const PHONE: &str = "13800138000";
const MAIL: &str = "buyer@example.com";
const RULES: &str = "[[mask]]\ntopic = 'orders'\nfrom = 'value.phone'\n[[mask]]\ntopic = 'orders'\nbuiltin = 'email'\n\
                     [[label]]\nname = 'phone'\nfrom = 'value.phone'\n[[label]]\nname = 'mail'\nfrom = 'value.mail'\n\
                     [[label]]\nname = 'buyer'\nfrom = 'key'";

on_both!(masked_text_shows_nowhere_and_exposing_it_is_an_audited_admin_action);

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
        format!("/letters?q={PHONE}"),
        "/api/v1/count?q=not:no-such-text".into(),
        "/api/v1/count?q=phone:138*".into(),
        format!("/api/v1/count?q=mail:{MAIL}"),
        format!("/api/v1/count?q=key:{PHONE}"),
        format!("/api/v1/count?q=buyer:{PHONE}"),
        "/api/v1/counts?by=phone".into(),
        "/api/v1/counts?by=key".into(),
        "/api/v1/counts?by=buyer".into(),
        "/replay?q=topic:orders&fix=.copy%3D.phone".into(),
    ];
    let exposures = || desk.json("audit --all").iter().filter(|entry| entry["action"] == "expose").count();
    for (before, path) in exposing.iter().enumerate() {
        served.get("operator", path).says(403, "needs the role admin");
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
        (desk.one(&format!("replays show {job}"))["failed"] == 1).then_some(())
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
