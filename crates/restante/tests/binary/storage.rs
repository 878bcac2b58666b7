//! Retention, archives, purging, large values and backups, with folders as the object stores.

use std::io::Read;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::pipelines::gzip;
use crate::support::{Desk, letter};

on_both!(
    closed_letters_go_by_default_and_open_ones_only_by_a_rule,
    an_archive_comes_back_ready_to_replay,
    nothing_is_deleted_until_its_archive_is_written,
    the_later_of_two_archived_copies_comes_back,
    values_that_the_store_lacks_are_neither_archived_nor_exported_in_silence,
    a_purge_erases_from_ledger_values_and_archives,
    large_values_are_shown_and_replayed_like_others,
    a_deleted_letter_comes_back_only_by_import,
    totals_by_label_follow_arrivals_new_rules_and_deletions,
);

pub(crate) fn days_ago(days: i64) -> Timestamp {
    Timestamp::now() - SignedDuration::from_hours(24 * days)
}

pub(crate) fn aged(offset: u64, state: &str, days: i64, topic: &str) -> Value {
    letter(
        offset,
        json!({"state": state, "origin": {"topic": topic}, "failure": {"failed_at": days_ago(days)}}),
    )
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

/// Whether any file of the desk holds the text, compressed or not.
pub(crate) fn holds(desk: &Desk, text: &str) -> bool {
    let text = regex::bytes::Regex::new(text).unwrap();
    files(&desk.path("")).into_iter().filter(|path| !path.ends_with("letters.jsonl")).any(|path| {
        let mut bytes = match std::fs::read(&path) {
            // A server may have removed it since the listing.
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return false,
            read => read.unwrap(),
        };
        if path.extension().is_some_and(|ending| ending == "gz") {
            let packed = std::mem::take(&mut bytes);
            flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut bytes).unwrap();
        }
        text.is_match(&bytes) || zstd_frames(&bytes).any(|plain| text.is_match(&plain))
    })
}

/// Wherever they lie, also in free pages. What a frame takes from a dictionary comes out as zeros.
fn zstd_frames(bytes: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let mut decompressor = zstd::bulk::Decompressor::with_dictionary(&[0; 1 << 17]).unwrap();
    (0..bytes.len())
        .filter(|at| bytes[*at] == 0x28 && bytes[*at..].starts_with(b"\x28\xb5\x2f\xfd"))
        .filter_map(move |at| {
            let length = zstd::zstd_safe::find_frame_compressed_size(&bytes[at..]).ok()?;
            decompressor.decompress(&bytes[at..at + length], 16 << 20).ok()
        })
}

fn closed_letters_go_by_default_and_open_ones_only_by_a_rule(desk: &Desk) {
    let states = ["open", "parked", "replayed", "recovered", "bounced", "discarded"];
    let of_topic =
        |topic, days| (0..).zip(states).map(move |(n, state)| aged(n + days as u64 * 10, state, days, topic));
    desk.import(
        [("orders", 31), ("orders", 29), ("payments", 400), ("beats", 2)]
            .into_iter()
            .flat_map(|(topic, days)| of_topic(topic, days)),
    );
    // Its age counts from now on.
    desk.run("discard topic:orders offset:310 --reason late --yes");
    let rules = "[[retention]]\nquery = 'topic:payments'\nafter = 'never'\n\
                 [[retention]]\nquery = 'topic:beats state:open'\nafter = '1d'";
    desk.write("restante.toml", rules);
    let gone = desk.one("letters topic:beats state:open")["id"].clone();
    for command in ["retention --dry-run", "retention"] {
        assert_eq!(desk.count(""), 24);
        assert_eq!(Vec::from_iter(desk.json(command).iter().map(|rule| rule["letters"].clone())), [1, 4]);
    }
    assert_eq!(desk.by("topic", ""), json!({"orders": 8, "payments": 6, "beats": 5}));
    assert_eq!(desk.by("state", "topic:orders until:30d"), json!({"discarded": 1, "parked": 1}));
    assert_eq!(desk.json("letters --all").len(), 19);
    desk.fails(1, &format!("show {gone}"), "was deleted by retention");
    let audited = desk.one("audit --limit 1");
    assert_eq!(
        json!([audited["action"], audited["subject"], audited["letters"]]),
        json!(["delete", "closed letters", 4])
    );

    // A rule that cannot be understood may be the one that keeps letters.
    desk.import([aged(7, "recovered", 99, "orders")]);
    desk.write("restante.toml", "[[retention]]\nquery = 'tpoic:orders'\nafter = 'never'");
    desk.fails(2, "retention", "neither a field nor a label");
    assert_eq!(desk.count("offset:7"), 1);
}

fn an_archive_comes_back_ready_to_replay(desk: &Desk) {
    let on = |day: &str, offset: u64, state: &str, topic: &str| {
        let failure = json!({"failed_at": format!("{day}T12:00:00Z")});
        letter(offset, json!({"state": state, "origin": {"topic": topic}, "failure": failure}))
    };
    let (day, eve) = ("2026-03-02", "2026-03-01");
    let mut binary = on(day, 0, "discarded", "orders");
    binary["record"] =
        json!({"key": null, "value": {"base64": "AP8A"}, "headers": [{"name": "a", "value": null}]});
    desk.import([binary, on(day, 1, "recovered", "orders"), on(eve, 2, "discarded", "../x y")]);
    let before = desk.json("export");
    desk.write("restante.toml", "[[retention]]\nafter = '30d'\narchive = 'cold'");
    desk.run("retention");
    assert_eq!((desk.count(""), desk.json("causes").len()), (0, 0));
    let folder = |day: &str, topic: &str| desk.path(&format!("cold/day={day}/topic={topic}"));
    assert_eq!(
        [
            files(&folder(day, "orders")).len(),
            files(&folder(eve, ".._x_y")).len(),
            files(&desk.path("cold")).len()
        ],
        [1, 1, 2]
    );

    assert_eq!(desk.one("import cold")["new"], 3);
    desk.run("retention");
    assert_eq!(
        desk.by("state", ""),
        json!({"open": 2, "parked": 1}),
        "what was sent before needs a word more"
    );
    for letter in before {
        assert_eq!(desk.one(&format!("show {}", letter["id"]))["record"], letter["record"]);
    }
}

fn nothing_is_deleted_until_its_archive_is_written(desk: &Desk) {
    desk.import([aged(0, "discarded", 40, "orders"), aged(1, "discarded", 40, "beats")]);
    desk.write("restante.toml", "[[retention]]\nquery = 'topic:orders'\nafter = '1d'\narchive = 'cold'");
    desk.write("cold", "not a folder");
    desk.fails(1, "retention", "cold");
    desk.fails(1, "check", "cold");
    assert_eq!(desk.by("topic", ""), json!({"orders": 1}));
}

fn the_later_of_two_archived_copies_comes_back(desk: &Desk) {
    desk.write("restante.toml", "[[retention]]\nafter = '1d'\narchive = 'cold'");
    let failure = json!({"failed_at": days_ago(40)});
    for state in ["discarded", "replayed"] {
        desk.import([letter(0, json!({"state": state, "failure": failure}))]);
        desk.run("retention");
    }
    assert_eq!(desk.one("import cold"), json!({"new": 1, "repeats": 1, "refused": 0}));
    assert_eq!(desk.by("state", ""), json!({"parked": 1}));

    desk.write("restante.toml", "[[retention]]\nafter = '0s'\narchive = 'cold'");
    desk.run("replay state:parked --accept parked --to out.jsonl --yes");
    for command in
        ["retention", "import cold", "discard state:parked --reason sent --yes", "retention", "import cold"]
    {
        desk.run(command);
    }
    assert_eq!(desk.by("state", ""), json!({"parked": 1}), "a discard does not hide that it was sent");
}

fn values_that_the_store_lacks_are_neither_archived_nor_exported_in_silence(desk: &Desk) {
    let configure = |store: &str| {
        let rule = "retention = [{ after = '1d', archive = 'cold' }]";
        desk.write("restante.toml", format!("large_values = {{ above = '1kB', store = '{store}' }}\n{rule}"));
    };
    configure("values");
    let mut large = aged(0, "discarded", 40, "orders");
    large["record"]["value"] = "secret ".repeat(1000).into();
    desk.import([large]);
    assert_eq!(desk.one("purge secret --dry-run")["letters"], 1);
    configure("elsewhere");
    desk.fails(1, "retention", "is missing from");
    desk.fails(1, "export", "is missing from");
    assert_eq!((desk.count(""), files(&desk.path("cold")).len()), (1, 0));
    configure("values");
    desk.run("retention");
    assert_eq!(desk.one("purge secret --yes"), json!({"letters": 0, "archived": 1, "unfinished": []}));
    for slip in ["s3:/letters/values", "~/values"] {
        configure(slip);
        desk.fails(2, "causes", "an object store is s3://");
    }
}

fn a_purge_erases_from_ledger_values_and_archives(desk: &Desk) {
    let tables = "large_values = { above = '1kB', store = 'values' }\nretention = [{ after = '30d', archive = 'cold' }]\n\
                  label = [{ name = 'customer', from = 'value.customer' }]\n[pipeline.billing]\nsource = '*.log'\nto = 'exec:true'";
    desk.write("restante.toml", tables);
    let of = |offset, customer: &str, state, days, padding| {
        let mut letter = aged(offset, state, days, "orders");
        letter["record"]["value"] =
            json!({"customer": customer, "note": "n".repeat(padding)}).to_string().into();
        letter
    };
    let each = |(n, who)| {
        [of(n, who, "open", 0, 0), of(n + 1, who, "open", 0, 5000), of(n + 2, who, "recovered", 40, 5000)]
    };
    desk.import([(0, "cust-erased"), (10, "cust-kept")].into_iter().flat_map(each));
    desk.run("retention");
    let served = desk.serve();
    served.post("", "/api/v1/replays", json!({"q": "offset:0", "value": "cust-erased again"})).json();
    served.process.wait_for("the replay", || (desk.count("state:recovered") == 1).then_some(()));
    served.process.terminate();

    desk.fails(2, "purge", "say which letters");
    desk.fails(2, "purge customer:cust-era*", "--yes");
    assert!(holds(desk, "cust-erased"));
    let purged = desk.one("purge customer:cust-era* --reason asked --yes");
    assert_eq!(purged, json!({"letters": 2, "archived": 1, "unfinished": []}));
    assert!(!holds(desk, "cust-erased") && !desk.run("--json replays").contains("cust-erased"));
    assert_eq!(files(&desk.path("values")).len(), 1);
    let audited = desk.json("audit --limit 2");
    assert_eq!(
        json!([audited[1]["action"], audited[1]["detail"], audited[1]["letters"]]),
        json!(["purge", "asked", 2])
    );
    desk.run("import cold");
    assert_eq!(desk.by("customer", ""), json!({"cust-kept": 3}));
}

fn large_values_are_shown_and_replayed_like_others(desk: &Desk) {
    let pipeline = "[pipeline.billing]\nsource = '*.log'\nto = 'out.txt'";
    desk.write("restante.toml", format!("large_values = {{ above = '1kB', store = 'values' }}\n{pipeline}"));
    let value = "large ".repeat(1000);
    let large = |offset| letter(offset, json!({"record": {"value": value}}));
    desk.import([large(0), large(0), letter(1, json!({}))]);
    desk.run("retention");
    let [object] = files(&desk.path("values")).try_into().expect("the repeat's object is swept away");
    assert_eq!((std::fs::read_to_string(object).unwrap(), desk.count("large")), (value.clone(), 0));
    let id = desk.one("letters offset:0")["id"].clone();
    assert_eq!(desk.run(&format!("show {id} --value")), value);
    desk.run("replay offset:0 --yes");
    assert_eq!(std::fs::read_to_string(desk.path("out.txt")).unwrap(), format!("{value}\n"));

    std::fs::remove_dir_all(desk.path("values")).unwrap();
    assert_eq!(desk.one(&format!("show {id}"))["incomplete"], "pointer");
    std::fs::remove_dir(desk.path("values")).unwrap();
    desk.write("values", "not a folder");
    desk.import([large(2)]);
    assert_eq!(desk.one("letters offset:2")["record"]["value"], value, "it stays in the ledger");
    desk.write("restante.toml", "");
    desk.fails(1, &format!("show {id}"), "[large_values]");
}

fn a_deleted_letter_comes_back_only_by_import(desk: &Desk) {
    desk.write("restante.toml", "collect.stores = ['inbox']");
    desk.import([letter(0, json!({}))]);
    desk.run("purge offset:0 --yes");
    std::fs::create_dir(desk.path("inbox")).unwrap();
    desk.write("inbox/a.jsonl.gz", gzip(format!("{}\n{}", letter(0, json!({})), letter(1, json!({})))));
    assert_eq!(desk.one("collect --until-end"), json!({"new": 1, "repeats": 1}));
    assert_eq!(files(&desk.path("inbox")).len(), 0);
    assert_eq!(desk.one("import letters.jsonl")["new"], 1);

    desk.write("inbox/b.jsonl.gz", gzip(format!("junk\n{}", letter(2, json!({})))));
    desk.write("inbox/c.jsonl.gz", "junk");
    // Its writer may not be done.
    desk.write("inbox/d.jsonl", format!("{}\n", letter(3, json!({}))));
    desk.fails(1, "collect --until-end", "b.jsonl.gz stays where it is: line 1");
    assert_eq!((desk.count(""), files(&desk.path("inbox")).len()), (3, 3));
}

fn totals_by_label_follow_arrivals_new_rules_and_deletions(desk: &Desk) {
    desk.import([]);
    // So that these letters fill the first segment of the labels' index.
    let skip = "UPDATE ledger SET letters = 32760";
    match &desk.database {
        Some(database) => database
            .connect()
            .batch_execute(&format!("{skip}; SELECT setval('letter_numbers', 32760)"))
            .unwrap(),
        None => rusqlite::Connection::open(&desk.ledger).unwrap().execute_batch(skip).unwrap(),
    }
    let label =
        |from: &str| desk.write("restante.toml", format!("label = [{{ name = 'shop', from = '{from}' }}]"));
    let shops = |expected: Value| {
        assert_eq!([desk.by("shop", ""), desk.by("shop", "offset:0..")], [expected.clone(), expected])
    };
    let of = |n: u64| letter(n, json!({"record": {"value": json!({"a": n % 2, "b": n / 10}).to_string()}}));
    label("value.a");
    for (offsets, each) in [(0..6, 3), (6..8, 4), (8..20, 10)] {
        desk.import(offsets.map(of));
        shops(json!({"0": each, "1": each}));
    }
    label("value.b");
    desk.run("reclassify offset:0..11");
    shops(json!({"0": 14, "1": 6}));
    desk.run("purge shop:0 --yes");
    shops(json!({"1": 6}));
}

#[test]
fn a_backup_of_a_ledger_in_use_is_whole() {
    let desk = Desk::sqlite();
    let served = desk.serve();
    served
        .post("", "/api/v1/letters", String::from_iter((0..500).map(|n| letter(n, json!({})).to_string())))
        .json();
    desk.run("backup copy.db");
    assert_eq!(desk.run("--ledger copy.db export"), desk.run("export"));
    assert_eq!(desk.count(""), 500);
    desk.fails(1, "backup copy.db", "exists already");
    desk.fails(2, "--ledger postgres://127.0.0.1:1/x backup other.db", "pg_dump");
}

#[test]
fn a_bucket_needs_keys_or_leave_to_use_a_role() {
    let desk = Desk::sqlite();
    let archive = "retention = [{ after = '1d', archive = 's3://letters/old' }]";
    for bucket in ["", "bucket.letters.access_key = 'a'", "bucket.letters.region = 'eu-west-1'"] {
        desk.write("restante.toml", format!("{archive}\n{bucket}"));
        desk.fails(
            2,
            "causes",
            "[bucket.letters] needs either access_key and secret_key, or instance_role = true",
        );
    }
    desk.write("restante.toml", "mirror = { url = 'http://127.0.0.1:1', prefix = 'Dead:letter' }");
    desk.fails(2, "causes", "line 1: an index's prefix");
}

#[test]
fn a_backup_that_is_stopped_leaves_nothing() {
    let desk = Desk::sqlite();
    desk.import((0..2000).map(|offset| letter(offset, json!({}))));
    // So that the copy takes a while.
    let ballast = "CREATE TABLE ballast AS SELECT randomblob(20000) AS noise FROM letters";
    rusqlite::Connection::open(&desk.ledger).unwrap().execute_batch(ballast).unwrap();
    std::fs::create_dir(desk.path("backups")).unwrap();
    let files =
        || Vec::from_iter(desk.path("backups").read_dir().unwrap().map(|file| file.unwrap().file_name()));
    let backup = desk.spawn("backup backups/copy.db");
    while files().is_empty() && backup.is_running() {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    // The signal may come too late, and the copy is then whole.
    if backup.terminate().success() {
        assert_eq!(desk.one("--ledger backups/copy.db count")["count"], 2000);
    } else {
        assert_eq!(files(), [""; 0]);
    }
}
