//! What each release stored opens whole. `tests/fixtures/README.md` says what each file is.

#[cfg(feature = "services")]
mod replays;

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;

use flate2::read::GzDecoder;
use serde_json::{Value, json};

use crate::support::{Desk, ROOT};

/// The folder with what a release stored.
#[derive(Clone, Copy)]
struct Format(&'static str);

const FORMAT_1: Format = Format("format-1");
const FORMAT_2: Format = Format("format-2");

impl Format {
    fn path(self, name: &str) -> String {
        format!("{ROOT}/tests/fixtures/{}/{name}", self.0)
    }

    fn unpacked(self, name: &str) -> Vec<u8> {
        let mut bytes = Vec::new();
        GzDecoder::new(File::open(self.path(name)).unwrap()).read_to_end(&mut bytes).unwrap();
        bytes
    }

    fn copy(self, desk: &Desk, names: &[&str]) {
        for name in names {
            fs::create_dir_all(desk.path(name).parent().unwrap()).unwrap();
            fs::copy(self.path(name), desk.path(name)).unwrap();
        }
    }

    fn configure(self, desk: &Desk) {
        self.copy(desk, &["restante.toml", "log.schema.json", "devices.csv", "models.toml"]);
    }

    /// Gives the desk this format's ledger, and returns what each command printed on it.
    fn load(self, desk: &Desk) -> Value {
        self.configure(desk);
        let answers = match &desk.database {
            Some(database) => {
                let dump = self.unpacked("postgres.sql.gz");
                database.connect().batch_execute(str::from_utf8(&dump).unwrap()).unwrap();
                "postgres.answers.json.gz"
            }
            None => {
                desk.write("restante.db", self.unpacked("sqlite.db.gz"));
                "sqlite.answers.json.gz"
            }
        };
        serde_json::from_slice(&self.unpacked(answers)).unwrap()
    }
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

#[track_caller]
fn assert_gives(desk: &Desk, answers: &Value) {
    assert!(answers["export"].as_array().unwrap().len() > 35);
    for (command, then) in answers.as_object().unwrap() {
        assert_keeps(&desk.json(command).into(), then, command);
    }
}

/// The tests that every format passes.
macro_rules! opens_whole {
    ($module:ident, $format:expr) => {
        mod $module {
            use super::*;

            on_both![
                its_ledger_gives_the_same_answers_and_can_be_worked_on,
                its_letter_file_is_imported_whole
            ];

            fn its_ledger_gives_the_same_answers_and_can_be_worked_on(desk: &Desk) {
                work_on_ledger($format, desk);
            }

            fn its_letter_file_is_imported_whole(desk: &Desk) {
                import_letter_file($format, desk);
            }

            #[test]
            fn its_archive_comes_back() {
                import_archive($format);
            }

            #[test]
            fn its_pipeline_goes_on_from_its_checkpoint_and_drains_its_spool() {
                resume_pipeline($format);
            }
        }
    };
}

opens_whole!(format_1, FORMAT_1);
opens_whole!(format_2, FORMAT_2);

on_both![an_upgrade_goes_on_after_a_crash_at_each_step];

fn an_upgrade_goes_on_after_a_crash_at_each_step(desk: &Desk) {
    let answers = FORMAT_1.load(desk);
    let crashes = (0..)
        .take_while(|_| !desk.spawn_failing("upgrade.moved:1", "count").wait().success())
        .take(100)
        .count();
    assert!((3..100).contains(&crashes), "one step for the letters, and one for each replay, not {crashes}");
    assert_gives(desk, &answers);
}

#[cfg(feature = "services")]
#[test]
fn a_ledger_moves_from_sqlite_to_postgres_whole() {
    let (from, to) = (Desk::sqlite(), Desk::postgres());
    let exported = FORMAT_1.load(&from)["export"].take();
    FORMAT_1.configure(&to);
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

fn work_on_ledger(format: Format, desk: &Desk) {
    let answers = format.load(desk);
    assert_gives(desk, &answers);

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

fn import_letter_file(format: Format, desk: &Desk) {
    format.configure(desk);
    let then = letters(&format.unpacked("letters.jsonl.gz"));
    assert_eq!(desk.one(&format!("import {}", format.path("letters.jsonl.gz")))["new"], then.len());
    // A new ledger gives out its own ids for the same causes.
    let (mut now, mut ids) = (desk.json("export"), std::collections::HashMap::new());
    for (now, then) in now.iter_mut().zip(&then) {
        now["cause"] = ids.entry(now["cause"].to_string()).or_insert(then["cause"].clone()).clone();
    }
    assert_eq!(ids.len(), std::collections::HashSet::<_>::from_iter(ids.values()).len());
    assert_keeps(&now.into(), &then.into(), "letters");
}

fn import_archive(format: Format) {
    let (desk, then) = (Desk::sqlite(), letters(&format.unpacked("archive.jsonl.gz")));
    desk.run(&format!("import {}", format.path("archive.jsonl.gz")));
    let [then] = &then[..] else { panic!("{then:?}") };
    let kept =
        json!({"id": then["id"], "state": "open", "record": then["record"], "failure": then["failure"]});
    assert_keeps(&desk.one("export"), &kept, "archive");
}

fn resume_pipeline(format: Format) {
    let desk = Desk::sqlite();
    format.configure(&desk);
    let spool = fs::read_dir(format.path("spool/logs")).unwrap().next().unwrap().unwrap().file_name();
    let spool = format!("spool/logs/{}", spool.display());
    format.copy(&desk, &["app.log", &spool]);
    // The copy has another place and identity than the file that was read.
    let log = desk.path("app.log").canonicalize().unwrap();
    let checkpoint = fs::read_to_string(format.path("restante.checkpoints/logs.json")).unwrap();
    let checkpoint = checkpoint.replace("/srv/shop/app.log", log.to_str().unwrap());
    let mut checkpoint: Value = serde_json::from_str(&checkpoint).unwrap();
    checkpoint["files"][0]["inode"] = log.metadata().unwrap().ino().into();
    checkpoint["files"][0]["created"].take();
    fs::create_dir(desk.path("restante.checkpoints")).unwrap();
    desk.write("restante.checkpoints/logs.json", checkpoint.to_string());
    desk.append("app.log", "{\"status\":201}\n");
    assert_eq!(desk.pipe("--name logs"), [1, 0, 0]);
    assert_eq!(desk.text_of("clean.jsonl"), "{\"status\":201}\n");
    let spooled = letters(&fs::read(format.path(&spool)).unwrap());
    let records =
        |letters: Vec<Value>| Vec::from_iter(letters.into_iter().map(|mut one| one["record"].take()));
    assert_eq!(records(desk.json("export")), records(spooled));
}
