//! A file of client properties, Java's or kcat's, as librdkafka's. No error repeats a value, which may be a secret.

mod jaas;
mod java_store;
mod registry;
mod sasl;
mod syntax;
#[cfg(test)]
mod tests;
mod tls;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rdkafka::ClientConfig;
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaConfRes;
pub use registry::RegistryAccess;

type Properties = BTreeMap<String, String>;

const ABOUT_SECURITY: [&str; 7] =
    ["ssl.", "sasl.", "security.", "https.", "basic.auth.", "bearer.auth.", "schema.registry.ssl."];
/// Java's keys about security that only choose its own classes or timings.
const HARMLESS: [&str; 13] = [
    "ssl.protocol",
    "ssl.provider",
    "ssl.keymanager.algorithm",
    "ssl.trustmanager.algorithm",
    "ssl.secure.random.implementation",
    "sasl.login.refresh.",
    "sasl.login.retry.",
    "sasl.login.connect.timeout.ms",
    "sasl.login.read.timeout.ms",
    "sasl.kerberos.ticket.renew.",
    "sasl.oauthbearer.scope.claim.name",
    "sasl.oauthbearer.jwks.",
    "sasl.oauthbearer.clock.skew.seconds",
];

#[derive(Default)]
pub struct ClientFile {
    pub properties: Properties,
    pub registry: Option<RegistryAccess>,
    /// The keys that mean nothing here.
    pub passed_over: Vec<String>,
    /// It, and the stores that it names.
    pub files: Vec<PathBuf>,
}

/// The keys that are yet to be dealt with, and what has come of the others.
struct Reading {
    left: Properties,
    read: ClientFile,
}

impl Reading {
    fn take(&mut self, key: &str) -> Option<String> {
        self.left.remove(key)
    }

    fn set(&mut self, key: &str, value: impl Into<String>) {
        self.read.properties.insert(key.into(), value.into());
    }

    fn file(&mut self, path: &str) -> Result<Vec<u8>, String> {
        self.read.files.push(path.into());
        std::fs::read(path).map_err(|error| format!("cannot read {path}: {error}"))
    }
}

impl ClientFile {
    pub fn read(path: &Path) -> Result<Self, String> {
        let bytes =
            std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        let mut file = Self::parse(&encoding_rs::UTF_8.decode(&bytes).0)
            .map_err(|reason| format!("{}: {reason}", path.display()))?;
        file.files.push(path.into());
        Ok(file)
    }

    fn parse(text: &str) -> Result<Self, String> {
        let (left, is_javas) = syntax::pairs(text)?;
        let mut reading = Reading { left, read: Self::default() };
        if reading.left.contains_key("config.providers")
            && reading.left.values().any(|value| value.contains("${"))
        {
            return Err(unhonoured("config.providers", "write the value itself"));
        }
        reading.read.registry = registry::take(&mut reading)?;
        tls::take(&mut reading)?;
        sasl::take(&mut reading)?;
        let Reading { left, mut read } = reading;
        for (key, value) in left {
            let is_about = |starts: &[&str]| starts.iter().any(|start| key.starts_with(start));
            match refusal(&key, &value) {
                // librdkafka takes any name here, and fails when the client is made.
                _ if key == "partition.assignment.strategy" && value.contains('.') => {
                    read.passed_over.push(key)
                }
                Some(_) if is_about(&HARMLESS) => read.passed_over.push(key),
                Some(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN) if is_about(&ABOUT_SECURITY) => {
                    return Err(unhonoured(&key, "no such setting exists here"));
                }
                Some(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN) => read.passed_over.push(key),
                // Such as the name of a class. A value that is refused later names its key.
                Some(_) if is_javas && !is_about(&ABOUT_SECURITY) => read.passed_over.push(key),
                _ => _ = read.properties.entry(key).or_insert(value),
            }
        }
        Ok(read)
    }
}

fn unhonoured(key: &str, why: &str) -> String {
    format!("{key} is about security, and cannot be honoured: {why}")
}

fn refusal(key: &str, value: &str) -> Option<RDKafkaConfRes> {
    // This crate's own, and one whose value librdkafka would load as a library.
    if ["sasl.oauthbearer.aws.region", "sasl.oauthbearer.audience", "plugin.library.paths"].contains(&key) {
        return None;
    }
    match ClientConfig::new().set(key, value).create_native_config() {
        Err(KafkaError::ClientConfig(refusal, ..)) => Some(refusal),
        _ => None,
    }
}

fn is_known(key: &str) -> bool {
    refusal(key, "1") != Some(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN)
}
