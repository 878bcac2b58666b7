//! Dialects, on dead letters that the real frameworks wrote and on broken ones.
#![allow(clippy::unwrap_used)]

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use restante_core::{Bytes, FoundAt, Header, Incomplete, Letter, Origin, Record, Timestamp};
use restante_formats::dialect::Dialects;
use restante_formats::trace::{Frames, Text, Trace};
use restante_formats::{cause, label};
use serde_json::{Value, json};

fn read_with(config: &str, topic: &str, record: &Record) -> Letter {
    let letter = Dialects::new(toml::from_str(config).unwrap(), Vec::new())
        .read(record.clone(), FoundAt::new(topic, 0, 0));
    assert_eq!(&letter.found_at.as_ref().unwrap().as_found(&letter.record), record, "nothing is lost");
    letter
}

fn read(topic: &str, record: &Record) -> Letter {
    read_with("", topic, record)
}

fn samples() -> impl Iterator<Item = (Value, Record)> {
    include_str!("../../../tests/fixtures/dead-letters.jsonl").lines().map(|line| {
        let mut sample: Value = serde_json::from_str(line).unwrap();
        sample["timestamp"] =
            json!(Timestamp::from_millisecond(sample["timestamp"].as_i64().unwrap()).unwrap());
        let record = serde_json::from_value(sample.clone()).unwrap();
        (sample, record)
    })
}

fn sample(case: &str) -> Record {
    samples().find(|(sample, _)| sample["case"] == case).unwrap().1
}

#[test]
fn every_real_letter_gives_what_the_failing_program_knew() {
    assert_eq!(samples().count(), 35);
    for (sample, record) in samples() {
        let letter = read(sample["topic"].as_str().unwrap(), &record);
        let (found, truth) = (serde_json::to_value(&letter).unwrap(), &sample["truth"]);
        let case = format!("{} {}", sample["writer"], sample["case"]);
        for field in ["topic", "partition", "offset", "group"] {
            assert_eq!(found["origin"][field], truth[field], "{case}: {field}");
        }
        for field in ["type", "message"].into_iter().filter(|field| !truth[field].is_null()) {
            assert_eq!(found["failure"][field], truth[field], "{case}: {field}");
        }
        let pointer = ["rejected-pointer", "too-large"].contains(&sample["case"].as_str().unwrap());
        assert_eq!(letter.incomplete, pointer.then_some(Incomplete::Pointer), "{case}");
        for field in ["key", "value"].into_iter().filter(|field| !truth[field].is_null()) {
            if !pointer && sample["case"] != "string-json-template" {
                assert_eq!(found["record"][field], truth[field], "{case}: {field}");
            }
        }
        let application = ["shop-order", "tenant", "traceparent", "_watermill_message_uuid"];
        let is_application = |header: &Header| application.iter().any(|name| header.name == name);
        assert!(
            letter.record.headers.iter().all(is_application) || sample["case"] == "string-json-template",
            "{case}"
        );
        assert!(!letter.found_at.unwrap().headers.iter().any(is_application), "{case}");
    }
}

#[test]
fn the_starters_letter_from_a_retry_topic_is_still_known_as_one() {
    let letter = read("orders-dlt", &sample("retryable").with_header(restante_core::headers::HOST, "web-1"));
    assert_eq!((letter.dialect(), letter.processor.host.as_deref()), (Some("spring-retry"), Some("web-1")));
}

#[test]
fn a_spring_letter_has_its_chain_frame_attempts_and_trace_id() {
    let letter = read("orders-dlt", &sample("retryable"));
    assert_eq!((letter.dialect(), letter.failure.attempts), (Some("spring-retry"), Some(3)));
    assert!(letter.failure.chain[0].r#type.as_ref().unwrap().ends_with("ListenerExecutionFailedException"));
    let frame = Trace::parse(letter.failure.trace.as_ref().unwrap()).application_frame(&Frames::default());
    assert_eq!(frame.unwrap(), "com.shop.Billing.charge");
    assert_eq!(label::trace_id(&sample("listener")).unwrap(), "030b838ebaddd00ba40bccd94253c5e8");
}

#[test]
fn of_two_dialects_on_one_record_the_newer_is_read() {
    let mut record = sample("listener");
    record.headers.extend(sample("transform").headers);
    let letter = read("dlq.sink", &record);
    assert_eq!((letter.dialect(), letter.record.headers.len()), (Some("connect"), 4));
    record.headers.extend(sample("listener").headers);
    assert_eq!(read("orders-dlt", &record).dialect(), Some("spring"));
}

#[test]
fn broken_and_repeated_headers_give_what_can_be_read() {
    let mut record = Record::new("v");
    for offset in 0..2000_i64 {
        record = record
            .with_header("kafka_dlt-original-topic", "order.create")
            .with_header("kafka_dlt-original-partition", &b"\0\0\x01"[..])
            .with_header("kafka_dlt-original-offset", offset.to_be_bytes().to_vec());
    }
    record.headers.push(Header::nullable("kafka_dlt-exception-message", None));
    let letter = read("order.create.DLT", &record);
    let origin = letter.kafka_origin().unwrap();
    assert_eq!(
        (origin.topic.as_deref(), origin.partition, origin.offset),
        (Some("order.create"), None, Some(1999))
    );
}

#[test]
fn with_no_headers_the_name_is_only_a_guess() {
    let letter = read("order.create.DLT", &Record::new("v"));
    let origin = letter.kafka_origin().unwrap();
    assert_eq!((origin.topic.as_deref(), origin.inferred), (Some("order.create"), true));
    assert_eq!((letter.consumer.as_str(), letter.dialect()), ("order.create.DLT", None));
    assert_eq!(read("dlq.sink", &Record::new("v")).origin, None);
}

#[test]
fn the_python_envelope_is_opened() {
    let envelope = json!({
        "original_log": "{\"level\": ", "error_type": "JSONDecodeError", "error_message": "Expecting value",
        "stack_trace": "", "retry_count": 3, "timestamp": "2026-12-25T10:00:00.123456", "processor_version": "1.4",
        "context": {"filename": "/var/log/app.log", "offset": 812, "inode": 77}
    });
    let letter = read("logs.dlq", &Record::new(envelope.to_string()));
    assert_eq!(letter.record.value.unwrap(), "{\"level\": ");
    assert_eq!(
        (letter.failure.r#type.unwrap().as_str(), letter.failure.attempts),
        ("JSONDecodeError", Some(4))
    );
    assert_eq!(letter.failure.failed_at.unwrap().to_string(), "2026-12-25T10:00:00.123456Z");
    let Some(Origin::File(file)) = letter.origin else { panic!("{:?}", letter.origin) };
    assert_eq!((file.path.as_str(), file.offset, file.inode), ("/var/log/app.log", Some(812), Some(77)));
}

#[test]
fn micronaut_and_a_configured_dialect_are_read_by_header_name() {
    let micronaut = [
        ("exception-class", "a.Boom"),
        ("original-topic", "t"),
        ("original-partition", "2"),
        ("original-offset", "1234"),
    ]
    .into_iter()
    .fold(Record::new("v"), |record, (name, value)| {
        record.with_header(format!("micronaut-kafka-{name}"), value)
    });
    let letter = read("t-dlq", &micronaut);
    assert_eq!(letter.kafka_origin().unwrap().position(), Some(("t", 2, 1234)));
    assert_eq!((letter.failure.r#type.unwrap().as_str(), letter.record.headers.len()), ("a.Boom", 0));

    let karafka = "[karafka]\ndetect = ['header.source_topic']\ntopic = 'header.source_topic'\n\
                   group = 'header.source_consumer_group'\nstrip = ['source_*']";
    let record = Record::new("v").with_header("source_topic", "t").with_header("source_consumer_group", "g");
    let letter =
        read_with(karafka, "dlq.x", &record.with_header("source_trace_id", "1").with_header("mine", "1"));
    assert_eq!((letter.source(), letter.consumer.as_str()), (Some("t"), "g"));
    assert_eq!(letter.record.headers, [Header::new("mine", "1")]);
}

#[test]
fn cloud_streams_embedded_headers_are_taken_out_of_the_value() {
    let embed = |fields: &[(&str, &str)]| {
        let mut value = vec![0xff, fields.len() as u8];
        for (name, json) in fields {
            value.extend(
                [&[name.len() as u8], name.as_bytes(), &(json.len() as u32).to_be_bytes(), json.as_bytes()]
                    .concat(),
            );
        }
        [&value, &b"payload"[..]].concat()
    };
    let own = ("contentType", "\"text/plain\"");
    let value = embed(&[
        ("x-original-topic", "\"a.b\""),
        own,
        ("x-original-partition", "1"),
        ("x-original-offset", "9"),
    ]);
    let letter = read("error.a.b.billing", &Record::new(value));
    assert_eq!(
        (letter.kafka_origin().unwrap().position(), &*letter.consumer),
        (Some(("a.b", 1, 9)), "billing")
    );
    assert_eq!(letter.record.value.unwrap(), embed(&[own]));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn damage_to_a_real_letter_loses_nothing(
        which in 0..35_usize,
        damage in prop::collection::vec((any::<prop::sample::Index>(), any::<prop::sample::Index>(), any::<Option<Vec<u8>>>()), 1..6),
    ) {
        let mut record = samples().nth(which).unwrap().1;
        for (header, cut, junk) in damage {
            let header = header.get_mut(&mut record.headers);
            let old = header.value.take().unwrap_or_default();
            header.value = junk.map(|junk| Bytes::from([&old[..cut.index(old.len() + 1)], &junk].concat()));
        }
        let letter = read("orders.DLT", &record);
        prop_assert!(cause::Pattern::of(&letter).title.len() <= 300);
        prop_assert!(Text::of(&letter.failure).own.contains(letter.failure.message.lines().next().unwrap_or_default().trim()));
        prop_assert_eq!(label::labels(&[], &letter), BTreeMap::new());
    }
}

#[test]
fn a_position_is_read_by_all_its_fields_together() {
    let (three, millis) = (3_i32.to_be_bytes(), 1_700_000_000_000_i64);
    let cases: [([&[u8]; 3], _); 6] = [
        ([b"3", b"12345678", b"1700000000000"], (Some(3), Some(12_345_678), Some(millis))),
        ([b"1000", b"7", b"1700000000"], (Some(1000), Some(7), None)),
        (
            [&three, &12_345_678_i64.to_be_bytes(), &millis.to_be_bytes()],
            (Some(3), Some(12_345_678), Some(millis)),
        ),
        ([&three, b"12345678", &millis.to_be_bytes()], (None, None, None)),
        ([&3_i32.to_le_bytes(), &5_i64.to_le_bytes(), b""], (None, None, None)),
        ([b"null", b"unknown!", b"tomorrow"], (None, None, None)),
    ];
    for prefix in ["x-", "kafka_dlt-"] {
        let name = |field| format!("{prefix}original-{field}");
        let position = |record: &Record| {
            let letter = read("orders.DLT", record);
            let origin = letter.kafka_origin().unwrap();
            (origin.partition, origin.offset, letter.record.timestamp.map(Timestamp::as_millisecond))
        };
        for (values, expected) in cases {
            let fields = ["partition", "offset", "timestamp"].into_iter().zip(values);
            let record = fields.fold(Record::new("{}"), |record, (field, value)| {
                record.with_header(name(field), value.to_vec())
            });
            let record = record.with_header(name("topic"), "orders");
            assert_eq!(position(&record), expected, "{prefix} {values:?}");
            assert_eq!(position(&record.with_header(name("topic"), "later")), (None, None, None));
        }
    }
}
