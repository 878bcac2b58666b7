//! What a topic's name tells.

use std::sync::LazyLock;

use regex::Regex;

/// The names that frameworks and teams give to dead-letter topics.
pub const DEAD_LETTER_NAMES: &str = r"(?i)[._-]dl[tq]$|^dl[tq][._-]|dead[._-]?letter|^error\.[^.]+\..+";

static SUFFIX: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)^(.+)[._-](?:dl[tq]|dead[._-]?letters?)$").expect("the pattern is a constant")
});

/// Whether it is one of [`DEAD_LETTER_NAMES`].
pub fn has_usual_name(topic: &str) -> bool {
    static USUAL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(DEAD_LETTER_NAMES).expect("the pattern is a constant"));
    USUAL.is_match(topic)
}

/// Whether the name has a word that teams use for records that failed.
pub fn hints_at_failure(topic: &str) -> bool {
    const WORDS: [&str; 12] = [
        "err",
        "fail",
        "reject",
        "poison",
        "invalid",
        "park",
        "quarantine",
        "bad",
        "dead",
        "dl",
        "exception",
        "unprocess",
    ];
    has_usual_name(topic)
        || topic
            .to_ascii_lowercase()
            .split(['.', '_', '-'])
            .any(|word| WORDS.iter().any(|start| word.starts_with(start)))
}

/// The name less a known dead-letter suffix.
pub fn without_suffix(topic: &str) -> Option<&str> {
    Some(SUFFIX.captures(topic)?.get(1)?.as_str())
}

/// The same for a queue or a stream, whose writers have more suffixes, and colons.
pub fn queue_without_suffix(name: &str) -> Option<&str> {
    static SUFFIX: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"^(.+)(?:[._:-](?i:dl[tq]|dead(?:[._-]?letters?)?|parking[._-]?lot)|\.XQ|_error|_skipped)$",
        )
        .expect("the pattern is a constant")
    });
    Some(SUFFIX.captures(name)?.get(1)?.as_str())
}

/// Whether only a queue or stream of dead letters would have this name.
pub fn is_usual_queue(name: &str) -> bool {
    let is_vague = name.ends_with("_error") || name.ends_with("_skipped");
    has_usual_name(&name.replace(':', ".")) && !name.starts_with("error.") && !name.starts_with("error:")
        || queue_without_suffix(name).is_some() && !is_vague
        || ["dlq", "dead", "parking-lot"].contains(&name)
}

/// Whether the broker or Kafka Connect keeps this topic for itself.
pub fn is_internal(topic: &str) -> bool {
    topic.starts_with("__")
        || ["_schemas", "connect-configs", "connect-offsets", "connect-status"].contains(&topic)
}

/// Whether a Streams application keeps this topic for itself. The broker does not mark these.
pub fn is_streams_internal(topic: &str) -> bool {
    topic.ends_with("-repartition") || topic.ends_with("-changelog")
}

/// What Spring appended to `main` to name this retry topic, if it is one of its retry topics.
pub fn retry_suffix<'a>(topic: &'a str, main: &str) -> Option<&'a str> {
    let suffix = topic.strip_prefix(main)?;
    let numbers = suffix.strip_prefix(['-', '.', '_'])?.strip_prefix("retry")?;
    numbers.bytes().all(|byte| byte.is_ascii_digit() || b"-._".contains(&byte)).then_some(suffix)
}

/// Whether the name has a word that teams use for topics in which records wait for another attempt.
pub fn hints_at_retries(topic: &str) -> bool {
    const WORDS: [&str; 7] = ["retry", "retrie", "delay", "backoff", "attempt", "redeliver", "reprocess"];
    let topic = topic.to_ascii_lowercase();
    WORDS.iter().any(|word| topic.contains(word)) && !has_usual_name(&topic)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dead_letter_topics_are_known_by_name() {
        let names = Regex::new(DEAD_LETTER_NAMES).unwrap();
        for topic in [
            "order.create.DLT",
            "pay-in-dlt",
            "Orders_DLQ",
            "logs.dlq",
            "DLQ.share",
            "dead-letter-topic-prices",
            "error.order.create.billing",
        ] {
            assert!(names.is_match(topic), "{topic}");
        }
        for topic in ["orders", "orders-retry-100", "error.logs", "gandlt", "dlqs", "__consumer_offsets"] {
            assert!(!names.is_match(topic), "{topic}");
        }
    }

    #[test]
    fn only_the_suffix_is_taken_off() {
        assert_eq!(without_suffix("order.create.DLT"), Some("order.create"));
        assert_eq!(without_suffix("pay-in-dead-letter"), Some("pay-in"));
        assert_eq!(without_suffix("dlq.orders"), None);
    }

    #[test]
    fn retry_topics_belong_to_their_main_topic() {
        assert_eq!(retry_suffix("orders-retry-2000-1", "orders"), Some("-retry-2000-1"));
        assert_eq!(retry_suffix("orders-retry", "orders"), Some("-retry"));
        assert_eq!(retry_suffix("orders-eu-retry", "orders"), None);
        assert_eq!(retry_suffix("orders-retrying", "orders"), None);
    }
}
