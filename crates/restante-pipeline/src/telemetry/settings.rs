//! A pipeline's `telemetry` table. `docs/telemetry.md` describes each key.

use std::path::PathBuf;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::telemetry::History;
use crate::telemetry::connection::Address;
use crate::telemetry::pattern::Pattern;
use crate::telemetry::registry_address::RegistryAddress;
use crate::telemetry::store::Store;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    #[serde(default)]
    pub(crate) topic: Pattern,
    pub(crate) registry: Registry,
    pub(crate) models: PathBuf,
    #[serde(default = "usual_store")]
    pub(crate) store: Address,
    events: Option<Events>,
}

#[derive(Clone, Debug)]
pub(crate) enum Registry {
    File(PathBuf),
    Table(Table),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Table {
    pub(crate) database: RegistryAddress,
    pub(crate) table: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Events(String);

fn usual_store() -> Address {
    Address::file("telemetry.db")
}

impl Settings {
    /// The Kafka topic that the outbox is relayed to. With none, there is no outbox.
    pub fn events(&self) -> Option<&str> {
        self.events.as_ref().map(|events| events.0.as_str())
    }

    /// A device's latest values and so many of its newest events, if it has any. It never creates a store.
    pub fn history(&self, device_id: &str, events: u32) -> Result<Option<History>, String> {
        Store::existing(self.store.clone()).history(device_id, events).map_err(|fault| fault.to_string())
    }
}

impl TryFrom<String> for Events {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let topic = text.strip_prefix("kafka:").filter(|topic| !topic.is_empty());
        topic.map(|topic| Self(topic.into())).ok_or("events is written kafka:TOPIC")
    }
}

/// By hand, since an untagged enum would hide which key of the table is wrong.
impl<'de> Deserialize<'de> for Registry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(PathOrTable)
    }
}

struct PathOrTable;

impl<'de> Visitor<'de> for PathOrTable {
    type Value = Registry;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(r#"a .csv or .toml file, or { database = "…", table = "…" }"#)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Registry, E> {
        let is_file = [".csv", ".tsv", ".toml"].iter().any(|ending| text.to_lowercase().ends_with(ending));
        // Without the text, which may be a URL with a password.
        let other = || E::invalid_value(serde::de::Unexpected::Other("another name"), &self);
        is_file.then(|| Registry::File(text.into())).ok_or_else(other)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Registry, A::Error> {
        Table::deserialize(MapAccessDeserializer::new(map)).map(Registry::Table)
    }
}
