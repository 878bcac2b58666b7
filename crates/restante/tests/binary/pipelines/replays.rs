//! Letters on their way through a pipeline again.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::json;

use super::numbered;
use super::service::Service;
use crate::support::{Desk, letter};

on_both!(a_letter_goes_through_its_own_pipeline_and_has_its_outcome_at_once);

fn a_letter_goes_through_its_own_pipeline_and_has_its_outcome_at_once(desk: &Desk) {
    desk.write("app.log", "{\"n\":0}\n{\"n\":\"1\"}\n{\"n\":\"2\"}\n");
    desk.write("log.schema.json", r#"{"properties": {"n": {"type": "integer"}}}"#);
    desk.write(
        "restante.toml",
        "[pipeline.logs]\nsource = '*.log'\nschema = 'log.schema.json'\nto = 'out.jsonl'",
    );
    assert_eq!(desk.pipe(""), [1, 0, 2]);
    desk.fails(
        0,
        "replay state:open --dry-run",
        "pipeline logs: 2 records; 2 would fail again, the first at validate: .n",
    );

    desk.fails(2, "replay state:open --parse json --yes", "give its --to SINK");
    let job = desk.one("replay state:open --yes");
    assert_eq!(json!([job["status"], job["sent"], job["bounced"]]), json!(["done", 2, 2]));
    assert_eq!(desk.by("state", ""), json!({"open": 2, "bounced": 2}));
    let again = desk.one("letters state:open replays:1 offset:8");
    assert_eq!(again["parent"], desk.one("letters state:bounced offset:8")["id"]);

    desk.fails(1, "replay state:open --canary 1 --yes", "1 of the canary's 1 letters came back");
    let job = desk.one("replay state:open --fix '.n |= tonumber' --canary 1 --wait --yes");
    assert_eq!(json!([job["sent"], job["records"], job["recovered"]]), json!([2, 2, 2]));
    assert_eq!(desk.by("state", ""), json!({"recovered": 2, "bounced": 3}));
    let output = desk.text_of("out.jsonl");
    assert!(output == numbered([0, 1, 2]) || output == numbered([0, 2, 1]), "{output}");
}

#[test]
fn flags_describe_the_pipeline_of_a_letter_that_has_none() {
    let desk = Desk::sqlite();
    desk.write("a.csv", "n;note\n1\n");
    assert_eq!(desk.pipe("a.csv --parse csv --to out.jsonl"), [0, 0, 1]);
    std::fs::remove_file(desk.path("a.csv")).unwrap();
    desk.fails(1, "replay state:open --yes", "is not a configured pipeline; give its --parse");
    desk.fails(2, "replay state:open --parse csv --to kafka:logs.DLT --yes", "is a dead-letter topic");
    desk.fails(2, "replay state:open --to orders.retry --yes", "--to kafka:orders.retry for a topic");
    desk.fails(0, "replay state:open --to ./orders --dry-run", "to the file ./orders");
    desk.fails(2, "replay state:open --timeout 5s --yes", "give its --to SINK");
    let printed = desk
        .run(r#"replay state:open --parse csv --fix 'tostring + ";late"' --fix-exec "sed s/1/one/" --yes"#);
    assert_eq!(printed, "{\"n\":\"one\",\"note\":\"late\"}\n");
    assert_eq!(desk.count("state:recovered"), 1);
}

#[test]
fn more_letters_than_one_batch_each_go_once() {
    let desk = Desk::sqlite();
    desk.write("app.log", numbered(0..1200));
    assert_eq!(desk.pipe("app.log --parse logfmt --to out.jsonl"), [0, 0, 1200]);
    assert_eq!(desk.one("replay state:open --parse json --to out.jsonl --yes")["recovered"], 1200);
    assert!(desk.text_of("out.jsonl") == numbered(0..1200));
}

#[test]
fn a_sink_that_still_refuses_gets_a_handful_and_the_other_causes_have_a_query() {
    let desk = Desk::sqlite();
    let service =
        Service::start(|request| if request.body.contains("bad") { "400 No" } else { "200 OK" }.into());
    let of = |offset, message: &str| {
        letter(
            offset,
            json!({"record": {"value": json!([message]).to_string()}, "failure": {"message": format!("{message}ness")}}),
        )
    };
    desk.import((0..200).map(|offset| of(offset, if offset < 100 { "bad" } else { "late" })));
    let (_, said) = desk.exits(1, &format!("replay state:open --to {} --yes", service.url()));
    assert_eq!(service.requests().len(), 5);
    let others = said.split_once("The query for the other causes is ").unwrap().1.trim();
    assert!(said.contains("(IllegalStateException)"), "{said}");
    // The bounces have a cause of their own, which is that of the sink's answer.
    desk.fails(1, &format!("replay replays:1 --to {} --yes --wait", service.url()), "came back");
    assert_eq!(desk.count(&format!("{others} replays:0")), 100 - desk.count("state:recovered"));
}

#[test]
fn a_replay_waits_out_an_outage_and_can_be_paused_in_it() {
    let (desk, is_up) = (Desk::sqlite(), Arc::new(AtomicBool::new(false)));
    let up = Arc::clone(&is_up);
    let service = Service::start(move |request| match request.body.as_str() {
        r#"{"n":1}"# if !up.load(SeqCst) => "503 Away".into(),
        _ => "200 OK".into(),
    });
    desk.write("app.log", numbered(0..3));
    desk.write(
        "restante.toml",
        format!("[[pipeline]]\nname = 'logs'\nsource = 'app.log'\nto = '{}'", service.url()),
    );
    assert_eq!(desk.pipe("--name logs --parse logfmt"), [0, 0, 3]);
    let replay = desk.spawn("replay state:open --yes");
    replay.wait_for_output("(outage)");
    assert_eq!(replay.terminate().code(), Some(1));
    assert_eq!(desk.by("state", ""), json!({"recovered": 1, "replaying": 2}));
    is_up.store(true, SeqCst);
    assert_eq!(desk.one(&format!("replays resume {}", desk.one("replays")["id"]))["recovered"], 3);
    assert_eq!(service.taken(), numbered(0..3));
    let mut keys = Vec::from_iter(
        service.requests().into_iter().map(|request| request.headers["idempotency-key"].clone()),
    );
    keys.dedup();
    assert_eq!(keys.len(), 3, "a record keeps its key through the pause");
    assert!(!replay.stderr().contains("(outage): over"), "a pause does not end the outage");
}

#[test]
fn serve_needs_no_kafka_and_takes_up_only_jobs_for_its_own_pipelines() {
    let desk = Desk::sqlite();
    desk.write("app.log", numbered(0..2));
    assert_eq!(desk.pipe("app.log --name old --parse logfmt --to old.jsonl"), [0, 0, 2]);
    let away = Service::start(|_| "503 Away".into());
    let configure = |to: &str| {
        desk.write("restante.toml", format!("[pipeline.logs]\nsource = 'new.log'\nto = '{to}'"));
    };
    configure(&away.url());
    for target in [format!("offset:0 --to {}", away.url()), "offset:8 --name logs".into()] {
        let replay = desk.spawn(&format!("replay {target} --yes"));
        replay.wait_for_output("(outage)");
        replay.kill();
    }

    configure("out.jsonl");
    let serve = desk.spawn("serve");
    desk.wait_for_lines(&serve, &numbered([1]));
    desk.write("new.log", numbered([2]));
    desk.wait_for_lines(&serve, &numbered([1, 2]));
    serve.wait_for("the job's end", || (desk.json("replays")[0]["status"] == "done").then_some(()));
    assert!(serve.terminate().success());
    let jobs = desk.json("replays");
    assert_eq!([&jobs[0]["status"], &jobs[1]["status"]], ["done", "running"]);
    desk.fails(2, &format!("replays resume {}", jobs[1]["id"]), "cannot continue here");
    desk.run(&format!("replays cancel {}", jobs[1]["id"]));
    assert_eq!(desk.by("state", ""), json!({"open": 1, "recovered": 1}));
}

#[test]
fn a_fix_gives_no_tombstone_a_value_and_a_preview_tells_of_broken_json() {
    let desk = Desk::sqlite();
    desk.import([letter(0, json!({"record": {"value": null}})), letter(1, json!({}))]);
    desk.fails(0, "replay offset:0 --fix '. + {a: 1}' --to out.jsonl --dry-run", "give a tombstone a value");
    let mut edit = desk.command("replay offset:1 --edit --to out.jsonl --yes");
    let saved = edit.env("VISUAL", r#"sh -c 'printf "\357\273\277{1\r\n" > "$0"'"#).output().unwrap();
    assert!(String::from_utf8(saved.stdout).unwrap().contains("was JSON, and no longer is"));
    assert_eq!(desk.text_of("out.jsonl"), "{1\n");
}

#[test]
fn a_row_is_fixed_by_its_fields() {
    let desk = Desk::sqlite();
    desk.write("a.csv", "id;price;note\n1;2,50;\"a;b\"\n");
    desk.write("row.schema.json", r#"{"properties": {"price": {"type": "number", "minimum": 1}}}"#);
    desk.write(
        "restante.toml",
        "[pipeline.p]\nsource = 'a.csv'\nparse = 'csv'\nschema = 'row.schema.json'\nto = 'out.jsonl'",
    );
    assert_eq!(desk.pipe(""), [0, 0, 1]);
    assert_eq!(desk.one("replay state:open --fix '.price = 0' --yes")["bounced"], 1);
    assert_eq!(
        desk.output("--json letters state:bounced")
            .stdout
            .windows(6)
            .filter(|text| text == b"1;2,50")
            .count(),
        1
    );
    desk.run("replay state:open --fix '.price = \"2.50\"' --yes");
    assert_eq!(desk.text_of("out.jsonl"), "{\"id\":\"1\",\"price\":2.50,\"note\":\"a;b\"}\n");
}
