//! Each side of the limits in `docs/limits.md`, with a cap on memory.

use std::fs::File;
use std::process::Command;

use restante_testkit::Process;
use serde_json::json;

use crate::pipelines::outcomes;
use crate::support::web::Served;
use crate::support::{Desk, letter};

const MIB: usize = 1 << 20;
/// On all that a process may write to, resident or not, with its threads' stacks.
const MEMORY_CAP: usize = 512 * MIB;

impl Desk {
    fn capped(&self, arguments: &str) -> Process {
        let mut prlimit = Command::new("prlimit");
        prlimit.arg(format!("--data={MEMORY_CAP}"));
        Process::spawn(&mut self.command_under(prlimit, arguments))
    }

    #[track_caller]
    fn ends_capped(&self, code: i32, arguments: &str, saying: &str) -> String {
        let process = self.capped(arguments);
        assert_eq!(process.wait().code(), Some(code), "{saying}");
        assert!((process.stdout() + &process.stderr()).contains(saying), "{saying}");
        process.stdout()
    }

    /// A file of NUL bytes that takes no room.
    fn hole(&self, name: &str, bytes: usize) {
        File::create(self.path(name)).unwrap().set_len(bytes as u64).unwrap();
    }
}

fn nested(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}

on_both![a_query_is_answered_up_to_its_limits];

fn a_query_is_answered_up_to_its_limits(desk: &Desk) {
    desk.import([letter(0, json!({}))]);
    let keys = |count: usize| format!("key:{}", vec!["o*"; count].join(","));
    let long = |bytes: usize| format!("not:{}", "x".repeat(bytes - 4));
    for (within, past, saying) in [
        (long(16 << 10), long((16 << 10) + 1), "at most 16384 bytes"),
        ("stock ".repeat(64), "stock ".repeat(65), "at most 64 terms"),
        (keys(200), keys(201), "at most 200 values"),
    ] {
        desk.ends_capped(0, &format!("--json count {within}"), r#"{"count":1}"#);
        desk.ends_capped(2, &format!("count {past}"), saying);
    }
}

#[test]
fn a_record_past_a_pipelines_limits_is_a_letter_and_the_next_goes_on() {
    let desk = Desk::sqlite();
    desk.write("any.schema.json", "{}");
    let text = |bytes: usize| format!("\"{}\"", "x".repeat(bytes - 2));
    let trace = |lines: usize| format!("1{}", "\n at".repeat(lines - 1));
    for (name, flags, within, past, saying) in [
        ("size", "--parse json", text(MIB), text(MIB + 1), "1048577 bytes long"),
        ("lines", "--multiline ^1", trace(10_000), trace(10_001), "10000 lines"),
        ("jq", "--jq length", nested(128), nested(129), "deeper than 128"),
        ("jq-far", "--jq length", nested(1), nested(MIB / 2), "deeper than 128"),
        ("schema", "--schema any.schema.json", nested(127), nested(128), "recursion limit"),
        ("schema-far", "--schema any.schema.json", nested(1), nested(MIB / 2), "recursion limit"),
    ] {
        desk.write(name, format!("{past}\n{within}\n"));
        let summary =
            desk.ends_capped(0, &format!("--json run {name} --name {name} {flags} --to /dev/null"), name);
        assert_eq!(outcomes(&summary), [1, 0, 1], "{name}");
        assert_eq!(desk.one(&format!("letters consumer:{name} '{saying}'"))["origin"]["line"], 1);
    }
}

#[test]
fn a_letter_file_loses_only_the_line_that_is_past_a_limit() {
    let desk = Desk::sqlite();
    desk.hole("letters.jsonl", 128 * MIB + 1);
    let deep = format!(r#"{{"record":{{"value":{{"base64":{}}}}},"failure":{{"message":""}}}}"#, nested(MIB));
    desk.append("letters.jsonl", &format!("\n{deep}\n{}\n", letter(0, json!({}))));
    desk.ends_capped(1, "import letters.jsonl", "line 1: it is longer than 128 MiB");
    assert_eq!(desk.count(""), 1);
}

#[test]
fn a_chain_of_any_length_keeps_its_root_and_its_whole_trace() {
    let desk = Desk::sqlite();
    let links =
        String::from_iter((0..50_000).map(|n| format!("Caused by: a.Middle: {n}\n\tat a.B.c(B.java:1)\n")));
    let trace = format!("a.Outer: no stock\n{links}Caused by: a.Root: gone");
    desk.write("letters.jsonl", letter(0, json!({"failure": {"trace": trace}})).to_string());
    desk.ends_capped(0, "--json import letters.jsonl", r#""new":1"#);
    let failure = desk.one("export")["failure"].take();
    assert_eq!((&failure["type"], failure["chain"].as_array().unwrap().len()), (&json!("a.Root"), 32));
    assert!(failure["trace"] == trace);
}

#[test]
fn a_fix_past_its_limits_fails_on_that_letter_only() {
    let desk = Desk::sqlite();
    let valued = |offset, depth| letter(offset, json!({"record": {"value": nested(depth)}}));
    desk.import([valued(0, 128), valued(1, 129)]);
    let preview =
        desk.ends_capped(0, "--json replay state:open --to ./out --fix length --dry-run", "deeper than 128");
    assert!(preview.contains(r#""changed":1,"#), "{preview}");
    let endless = format!("head -c {} /dev/zero", 64 * MIB);
    let replay = format!("replay offset:0 --to - --fix-exec '{endless}' --yes");
    desk.ends_capped(1, &replay, "it printed 64 MiB or more");
    assert_eq!(desk.count("state:open"), 2);
}

#[test]
fn a_file_of_settings_past_its_limit_is_refused_by_name() {
    let desk = Desk::sqlite();
    desk.hole("order.avsc", 4 * MIB + 1);
    desk.write("restante.toml", "[[schema]]\ntopic = 'orders'\nfile = 'order.avsc'");
    desk.ends_capped(2, "check", "order.avsc: it is larger than 4 MiB");
    desk.hole("devices.csv", 64 * MIB + 1);
    desk.write("reports.jsonl", "");
    desk.write("restante.toml", desk.telemetry("devices", "reports.jsonl", "registry = 'devices.csv'"));
    desk.ends_capped(1, "run", "devices.csv is larger than 64 MiB");
}

#[test]
fn the_server_refuses_what_is_past_its_limits_and_goes_on() {
    let desk = Desk::sqlite();
    desk.import([letter(0, json!({}))]);
    let (served, cause) = (Served::of(desk.capped("serve")).ready(), desk.one("causes")["id"].take());
    let note = |length: usize| {
        let path = format!("/api/v1/causes/{}/notes", cause.as_str().unwrap());
        served.post("", &path, json!({"text": "订".repeat(length)}))
    };
    note(4000).json();
    note(4001).says(400, "4000 characters");
    served.get("", "/api/v1/letters?limit=1000").json();
    served.get("", "/api/v1/letters?limit=1001").says(400, "from 1 to 1000");

    let padded = |json: String, bytes: usize| " ".repeat(bytes - json.len()) + &json;
    for (path, json, limit) in [
        ("/api/v1/discard/preview", json!({"q": "state:open"}), 4 * MIB),
        ("/api/v1/letters", letter(1, json!({})), 32 * MIB),
    ] {
        served.post("", path, padded(json.to_string(), limit)).json();
        assert_eq!(served.announce(path, limit + 1), "HTTP/1.1 413 Payload Too Large");
    }
    let least = r#"{"record":{"value":""},"failure":{"message":""}}"#;
    served.post("", "/api/v1/letters", least.repeat(50_001)).says(400, "at most 50000 letters");
    let chained = |links: usize| {
        letter(
            2,
            json!({"failure": {"chain": Vec::from_iter((0..links).map(|n| json!({"message": format!("e{n}")})))}}),
        )
    };
    served.post("", "/api/v1/letters", chained(1001)).says(400, "more than 1000 errors");
    served.post("", "/api/v1/letters", chained(1000)).json();
    let chain = desk.one("export offset:2")["failure"]["chain"].take();
    let messages =
        Vec::from_iter(chain.as_array().unwrap().iter().map(|link| link["message"].as_str().unwrap()));
    assert!(messages.len() == 32 && messages.join("\n").lines().eq((0..1000).map(|n| format!("e{n}"))));
    served.post("", "/api/v1/replays", format!(r#"{{"q":{}}}"#, nested(128))).says(400, "recursion limit");
    assert_eq!(desk.count(""), 3);
}
