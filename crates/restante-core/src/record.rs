use bytes::Bytes;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::json_bytes;

/// A key, a value, ordered headers and a timestamp. Null is not empty, and header names may repeat.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Record {
    /// The key, or `None` for null.
    #[serde(default, with = "json_bytes::optional")]
    #[cfg_attr(feature = "_openapi", schema(value_type = Option<json_bytes::Shape>))]
    pub key: Option<Bytes>,
    /// The value, or `None` for null (a tombstone).
    #[serde(with = "json_bytes::optional")]
    #[cfg_attr(feature = "_openapi", schema(value_type = Option<json_bytes::Shape>))]
    pub value: Option<Bytes>,
    /// The time that the source gave the record.
    #[serde(default)]
    pub timestamp: Option<Timestamp>,
    /// The headers, in wire order.
    #[serde(default)]
    pub headers: Vec<Header>,
}

impl Record {
    /// A record with this value and nothing else.
    pub fn new(value: impl Into<Bytes>) -> Self {
        Self { value: Some(value.into()), ..Self::default() }
    }

    /// Sets the key.
    #[must_use]
    pub fn with_key(mut self, key: impl Into<Bytes>) -> Self {
        self.key = Some(key.into());
        self
    }

    /// Adds a header after those already there.
    #[must_use]
    pub fn with_header(mut self, name: impl Into<Bytes>, value: impl Into<Bytes>) -> Self {
        self.headers.push(Header::new(name, value));
        self
    }

    /// The value of the last header of this name, unless it is null.
    pub fn header(&self, name: &str) -> Option<&[u8]> {
        self.headers.iter().rfind(|header| header.name == name)?.value.as_deref()
    }

    /// The bytes of key, value and headers together.
    pub fn size(&self) -> usize {
        let len = |bytes: &Option<Bytes>| bytes.as_ref().map_or(0, Bytes::len);
        let headers: usize = self.headers.iter().map(|header| header.name.len() + len(&header.value)).sum();
        len(&self.key) + len(&self.value) + headers
    }
}

/// One header. Kafka promises neither that the name is UTF-8 nor that there is a value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Header {
    /// The name.
    #[serde(with = "json_bytes")]
    #[cfg_attr(feature = "_openapi", schema(value_type = json_bytes::Shape))]
    pub name: Bytes,
    /// The value, or `None` for null.
    #[serde(default, with = "json_bytes::optional")]
    #[cfg_attr(feature = "_openapi", schema(value_type = Option<json_bytes::Shape>))]
    pub value: Option<Bytes>,
    /// What the value stands for, in a broker whose headers have types. Without one it is a string, or null.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub r#type: Option<HeaderType>,
}

/// The type of a header in RabbitMQ, or its part in an entry of a Redis stream. Numbers are written in decimal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "_openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[expect(missing_docs, reason = "the numbers' names are Rust's")]
pub enum HeaderType {
    /// `true` or `false`.
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    F32,
    F64,
    /// With as many places as its scale.
    Decimal,
    /// Seconds since 1970.
    Timestamp,
    /// A byte array.
    Bytes,
    /// A JSON array of values.
    Array,
    /// A JSON array of names with their values.
    Table,
    /// A value as it is on the wire, since it nests too deeply.
    Raw,
    /// One of a message's properties, such as `amqp.content_type`.
    Property,
    /// The field that holds the record's value. The header itself is null.
    Payload,
}

impl Header {
    /// A header with a value.
    pub fn new(name: impl Into<Bytes>, value: impl Into<Bytes>) -> Self {
        Self::nullable(name, Some(value.into()))
    }

    /// A header whose value may be null.
    pub fn nullable(name: impl Into<Bytes>, value: Option<Bytes>) -> Self {
        Self { name: name.into(), value, r#type: None }
    }

    /// Sets the type.
    #[must_use]
    pub fn typed(mut self, r#type: HeaderType) -> Self {
        self.r#type = Some(r#type);
        self
    }
}
