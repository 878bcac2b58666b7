//! Terminals, files as people save them, and mistakes.

use std::net::TcpListener;

use serde_json::json;
use unicode_width::UnicodeWidthStr;

use crate::support::{Desk, letter};

#[test]
fn control_characters_never_reach_the_terminal_and_tables_fit_it() {
    let (desk, hostile) = (Desk::sqlite(), "\u{1b}]0;x\u{7}\u{9b}2J\r\u{202e}余额不足".repeat(20));
    let record = json!({"key": hostile, "value": hostile, "headers": [{"name": hostile, "value": hostile}]});
    let failure = json!({"type": hostile, "message": hostile, "trace": hostile, "stage": hostile});
    desk.import([letter(0, json!({"consumer": hostile, "origin": {"topic": hostile}, "record": record, "failure": failure, "labels": {"a": hostile}}))]);
    let show = format!("show {}", desk.one("letters")["id"]);
    for (command, is_table) in
        [("causes", true), ("letters", true), ("count --by a", true), (&show, false), ("export", false)]
    {
        let printed =
            String::from_utf8(desk.command(command).env("COLUMNS", "80").output().unwrap().stdout).unwrap();
        assert!(
            printed.contains("\\u") && !printed.contains(['\u{1b}', '\u{7}', '\u{9b}', '\r', '\u{202e}']),
            "{command}: {printed:?}"
        );
        assert!(!is_table || printed.lines().all(|line| line.width() <= 80), "{printed}");
    }
    assert_eq!(desk.one("export")["record"]["value"], hostile);
}

#[test]
fn import_takes_files_as_editors_save_them_and_names_bad_lines() {
    let desk = Desk::sqlite();
    let [a, b, c] = [0, 1, 2].map(|offset| letter(offset, json!({})));
    desk.write("windows.jsonl", format!("\u{feff}{a}\r\n\r\n{b}"));
    assert_eq!(desk.one("import windows.jsonl")["new"], 2);
    desk.write("bad.jsonl", format!("{{\"record\": {{\"value\": \"v\"}}}}\n{c}\n{{\"cut\n"));
    let (_, stderr) = desk.exits(1, "import bad.jsonl");
    assert!(
        stderr.contains("bad.jsonl, line 1: missing field `failure`") && stderr.contains("line 3: "),
        "{stderr}"
    );
    assert_eq!(desk.count(""), 3);
    let wide = |text: String| {
        Vec::from_iter(format!("\u{feff}{text}\r\n").encode_utf16().flat_map(u16::to_le_bytes))
    };
    desk.write("wide.jsonl", wide(letter(3, json!({"record": {"value": "订单"}})).to_string()));
    desk.write("restante.toml", wide("[[label]]\nname = 'item'\nfrom = 'value'".into()));
    assert_eq!(desk.one("import wide.jsonl")["new"], 1);
    assert_eq!(desk.count("item:订单"), 1);
}

#[test]
fn a_mistake_in_the_configuration_names_its_line_and_no_secret() {
    let desk = Desk::sqlite();
    for (text, message) in [
        ("ledger = 'a.db'\n\n[collect]\ninclde = []", "line 4: unknown field `inclde`"),
        ("\n[cluster.a]\nbrokers = '${NOT_SET}'", "line 3: the environment variable NOT_SET is not set"),
        ("[[rule]]\nquery = 'state:opne'\ndiscard = 'x'", "not a state"),
        ("ledger = 'postgres://a:hunter2@db", "line 1"),
    ] {
        desk.write("restante.toml", text);
        let (_, stderr) = desk.exits(2, "check");
        assert!(stderr.contains(message) && !stderr.contains("hunter2"), "{stderr}");
    }
}

#[test]
fn a_broker_that_does_not_answer_is_an_error_with_advice() {
    let (desk, silent) = (Desk::sqlite(), TcpListener::bind("127.0.0.1:0").unwrap());
    desk.fails(2, "collect", "--brokers");
    desk.fails(
        1,
        &format!("collect --brokers {}", silent.local_addr().unwrap()),
        "cannot reach Kafka at 127.0.0.1",
    );
}

#[test]
fn the_demo_needs_no_service_and_leaves_the_users_ledger_alone() {
    let desk = Desk::sqlite();
    desk.see_the_demo("", "in-process cluster");
    assert!(!desk.path("restante.db").exists());
}
