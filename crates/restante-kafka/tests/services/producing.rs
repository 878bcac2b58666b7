use restante_kafka::{ErrorKind, Producer, Record, json};
use restante_testkit::{Proxy, unique};

use crate::support::*;

#[test]
fn keys_go_where_java_sends_them() {
    let kafka = Kafka::shared();
    let topic = kafka.orders(7);
    let producer = Producer::builder(kafka.brokers()).build().unwrap();
    // Java's murmur2 of each key.
    for (key, hash) in [("21", -973_932_308_i32), ("foobar", -790_332_482), ("abc", 479_470_107)] {
        let sent = block_on(producer.send(&topic, json(&[key]).unwrap().with_key(key))).unwrap();
        assert_eq!(sent.partition, (hash & i32::MAX) % 7, "{key}");
        let at = |message: &restante_rdkafka::Message| (message.partition, message.offset);
        let read =
            kafka.read(&topic).into_iter().find(|message| at(message) == (sent.partition, sent.offset));
        assert_eq!(read.unwrap().record.value.unwrap(), format!("[\"{key}\"]"));
    }
}

#[test]
fn enqueued_records_keep_their_order_and_are_flushed_by_the_drop() {
    let kafka = Kafka::shared();
    let topic = kafka.orders(3);
    block_on(async {
        let producer = Producer::builder(kafka.brokers()).property("linger.ms", "500").build().unwrap();
        for number in 0..5000_u32 {
            producer
                .enqueue(
                    &topic,
                    Record::new(number.to_be_bytes().to_vec()).with_key((number % 10).to_string()),
                )
                .await;
        }
    });
    let records: Vec<_> = kafka.read(&topic).into_iter().map(|message| message.record).collect();
    assert_eq!(records.len(), 5000);
    for key in tally(records.iter().map(|record| &record.key)).into_keys() {
        assert!(records.iter().filter(|record| record.key == *key).map(|record| &record.value).is_sorted());
    }
}

#[test]
fn every_failure_is_reported_with_its_kind() {
    let (kafka, topic) = (Kafka::shared(), unique("orders"));
    kafka.create(&topic, 1, &[("max.message.bytes", "1000")]);
    let failed = Log::new();
    let note =
        move |record: &Record, error: &restante_kafka::Error| failed.push((record.size(), error.kind()));
    let producer = Producer::builder(kafka.brokers()).on_failure(note).build().unwrap();
    block_on(async {
        producer.enqueue(&topic, Record::new(vec![0; 2000])).await;
        assert_eq!(producer.flush().await.unwrap_err().kind(), ErrorKind::TooLarge);
        producer.enqueue(&topic, Record::new("fits")).await;
        producer.flush().await.unwrap();
        let error = producer.send(&unique("mistyped"), Record::new("v")).await.unwrap_err();
        assert!(error.kind() == ErrorKind::Missing && error.to_string().contains("mistyped"), "{error:?}");
    });
    assert_eq!(failed.all(), [(2000, ErrorKind::TooLarge)]);

    let away = Proxy::to(kafka.brokers().parse().unwrap());
    away.cut();
    let producer = Producer::builder(away.address().to_string()).property("delivery.timeout.ms", "500");
    let error = block_on(producer.build().unwrap().send(&topic, Record::new("v"))).unwrap_err();
    assert!(error.kind() == ErrorKind::Unconfirmed && error.to_string().contains("timed out"), "{error:?}");
    let with_acks = |acks: &str| Producer::builder(kafka.brokers()).property("acks", acks).build();
    assert_eq!(with_acks("some").unwrap_err().kind(), ErrorKind::Settings);
    block_on(with_acks("1").unwrap().send(&topic, Record::new("v"))).unwrap();
}
