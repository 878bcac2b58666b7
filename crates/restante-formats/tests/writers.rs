//! Writers outside the JVM, on letters that are built after their sources.
#![allow(clippy::unwrap_used)]

use restante_core::{FoundAt, Header, Letter, Record};
use restante_formats::dialect::{Dialects, suggest};
use serde_json::{Value, json};

/// Headers are `name=value`, with `|` between. It also has one of the application's.
fn record(key: &str, headers: &str) -> Record {
    let pairs = headers.split('|').map(|pair| pair.split_once('=').unwrap());
    pairs.fold(Record::new("v").with_key(key.to_owned()).with_header("id", "m-1"), |record, (name, value)| {
        record.with_header(name.to_owned(), value.to_owned())
    })
}

fn read(config: &str, topic: &str, record: &Record) -> Letter {
    let letter = Dialects::new(toml::from_str(config).unwrap(), Vec::new())
        .read(record.clone(), FoundAt::new(topic, 0, 0));
    assert_eq!(&letter.found_at.as_ref().unwrap().as_found(&letter.record), record, "nothing is lost");
    letter
}

fn facts(letter: &Letter) -> Value {
    let (origin, key) =
        (letter.kafka_origin().unwrap(), letter.record.key.as_deref().map(String::from_utf8_lossy));
    json!([
        letter.dialect(),
        origin.topic,
        origin.partition,
        origin.offset,
        origin.group,
        key,
        letter.failure.r#type,
        letter.failure.message
    ])
}

#[test]
fn each_writer_gives_its_origin_and_error_and_leaves_no_header() {
    let trace = "Traceback (most recent call last):\n  File \"/app/a.py\", line 1, in f\nKeyError: 'sku'";
    for (topic, key, headers, expected) in [
        (
            "t-dlq",
            "k",
            "source_topic=t|source_partition=1|source_offset=7|source_consumer_group=g|source_attempts=3|source_trace_id=x",
            json!(["karafka", "t", 1, 7, "g", "k", null, ""]),
        ),
        (
            "t-dlq",
            "1",
            "original_topic=t|original_partition=1|original_offset=7|original_consumer_group=g|original_key=k",
            json!(["karafka-original", "t", 1, 7, "g", "k", null, ""]),
        ),
        (
            "t-dlq",
            "1",
            "original_topic=t|original_partition=1|original_offset=7|original_consumer_group=g",
            json!(["karafka-original", "t", 1, 7, "g", null, null, ""]),
        ),
        (
            "t-dlq",
            "k",
            "original_partition=1|original_offset=7",
            json!(["arroyo", "t", 1, 7, null, "k", null, ""]),
        ),
        (
            "t-dlq",
            "k",
            "original_partition=7|original_offset=7",
            json!(["arroyo", "t", null, 7, null, "k", null, ""]),
        ),
        (
            "wolverine-dead-letter-queue",
            "m-1",
            "exception-type=A.Boom|exception-message=no|exception-stack=   at A.B.C()|failed-at=1798000000000|original-destination=kafka://topic/t|original-partition=1|original-offset=7|attempts=2",
            json!(["wolverine", "t", 1, 7, null, null, "A.Boom", "no"]),
        ),
        (
            "t-dlq",
            "k",
            "x-source-topic=t|x-source-partition=1|x-source-offset=7|x-source-consumer-group-id=g|x-failure-reason=A.Boom in Shop|x-failed-attempts=1|x-source-timestamp=x",
            json!(["silverback", "t", 1, 7, "g", "k", "A.Boom", ""]),
        ),
        (
            "g.h.t.dlt",
            "k",
            &format!(
                "DEAD_LETTER_MESSAGE_TOPIC=t|DEAD_LETTER_MESSAGE_PARTITION=1|DEAD_LETTER_MESSAGE_OFFSET=7|DEAD_LETTER_SUMMARY='sku'|DEAD_LETTER_DETAIL={trace}"
            ),
            json!(["django-kafka", "t", 1, 7, "g.h", "k", "KeyError", "'sku'"]),
        ),
        (
            "g.t.dlt",
            "k",
            "DEAD_LETTER_MESSAGE_TOPIC=g.t.retry.2|DEAD_LETTER_MESSAGE_PARTITION=1|DEAD_LETTER_MESSAGE_OFFSET=7|DEAD_LETTER_SUMMARY=no",
            json!(["django-kafka", "t", null, null, "g", "k", null, "no"]),
        ),
        (
            "t-dlq",
            "1",
            "original_topic=t|original_partition=1|original_offset=7|original_consumer_group=g|original_key=",
            json!(["karafka-original", "t", 1, 7, "g", null, null, ""]),
        ),
        (
            "t-dlq",
            "k",
            r"kafka_throwable_message=no|kafka_throwable_code=0|kafka_throwable_class_name=App\Boom",
            json!(["laravel-kafka", "t", null, null, null, "k", r"App\Boom", "no"]),
        ),
        (
            "t-dlq",
            "x",
            "fallback_error=no|kafka_key=k|kafka_topic=t|kafka_partition=1|kafka_offset=7|kafka_lag=0",
            json!(["benthos", "t", 1, 7, null, "k", null, "no"]),
        ),
        (
            "g-dlq",
            "k",
            r#"asyncRetry={"top":"t","ttl":1,"att":5}"#,
            json!(["kafkajs-async-retry", "t", null, null, "g", "k", null, ""]),
        ),
        (
            "t-dlq",
            "k",
            "x-original-topic=t|x-original-partition=1|x-original-offset=7|x-error=no",
            json!(["cloud-stream", "t", 1, 7, null, "k", null, "no"]),
        ),
    ] {
        let letter = read("", topic, &record(key, headers));
        assert_eq!((facts(&letter), letter.record.headers), (expected, vec![Header::new("id", "m-1")]));
    }
}

#[test]
fn a_suggested_table_reads_the_records_that_it_was_made_of() {
    let envelope = json!({"payload": {"n": 1}, "error": {"message": "no", "stack": ""}, "meta": {"topic": "t", "partition": 1, "offset": 7}});
    for record in [
        record("k", "failedTopic=t|failedPartition=1|failedOffset=7|lastError=no"),
        Record::new(envelope.to_string()).with_key("k"),
    ] {
        let table = suggest("bad.t", std::slice::from_ref(&record)).unwrap();
        let letter = read(&table.replace("[dialect.", "["), "bad.t", &record);
        assert_eq!(facts(&letter), json!(["bad.t", "t", 1, 7, null, "k", null, "no"]), "{table}");
        assert!([&b"v"[..], br#"{"n":1}"#].contains(&&letter.record.value.unwrap()[..]), "{table}");
    }
    assert_eq!(suggest("t", &[Record::new(r#"{"id":1,"total":2}"#)]), None);
}

#[test]
fn real_letters_give_what_the_failing_program_knew() {
    let samples = include_str!("../../../tests/fixtures/writers.jsonl")
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    // Envelopes need a schema, and these three letters cannot tell their origin; the manual says why.
    let is_told = |sample: &Value| {
        sample["value"].is_string()
            && !["offset-equals-partition", "retry-topic", "dead-letter-at-once"]
                .contains(&sample["case"].as_str().unwrap())
    };
    let samples = Vec::from_iter(samples.filter(is_told));
    assert_eq!(samples.len(), 9);
    for mut sample in samples {
        sample["timestamp"].take();
        let letter =
            read("", sample["topic"].as_str().unwrap(), &serde_json::from_value(sample.clone()).unwrap());
        let (found, truth) = (facts(&letter), &sample["truth"]);
        let known =
            ["topic", "partition", "offset", "group", "key", "type"].map(|field| truth[field].clone());
        assert_eq!(found.as_array().unwrap()[1..7], known, "{}", sample["case"]);
        assert_eq!(letter.failure.message, truth["message"].as_str().unwrap_or_default());
        assert!(letter.record.headers.iter().all(|header| header.name == "shop-order"), "{}", sample["case"]);
    }
}
