//! Replays that format 1 left unfinished. Their rows are as that release wrote them.

use restante_core::{Record, replay};
use serde_json::json;

use crate::support::Desk;
use crate::support::kafka::Kafka;

on_both![a_paused_replay_and_one_in_mid_batch_send_each_letter_once];

/// The first job was killed with three of its four letters in a batch. The second was paused after one of two.
const UNFINISHED: &str = r#"
    INSERT INTO replays (seq, id, status, query, actor, plan, created_at, flight, flight_at, total, records, sent) VALUES
      (4, 'interrupt0', 'running', 'state:open', 'ops', 'PLAN', 1798315826000, 'MARKS', 1798315826010, 4, 0, 0),
      (5, 'paused0000', 'paused', 'state:open', 'ops', 'PLAN', 1798315826000, NULL, 1798315826010, 2, 1, 1);
    INSERT INTO sends (replay, letter, seq, was, status, lead, redirected, ended_at)
      SELECT CASE WHEN n <= 4 THEN 4 ELSE 5 END, id, seq, 'open',
             CASE WHEN n <= 3 THEN 'sending' WHEN n = 5 THEN 'sent' ELSE 'pending' END,
             CASE WHEN n IN (1, 2, 3, 5) THEN id END, CASE WHEN n IN (1, 2, 3, 5) THEN 1 END,
             CASE WHEN n = 5 THEN 1798315826020 END
      FROM (SELECT l.id, l.seq, ROW_NUMBER() OVER (ORDER BY l.id) n FROM letters l JOIN profiles p ON p.id = l.profile
            WHERE l.state = 'open' AND p.consumer LIKE 'sp.k420.%') chosen WHERE n <= 6;
    UPDATE letters SET state = 'replaying' WHERE seq IN (SELECT seq FROM sends WHERE replay > 3);
    UPDATE letters SET state = 'replayed' WHERE seq IN (SELECT seq FROM sends WHERE replay > 3 AND status = 'sent');
    CREATE TEMPORARY TABLE grains AS SELECT DISTINCT grain FROM counts;
    DELETE FROM counts;
    INSERT INTO counts
      SELECT grain, failed_at / grain * grain, profile, state, COUNT(*) FROM letters, grains GROUP BY 1, 2, 3, 4;
"#;

fn a_paused_replay_and_one_in_mid_batch_send_each_letter_once(desk: &Desk) {
    let answers = super::FORMAT_1.load(desk);
    let kafka = Kafka::new(desk);
    let topic = kafka.topic("orders", 1, &[]);
    let plan = json!({
        "canary": null, "fix": {"edited": null, "exec": null, "headers": null, "key": null, "value": null},
        "from_origin": false, "halt_above": "20%", "outcome_timeout": "2m", "rate": null, "to": format!("kafka:{topic}"),
    });
    let marks = json!([{"cluster": kafka.cluster.id(), "topic": topic, "partition": 0, "end": 1}]);
    let rows = UNFINISHED.replace("PLAN", &plan.to_string()).replace("MARKS", &marks.to_string());
    match &desk.database {
        Some(database) => database.connect().batch_execute(&rows).unwrap(),
        None => rusqlite::Connection::open(&desk.ledger).unwrap().execute_batch(&rows).unwrap(),
    }
    let chosen = answers["export"].as_array().unwrap().iter().filter(|letter| {
        letter["state"] == "open" && letter["consumer"].as_str().unwrap().starts_with("sp.k420.")
    });
    let mut letters = Vec::from_iter(chosen.map(|letter| letter["id"].as_str().unwrap()));
    letters.sort_unstable();
    let jobs = ["interrupt0"; 4].into_iter().chain(["paused0000"; 2]);
    let ids = Vec::from_iter(jobs.zip(letters).map(|(job, letter)| format!("{job}.{letter}")));
    kafka.send(&topic, [4, 0, 2].map(|at| Record::new("{}").with_header(replay::ID_HEADER, ids[at].clone())));

    for (job, total) in [("interrupt0", 4), ("paused0000", 2)] {
        let job = desk.one(&format!("replays resume {job}"));
        assert_eq!(
            json!([job["status"], job["sent"], job["unverified"]]),
            json!(["done", total, 0]),
            "{job}"
        );
    }
    let id = |record: &Record| String::from_utf8(record.header(replay::ID_HEADER).unwrap().into()).unwrap();
    let mut sent = Vec::from_iter(kafka.read(&topic).iter().map(|message| id(&message.record)));
    sent.sort();
    assert_eq!((sent, desk.count("state:replayed"), desk.count("state:replaying")), (ids, 6, 0));
}
