//! The receipts for replayed records.

use restante_core::replay::{self, Outcome, Receipt};
use restante_kafka::Record;
use restante_testkit::{unique, wait_until};

use crate::support::*;

#[test]
fn a_replay_that_is_handled_or_is_for_others_gets_a_receipt_and_no_other_record_does() {
    for exactly_once in [false, true] {
        let kafka = Kafka::shared();
        let (topic, receipts) = (kafka.orders(1), unique("receipts"));
        let replay = |id: &'static str, to: &str, group: &str| {
            let mut record = Record::new(id).with_header(replay::ID_HEADER, id);
            record.headers.push(replay::address(to, group));
            record
        };
        let (fails, copied) = (replay("fails", &topic, &topic), replay("copied", "upstream", &topic));
        kafka.write(
            &topic,
            None,
            [
                fails,
                Record::new("plain"),
                replay("ours", &topic, &topic),
                replay("theirs", &topic, "email"),
                copied,
            ],
        );
        let consumer = kafka.consumer(&topic).receipts(Some(&receipts));
        let running = Running::start(
            if exactly_once { consumer.exactly_once() } else { consumer },
            failing(|offset| offset == 0),
        );
        kafka.wait_for_commit(&topic, 5);
        // A stop waits only 5 s for them.
        wait_until("the receipts", || (kafka.read(&receipts).len() >= 2).then_some(()));
        running.stop();
        let read = |message: restante_rdkafka::Message| {
            serde_json::from_slice::<Receipt>(&message.record.value.unwrap()).unwrap()
        };
        let mut sent = Vec::from_iter(kafka.read(&receipts).into_iter().map(read));
        assert!(sent.iter().all(|receipt| receipt.topic == topic && receipt.group == topic));
        sent.sort_by_key(|receipt| receipt.replay_id.clone());
        let sent = Vec::from_iter(sent.iter().map(|receipt| (receipt.replay_id.as_str(), receipt.outcome)));
        assert_eq!(sent, [("ours", Outcome::Handled), ("theirs", Outcome::Skipped)]);
    }
}
