//! Fingerprints, the learner, and people's merges and splits.

use serde_json::{Value, json};

use crate::support::{Desk, faults, letter};

on_both!(
    the_learner_merges_and_a_merged_id_stays_valid,
    people_merge_and_split_and_the_learner_respects_it,
    the_limit_mixes_nothing_that_can_be_told_apart,
    reclassify_applies_a_new_dialect,
);

#[test]
fn planted_faults_get_their_causes_in_any_order() {
    for (seed, parts, with_traces, least) in [(0, 1, true, 0.95), (1, 12, true, 0.95), (2, 3, false, 0.9)] {
        let mut letters = faults::fixture();
        fastrand::Rng::with_seed(seed).shuffle(&mut letters);
        let score = faults::score(&Desk::sqlite(), letters, parts, with_traces);
        assert!(score >= least, "{score} with the seed {seed}");
    }
}

fn word(n: u64) -> String {
    n.to_string().bytes().map(|digit| char::from(digit - b'0' + b'g')).collect()
}

fn failed(n: u64, message: &str) -> Value {
    letter(n, json!({"failure": {"message": message}}))
}

fn no_user(n: u64) -> Value {
    failed(n, &format!("no user {}", word(n)))
}

fn cause_of(desk: &Desk, offset: u64) -> Value {
    desk.one(&format!("letters offset:{offset}"))["cause"].take()
}

fn the_learner_merges_and_a_merged_id_stays_valid(desk: &Desk) {
    (0..3).for_each(|n| _ = desk.import([no_user(n)]));
    let (first, second) = (cause_of(desk, 0), cause_of(desk, 1));
    for command in [format!("mute {second} --for 1h"), format!("note {second} known"), "alerts check".into()]
    {
        desk.run(&command);
    }
    desk.import((3..500).map(no_user));
    let cause = desk.one("causes");
    assert_eq!(
        json!([cause["id"], cause["message"], cause["status"], cause["total"]]),
        json!([first, "no user <*>", "muted", 500])
    );
    assert_eq!(desk.count(&format!("cause:{second}")), 500);
    desk.run("alerts check");
    assert_eq!(Vec::from_iter(desk.json("alerts").iter().map(|alert| alert["subject"].clone())), [first]);
    assert_eq!(
        desk.serve().get("", &format!("/api/v1/causes/{}", second.as_str().unwrap())).json()["notes"][0]["detail"],
        "known"
    );
}

fn people_merge_and_split_and_the_learner_respects_it(desk: &Desk) {
    let other = letter(22, json!({"consumer": "shipping"}));
    desk.import((0..8).map(no_user).chain([failed(20, "timed out"), failed(21, "gave up"), other]));
    let [users, slow, gave_up, foreign] = [0, 20, 21, 22].map(|offset| cause_of(desk, offset));
    desk.fails(1, &format!("merge {slow} {foreign}"), "one consumer and topic");
    desk.fails(1, &format!("split {slow}"), "all have one fingerprint");
    assert_eq!(desk.one(&format!("merge {slow} {gave_up} {users}"))["total"], 10);
    desk.import([failed(23, "gave up"), no_user(8)]);
    assert_eq!(desk.count(&format!("cause:{slow}")), 12);

    desk.run(&format!("mute {slow} --for 1h"));
    let parts = desk.json(&format!("split {slow}"));
    let shown = Vec::from_iter(
        parts.iter().map(|part| json!([part["id"], part["message"], part["total"], part["status"]])),
    );
    assert_eq!(
        shown,
        [
            json!([users, "no user <*>", 9, "muted"]),
            json!([gave_up, "gave up", 2, "muted"]),
            json!([slow, "timed out", 1, "muted"])
        ]
    );
    assert_eq!(desk.json(&format!("split {users}")).len(), 9);
    desk.import((100..120).map(no_user).chain([failed(30, "no user g")]));
    assert_eq!(
        [
            cause_of(desk, 30) == cause_of(desk, 0),
            cause_of(desk, 1) == cause_of(desk, 0),
            cause_of(desk, 100) == cause_of(desk, 0)
        ],
        [true, false, false]
    );
}

fn the_limit_mixes_nothing_that_can_be_told_apart(desk: &Desk) {
    desk.import((0..300).map(|n| failed(n, &format!("{0} {0}", word(n)))));
    let causes = desk.json("causes");
    assert_eq!((causes.len(), &causes[0]["total"], &causes[0]["message"]), (101, &json!(200), &Value::Null));
    (1000..1007).for_each(|n| _ = desk.import([no_user(n), failed(n + 1000, "the pool is empty")]));
    let largest = Vec::from_iter(
        desk.json("causes")
            .into_iter()
            .take(3)
            .map(|cause| (cause["message"].to_string(), cause["total"].to_string())),
    );
    let expected = [("null", "200"), ("\"no user <*>\"", "7"), ("\"the pool is empty\"", "7")];
    assert!(
        expected.iter().all(|(message, total)| largest.contains(&((*message).into(), (*total).into()))),
        "{largest:?}"
    );
}

fn reclassify_applies_a_new_dialect(desk: &Desk) {
    let headers = [("from", "orders"), ("at", "7"), ("why", "no stock"), ("was", "o-1"), ("mine", "1")]
        .map(|(name, value)| json!({"name": name, "value": value}));
    let found = json!({"topic": "bad", "partition": 0, "offset": 3});
    desk.import([json!({"record": {"key": "x", "value": "v", "headers": headers}, "failure": {"message": ""}, "found_at": found})]);
    let id = desk.one("letters")["id"].take();
    desk.write("restante.toml", "[dialect.ours]\ndetect = ['header.why']\ntopic = 'header.from'\noffset = 'header.at'\nmessage = 'header.why'\nkey = 'header.was'");
    assert_eq!([desk.one("reclassify")["changed"].take(), desk.one("reclassify")["changed"].take()], [1, 0]);
    let letter = desk.one("letters topic:orders offset:7 key:o-1 stock");
    assert_eq!(
        json!([letter["id"], letter["record"]["headers"], desk.one("causes")["message"]]),
        json!([id, [headers[4]], "no stock"])
    );
}

#[test]
fn an_avro_envelope_is_opened_and_only_points_at_its_record() {
    let desk = Desk::sqlite();
    let field = |name: &str, r#type: Value| json!({"name": name, "type": r#type});
    let texts =
        |names: &[&str]| Vec::from_iter(names.iter().map(|name| field(name, json!(["null", "string"]))));
    let cause =
        json!({"type": "record", "name": "E", "fields": texts(&["error_class", "message", "stack_trace"])});
    let rest = vec![
        field("partition", json!(["null", "int"])),
        field("offset", json!(["null", "long"])),
        field("description", json!("string")),
        field("cause", cause),
    ];
    let fields = [texts(&["input_value", "topic"]), rest].concat();
    desk.write("dead.avsc", json!({"type": "record", "name": "DeadLetter", "fields": fields}).to_string());
    desk.write("restante.toml", "[[schema]]\ntopic = 'bad'\nfile = 'dead.avsc'");
    let record =
        restante_core::Record::new(&b"\x02\x06O(1\x02\x02t\x02\x02\x02\x0e\x02d\x02\x06a.B\x02\x04no\0"[..]);
    desk.import([json!({"record": record, "failure": {"message": ""}, "found_at": {"topic": "bad", "partition": 0, "offset": 3}})]);
    let letter = desk.one("letters topic:t partition:1 offset:7 type:a.B");
    assert_eq!(
        json!([letter["record"]["value"], letter["incomplete"], letter["found_at"]["dialect"]]),
        json!(["O(1", "pointer", "bakdata"])
    );
}

#[test]
fn kstreamplifys_real_envelopes_give_their_origin() {
    let desk = Desk::sqlite();
    let optional =
        ["cause", "contextMessage", "stack", "value"].map(|name| (name, json!(["null", "string"])));
    let rest = [
        ("byteValue", json!(["null", "bytes"])),
        ("offset", json!("long")),
        ("partition", json!("int")),
        ("topic", json!("string")),
        ("applicationId", json!(["null", "string"])),
    ];
    let fields = Vec::from_iter(
        optional.into_iter().chain(rest).map(|(name, r#type)| json!({"name": name, "type": r#type})),
    );
    desk.write("error.avsc", json!({"type": "record", "name": "KafkaError", "fields": fields}).to_string());
    desk.write("restante.toml", "[[schema]]\ntopic = 'bad'\nfile = 'error.avsc'\nframing = 'confluent'");
    let samples = include_str!("../../../../tests/fixtures/writers.jsonl")
        .lines()
        .filter(|line| line.contains("kstreamplify-core"));
    let samples = Vec::from_iter(samples.map(|line| serde_json::from_str::<Value>(line).unwrap()));
    desk.import(samples.iter().enumerate().map(|(offset, sample)| {
        json!({"record": {"value": sample["value"]}, "failure": {"message": ""}, "found_at": {"topic": "bad", "partition": 0, "offset": offset}})
    }));
    let letters = desk.json("export");
    assert_eq!(letters.len(), 3);
    for (letter, truth) in letters.iter().zip(samples.iter().map(|sample| &sample["truth"])) {
        let fields = ["topic", "partition", "offset", "group"];
        assert_eq!(fields.map(|field| &letter["origin"][field]), fields.map(|field| &truth[field]));
        assert_eq!(letter["failure"]["type"], truth["type"]);
        assert_eq!(letter["record"]["value"].is_null(), truth["value"].is_null(), "{letter}");
    }
}

#[test]
fn an_upgrade_splits_a_mixed_cause_and_survives_a_crash() {
    let desk = Desk::sqlite();
    desk.import((0..1500).map(|n| failed(n, if n % 3 == 0 { "got HTTP 404" } else { "got HTTP 503" })));
    let old = cause_of(&desk, 0);
    for command in [
        format!("merge {old} {}", cause_of(&desk, 1)),
        format!("mute {old} --for 1h"),
        format!("note {old} known"),
    ] {
        desk.run(&command);
    }
    // As the migration leaves a cause of format 1.
    let forget = "DELETE FROM fingerprints; DELETE FROM merged_causes; UPDATE causes SET message = 'got HTTP <*>';
                  UPDATE dimension_sets SET fingerprint = NULL, id = id / 2; UPDATE letters SET dimensions = dimensions / 2;
                  UPDATE letters SET dimensions = (SELECT MIN(id) FROM dimension_sets); DELETE FROM counts;
                  INSERT INTO counts SELECT g, failed_at / g * g, dimensions, state, COUNT(*) FROM letters,
                    (SELECT 60000 AS g UNION SELECT 3600000 UNION SELECT 86400000 UNION SELECT 86400000 << 26) GROUP BY 1, 2, 3, 4";
    rusqlite::Connection::open(&desk.ledger).unwrap().execute_batch(forget).unwrap();
    desk.crash("upgrade.regrouped:1", "causes");
    let shown = Vec::from_iter(
        desk.json("causes")
            .iter()
            .map(|cause| json!([cause["id"] == old, cause["message"], cause["total"], cause["status"]])),
    );
    assert_eq!(
        shown,
        [json!([true, "got HTTP 503", 1000, "muted"]), json!([false, "got HTTP 404", 500, "muted"])]
    );
    desk.run(&format!("mute {} --for 0s", cause_of(&desk, 0)));
    desk.run("alerts check");
    assert!(desk.json("alerts").iter().all(|alert| alert["subject"] == old));
}
