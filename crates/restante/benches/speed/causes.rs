//! How well letters are grouped, and what the learner costs.

use serde_json::{Value, json};

use crate::Options;
use crate::measure::whole;
use crate::support::{Desk, ROOT, faults, letter};
use crate::table::{median, verdict};

pub(crate) fn run(options: &Options) {
    let raised = |kind: &str| -> Vec<Value> {
        let output = std::process::Command::new("python3")
            .arg(format!("{ROOT}/tests/bench/planted.py"))
            .arg(kind)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
    };
    println!("\n{:44}    traces  no traces", "Letters in exactly the right cause");
    for (name, letters) in [
        ("the fixture, in four languages", faults::fixture()),
        ("raised now, in Python", raised("errors")),
        ("system logs, with no record", raised("logs")),
    ] {
        let [with, without] =
            [true, false].map(|with_traces| faults::score(&Desk::sqlite(), letters.clone(), 10, with_traces));
        println!("  {name:42}{with:10.3} {without:10.3}");
    }

    let letters = options.size(100_000);
    println!("\n{:44}  one message  all differ", format!("Seconds to import {letters} letters"));
    for (name, desk) in [("SQLite", Desk::sqlite as fn() -> Desk), ("PostgreSQL", Desk::postgres)] {
        let [one, all] = [1, letters].map(|words| {
            let word = |n: u64| {
                String::from_iter(
                    (n % words).to_string().bytes().map(|digit| char::from(digit - b'0' + b'g')),
                )
            };
            let line = |n| {
                format!(
                    "{}\n",
                    letter(n, json!({"failure": {"message": format!("the user {} is not known", word(n))}}))
                )
            };
            median((0..options.rounds()).map(|_| {
                let desk = desk();
                desk.write("in.jsonl", String::from_iter((0..letters).map(line)));
                let rate = whole(&mut desk.command("import in.jsonl"), letters).0.rate;
                assert_eq!(desk.one("causes")["total"], letters);
                letters as f64 / rate
            }))
        });
        println!("  {name:42}{one:13.2}{all:12.2}  target twice: {}", verdict(all <= 2.0 * one));
    }
}
