//! How an MQTT source is written: `mqtt://USER:PASSWORD@HOST:PORT/FILTER`.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use url::Url;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subscription {
    pub(crate) broker: Broker,
    pub(crate) filter: String,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Broker {
    pub(crate) uses_tls: bool,
    /// An IPv6 address has its brackets.
    pub(crate) host: String,
    port: u16,
    /// These are empty when the URL has none.
    pub(crate) username: String,
    pub(crate) password: String,
}

impl FromStr for Subscription {
    type Err = String;

    /// The filter is taken as it is written, since in a URL its `#` would begin a fragment.
    fn from_str(text: &str) -> Result<Self, String> {
        let form = "an MQTT source is mqtt://HOST[:PORT]/FILTER, as in mqtt://localhost/iot/+/telemetry";
        let (scheme, rest) = text.split_once("://").ok_or(form)?;
        let (authority, filter) = rest.split_once('/').ok_or(form)?;
        let url = Url::parse(&format!("{scheme}://{authority}")).ok();
        let url = url.filter(|url| url.query().or(url.fragment()).is_none());
        let url = url.ok_or_else(|| format!("{form}; percent-encode a password"))?;
        if !rumqttc::valid_filter(filter) || filter.len() > u16::MAX.into() {
            return Err(
                "an MQTT filter is not empty, and has + only as a whole level and # only as the last".into(),
            );
        }
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let uses_tls = scheme == "mqtts";
        let broker = Broker {
            uses_tls,
            host: url.host_str().ok_or(form)?.into(),
            port: url.port().unwrap_or(if uses_tls { 8883 } else { 1883 }),
            username: decoded(url.username()),
            password: decoded(url.password().unwrap_or_default()),
        };
        Ok(Self { broker, filter: filter.into() })
    }
}

impl fmt::Display for Broker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

/// Leaves out the password.
impl fmt::Debug for Broker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A pipeline's `mqtt` table. `docs/pipelines.md` describes each key.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct MqttSettings {
    pub(crate) client_id: Option<String>,
    pub(crate) username: Option<String>,
    pub(crate) password: Option<String>,
    pub(crate) ca: Option<PathBuf>,
    pub(crate) certificate: Option<PathBuf>,
    pub(crate) key: Option<PathBuf>,
    pub(crate) envelope: Option<bool>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_filter_is_literal_and_the_login_is_percent_encoded() {
        let Subscription { broker, filter } = "mqtts://ops:a%2Fb%23@[::1]/$share/g/100%/+/#".parse().unwrap();
        assert_eq!((broker.to_string(), filter.as_str()), ("[::1]:8883".into(), "$share/g/100%/+/#"));
        assert_eq!((broker.username.as_str(), broker.password.as_str()), ("ops", "a/b#"));
    }

    #[test]
    fn a_source_that_cannot_work_is_refused_without_its_password() {
        for text in
            ["mqtt://h", "mqtt://h/", "mqtt:///a", "mqtt://h/a/#/b", "mqtt://h/a+", "mqtt://u:se#cret@h/a"]
        {
            assert!(!text.parse::<Subscription>().unwrap_err().contains("cret"), "{text}");
        }
    }
}
