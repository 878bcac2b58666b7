//! What a ledger does, on either database.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::{Desk, letter};

on_both![
    bytes_survive_import_and_export,
    one_failure_is_one_letter,
    causes_ignore_what_varies,
    queries_find_what_they_name,
    counts_agree_with_letters_at_any_boundary,
    discard_and_restore_are_audited,
    a_cause_is_muted_resolved_and_regresses,
    rules_can_be_applied_again,
    two_instances_can_start_at_once,
    a_newer_schema_is_refused,
    reading_creates_no_ledger,
];

fn bytes_survive_import_and_export(desk: &Desk) {
    let headers = json!([
        {"name": "a", "value": "\0\0\0\u{7}"}, {"name": "a", "value": {"base64": "//4="}}, {"name": "b", "value": null},
        {"name": "c", "value": ""}, {"name": {"base64": "/w=="}, "value": "x"}
    ]);
    let pairs = [
        (json!("k"), json!(null)),
        (json!("k"), json!("")),
        (json!(null), json!("v")),
        (json!(""), json!("v")),
        (json!({"base64": "AP8="}), json!({"base64": "AAAAACr/bmVlZGxl"})),
        (json!("\0"), json!(r#"{"a":"\u0000\ud800"}"#)),
    ];
    let records =
        pairs.map(|(key, value)| json!({"key": key, "value": value, "timestamp": null, "headers": headers}));
    let odd = json!({"type": "a\0b", "message": "nul \0 in the 订单", "trace": "\0", "stage": "\0"});
    desk.import(
        records
            .iter()
            .map(|record| letter(7, json!({"record": record, "failure": odd, "labels": {"\0": "\0"}}))),
    );
    let exported = desk.json("export");
    assert_eq!(Vec::from_iter(exported.iter().map(|letter| letter["record"].clone())), records);
    assert_eq!(exported[0]["failure"]["message"], odd["message"]);
    assert_eq!([desk.count("NEEDLE"), desk.count("订单"), desk.count("'key:\"\"'")], [1, 6, 1]);
    assert_eq!(desk.output(&format!("show {} --value", exported[4]["id"])).stdout, b"\0\0\0\0\x2a\xffneedle");

    desk.run("discard key:k --reason test --yes");
    let (exported, other) = (desk.json("export"), Desk::sqlite());
    other.import(exported.clone());
    assert_eq!(other.json("export"), exported);
}

fn one_failure_is_one_letter(desk: &Desk) {
    let bare = json!({"record": {"value": "v"}, "failure": {"message": "m"}});
    let letters = [letter(1, json!({})), letter(1, json!({})), letter(1, json!({"consumer": "email"})), bare];
    assert_eq!(desk.import(letters.clone()), json!({"new": 3, "repeats": 1, "refused": 0}));
    desk.run("discard consumer:billing --reason test --yes");
    assert_eq!(desk.import(letters)["new"], 0);
    let letter = desk.one("letters consumer:billing");
    assert_eq!((&letter["repeats"], &letter["state"]), (&json!(3), &json!("discarded")));
}

fn causes_ignore_what_varies(desk: &Desk) {
    let mut random = fastrand::Rng::with_seed(7);
    let trace = |root: String, line: u64| {
        format!(
            "a.Wrapper: failed at {line}\n\tat org.springframework.X.y(X.java:1)\nCaused by: {root}\n\tat com.shop.Billing.charge(Billing.java:{line})"
        )
    };
    let varied = (0..1000).map(|n| {
        let word: String = (0..random.usize(1..9)).map(|_| random.lowercase()).collect();
        let (id, at) = (random.u128(..), Timestamp::from_second(random.i64(0..2_000_000_000)).unwrap());
        let (date, wait) = (at.strftime("%a %b %d %T UTC %Y"), ["ms", "s"][random.usize(..2)]);
        trace(format!("a.Timeout: order o-{n} ({id:x}) for '{word} {word}' at {at} ({date}): {word}.example.com, 10.0.0.{n}:80 took -{n}.5 {wait}"), n)
    });
    let others = [
        trace("a.Timeout: the pool is empty".into(), 1),
        trace("a.Refused: the pool is empty".into(), 1),
        "\u{1}junk".into(),
    ];
    let failed = |(n, trace)| {
        letter(n, json!({"failure": {"type": "a.Wrapper", "message": "failed", "trace": trace}}))
    };
    desk.import((0..).zip(varied.chain(others)).map(failed));
    let causes = desk.json("causes");
    assert_eq!(
        Vec::from_iter(causes.iter().map(|cause| cause["total"].as_u64().unwrap())),
        [1000, 1, 1, 1],
        "{causes:#?}"
    );
    assert_eq!(
        (&causes[0]["type"], &causes[0]["frame"]),
        (&json!("a.Timeout"), &json!("com.shop.Billing.charge"))
    );
}

fn queries_find_what_they_name(desk: &Desk) {
    let timeout = json!({
        "type": "java.sql.LockTimeoutException", "message": "Lock wait 100% over", "failed_at": "2026-03-01T23:30:00Z",
        "trace": "java.sql.LockTimeoutException: Lock wait 100% over\n\tat com.shop.Stock.reserve(Stock.java:3)"
    });
    desk.import([
        letter(1, json!({"failure": timeout, "labels": {"device_id": "d-17", "state": "TX"}, "trace_id": "abc"})),
        letter(2, json!({"origin": {"topic": "order_x", "partition": 3}, "labels": {"device_id": "d-1"}, "processor": {"version": "1.4"}})),
        letter(3, json!({"consumer": "email", "origin": {"topic": "orderXx"}, "record": {"value": "it's; --"}})),
    ]);
    let first = desk.one("letters key:o-1");
    let (id, cause) = (first["id"].as_str().unwrap(), &first["cause"].as_str().unwrap()[..6]);
    for (query, offsets) in [
        ("topic:order*", "123"),
        ("topic:order_*", "2"),
        ("topic:Orders", ""),
        ("consumer:email,billing not:topic:orders", "23"),
        ("not:type:*Timeout*", "23"),
        ("type:LockTimeoutException", "1"),
        ("device_id:d-1", "2"),
        ("device_id:d-1*", "12"),
        ("not:device_id:d-17", "23"),
        ("label.state:TX state:open", "1"),
        ("not:version:1.4", "13"),
        ("partition:3", "2"),
        ("offset:2..", "23"),
        ("key:*-3", "3"),
        ("trace_id:abc", "1"),
        ("day:2026-03-01", "1"),
        ("day:2026-03-02+08:00", "1"),
        ("since:1h", "23"),
        ("until:1h", "1"),
        ("'lock WAIT'", "1"),
        ("'wait lock'", ""),
        ("'consumer:billing \"100% over\"'", "1"),
        ("Stock.reserve", "1"),
        ("\"it's; --\"", "3"),
        ("not:o-2", "13"),
        (id, "1"),
        (&format!("cause:{cause}"), "1"),
    ] {
        let found: String = desk
            .json(&format!("export {query}"))
            .iter()
            .map(|letter| letter["origin"]["offset"].to_string())
            .collect();
        assert_eq!((found.as_str(), desk.count(query)), (offsets, offsets.len() as u64), "{query}");
    }
    assert_eq!(desk.by("device_id", ""), json!({"d-1": 1, "d-17": 1, "null": 1}));
    assert_eq!(desk.by("consumer", "not:offset:1"), json!({"billing": 1, "email": 1}));
    assert_eq!(desk.by("day", "until:1h"), json!({"2026-03-01": 1}));
    assert_eq!(desk.by("partition", ""), json!({"0": 2, "3": 1}));
    assert_eq!(desk.by("key", "consumer:email"), json!({"o-3": 1}));
    assert_eq!(desk.by("id", "offset:1"), json!({id: 1}));
    desk.fails(2, "count devce_id:d-17", "Labels: device_id state");
}

fn counts_agree_with_letters_at_any_boundary(desk: &Desk) {
    let time =
        |minutes: u64| Timestamp::UNIX_EPOCH + SignedDuration::from_mins(29_000_040 + minutes.cast_signed());
    desk.import((0..60).map(|n| letter(n, json!({"failure": {"failed_at": time(n * 5)}}))));
    desk.run("discard offset:10..29 --reason test --yes");
    for (since, until) in
        [(0, 300), (60, 120), (7, 13), (55, 65), (31, 244), (120, 120), (200, 100), (60, 61)]
    {
        let expected =
            (0..60).filter(|n| (since..until).contains(&(n * 5)) && !(10..30).contains(n)).count() as u64;
        assert_eq!(
            desk.count(&format!("state:open since:{} until:{}", time(since), time(until))),
            expected,
            "{since}..{until}"
        );
    }
}

fn discard_and_restore_are_audited(desk: &Desk) {
    desk.import((0..5).map(|n| letter(n, json!({}))));
    desk.fails(2, "discard offset:0..2 --reason 'test orders'", "--yes");
    desk.fails(2, "discard --reason all --yes", "say which letters");
    assert_eq!(desk.one("discard offset:0..2 --reason 'test orders' --yes")["discarded"], 3);
    assert_eq!(desk.one("restore offset:2..")["restored"], 1);
    assert_eq!(desk.by("state", ""), json!({"open": 3, "discarded": 2}));
    let cause = desk.one("causes");
    assert_eq!((&cause["open"], &cause["total"]), (&json!(3), &json!(5)));

    let brief = |rows: &[Value]| {
        Value::from_iter(rows.iter().map(|row| json!([row["action"], row["actor"], row["detail"]])))
    };
    let audit = json!([["restore", "ops", null], ["discard", "ops", "test orders"], ["import", "ops", null]]);
    assert_eq!(brief(&desk.json("audit")), audit);
    let history = json!([["discarded", "ops", "test orders"], ["restored", "ops", null]]);
    assert_eq!(brief(desk.one("export offset:2")["history"].as_array().unwrap()), history);
}

fn a_cause_is_muted_resolved_and_regresses(desk: &Desk) {
    let old = |n| letter(n, json!({"failure": {"failed_at": "2020-01-01T00:00:00Z"}}));
    let status = || desk.one("causes")["status"].clone();
    desk.import([letter(0, json!({}))]);
    assert_eq!(status(), "new");
    desk.import([old(1)]);
    assert_eq!(status(), "ongoing");
    let id = desk.one("causes")["id"].clone();
    desk.run(&format!("mute {id} --for 2h"));
    assert_eq!(status(), "muted");
    desk.run(&format!("resolve {id}"));
    desk.import([old(2)]);
    assert_eq!(status(), "resolved");
    desk.import([letter(3, json!({}))]);
    assert_eq!(status(), "regressed");
    desk.fails(1, "resolve zzzz", "there is no cause");
}

fn rules_can_be_applied_again(desk: &Desk) {
    let fields = |message| json!({"record": {"value": r#"{"a": 1, "b": 2}"#}, "labels": {"own": "x"}, "failure": {"message": message}});
    desk.write("restante.toml", "[[label]]\nname = 'n'\nfrom = 'value.a'");
    desk.import([letter(0, fields("no stock")), letter(1, fields("stock is out"))]);
    desk.write(
        "restante.toml",
        "[[label]]\nname = 'n'\nfrom = 'value.b'\n[[cause]]\nname = 'Stock'\nmessage = '*stock*'",
    );
    assert_eq!(desk.one("reclassify")["changed"], 2);
    assert_eq!((desk.by("n", ""), desk.count("own:x")), (json!({"2": 2}), 2));
    assert_eq!(desk.one("letters offset:0")["labels"], json!({"n": "2", "own": "x"}));
    assert_eq!(desk.one("causes")["message"], "Stock");
    assert_eq!(desk.one("reclassify")["changed"], 0);
}

fn two_instances_can_start_at_once(desk: &Desk) {
    desk.write("one.jsonl", letter(0, json!({})).to_string());
    let instances: Vec<_> = (0..6).map(|_| desk.spawn("import one.jsonl")).collect();
    assert!(instances.iter().all(|instance| instance.wait().success()));
    assert_eq!(desk.one("letters")["repeats"], 5);
}

fn a_newer_schema_is_refused(desk: &Desk) {
    desk.import([]);
    let upgrade = "INSERT INTO restante_schema VALUES (99)";
    match &desk.database {
        Some(database) => database.connect().batch_execute(upgrade).unwrap(),
        None => rusqlite::Connection::open(&desk.ledger).unwrap().execute_batch(upgrade).unwrap(),
    }
    desk.fails(1, "count", "has schema 99");
    desk.fails(1, "import letters.jsonl", "upgrade Restante");
}

fn reading_creates_no_ledger(desk: &Desk) {
    for command in ["causes", "letters", "count", "export", "replays", "show x"] {
        desk.fails(1, command, "there is no ledger");
    }
    assert!(!desk.path("restante.db").exists());
}
