//! Files and standard input, read to their end.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use restante_testkit::Proxy;
use serde_json::{Value, json};

use super::service::Service;
use super::{gzip, numbered, outcomes};
use crate::support::{Desk, memory, peak_memory};

on_both!(a_bad_line_becomes_a_letter_that_says_where_it_stood);

fn a_bad_line_becomes_a_letter_that_says_where_it_stood(desk: &Desk) {
    let wrong = r#"{"n":"two","user":"ann","trace_id":"4bf9"}"#;
    desk.write("app.log", [b"{\"n\":1}\n{\"n\":\xff\n", wrong.as_bytes(), b"\n{\"n\":0}\n"].concat());
    desk.write("log.schema.json", r#"{"properties": {"n": {"type": "integer"}}}"#);
    let run = "app.log --name logs --schema log.schema.json --jq 'select(.n > 0)' --label user=value.user --to out.jsonl";
    assert_eq!(desk.pipe(run), [1, 1, 2]);
    assert_eq!(desk.text_of("out.jsonl"), numbered([1]));

    let letter = desk.one("letters consumer:logs stage:validate user:ann trace_id:4bf9");
    assert_eq!(letter["record"]["value"], wrong);
    assert_eq!(letter["failure"]["message"], r#".n: "two" is not of type "integer""#);
    assert_eq!(
        [&letter["failure"]["attempts"], &letter["processor"]["version"]],
        [&json!(1), &json!(env!("CARGO_PKG_VERSION"))]
    );
    let (path, host) = (desk.path("app.log").canonicalize().unwrap(), whoami::hostname().unwrap());
    let place = Value::from_iter(
        ["path", "line", "offset", "inode", "host"].map(|key| letter["origin"][key].clone()),
    );
    assert_eq!(place, json!([path, 3, 15, path.metadata().unwrap().ino(), host]));
    let id = desk.one("letters stage:parse")["id"].clone();
    assert_eq!(desk.output(&format!("show {id} --value")).stdout, b"{\"n\":\xff");

    assert_eq!(desk.pipe(run), [0, 0, 0]);
    desk.append("app.log", "{\"n\":2}");
    assert_eq!([desk.pipe(run), desk.pipe(run)], [[1, 0, 0], [0, 0, 0]]);
    assert_eq!(desk.text_of("out.jsonl"), numbered([1, 2]));
    assert_eq!(desk.pipe(&format!("{run} --from-start")), [2, 1, 2]);
    assert_eq!(desk.count(""), 2, "a line that is read again makes no second letter");
}

#[test]
fn standard_output_gets_only_records() {
    let desk = Desk::sqlite();
    let process = desk.spawn("run - --parse logfmt");
    ["at=warn", "no pair", "at=info"].into_iter().for_each(|line| process.send_line(line));
    process.close_stdin();
    assert!(process.wait().success());
    assert_eq!(process.stdout(), "{\"at\":\"warn\"}\n{\"at\":\"info\"}\n");
    for words in ["3 read, 2 delivered, 0 filtered, 1 dead", "1  parse      InvalidLogfmt: it has no pair"] {
        assert!(process.stderr().contains(words), "{words}");
    }
}

#[test]
fn a_reader_that_has_seen_enough_ends_the_run_with_no_letter() {
    let desk = Desk::sqlite();
    desk.write("app.log", numbered(0..50_000));
    let mut child = desk.command("run app.log").stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    drop(child.stdout.take());
    assert!(child.wait().unwrap().success());
    assert_eq!(desk.count(""), 0);
    assert!(desk.run("run app.log") == numbered(0..50_000), "what was not printed comes in the next run");
}

#[test]
fn a_file_gives_the_same_rows_however_it_was_saved() {
    let desk = Desk::sqlite();
    let clean = "id,item\n1,订单\n2,\"a\nb\"\n";
    let utf16: Vec<_> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let saved: [(Vec<u8>, &str); 10] = [
        (clean.into(), ""),
        (format!("\u{feff}{}", clean.replace('\n', "\r\n")).into(), ""),
        ("\nid;item\n\n1;订单\n;\n2;\"a\nb\"".into(), ""),
        (clean.replace(',', "\t").into(), ""),
        (clean.replace(',', ", ").into(), ""),
        (gzip(clean), ""),
        (b"id,item\n1,\xb6\xa9\xb5\xa5\n2,\"a\nb\"\n".into(), "--encoding gbk"),
        (utf16.clone(), "--encoding utf-16"),
        (utf16.clone(), "--encoding gbk"),
        (utf16, ""),
    ];
    for (index, (bytes, flags)) in saved.into_iter().enumerate() {
        desk.write(&format!("{index}.csv"), bytes);
        let rows = desk.run(&format!("run {index}.csv --parse csv {flags}"));
        assert_eq!(rows, "{\"id\":\"1\",\"item\":\"订单\"}\n{\"id\":\"2\",\"item\":\"a\\nb\"}\n", "{index}");
    }
    assert_eq!(desk.count(""), 0);
    desk.write("mac.csv", "id,item\r1,a");
    desk.fails(0, "run mac.csv --parse csv", "bare carriage return");
}

#[test]
fn a_broken_row_has_its_line_and_costs_no_other() {
    let desk = Desk::sqlite();
    desk.write("a.csv", "n,note\n1,\"x\ny\"\n2\n3,\"open\n4,z\n");
    desk.write("b.csv", "n,note\n5,z\n");
    assert_eq!(desk.pipe("*.csv --parse csv --jq '{n: .n | tonumber}' --to out.jsonl"), [3, 0, 2]);
    assert_eq!(desk.text_of("out.jsonl"), numbered([1, 4, 5]));
    assert_eq!(
        [
            desk.one("letters few")["origin"]["line"].clone(),
            desk.one("letters quote")["origin"]["line"].clone()
        ],
        [4, 5]
    );
    desk.append("b.csv", "6,z\n");
    desk.pipe("*.csv --parse csv --jq '{n: .n | tonumber}' --to out.jsonl");
    assert_eq!(desk.text_of("out.jsonl"), numbered([1, 4, 5, 6]), "the checkpoint keeps the header");
}

#[test]
fn a_line_past_the_limit_is_a_letter_with_its_place_and_length() {
    let desk = Desk::sqlite();
    desk.write("app.log", format!("\u{feff}{{\"n\":1}}\r\n{}\r\n{{\"n\":2}}\r\n", "x".repeat(3 << 20)));
    assert_eq!(desk.pipe("app.log --parse json --to out.jsonl"), [2, 0, 1]);
    assert_eq!(desk.text_of("out.jsonl"), numbered([1, 2]));
    let letter = desk.one("letters type:TooLong '3145728 bytes'");
    assert_eq!(
        json!([letter["incomplete"], letter["origin"]["line"], letter["origin"]["offset"]]),
        json!(["cut", 2, 12])
    );
    desk.fails(1, "replay state:open --to out.jsonl --yes", "holds only the beginning");
}

#[test]
fn memory_does_not_grow_with_the_file_or_with_a_line() {
    let desk = Desk::sqlite();
    let good = format!("{{\"message\":\"{}\"}}\n", "x".repeat(2000)).repeat(99);
    (0..750).for_each(|_| desk.append("app.log", &format!("{good}{{\"message\":\n")));
    // A hole, which reads as one line of NUL bytes.
    let log = fs::File::options().write(true).open(desk.path("app.log")).unwrap();
    log.set_len(400_000_000).unwrap();
    desk.append("app.log", "\n");
    let process = desk.spawn("--json run app.log --parse json --to /dev/null --follow");
    let is_last_stored = || desk.output("letters type:TooLong --json").stdout.starts_with(b"{");
    process.wait_for("the long line's letter", || is_last_stored().then_some(()));
    // Without the debug build's code, which can be 55 MB. The benchmark counts it all.
    let peak = peak_memory(process.id()).unwrap() - memory(process.id(), "RssFile:").unwrap();
    assert!(process.terminate().success());
    assert_eq!(outcomes(&process.stdout()), [750 * 99, 0, 751]);
    assert!(peak < 75_000_000, "{peak} bytes");
}

#[test]
fn a_file_that_cannot_be_read_is_a_letter_and_the_others_go_on() {
    let desk = Desk::sqlite();
    desk.write("a.log", numbered([1]));
    desk.write("b.log.gz", "not gzip at all");
    desk.write("c.log.gz", [gzip(numbered([2])), gzip(numbered([3]))].concat());
    fs::set_permissions(desk.path("a.log"), Permissions::from_mode(0o000)).unwrap();
    let run = || {
        // Root could read it all the same.
        let mut command = Command::new("setpriv");
        if fs::read(desk.path("a.log")).is_ok() {
            command.arg("--bounding-set=-dac_override,-dac_read_search");
        }
        let output = desk.command_under(command, "--json run *.log* --to out.jsonl").output().unwrap();
        outcomes(&String::from_utf8(output.stdout).unwrap())
    };
    assert_eq!([run(), run()], [[2, 0, 2], [0, 0, 0]]);
    assert_eq!(desk.one("letters file:*/a.log denied")["incomplete"], "pointer");
    assert_eq!(desk.count("file:*/b.log.gz type:Unreadable"), 1);

    fs::set_permissions(desk.path("a.log"), Permissions::from_mode(0o644)).unwrap();
    desk.write("b.log.gz", gzip(numbered([4])));
    assert_eq!(desk.pipe("*.log* --to out.jsonl"), [2, 0, 0]);
    assert_eq!(desk.text_of("out.jsonl"), numbered([2, 3, 1, 4]));
}

#[test]
fn what_cannot_work_is_refused_before_anything_is_read() {
    let desk = Desk::sqlite();
    desk.write("app.log", numbered([1]));
    for (code, arguments, saying) in [
        (2, "", "give a SOURCE"),
        (2, "app.log --parse yaml", "a parser is json"),
        (2, "app.log --to htp://host", "a sink is"),
        (2, "app.log --to 127.0.0.1:5044", "a sink is"),
        (2, "app.log --letters 127.0.0.1:7878", "a place for letters is"),
        (2, "app.log --to exec:no-such-program", "is missing or not executable"),
        (2, "app.log --schema none.json", "cannot use the schema none.json"),
        (2, "app.log --jq '.a |'", "jq: expected"),
        (2, "app.log --to kafka:logs", "no Kafka is named"),
        (2, "app.log - ", "files, or Kafka, or MQTT, or standard input"),
        (2, "listen:0.0.0.0:4318", "give a listen_token"),
        (2, "listen:127.0.0.1:0 --listen-token short", "at least 16 characters"),
        (2, "app.log --name ../up", "a pipeline's name has"),
        (2, "app.log --letters spool:spool", "a spool comes last"),
        (1, "ap.log", "no file matches ap.log"),
        (1, ".", "is a folder"),
        (1, "app.log --to app.log", "which it writes"),
    ] {
        desk.fails(code, &format!("run {arguments}"), saying);
    }
    desk.write("restante.toml", "[pipeline.logs]\nsource = 'app.log'\nparser = 'json'");
    desk.fails(2, "run", "line 3: unknown field `parser`");
}

#[test]
fn check_names_what_a_pipeline_lacks_and_sends_nothing() {
    let (desk, service) = (Desk::sqlite(), Service::start(|_| "405 Only POST".into()));
    let away = Proxy::to(service.address);
    away.cut();
    desk.write("app.log", numbered([1]));
    let pipelines = [
        format!("a = {{ source = 'app.log', to = '{}' }}", service.url()),
        format!("b = {{ source = 'app.log', to = 'http://{}' }}", away.address()),
        "c = { source = '*.gz', to = 'missing/out.jsonl' }".into(),
        "d = { source = 'app.log', schema = 'missing.json' }".into(),
    ];
    desk.write("restante.toml", format!("[pipeline]\n{}", pipelines.join("\n")));
    let (findings, _) = desk.exits(1, "check");
    for finding in [
        "ok       pipeline a:",
        "error    pipeline b: cannot reach",
        "error    pipeline c: the folder of missing/out.jsonl is missing",
        "warning  pipeline c: no file matches *.gz yet",
        "error    pipeline d: cannot use the schema",
    ] {
        assert!(findings.contains(finding), "{finding}:\n{findings}");
    }
    assert!(service.requests().iter().all(|request| request.line.starts_with("HEAD ")));
}

#[test]
fn a_csv_header_in_another_encoding_holds_back_its_file() {
    let desk = Desk::sqlite();
    desk.write("a.csv", b"Lager\r\n\r\nGr\xf6\xdfe;Preis\r\n4;5\r\n");
    let run = "a.csv --name stock --parse csv --to out.jsonl";
    assert_eq!((desk.pipe(run), desk.count("type:Unreadable windows-1252")), ([0, 0, 1], 1));
    assert_eq!(desk.pipe(&format!("{run} --encoding windows-1252")), [1, 0, 0]);
    assert_eq!(desk.text_of("out.jsonl"), "{\"Größe\":\"4\",\"Preis\":\"5\"}\n");
}

#[test]
fn a_configured_pipeline_is_not_used_up_by_a_look_and_its_labels_are_known() {
    let desk = Desk::sqlite();
    desk.write("app.log", numbered([1]));
    desk.write(
        "restante.toml",
        "[pipeline.p]\nsource = 'app.log'\nto = 'out.jsonl'\nlabels = { n = 'value.n' }",
    );
    desk.fails(2, "run --name p --to -", "leave out --name");
    assert_eq!((desk.pipe(""), desk.count("n:1")), ([1, 0, 0], 0));
}

#[test]
fn a_runs_summary_and_log_are_masked() {
    let desk = Desk::sqlite();
    desk.write("app.log", "{\"phone\":\"13800138000\"}\n");
    desk.write("restante.toml", "[[mask]]\nfrom = 'value.phone'");
    let (summary, log) = desk.exits(0, "run app.log --jq error(.phone) --to out.jsonl");
    assert!(summary.contains("[masked]") && log.contains("is dead-lettered"), "{summary}{log}");
    assert!(!(summary + &log).contains("13800138000"));
}

#[test]
fn an_array_goes_on_at_its_item_after_a_kill() {
    let (desk, lines) = (Desk::sqlite(), numbered(0..60_000));
    desk.write("all.json", format!("[{}]", lines.trim_end().replace('\n', ",")));
    desk.crash("pipeline.delivered:9", "run all.json --parse json --to out.jsonl");
    desk.pipe("all.json --parse json --to out.jsonl");
    desk.append("all.json", "\n[{\"n\":60000}]");
    assert_eq!(desk.pipe("all.json --parse json --to out.jsonl"), [1, 0, 0]);
    assert!(desk.text_of("out.jsonl") == numbered(0..60_001));
}

#[test]
fn no_part_of_a_containers_line_is_delivered_by_any_run() {
    let desk = Desk::sqlite();
    let write = |lines: &[&str]| {
        lines.iter().for_each(|line| desk.append("0.log", &format!("2026-12-25T20:26:06Z {line}\n")))
    };
    let is_down = Arc::new(AtomicBool::new(true));
    let down = Arc::clone(&is_down);
    let service = Service::start(move |request| {
        if request.body == r#""x""# && down.load(SeqCst) { "503 Away" } else { "200 OK" }.into()
    });
    let run = format!("0.log --parse cri --jq .message --to {}", service.url());
    write(&["stdout P a", "stderr F x", "stdout F b", "stdout P c"]);
    let stopped = desk.spawn(&format!("run {run}"));
    stopped.wait_for_output("(outage)");
    stopped.terminate();
    is_down.store(false, SeqCst);
    desk.pipe(&run);
    write(&["stdout F d", "stdout F e"]);
    assert_eq!(desk.pipe(&run), [1, 0, 1]);
    assert_eq!(service.taken(), "\"ab\"\n\"ab\"\n\"x\"\n\"e\"\n");
    assert_eq!(desk.by("type", ""), json!({"PartialLine": 2}));
}

#[test]
fn jq_knows_where_a_record_stood_also_in_a_replay() {
    let desk = Desk::sqlite();
    desk.write("app.log", "{\"n\":1}\n\n{\"n\":\"2\"}\n");
    desk.write(
        "restante.toml",
        "[pipeline.p]\nsource = 'app.log'\nto = 'out.jsonl'\njq = '[.n + 1, $file, $line, $host]'",
    );
    assert_eq!(desk.pipe(""), [1, 0, 1]);
    desk.run("replay state:open --fix '.n |= tonumber' --yes");
    let (path, host) = (desk.path("app.log").canonicalize().unwrap(), whoami::hostname().unwrap());
    assert_eq!(
        desk.text_of("out.jsonl"),
        format!("{}\n{}\n", json!([2, path, 1, host]), json!([3, path, 3, host]))
    );
}
