use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::{Bytes, Record};

/// What schemas make of a record's key and value. A ledger works it out, whatever a letter brings.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Decoded {
    /// The key, if a schema is meant to read it.
    pub key: Option<Decoding>,
    /// The value, if a schema is meant to read it.
    pub value: Option<Decoding>,
}

/// An Avro, Protobuf or JSON Schema key or value as JSON, or why it cannot be read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Decoding {
    /// The schema's name in queries: `orders-value/v3/id42`, `id42`, a file's name, or `unknown`.
    pub schema: String,
    /// `avro`, `protobuf` or `json-schema`, once the schema is known.
    pub format: Option<String>,
    /// The registry's id, which the bytes begin with.
    pub schema_id: Option<u32>,
    /// The subject that has this schema.
    pub subject: Option<String>,
    /// Its version there.
    pub version: Option<u32>,
    /// The JSON, in a string so that every digit stays.
    pub json: Option<String>,
    /// Why there is no JSON.
    pub error: Option<String>,
    /// Whether it will be tried again, when the registry gives the schema.
    pub waiting: bool,
}

impl Decoded {
    /// Nothing, if neither part has a decoding.
    pub fn new(key: Option<Decoding>, value: Option<Decoding>) -> Option<Box<Self>> {
        (key.is_some() || value.is_some()).then(|| Box::new(Self { key, value }))
    }

    /// The record, with each part that was decoded as [text](Decoding::text).
    pub fn over(&self, record: &Record) -> Record {
        let mut record = record.clone();
        for (decoding, bytes) in [(&self.key, &mut record.key), (&self.value, &mut record.value)] {
            if let Some(text) = decoding.as_ref().and_then(Decoding::text) {
                *bytes = Some(Bytes::from(text.into_owned()));
            }
        }
        record
    }
}

impl Decoding {
    /// The name of a schema of which nothing is known.
    pub const UNKNOWN: &str = "unknown";

    /// For the schema of this name, with nothing else said yet.
    pub fn new(schema: impl Into<String>) -> Self {
        Self { schema: schema.into(), ..Self::default() }
    }

    /// The JSON; but a lone string, as many keys are, without its quotes.
    pub fn text(&self) -> Option<Cow<'_, str>> {
        let json = self.json.as_deref()?;
        let string = json.starts_with('"').then(|| serde_json::from_str(json).ok()).flatten();
        Some(string.map_or(Cow::Borrowed(json), Cow::Owned))
    }
}
