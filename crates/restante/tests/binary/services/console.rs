//! What the console says is true, in Chromium.

use std::net::TcpListener;
use std::process::Command;

use jiff::{SignedDuration, Timestamp};
use restante_testkit::{PrivateBroker, Process, Reply, WebServer, services};
use serde_json::json;

use super::browser::browse;
use crate::alerts::channel;
use crate::support::kafka::{Kafka, dead, dead_orders, order};
use crate::support::web::{PATIENT, Served, secret, token};
use crate::support::{Desk, ROOT, letter};

/// Takes the replays of `billing` with no Kafka. Those whose `n` is not a number bounce.
fn with_pipeline(desk: &Desk, more: &str) -> Served {
    desk.write("n.json", r#"{"properties": {"n": {"type": "integer"}}}"#);
    desk.write(
        "restante.toml",
        format!("{more}\n[pipeline.billing]\nsource = '*.log'\nschema = 'n.json'\nto = 'out.jsonl'{PATIENT}"),
    );
    desk.serve()
}

/// One Chromium for all of a test's pages.
struct Browser(Process);

impl Browser {
    fn launch() -> Self {
        Self(Process::spawn(Command::new("node").arg(format!("{ROOT}/tests/browser/shows.js"))))
    }

    /// Each page must come to show its text by itself, and pass the checks of every page.
    #[track_caller]
    fn shows(&self, served: &Served, pages: &[(&str, &str)]) {
        let shown = || self.0.stdout().matches("shown\n").count();
        for &(page, text) in pages {
            let before = shown();
            self.0.send_line(&json!([format!("{}{page}", served.url), text]).to_string());
            self.0.wait_for(text, || (shown() > before).then_some(()));
        }
    }

    /// Fails if a page has logged an error.
    #[track_caller]
    fn close(self) {
        self.0.close_stdin();
        assert!(self.0.wait().success());
    }
}

#[test]
fn every_number_says_what_it_counts() {
    let (desk, now) = (Desk::sqlite(), Timestamp::now());
    desk.import((0..2500).map(|offset| {
        let failed_at = now - SignedDuration::from_mins(24 * (2500 - offset));
        let labels = json!({"firmware": if offset < 1500 { "1.0" } else { "2.0" }, "shop": "eu"});
        letter(offset.cast_unsigned(), json!({"failure": {"failed_at": failed_at}, "labels": labels, "processor": {"host": format!("h{}", offset % 2)}}))
    }));
    let trace = String::from_iter((0..600).map(|line| format!("\tat com.shop.A.m{line}(A.java:1)\n")));
    let record = json!({"key": "a-key-".repeat(20), "headers": [{"name": "note", "value": "x".repeat(900) + "header-end"}]});
    desk.import([letter(0, json!({"consumer": "mail", "record": record, "failure": {"type": "a.Long", "trace": format!("a.Long: no stock\n{trace}trace-end")}}))]);
    desk.write("restante.toml", PATIENT);
    browse("finding.js", &[&desk.serve().url]);
    assert_eq!(desk.json("audit --action note").len(), 1);
}

#[test]
fn every_action_says_what_it_did_and_does_it_once() {
    let desk = Desk::sqlite();
    let value = |offset| json!({"note": "x".repeat(900), "n": format!("{offset}")}).to_string();
    desk.import((0..40).map(|offset| letter(offset, json!({"record": {"value": value(offset)}}))));
    browse("acting.js", &[&with_pipeline(&desk, "").url]);
    let counts =
        ["replay", "discard", "restore"].map(|action| desk.json(&format!("audit --action {action}")).len());
    assert_eq!(counts, [3, 1, 1]);
}

#[test]
fn no_role_is_offered_what_it_may_not_use() {
    let (desk, hook) = (Desk::sqlite(), WebServer::start(|_| Reply::new(200, "")));
    let fields = |offset, message: &str| json!({"record": {"value": r#"{"phone":"555-0100","n":1}"#}, "failure": {"type": message}, "labels": {"shop": if offset % 2 == 0 { "eu" } else { "us" }}});
    desk.import(
        (0..12)
            .map(|offset| letter(offset, fields(offset, if offset < 6 { "a.NoStock" } else { "a.NoCard" }))),
    );
    let tokens = [
        ("viewer", "viewer", ""),
        ("operator", "operator", ""),
        ("confined", "operator", "query = 'shop:eu'"),
        ("admin", "admin", ""),
    ];
    let served = with_pipeline(
        &desk,
        &format!(
            "mask = [{{ from = 'value.phone' }}]\n{}{}",
            channel(&hook),
            String::from_iter(tokens.map(|(name, role, more)| token(name, role, more)))
        ),
    );
    desk.run("replay offset:10..11 --yes");
    desk.run("discard offset:8..9 --reason noise --yes");
    let secrets = tokens.map(|(name, ..)| secret(name));
    browse("roles.js", &Vec::from_iter([&served.url].into_iter().chain(&secrets).map(String::as_str)));
}

#[test]
fn a_first_visit_says_what_to_do_next() {
    let (desk, browser) = (Desk::sqlite(), Browser::launch());
    browser.shows(&desk.serve(), &[("/", "restante serve --brokers HOST:PORT")]);

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    desk.write("app.log", "not json\n");
    let pipeline = "[pipeline.web]\nsource = 'app.log'\nparse = 'json'\nto = 'out.jsonl'";
    let cluster = format!("[cluster.main]\nbrokers = '{}'\n", silent.local_addr().unwrap());
    desk.write("restante.toml", &cluster);
    browser
        .shows(&desk.serve(), &[("/", "Nothing can be collected from main"), ("/sources", "main.*failing")]);
    desk.write("restante.toml", cluster + pipeline);
    let served = desk.serve();
    browser.shows(
        &served,
        &[("/", "Cluster main: .*Pipeline web: 1 record failed.*Collecting Failing 2 problems")],
    );
    // A kill could come before the checkpoint, and the next run would read the record again.
    served.process.terminate();
    // This run has had no record, so it cannot know that none passes.
    browser.shows(&desk.serve(), &[("/sources", "web .*idle")]);
    browser.close();
}

#[test]
fn an_outage_shows_on_its_sources_and_its_replay_and_a_deleted_topic_is_no_fault() {
    let (desk, mut broker) = (Desk::sqlite(), PrivateBroker::launch());
    let kafka = Kafka::at(broker.address(), &desk);
    kafka.configure(&desk, PATIENT);
    let ((orders, dlt), old) = (kafka.orders(1), kafka.topic("old-dlt", 1, &[]));
    kafka.send(&dlt, dead_orders(&orders, 0..500));
    let served = desk.serve();
    desk.wait_for_count(&served.process, "", 500);
    kafka.cluster.delete_topic(&old).unwrap();
    let browser = Browser::launch();
    browser.shows(&served, &[("/sources", "old-dlt.*deleted"), ("/", "Collecting Healthy 1 source running")]);

    let slow = json!({"q": "state:open", "rate": 1, "canary": 0, "as_stored": true, "accept": ["stale", "rewritten"]});
    let job = format!("/replays/{}", served.post("", "/api/v1/replays", slow).json()["id"].as_str().unwrap());
    browser.shows(&served, &[(&job, "running.*It waits for the outcome of")]);
    broker.stop();
    browser.shows(
        &served,
        &[
            (&job, "It is blocked"),
            ("/", "Collecting Failing"),
            ("/sources", "test .*failing.*orders-dlt.*failing"),
        ],
    );
    broker.start();
    browser
        .shows(&served, &[("/sources", "Its last error.*is over.*working"), (&job, "Replay \\w+ running")]);
    browser.close();
}

#[test]
fn an_alerts_link_leads_to_a_confirmed_recovery_in_four_clicks() {
    let (desk, hook) = (Desk::sqlite(), WebServer::start(|_| Reply::new(200, "")));
    let kafka = Kafka::new(&desk);
    let ((orders, dlt), receipts, group) =
        (kafka.orders(1), kafka.topic("receipts", 1, &[]), kafka.name("billing"));
    kafka.configure(
        &desk,
        &format!("receipts = '{receipts}'\n[alerts]\nevery = '1s'\n{}{PATIENT}", channel(&hook)),
    );
    let positions = kafka.send(&orders, (0..20).map(|number| order(number, "paid")));
    // The second group makes a risk, which takes a click.
    [&group, &kafka.name("email")].into_iter().for_each(|group| kafka.commit(group, &orders, 20));
    let mut consumer = Command::new(std::env::var("TEST_CONFLUENT_PYTHON").unwrap());
    let _consumer = Process::spawn(consumer.arg(format!("{ROOT}/tests/consumers/consumer.py")).args([
        &services().kafka,
        &orders,
        &group,
        &receipts,
    ]));
    let served = desk.serve();
    kafka.send(
        &dlt,
        (0..).zip(positions).map(|(number, position)| dead(order(number, "paid"), &orders, position, &group)),
    );
    desk.wait_for_count(&served.process, "", 20);
    let told = served.process.wait_for("an alert", || hook.take().pop()).json();
    browse("incident.js", &[told["alerts"][0]["url"].as_str().unwrap()]);
}
