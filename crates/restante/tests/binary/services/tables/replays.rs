//! From a table to Kafka, and back into the table.

use restante_testkit::Database;
use serde_json::json;

use crate::support::Desk;
use crate::support::kafka::{Kafka, order};

#[test]
fn a_letter_goes_to_its_origin_and_has_no_outcome_until_the_table_has_been_read() {
    let (desk, database) = (Desk::postgres(), Database::create());
    let (kafka, (proxy, url), mut team) = (Kafka::new(&desk), database.proxied(), database.connect());
    let (orders, other, group) =
        (kafka.topic("orders", 1, &[]), kafka.topic("other", 1, &[]), kafka.name("billing"));
    let fields = "topic = 'topic', partition = 'part', offset = 'off', group = 'grp', value = 'payload', message = 'error'";
    let inbox = format!("[inbox.failed]\ndatabase = '{url}'\ntable = 'failed'\nfields = {{ {fields} }}");
    let consumers =
        format!("[consumer.'{group}']\nsettle = '0s'\n[consumer.failed]\nreplay_to = 'kafka:{other}'");
    kafka.configure(&desk, &format!("{inbox}\n{consumers}"));
    let originals = [order(0, "pending"), order(1, "pending")];
    kafka.send(&orders, originals.clone());
    kafka.commit(&group, &orders, 2);
    let columns = "id SERIAL PRIMARY KEY, topic TEXT, part INT, off INT, grp TEXT, payload BYTEA, error TEXT";
    team.batch_execute(&format!(
        "CREATE TABLE failed ({columns}); INSERT INTO failed (payload) VALUES ('no origin')"
    ))
    .unwrap();
    let mut fail = |offset: i32, number: usize| {
        let insert = "INSERT INTO failed VALUES (DEFAULT, $1, 0, $2, $3, $4, 'no stock')";
        team.execute(insert, &[&orders, &offset, &group, &originals[number].value.as_deref()]).unwrap();
    };
    fail(0, 0);
    fail(1, 1);
    let served = desk.serve();
    desk.wait_for_count(&served.process, "", 3);

    proxy.cut();
    desk.run("replay state:open --canary 0 --yes");
    let sent = Vec::from_iter(kafka.read(&orders).into_iter().map(|message| message.record.key));
    assert_eq!(sent[2..], sent[..2], "the origin has the keys that the table lacks");
    assert_eq!(kafka.read(&other)[0].record.value.as_deref(), Some(&b"no origin"[..]));
    fail(3, 1);
    kafka.commit(&group, &orders, 4);
    // A letter that came by another way has its outcome meanwhile.
    desk.import([crate::support::letter(
        0,
        json!({"consumer": group, "origin": {"topic": orders, "offset": null, "group": group}}),
    )]);
    desk.run("replay state:open --canary 0 --yes --accept stale");
    kafka.commit(&group, &orders, 5);
    desk.wait_for_count(&served.process, "state:recovered", 1);
    assert_eq!(desk.count("dlt:failed state:replayed"), 3);

    proxy.restore();
    desk.wait_for_count(&served.process, &format!("dlt:failed topic:{orders} state:recovered"), 1);
    assert_eq!(
        desk.by("state", &format!("dlt:failed topic:{orders}")),
        json!({"recovered": 1, "bounced": 1, "open": 1})
    );
}
