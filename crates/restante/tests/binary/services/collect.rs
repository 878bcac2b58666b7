//! Finding and reading dead-letter topics.

use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use restante_core::Record;
use restante_testkit::{PrivateBroker, SASL_PASSWORD, SASL_USER, services, wait_until};
use serde_json::json;

use crate::support::Desk;
use crate::support::kafka::{Kafka, dead, dead_orders, order, send};

#[test]
fn topics_are_found_by_name_on_each_cluster_also_while_it_runs() {
    let (desk, broker) = (Desk::sqlite(), PrivateBroker::launch());
    let (kafka, other) = (Kafka::new(&desk), Kafka::at(broker.address(), &desk));
    for name in
        ["order.create.DLT", "pay-in-dlt", "Orders_DLQ", "dead-letter-topic", "orders", "left-out.dlq"]
    {
        other.send(&other.topic(name, 1, &[]), [Record::new("v")]);
    }
    let brokers = &other.cluster.settings().brokers;
    std::fs::remove_file(desk.path("restante.toml")).unwrap();
    let collector = desk.spawn(&format!("collect --brokers {brokers} --exclude left-out"));
    desk.wait_for_count(&collector, "", 4);
    assert_eq!(desk.count(&format!("topic:{}", other.name("order.create"))), 1);
    other.send(&other.topic("late.dlq", 3, &[]), [Record::new("v")]);
    desk.wait_for_count(&collector, "", 5);
    assert!(collector.terminate().success());

    kafka.send(&kafka.orders(1).1, [Record::new("v")]);
    kafka.configure(
        &desk,
        &format!("include = ['{}.orders$']\n[cluster.other]\nbrokers = '{brokers}'", other.prefix),
    );
    assert_eq!((desk.collect(), desk.by("cluster", "")), (2, json!({"test": 1, "other": 6})));
}

#[test]
fn tls_and_sasl_work_and_a_wrong_password_is_named() {
    let (desk, services) = (Desk::sqlite(), services());
    let kafka = Kafka::new(&desk);
    let (orders, dlt) = kafka.orders(1);
    desk.write(
        "client.properties",
        format!("# TLS\nssl.ca.location={}\nsasl.username={SASL_USER}\n", services.kafka_ca.display()),
    );
    let listeners = [
        (&services.kafka_ssl, "SSL", "PLAIN"),
        (&services.kafka_sasl, "SASL_PLAINTEXT", "PLAIN"),
        (&services.kafka_sasl, "SASL_PLAINTEXT", "SCRAM-SHA-256"),
        (&services.kafka_sasl_ssl, "SASL_SSL", "SCRAM-SHA-512"),
    ];
    for (offset, (brokers, protocol, mechanism)) in (0..).zip(listeners) {
        let client = format!(
            "-b {brokers} -F client.properties -X security.protocol={protocol} -X sasl.mechanism={mechanism} -X sasl.password"
        );
        kafka.send(&dlt, dead_orders(&orders, offset..offset + 1));
        assert_eq!(
            desk.one(&format!("collect --until-end {client}={SASL_PASSWORD}"))["new"],
            1,
            "{protocol} {mechanism}"
        );
        assert_eq!(desk.one(&format!("replay state:open --yes {client}={SASL_PASSWORD}"))["sent"], 1);
        if offset == 3 {
            let (_, stderr) = desk.exits(1, &format!("collect {client}=hunter2"));
            assert!(stderr.contains("sasl.password") && !stderr.contains("hunter2"), "{stderr}");
        }
    }
}

#[test]
fn every_codec_is_read_and_a_large_record_is_kept_whole() {
    let desk = Desk::sqlite();
    let kafka = Kafka::new(&desk);
    let (orders, dlt) = kafka.orders(1);
    for codec in ["gzip", "snappy", "lz4", "zstd"] {
        let mut settings = kafka.cluster.settings().clone();
        settings.properties.insert("compression.type".into(), codec.into());
        send(&settings, &dlt, [Record::new(codec.repeat(500))]);
    }
    let mut large = vec![0; 10 << 20];
    fastrand::Rng::with_seed(7).fill(&mut large);
    kafka.send(&dlt, [Record::new(large.clone()).with_key("large")]);
    assert_eq!((desk.collect(), desk.count("snappysnappy")), (5, 1));
    let id = &desk.one("count key:large --by id")["value"];
    assert!(desk.run(&format!("show {id}")).contains("--value"));
    assert!(desk.output(&format!("show {id} --value")).stdout == large);
    desk.run("replay key:large --yes");
    assert!(kafka.read(&orders)[0].record.value.as_deref() == Some(&large));
}

#[test]
fn aborted_records_make_no_letter_and_the_end_is_still_reached() {
    let desk = Desk::sqlite();
    let kafka = Kafka::new(&desk);
    let dlt = kafka.topic("orders.DLT", 1, &[("cleanup.policy", "compact")]);
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", &kafka.cluster.settings().brokers).set("transactional.id", &dlt);
    let (producer, wait): (BaseProducer, _) = (config.create().unwrap(), Duration::from_secs(60));
    producer.init_transactions(wait).unwrap();
    for key in ["aborted", "kept", "aborted"] {
        producer.begin_transaction().unwrap();
        producer.send(BaseRecord::to(&dlt).key(key).payload("v")).unwrap();
        producer.flush(wait).unwrap();
        if key == "kept" { producer.commit_transaction(wait) } else { producer.abort_transaction(wait) }
            .unwrap();
    }
    wait_until("the last marker", || (kafka.size(&dlt) == 6).then_some(()));
    kafka.configure(&desk, &format!("group = '{dlt}'"));
    assert_eq!((desk.collect(), desk.by("key", "")), (1, json!({"kept": 1})));
    wait_until("no lag", || {
        kafka.cluster.committed(&dlt, [(dlt.clone(), 0)]).ok()?.into_values().find(|offset| *offset == 6)
    });
    assert!(desk.run("check").contains(&format!("warning  {dlt}: it is compacted")));
}

#[test]
fn two_groups_make_two_letters_and_a_redelivery_makes_none() {
    let desk = Desk::sqlite();
    let kafka = Kafka::new(&desk);
    let (orders, dlt) = kafka.orders(1);
    kafka.send(
        &dlt,
        ["billing", "email", "billing"].map(|group| dead(order(1, "pending"), &orders, (0, 1), group)),
    );
    assert_eq!(desk.one("collect --until-end"), json!({"new": 2, "repeats": 1}));
    assert_eq!(desk.one("collect --until-end"), json!({"new": 0, "repeats": 0}));
}

#[test]
fn a_recreated_topic_is_read_from_its_start_and_a_loss_is_reported() {
    let desk = Desk::sqlite();
    let kafka = Kafka::new(&desk);
    let (orders, dlt) = kafka.orders(1);
    kafka.send(&dlt, dead_orders(&orders, 0..3));
    assert_eq!(desk.collect(), 3);
    kafka.delete(&dlt);
    kafka.send(&kafka.orders(1).1, dead_orders(&orders, 10..15));
    assert_eq!(desk.collect(), 5);

    kafka.send(&dlt, dead_orders(&orders, 20..24));
    kafka.delete_before(&dlt, 8);
    desk.fails(0, "collect --until-end", "deleted offsets 5 to 7 before they were collected");
    assert_eq!((desk.count(""), &desk.one("audit")["action"]), (9, &json!("lost")));
}

#[test]
fn records_that_compress_to_nothing_are_read_in_bounded_memory() {
    const RECORDS: u64 = 600;
    let desk = Desk::sqlite();
    let kafka = Kafka::new(&desk);
    let (mut settings, dlt) = (kafka.cluster.settings().clone(), kafka.orders(1).1);
    settings.properties.insert("compression.type".into(), "zstd".into());
    let value = restante_core::Bytes::from(vec![b'x'; 900_000]);
    crate::support::kafka::send(
        &settings,
        &dlt,
        (0..RECORDS).map(|_| restante_core::Record::new(value.clone())),
    );
    let pipeline = format!("run kafka:{dlt} --name {} --to /dev/null", kafka.prefix);
    for command in ["collect --until-end", &pipeline] {
        let (process, mut peak) = (desk.spawn(command), 0);
        while process.is_running() {
            peak = crate::support::peak_memory(process.id()).unwrap_or(peak);
            std::thread::sleep(Duration::from_millis(20));
        }
        assert!(
            process.wait().success() && (process.stdout() + &process.stderr()).contains(&RECORDS.to_string()),
            "{command}"
        );
        assert!(peak < 400_000_000, "{command} took {peak} bytes");
    }
}
