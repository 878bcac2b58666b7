//! A JSON log with 1% bad lines, whose good lines go to a file.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

use restante_testkit::{unique, wait_until};

use crate::measure::{Run, beside, whole};
use crate::support::Desk;
use crate::table::Table;
use crate::{Options, Side};

const MEMORY_LIMIT_MB: u64 = 100;
/// A listener also holds the bodies of its requests.
const LISTENER_LIMIT_MB: u64 = 200;
const SCHEMA: &str = r#"{"required": ["time", "level"],
    "properties": {"level": {"enum": ["info", "warn"]}, "status": {"type": "integer"}}}"#;

/// Returns the number of lines, of which every hundredth is cut short.
fn write_log(desk: &Desk, bytes: u64) -> u64 {
    let mut log = BufWriter::new(File::create(desk.path("app.log")).unwrap());
    let (mut random, mut lines, mut written) = (fastrand::Rng::with_seed(1), 0, 0);
    while written < bytes {
        lines += 1;
        let mut line = format!(
            r#"{{"time":"2026-12-25T20:26:06.{:03}Z","level":"info","service":"checkout","host":"web-{}","trace_id":"{:032x}","user":{{"id":{},"plan":"team"}},"path":"/api/orders/{lines}","status":200,"ms":{:.2},"message":"the request was handled and its order stored"}}"#,
            lines % 1000,
            random.u8(..40),
            random.u128(..),
            random.u32(..),
            random.f64() * 100.0,
        );
        if lines % 100 == 0 {
            line.truncate(random.usize(10..line.len()));
        }
        writeln!(log, "{line}").unwrap();
        written += line.len() as u64 + 1;
    }
    log.into_inner().unwrap().sync_all().unwrap();
    lines
}

/// On one line. Returns the number of items.
fn write_array(desk: &Desk) -> u64 {
    let (mut array, mut items) = (BufWriter::new(File::create(desk.path("all.json")).unwrap()), 0);
    for (number, line) in (1..).zip(BufReader::new(File::open(desk.path("app.log")).unwrap()).lines()) {
        if number % 100 != 0 {
            write!(array, "{}{}", if items == 0 { "[" } else { "," }, line.unwrap()).unwrap();
            items += 1;
        }
    }
    array.write_all(b"]").unwrap();
    array.into_inner().unwrap().sync_all().unwrap();
    items
}

/// Posts the log from four connections, and then stops the pipeline.
fn posted(desk: &Desk, lines: u64) -> Run {
    let (address, name) = (TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap(), unique("bench"));
    let log = Mutex::new(BufReader::new(File::open(desk.path("app.log")).unwrap()));
    let next_body = || {
        let (mut log, mut body) = (log.lock().unwrap(), Vec::with_capacity(1_100_000));
        log.by_ref().take(1_000_000).read_to_end(&mut body).unwrap();
        log.read_until(b'\n', &mut body).unwrap();
        Some(body).filter(|body| !body.is_empty())
    };
    let post_all = || {
        let client = reqwest::blocking::Client::builder().no_proxy().build().unwrap();
        while let Some(body) = next_body() {
            assert_eq!(client.post(format!("http://{address}")).body(body).send().unwrap().status(), 200);
        }
    };
    let (run, printed) = beside(
        &mut desk.command(&format!("run listen:{address} --name {name} --parse json")),
        lines,
        |process| {
            wait_until("the listener", || TcpStream::connect(address).ok());
            std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(post_all))));
            assert!(Command::new("kill").arg(process.to_string()).status().unwrap().success());
        },
    );
    assert_eq!(BufReader::new(printed).split(b'\n').count() as u64, lines - lines / 100);
    assert_eq!(desk.count(&format!("consumer:{name}")), lines / 100);
    run
}

pub(crate) fn run(options: &Options) {
    let (desk, megabytes) = (Desk::sqlite(), options.size(1000));
    let (lines, log) = (write_log(&desk, megabytes * 1_000_000), desk.path("app.log"));
    desk.write("log.schema.json", SCHEMA);
    let filter = |command: &mut Command| {
        let (run, printed) = whole(command, lines);
        assert_eq!(BufReader::new(printed).split(b'\n').count() as u64, lines - lines / 100);
        run
    };
    let ours = |flags: &str| {
        let name = unique("bench");
        let run = filter(&mut desk.command(&format!("run app.log --name {name} {flags}")));
        assert_eq!(desk.count(&format!("consumer:{name}")), lines / 100);
        run
    };
    let python = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/bench/lines.py");
    Table::new(options, format!("A log of {megabytes} MB, {lines} lines"))
        .ours("run --parse json", || ours("--parse json"))
        .ours("run --schema", || ours("--schema log.schema.json"))
        .peer("jq -cR 'fromjson?'", Some(15.0), || {
            filter(Command::new("jq").args(["-cR", "fromjson?"]).arg(&log))
        })
        .peer("a Python loop", None, || filter(Command::new("/usr/bin/python3").arg(python).arg(&log)))
        .peer("limit: check each line and copy it", None, || {
            filter(&mut Side::CheckLines(log.clone()).command())
        })
        .print(Some(MEMORY_LIMIT_MB));
    Table::new(options, "The same over HTTP, 1 MB to a request".into())
        .ours("run listen:… --parse json", || posted(&desk, lines))
        .peer("run --parse json", Some(0.5), || ours("--parse json"))
        .print(Some(LISTENER_LIMIT_MB));
    let items = write_array(&desk);
    let streamed = || {
        let (run, printed) =
            whole(&mut desk.command(&format!("run all.json --name {} --parse json", unique("bench"))), items);
        assert_eq!(BufReader::new(printed).split(b'\n').count() as u64, items);
        run
    };
    Table::new(options, "Its good lines as one JSON array".into())
        .ours("run --parse json", streamed)
        .print(Some(MEMORY_LIMIT_MB));
}

pub(crate) fn check_lines(path: &Path) {
    let mut log = BufReader::with_capacity(1 << 18, File::open(path).unwrap());
    let (mut output, mut line) = (BufWriter::with_capacity(1 << 18, std::io::stdout().lock()), Vec::new());
    while log.read_until(b'\n', &mut line).unwrap() > 0 {
        if serde_json::from_slice::<serde::de::IgnoredAny>(&line).is_ok() {
            output.write_all(&line).unwrap();
        }
        line.clear();
    }
    output.flush().unwrap();
}
