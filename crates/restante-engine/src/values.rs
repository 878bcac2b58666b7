//! Values that the configuration, the command line and the API write alike.

use std::str::FromStr;
use std::time::Duration;

use restante_core::BrokerKind;
use restante_ledger::parse_duration;
use serde::{Deserialize, Serialize};

/// Where a replay sends.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Sink {
    pub kind: BrokerKind,
    pub topic: String,
}

impl FromStr for Sink {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once(':').filter(|(_, topic)| !topic.is_empty());
        parts
            .and_then(|(scheme, topic)| {
                Some(Self { kind: BrokerKind::of_scheme(scheme)?, topic: topic.into() })
            })
            .ok_or_else(|| {
                format!("a target is written kafka:TOPIC, rabbitmq:QUEUE or redis:STREAM, not `{text}`")
            })
    }
}

impl From<Sink> for String {
    fn from(sink: Sink) -> Self {
        format!("{}:{}", sink.kind.scheme(), sink.topic)
    }
}

/// A length of time, written as `90s` or `2h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Wait(pub Duration);

impl FromStr for Wait {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse_duration(text).map(Self)
    }
}

impl From<Wait> for String {
    fn from(wait: Wait) -> Self {
        format!("{:#}", jiff::SignedDuration::try_from(wait.0).unwrap_or(jiff::SignedDuration::MAX))
    }
}

/// A whole percentage, written as `20%`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Percent(pub u8);

impl FromStr for Percent {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number =
            text.strip_suffix('%').and_then(|number| number.parse().ok()).filter(|number| *number <= 100);
        number.map(Self).ok_or_else(|| format!("`{text}` is not a percentage from 0% to 100%"))
    }
}

impl From<Percent> for String {
    fn from(percent: Percent) -> Self {
        format!("{}%", percent.0)
    }
}

/// The configuration is read as the command line is.
macro_rules! from_string {
    ($($parsed:ty),*) => {$(
        impl TryFrom<String> for $parsed {
            type Error = <Self as FromStr>::Err;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }
    )*};
}
from_string!(Sink, Wait, Percent);
