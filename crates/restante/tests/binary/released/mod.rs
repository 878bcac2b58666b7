//! What the first release stored opens whole. `tests/fixtures/README.md` says what each file is.

#[cfg(feature = "services")]
mod replays;

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;

use flate2::read::GzDecoder;
use serde_json::{Value, json};

use crate::support::{Desk, ROOT};

fn path(name: &str) -> String {
    format!("{ROOT}/tests/fixtures/format-1/{name}")
}

fn unpacked(name: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    GzDecoder::new(File::open(path(name)).unwrap()).read_to_end(&mut bytes).unwrap();
    bytes
}

fn letters(lines: &[u8]) -> Vec<Value> {
    serde_json::Deserializer::from_slice(lines).into_iter().map(Result::unwrap).collect()
}

/// A later release may add fields, and change nothing else.
#[track_caller]
fn assert_keeps(now: &Value, then: &Value, at: &str) {
    match (now, then) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().for_each(|(name, then)| assert_keeps(&now[name], then, &format!("{at}.{name}")));
        }
        (Value::Array(now), Value::Array(then)) => {
            assert_eq!(now.len(), then.len(), "{at}");
            (0..now.len())
                .for_each(|index| assert_keeps(&now[index], &then[index], &format!("{at}[{index}]")));
        }
        _ => assert_eq!(now, then, "{at}"),
    }
}

impl Desk {
    fn copy(&self, names: &[&str]) {
        for name in names {
            fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
            fs::copy(path(name), self.path(name)).unwrap();
        }
    }

    fn configure_as_released(&self) {
        self.copy(&["restante.toml", "log.schema.json", "devices.csv", "models.toml"]);
    }
}

on_both![
    a_ledger_gives_the_same_answers_and_can_be_worked_on,
    an_upgrade_goes_on_after_a_crash_at_each_step,
    a_letter_file_is_imported_whole
];

impl Desk {
    /// Returns what each command printed on it.
    fn with_released_ledger(&self) -> Value {
        self.configure_as_released();
        let answers = match &self.database {
            Some(database) => {
                database
                    .connect()
                    .batch_execute(str::from_utf8(&unpacked("postgres.sql.gz")).unwrap())
                    .unwrap();
                "postgres.answers.json.gz"
            }
            None => {
                self.write("restante.db", unpacked("sqlite.db.gz"));
                "sqlite.answers.json.gz"
            }
        };
        serde_json::from_slice(&unpacked(answers)).unwrap()
    }

    #[track_caller]
    fn gives(&self, answers: &Value) {
        assert!(answers["export"].as_array().unwrap().len() > 35);
        for (command, then) in answers.as_object().unwrap() {
            assert_keeps(&self.json(command).into(), then, command);
        }
    }
}

fn an_upgrade_goes_on_after_a_crash_at_each_step(desk: &Desk) {
    let answers = desk.with_released_ledger();
    let crashes = (0..)
        .take_while(|_| !desk.spawn_failing("upgrade.moved:1", "count").wait().success())
        .take(100)
        .count();
    assert!((3..100).contains(&crashes), "one step for the letters, and one for each replay, not {crashes}");
    desk.gives(&answers);
}

#[cfg(feature = "services")]
#[test]
fn a_ledger_moves_from_sqlite_to_postgres_whole() {
    let (from, to) = (Desk::sqlite(), Desk::postgres());
    let exported = from.with_released_ledger()["export"].take();
    to.configure_as_released();
    let erased = exported
        .as_array()
        .unwrap()
        .iter()
        .find(|letter| letter["state"] == "open" && letter["origin"]["offset"].is_number())
        .unwrap();
    from.run(&format!("purge id:{} --yes", erased["id"].as_str().unwrap()));
    let copy = format!("backup {}", to.ledger);
    assert_eq!(from.one(&copy)["letters"], from.count(""));
    for command in ["export", "causes", "replays", "audit --all", "count --by replay", "alerts list --all"] {
        assert_eq!(to.json(command), from.json(command), "{command}");
    }
    to.fails(1, &format!("show {}", erased["id"].as_str().unwrap()), "was deleted by ops");
    assert_eq!(
        (to.import([crate::support::letter(7, json!({}))])["new"].as_u64(), to.count("")),
        (Some(1), from.count("") + 1)
    );
    from.fails(1, &copy, "has a ledger already");
}

fn a_ledger_gives_the_same_answers_and_can_be_worked_on(desk: &Desk) {
    let answers = desk.with_released_ledger();
    desk.gives(&answers);

    // The same failures are still the same letters, and the same causes.
    let exported = answers["export"].as_array().unwrap();
    desk.write("export.jsonl", String::from_iter(exported.iter().map(|letter| format!("{letter}\n"))));
    assert_eq!(desk.one("import export.jsonl")["new"], 0);
    desk.run("reclassify");
    assert_keeps(&desk.json("count --by cause").into(), &answers["count --by cause"], "causes");
    let again = |mut letter: Value| {
        let fields = letter.as_object_mut().unwrap();
        fields.retain(|name, _| ["consumer", "record", "origin", "failure"].contains(&name.as_str()));
        letter["origin"]["offset"] = 7_000_000.into();
        letter["failure"]["failed_at"].take();
        letter
    };
    let causes = || {
        Vec::from_iter(desk.json("causes").iter().map(|cause| cause["id"].to_string()))
            .into_iter()
            .collect::<std::collections::BTreeSet<_>>()
    };
    let before = causes();
    assert_ne!(
        desk.import(exported.iter().filter(|letter| letter["origin"]["kind"] == "kafka").cloned().map(again))
            ["new"],
        0
    );
    assert_eq!(causes(), before, "an old fault is no new cause");
    assert_eq!(desk.one("restore consumer:logs")["restored"], 1);
    let job = desk.one("replay consumer:logs --fix '{status: 200}' --yes");
    assert_eq!([&job["sent"], &job["recovered"]], [2, 2]);
}

fn a_letter_file_is_imported_whole(desk: &Desk) {
    desk.configure_as_released();
    let then = letters(&unpacked("letters.jsonl.gz"));
    assert_eq!(desk.one(&format!("import {}", path("letters.jsonl.gz")))["new"], then.len());
    // A new ledger gives out its own ids for the same causes.
    let (mut now, mut ids) = (desk.json("export"), std::collections::HashMap::new());
    for (now, then) in now.iter_mut().zip(&then) {
        now["cause"] = ids.entry(now["cause"].to_string()).or_insert(then["cause"].clone()).clone();
    }
    assert_eq!(ids.len(), std::collections::HashSet::<_>::from_iter(ids.values()).len());
    assert_keeps(&now.into(), &then.into(), "letters");
}

#[test]
fn an_archive_comes_back() {
    let (desk, then) = (Desk::sqlite(), letters(&unpacked("archive.jsonl.gz")));
    desk.run(&format!("import {}", path("archive.jsonl.gz")));
    let [then] = &then[..] else { panic!("{then:?}") };
    let kept =
        json!({"id": then["id"], "state": "open", "record": then["record"], "failure": then["failure"]});
    assert_keeps(&desk.one("export"), &kept, "archive");
}

#[test]
fn a_pipeline_goes_on_from_its_checkpoint_and_drains_its_spool() {
    let desk = Desk::sqlite();
    desk.configure_as_released();
    let spool = "spool/logs/01798315840035487983-d2d4ace329c995e8.jsonl";
    desk.copy(&["app.log", spool, "restante.checkpoints/logs.json"]);
    // The copy has another place and identity than the file that was read.
    let log = desk.path("app.log").canonicalize().unwrap();
    let checkpoint = desk
        .text_of("restante.checkpoints/logs.json")
        .replace("/srv/shop/app.log", log.to_str().unwrap())
        .replace(r#""inode":7"#, &format!(r#""inode":{}"#, log.metadata().unwrap().ino()))
        .replace(r#""2026-12-26T20:10:24.283799987Z""#, "null");
    desk.write("restante.checkpoints/logs.json", checkpoint);
    desk.append("app.log", "{\"status\":201}\n");
    assert_eq!(desk.pipe("--name logs"), [1, 0, 0]);
    assert_eq!(desk.text_of("clean.jsonl"), "{\"status\":201}\n");
    let spooled = letters(&fs::read(path(spool)).unwrap());
    let records =
        |letters: Vec<Value>| Vec::from_iter(letters.into_iter().map(|mut one| one["record"].take()));
    assert_eq!(records(desk.json("export")), records(spooled));
}
