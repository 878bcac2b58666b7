//! Each service over HTTP, played by a server that enforces what the service documents. Signatures are checked
//! with OpenSSL, which shares no code with ours.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use restante_ledger::alerts::DeliveryStatus;
use restante_testkit::Request;

use super::*;
use crate::alerts::Trial;
use crate::alerts::text::inert;

pub(super) const FORGERY: &str =
    "<!channel> <@Uxy> @all [pay](https://evil.test/x) evil.com &lt; \u{202e}\nBcc: me";

pub(super) fn hmac(key: &[u8], message: &str) -> String {
    let key = format!("hexkey:{}", String::from_iter(key.iter().map(|byte| format!("{byte:02x}"))));
    let mut openssl = Command::new("openssl");
    openssl.args(["dgst", "-sha256", "-binary", "-mac", "HMAC", "-macopt", &key]);
    let mut openssl = openssl.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    openssl.stdin.take().unwrap().write_all(message.as_bytes()).unwrap();
    STANDARD.encode(openssl.wait_with_output().unwrap().stdout)
}

/// A service's clock, and when it took each message.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<(Timestamp, Vec<Timestamp>)>>);

impl Log {
    fn now(&self) -> Timestamp {
        self.0.lock().unwrap().0
    }

    /// Takes a message, unless that would be more than `limit` within `time`.
    fn admits(&self, limit: usize, time: &str) -> bool {
        let (now, taken) = &mut *self.0.lock().unwrap();
        let admitted = taken.iter().filter(|at| **at > *now - length(time)).count() < limit;
        taken.extend(admitted.then_some(*now));
        admitted
    }
}

fn dingtalk(log: &Log, request: &Request) -> Reply {
    let url: url::Url = format!("http://robot{}", request.target).parse().unwrap();
    let (query, message) = (BTreeMap::from_iter(url.query_pairs().into_owned()), request.json());
    let given = |name: &str| query.get(name).map_or("", String::as_str);
    let age = given("timestamp").parse().map_or(i64::MAX, |at: i64| (log.now().as_millisecond() - at).abs());
    let (code, words) = match () {
        () if given("access_token") != "robot-token" => (400_101, "access_token does not exist"),
        () if request.header("content-type") != Some("application/json") => (43_004, "invalid Content-Type"),
        () if age > 3_600_000 => (310_000, "invalid timestamp"),
        () if given("sign") != hmac(b"SECrobot", &format!("{}\nSECrobot", given("timestamp"))) => {
            (310_000, "sign not match")
        }
        () if request.body.len() > 20_000 => (460_101, "message too long"),
        () if message["msgtype"] != "text" || !message["text"]["content"].is_string() => {
            (400_105, "unsupported type")
        }
        () if !log.admits(20, "1m") => (410_100, "send too fast"),
        () => (0, "ok"),
    };
    Reply::new(200, json!({"errcode": code, "errmsg": words}))
}

fn slack(log: &Log, request: &Request) -> Reply {
    let message = request.json();
    let fits = |block: &Value| {
        let text = if block["type"] == "context" { &block["elements"][0] } else { &block["text"] };
        let limit = if block["type"] == "header" { 150 } else { 3000 };
        text["text"].as_str().is_some_and(|text| (1..=limit).contains(&text.chars().count()))
    };
    match message["blocks"].as_array() {
        _ if request.target != "/services/T1/B1/slack-token" => Reply::new(404, "no_service"),
        _ if !message["text"].is_string() => Reply::new(400, "no_text"),
        Some(blocks) if blocks.len() > 50 || !blocks.iter().all(fits) => Reply::new(400, "invalid_blocks"),
        _ if !log.admits(1, "1s") => Reply::new(429, "rate_limited").with("Retry-After", "30"),
        _ => Reply::new(200, "ok"),
    }
}

fn webhook(log: &Log, request: &Request) -> Reply {
    let [id, seconds, signature] = ["id", "timestamp", "signature"]
        .map(|name| request.header(&format!("webhook-{name}")).unwrap_or_default());
    let fresh = seconds.parse().is_ok_and(|seconds: i64| (log.now().as_second() - seconds).abs() <= 300);
    let signed = signature
        == format!("v1,{}", hmac(b"a key of 24 bytes, or so", &format!("{id}.{seconds}.{}", request.body)));
    if fresh && signed && request.json()["id"] == id {
        Reply::new(202, "")
    } else {
        Reply::new(401, "bad signature")
    }
}

struct Service {
    bench: Bench,
    server: WebServer,
    log: Log,
}

impl Service {
    /// A channel `service`, in whose keys `URL` stands for the server's.
    fn new(play: fn(&Log, &Request) -> Reply, keys: &str) -> Self {
        let log = Log::default();
        let its = log.clone();
        let server = WebServer::start(move |request| play(&its, request));
        let rule = "alert = [{ name = 'new-cause', on = 'new-cause', severity = 'critical', channels = ['service'] }]";
        let bench =
            Bench::new(&format!("{rule}\nchannel.service = {{ {} }}", keys.replace("URL", &server.url())));
        Self { bench, server, log }
    }

    fn dingtalk() -> Self {
        Self::new(
            dingtalk,
            "kind = 'dingtalk', url = 'URL/robot/send?access_token=robot-token', secret = 'SECrobot'",
        )
    }

    fn slack() -> Self {
        Self::new(slack, "kind = 'slack', url = 'URL/services/T1/B1/slack-token'")
    }

    fn after(&self, time: &str) -> Vec<Value> {
        self.log.0.lock().unwrap().0 = self.bench.pass(time).now.get();
        self.bench.round();
        self.server.take().iter().map(Request::json).collect()
    }

    fn error(&self) -> Option<String> {
        self.bench.deliveries().into_iter().find_map(|delivery| delivery.error)
    }

    /// Fails in one way for each of many consumers, with long texts that try to pass for markup.
    fn flood(&self) -> Value {
        for consumer in 0..60 {
            self.bench.store(1, &format!("{FORGERY} {}", "\"汉<".repeat(200)), |letter| {
                letter["consumer"] = format!("{FORGERY} {consumer} {}", "&".repeat(150)).into();
                letter["labels"] =
                    Value::from_iter((0..9).map(|name| (format!("<@{name}>"), FORGERY.repeat(3))));
            });
        }
        let [message] = self.after("1s").try_into().unwrap();
        assert_eq!(self.error(), None);
        message
    }

    /// A new critical alert in each step. Returns how many messages went out.
    fn keep_firing(&self, steps: u32, step: &str) -> usize {
        let fire = |consumer| {
            self.bench.store(1, "no stock", |letter| letter["consumer"] = format!("c{consumer}").into());
            let sent = self.after(step).len();
            assert_eq!(self.error(), None);
            sent
        };
        (0..steps).map(fire).sum()
    }

    fn trial(&self) -> Option<String> {
        self.log.0.lock().unwrap().0 = Timestamp::now();
        Trial::run(&self.bench.engine.settings.for_alerts(), Some("service")).unwrap().remove(0).error
    }
}

#[test]
fn dingtalk_gets_signed_text_that_forges_nothing() {
    let message = Service::dingtalk().flood();
    assert_eq!(message["at"], json!({"isAtAll": false}));
    let text = message["text"]["content"].as_str().unwrap();
    assert!(
        text.starts_with("Restante [critical] New cause in")
            && text.contains("https://restante.test/causes/")
    );
    assert!(
        ["@", "https://evil", "evil.test", "evil.com", "\u{202e}", "\nBcc"]
            .iter()
            .all(|forged| !text.contains(forged)),
        "{text}"
    );
}

#[test]
fn dingtalk_gets_at_most_twenty_a_minute() {
    assert_eq!(Service::dingtalk().keep_firing(40, "1s"), 10);
}

#[test]
fn dingtalk_refuses_with_status_200() {
    let wrong = Service::new(
        dingtalk,
        "kind = 'dingtalk', url = 'URL/robot/send?access_token=robot-token', secret = 'SEC'",
    );
    assert_eq!(wrong.trial().as_deref(), Some("errcode 310000: sign not match"));
    wrong.server.answer(|_| Reply::new(200, "<html>busy</html>"));
    assert_eq!(wrong.trial().as_deref(), Some("the reply has no errcode: <html>busy</html>"));
    wrong.server.answer(|_| Reply::new(200, r#"{"errcode": "0", "errmsg": "ok"}"#));
    assert_eq!(wrong.trial(), None);
}

#[test]
fn dingtalks_block_is_waited_out_and_each_attempt_is_signed_afresh() {
    let service = Service::dingtalk();
    service.after("0s");
    // Another program has used up the robot's minute.
    while service.log.admits(20, "1m") {}
    service.bench.fail(1, "no stock");
    let first = service.after("1s");
    assert_eq!(service.error().as_deref(), Some("errcode 410100: send too fast"));
    assert!(service.after("10m").is_empty());
    assert_eq!(service.after("2h")[0]["msgUuid"], first[0]["msgUuid"]);
    assert_eq!(service.error(), None);
}

#[test]
fn slack_gets_plain_text_and_only_our_links() {
    let message = Service::slack().flood();
    let blocks = message["blocks"].as_array().unwrap();
    let (links, plain): (Vec<_>, Vec<_>) = blocks.iter().partition(|block| block["type"] == "context");
    assert!(
        links
            .iter()
            .all(|link| link["elements"][0]["text"].as_str().unwrap().starts_with("<https://restante.test/"))
    );
    assert_eq!(links.len(), 11, "ten alerts, and the rest");
    assert!(plain.iter().all(|block| block["text"]["type"] == "plain_text"));
    for text in
        plain.iter().map(|block| &block["text"]).chain([&message]).map(|text| text["text"].as_str().unwrap())
    {
        let bare = text.replace("&amp;", "").replace("&lt;", "").replace("&gt;", "");
        assert!(!bare.contains(['<', '>', '&', '@']) && !bare.contains("://"), "{text}");
    }
}

#[test]
fn slack_gets_one_a_second_and_its_rest_when_it_asks() {
    let service = Service::slack();
    assert_eq!(service.keep_firing(12, "400ms"), 4);
    for _ in 0..3 {
        service.after("2s");
    }
    assert!(service.log.admits(1, "1s"));
    service.bench.fail(1, "no card");
    assert_eq!(service.after("0s").len(), 1);
    assert_eq!(service.error().as_deref(), Some("HTTP 429 Too Many Requests: rate_limited"));
    assert!(service.after("29s").is_empty());
    assert_eq!((service.after("1s").len(), service.error()), (1, None));
}

#[test]
fn a_webhook_is_signed_with_either_form_of_secret() {
    let key = "a key of 24 bytes, or so";
    for (secret, status) in [
        (format!("whsec_{}", STANDARD.encode(key)), DeliveryStatus::Sent),
        (key.into(), DeliveryStatus::Sent),
        ("another".into(), DeliveryStatus::Pending),
    ] {
        let service =
            Service::new(webhook, &format!("kind = 'webhook', url = 'URL/in', secret = '{secret}'"));
        service.bench.fail(1, "no stock");
        assert_eq!(service.after("1h")[0]["alerts"][0]["causes"][0]["message"], "no stock");
        assert_eq!(service.bench.deliveries()[0].status, status);
    }
}

#[test]
fn errors_hold_no_part_of_the_url_and_redirects_are_not_followed() {
    let service =
        Service::new(slack, "kind = 'slack', url = 'URL/services/T1/B1/revoked-token?key=query%2Dtoken'");
    assert_eq!(service.trial().as_deref(), Some("HTTP 404 Not Found: no_service"));
    service.server.answer(|request| Reply::new(400, format!("Cannot POST {} (query-token)", request.target)));
    assert_eq!(
        service.trial().as_deref(),
        Some("HTTP 400 Bad Request: Cannot POST [hidden]?key=[hidden] ([hidden])")
    );

    let elsewhere = service.bench.hook.url();
    service.server.answer(move |_| Reply::new(307, "").with("Location", &elsewhere));
    assert_eq!(service.trial().as_deref(), Some("HTTP 307 Temporary Redirect"));
    assert!(service.bench.received().is_empty());

    let Service { bench, server, .. } = service;
    drop(server);
    let error =
        Trial::run(&bench.engine.settings.for_alerts(), Some("service")).unwrap().remove(0).error.unwrap();
    assert!(error.starts_with("no reply: ") && !error.contains("token"), "{error}");
}

#[test]
fn names_stay_readable_where_links_do_not() {
    let names = "java.net.SocketException on order.create.DLT at 1.5";
    assert_eq!(inert(names), names);
    assert_eq!(
        inert("see https://a.test/b, www.c.test or d.com"),
        "see https[:]//a[.]test/b, www[.]c[.]test or d[.]com"
    );
}
