//! What a dead letter holds, and where it goes.

use anyhow::Context;
use restante_core::{Timestamp, headers, replay};
use restante_kafka::{Classify, HandlerError, Header, Letter, LetterFile, Record, Trouble, handler};
use restante_testkit::{DltHeaders, Launch, Mode, SASL_PASSWORD, SASL_USER, services, unique, wait_until};

use crate::support::*;

#[test]
fn spring_reads_the_headers_with_its_own_accessors() {
    let kafka = Kafka::shared();
    let topic = kafka.orders(3);
    let mut record = Record::new("x1").with_key("o-17").with_header("traceparent", "00-1");
    record.timestamp = Timestamp::from_millisecond(1_700_000_000_123).ok();
    kafka.write(&topic, Some(2), [Record::new("1"), record]);
    let handler = handler::raw(async |message| {
        message.label("order_id", "o-17");
        let amount = str::from_utf8(message.record().value.as_deref().unwrap_or_default())?;
        amount.parse::<u8>().context("cannot bill 订单").permanent().map(drop)
    });
    let running = Running::start(kafka.consumer(&topic).processor("billing", "1.4.2"), handler);
    kafka.wait_for_commit(&topic, 2);
    running.stop();

    let spring = Launch::spring(&[(Mode::DltReader, &format!("{topic}.DLT"), &unique("reader"))]).start();
    let read = spring.wait_for_handled(1).remove(0);
    let dlt = read.dlt.clone().expect("the reader's report");
    assert!(
        dlt.stacktrace
            .as_ref()
            .is_some_and(|trace| trace.contains("Caused by: ParseIntError: invalid digit"))
    );
    let expected = DltHeaders {
        topic: Some(topic.clone()),
        partition: Some(2),
        offset: Some(1),
        timestamp: Some(1_700_000_000_123),
        timestamp_type: Some("CreateTime".into()),
        group: Some(topic),
        exception: Some("Error".into()),
        cause: Some("ParseIntError".into()),
        message: Some("cannot bill 订单; invalid digit found in string".into()),
        stacktrace: dlt.stacktrace.clone(),
    };
    assert_eq!(dlt, expected);
    assert_eq!((read.partition, read.value.as_deref()), (2, Some(&b"x1"[..])));
    for (name, value) in [
        ("traceparent", "00-1"),
        (headers::STAGE, "handle"),
        (headers::ATTEMPTS, "1"),
        (headers::VERSION, "1.4.2"),
        (headers::LABELS, r#"{"order_id":"o-17"}"#),
    ] {
        assert_eq!(read.header(name), Some(value.as_bytes()), "{name}");
    }
}

#[test]
fn the_bytes_stay_exact_over_sasl_and_tls() {
    let (kafka, topic) = (Kafka::shared(), unique("orders"));
    kafka.create(&topic, 1, &[("message.timestamp.type", "LogAppendTime")]);
    let mut odd = Record::new(&b"\0\0\0\0\x2a\xff"[..]).with_header("a", &b"\0\0\0\x07"[..]);
    odd = odd.with_header("a", &b"\xff\xfe"[..]).with_header("c", "").with_header(&b"\xff"[..], "name");
    odd.headers.push(Header::nullable("b", None));
    let (null, empty) = (Record::default().with_key("k"), Record::new("").with_key("k"));
    let records = [odd, null, empty, Record::new("v").with_key(""), Record::new(vec![7; 10 << 20])];
    kafka.write(&topic, None, records.clone());
    let secured = consumer(&services().kafka_sasl_ssl, &topic)
        .topic(&topic)
        .property("security.protocol", "SASL_SSL")
        .property("ssl.ca.location", services().kafka_ca.display().to_string())
        .property("sasl.mechanism", "SCRAM-SHA-512")
        .property("sasl.username", SASL_USER)
        .property("sasl.password", SASL_PASSWORD);
    let running = Running::start(secured, failing(|_| true));
    kafka.wait_for_commit(&topic, 5);
    running.stop();

    // A letter that is not confirmed within 5 s is sent again, and one of these is large.
    let mut letters = kafka.dead_letters(&topic);
    letters.sort_by_key(|letter| number(letter, "kafka_dlt-original-offset"));
    letters.dedup_by(|a, b| (&a.key, &a.value, &a.headers) == (&b.key, &b.value, &b.headers));
    assert_eq!(letters.len(), records.len());
    for (letter, record) in letters.iter().zip(records) {
        assert!(letter.key == record.key && letter.value == record.value);
        assert_eq!(letter.headers[..record.headers.len()], record.headers);
        assert_eq!(letter.headers[record.headers.len()].name, "kafka_dlt-exception-fqcn");
        assert_eq!(text(letter, "kafka_dlt-original-timestamp-type"), "LogAppendTime");
    }
}

#[test]
fn a_partition_that_the_dead_letter_topic_lacks_is_no_obstacle() {
    let kafka = Kafka::shared();
    let topic = kafka.orders(12);
    kafka.create(&format!("{topic}.DLT"), 1, &[]);
    kafka.write(&topic, Some(11), numbers(0..1));
    let running = Running::start(kafka.consumer(&topic), failing(|_| true));
    wait_until("the commit", || {
        let mut problems = running.health.problems();
        // A slow broker is no refusal.
        problems.retain(|problem| !["in time", "timed out"].iter().any(|slow| problem.reason.contains(slow)));
        assert_eq!(problems, []);
        kafka.committed(&topic).filter(|sum| *sum == 1)
    });
    assert_eq!(number(&kafka.dead_letters(&topic)[0], "kafka_dlt-original-partition"), 11);
}

#[test]
fn a_deleted_dead_letter_topic_is_made_again() {
    let kafka = Kafka::shared();
    let topic = kafka.orders(2);
    let _running = Running::start(kafka.consumer(&topic), failing(|_| true));
    kafka.write(&topic, Some(1), numbers(0..1));
    kafka.wait_for_commit(&topic, 1);
    answer("a deletion", || kafka.cluster.delete_topic(&format!("{topic}.DLT")));
    wait_until("the deletion", || kafka.topic(&format!("{topic}.DLT")).is_none().then_some(()));
    kafka.write(&topic, Some(1), numbers(1..2));
    kafka.wait_for_commit(&topic, 2);
    assert_eq!(origin_offsets(&kafka.dead_letters(&topic)), [1]);
}

#[test]
fn diagnostics_are_cut_to_fit_and_the_payload_never() {
    const LIMIT: usize = 100_000;
    let (kafka, folder) = (Kafka::shared(), tempfile::tempdir().unwrap());
    let topic = kafka.orders(1);
    kafka.create(&format!("{topic}.DLT"), 1, &[("max.message.bytes", &LIMIT.to_string())]);
    let mut random = fastrand::Rng::with_seed(3);
    let noise = |size| Record::new((0..size).map(|_| random.u8(..)).collect::<Vec<_>>());
    let records = [10, LIMIT - 3000, LIMIT - 100, 10, 10, 10, 10].map(noise);
    kafka.write(&topic, None, records.clone());
    let file = folder.path().join("letters.jsonl");
    let wordy = handler::raw(async |_| Err(HandlerError::permanent("e".repeat(200_000))));
    let running = Running::start(kafka.consumer(&topic).fallback(LetterFile::new(&file)), wordy);
    kafka.wait_for_commit(&topic, 7);
    running.stop();

    let mut letters = kafka.dead_letters(&topic);
    letters.sort_by_key(|letter| number(letter, "kafka_dlt-original-offset"));
    assert_eq!(origin_offsets(&letters), [0, 1, 3, 4, 5, 6]);
    assert!(letters[1].value == records[1].value);
    let traces: Vec<_> =
        letters.iter().map(|letter| text(letter, "kafka_dlt-exception-stacktrace")).collect();
    assert!(traces.iter().all(|trace| trace.contains("[cut]")));
    assert!(
        traces[1].len() < 3000 && traces[2].len() > 30_000,
        "only the letter that needs it is cut further"
    );
    let fallen: Letter = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    assert!(fallen.record.value == records[2].value);
}

#[test]
fn a_created_dead_letter_topic_takes_the_largest_record_of_its_source() {
    let (kafka, topic) = (Kafka::shared(), unique("orders"));
    kafka.create(&topic, 5, &[("max.message.bytes", "50000")]);
    kafka.write(&topic, Some(4), [Record::new(vec![1; 49_900])]);
    let _running = Running::start(kafka.consumer(&topic).dead_letter_topic("dlq.{topic}"), failing(|_| true));
    kafka.wait_for_commit(&topic, 1);
    let name = format!("dlq.{topic}");
    assert_eq!((kafka.topic(&name).unwrap().partitions, kafka.read(&name)[0].partition), (5, 4));
    assert_eq!(
        answer("the settings", || kafka.cluster.topic_config(&name))["max.message.bytes"],
        (50_000 + (256 << 10)).to_string()
    );
}

/// Each dead letter is sent back whole, as a careless tool would.
#[test]
fn a_record_stays_flat_over_200_rounds_of_fail_and_replay() {
    let kafka = Kafka::shared();
    let topic = kafka.orders(1);
    let dead = format!("{topic}.DLT");
    kafka.create(&dead, 1, &[]);
    let producer =
        restante_kafka::Producer::builder(kafka.brokers()).property("linger.ms", "0").build().unwrap();
    let source = topic.clone();
    let replayer = handler::raw(move |letter| {
        let (producer, source) = (producer.clone(), source.clone());
        async move {
            let record =
                letter.record().clone().with_header(replay::ID_HEADER, format!("{:03}", letter.offset()));
            if letter.offset() < 200 {
                producer.send(&source, record).await?;
            }
            Ok(())
        }
    });
    let _both = [
        Running::start(kafka.consumer(&dead), replayer),
        Running::start(kafka.consumer(&topic), failing(|_| true)),
    ];
    kafka.write(&topic, None, [Record::new("v").with_header("app", "1")]);
    kafka.wait_for_commit(&topic, 201);
    let letters = kafka.dead_letters(&topic);
    assert_eq!(tally(letters[1..].iter().map(Record::size)).len(), 1);
    assert_eq!(
        (text(&letters[200], replay::ID_HEADER), text(&letters[200], "app")),
        ("199".into(), "1".into())
    );
}

#[test]
fn a_missing_topic_is_reported_until_it_exists() {
    let (kafka, topic) = (Kafka::shared(), unique("orders"));
    let consumer = kafka.consumer(&topic).property("topic.metadata.propagation.max.ms", "100");
    let running =
        Running::start(consumer.property("topic.metadata.refresh.interval.ms", "500"), failing(|_| false));
    running.wait_for_reason(Trouble::Source, &topic);
    kafka.create(&topic, 1, &[]);
    kafka.write(&topic, None, numbers(0..1));
    kafka.wait_for_commit(&topic, 1);
    running.wait_until_healthy();
}
