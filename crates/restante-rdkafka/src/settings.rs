use std::collections::BTreeMap;
use std::fmt;

use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;

/// The value that leaves a property at librdkafka's default.
pub(crate) const UNSET: &str = "\0";

/// Each with the name that this crate uses. Given both names of one property, librdkafka could take either.
const ALIASES: [(&str, &str); 8] = [
    ("delivery.timeout.ms", "message.timeout.ms"),
    ("max.in.flight.requests.per.connection", "max.in.flight"),
    ("message.send.max.retries", "retries"),
    ("metadata.broker.list", "bootstrap.servers"),
    ("queue.buffering.max.ms", "linger.ms"),
    ("request.required.acks", "acks"),
    ("sasl.oauthbearer.client.credentials.client.id", "sasl.oauthbearer.client.id"),
    ("sasl.oauthbearer.client.credentials.client.secret", "sasl.oauthbearer.client.secret"),
];

/// librdkafka takes a topic's properties under the prefix `topic.` too, where they would escape those that are forced.
fn canonical(key: &str) -> &str {
    let is_topics = |name: &&str| !name.starts_with("metadata.") && *name != "blacklist";
    let key = key.strip_prefix("topic.").filter(is_topics).unwrap_or(key);
    ALIASES.iter().find(|(alias, _)| *alias == key).map_or(key, |(_, name)| name)
}

/// For a producer whose answers a guarantee rests on. It undoes all that idempotence would be refused with.
pub(crate) const DURABLE: &[(&str, &str)] = &[
    ("enable.idempotence", "true"),
    ("acks", "all"),
    ("retries", UNSET),
    ("max.in.flight", UNSET),
    ("queuing.strategy", UNSET),
    ("queue.buffering.backpressure.threshold", UNSET),
    ("transactional.id", UNSET),
];

/// For a producer whose caller bounds what waits, and needs a report on each record.
pub(crate) const REPORTING: &[(&str, &str)] = &[
    ("queue.buffering.max.messages", "0"),
    ("queue.buffering.max.kbytes", "2147483647"),
    ("delivery.report.only.error", "false"),
];

/// For a consumer that joins no group. With no member to time out, the session only bounds how long closing waits
/// for a broker that is down.
pub(crate) const UNJOINED: &[(&str, &str)] = &[
    ("group.protocol", "classic"),
    ("session.timeout.ms", "6000"),
    ("max.poll.interval.ms", UNSET),
    // It limits only what is sent, yet librdkafka refuses one above the size of a fetch.
    ("message.max.bytes", UNSET),
];

/// How to reach one cluster.
#[derive(Clone, Default)]
pub struct Settings {
    pub brokers: String,
    /// librdkafka's properties, as the user gave them.
    pub properties: BTreeMap<String, String>,
}

impl Settings {
    pub fn new(brokers: impl Into<String>) -> Self {
        Self { brokers: brokers.into(), properties: BTreeMap::new() }
    }

    /// One of the user's properties, by either of its names.
    pub(crate) fn property(&self, name: &str) -> Option<&str> {
        let given = self.properties.iter().filter(|(key, _)| canonical(key) == name);
        given.max_by_key(|(key, _)| *key != name).map(|(_, value)| value.as_str())
    }

    /// The user's properties go over `defaults`, and under the `forced` ones, on which a guarantee rests.
    pub(crate) fn client(&self, defaults: &[(&str, &str)], forced: &[(&str, &str)]) -> ClientConfig {
        // It must not be below the first pause, which the user may have set.
        let longest_pause = if self.property("reconnect.backoff.ms").is_some() { UNSET } else { "2000" };
        let common = [
            ("client.id", "restante"),
            ("reconnect.backoff.max.ms", longest_pause),
            ("socket.nagle.disable", "true"),
        ];
        let users = self.properties.keys().filter_map(|key| {
            let name = canonical(key);
            Some((name, self.property(name)?))
        });
        let brokers = [("bootstrap.servers", self.brokers.as_str())];
        crate::keep_openssl_at_exit();
        let mut config = ClientConfig::new();
        let all = common.iter().chain(defaults).copied().chain(users).chain(brokers);
        for (key, value) in all.chain(forced.iter().copied()) {
            if value == UNSET {
                config.remove(key)
            } else {
                config.set(key, value)
            };
        }
        // Errors reach us as events; librdkafka's log would repeat them.
        let debugging = self.properties.contains_key("debug");
        config.set_log_level(if debugging { RDKafkaLogLevel::Debug } else { RDKafkaLogLevel::Critical });
        config
    }
}

/// Leaves out the properties, which hold passwords and keys.
impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings").field("brokers", &self.brokers).finish_non_exhaustive()
    }
}
