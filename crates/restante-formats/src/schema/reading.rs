//! A record as JSON, with all that it takes to write it again.

use std::sync::Arc;

use prost_reflect::MessageDescriptor;
use restante_core::Bytes;
use serde::de::IgnoredAny;

use crate::schema::flaw::Flaw;
use crate::schema::json::{Json, not_json};
use crate::schema::{avro, json_schema, notes, protobuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Format {
    Avro,
    Protobuf,
    JsonSchema,
}

/// How the bytes after a record's frame are laid out.
#[derive(Clone, Debug)]
pub(crate) enum Layout {
    Avro(Arc<avro::Schema>),
    /// Confluent's serializers write Avro that is nothing but `bytes` without its length.
    Bytes,
    Protobuf(MessageDescriptor),
    Json(Arc<json_schema::Schema>),
}

#[derive(Debug)]
pub struct Reading {
    pub json: String,
    /// The same with its notes, for the formats that have any.
    tree: Json,
    frame: Bytes,
    pub(crate) layout: Layout,
}

impl Layout {
    /// Reads what follows a frame of this length.
    pub(crate) fn read(self, bytes: &Bytes, frame: usize) -> Result<Reading, String> {
        let body = bytes.slice(frame..);
        let of_tree = |tree: Json| (tree.to_string(), tree);
        let (json, tree) = match &self {
            Self::Avro(schema) => of_tree(schema.read(&body)?),
            Self::Bytes => of_tree(Json::bytes(&body)),
            Self::Protobuf(message) => of_tree(protobuf::read(message, &body)?),
            Self::Json(_) => {
                let text = str::from_utf8(&body).map_err(|_| Flaw::new("is not UTF-8"))?;
                serde_json::from_str::<IgnoredAny>(text).map_err(not_json)?;
                (text.trim_ascii().into(), Json::Null)
            }
        };
        Ok(Reading { json, tree, frame: bytes.slice(..frame), layout: self })
    }

    /// What the JSON cannot say is taken from the record that it `was`.
    pub(crate) fn write(&self, frame: &[u8], json: &str, was: Option<&Reading>) -> Result<Bytes, String> {
        let tree = || notes::carry(was.map_or(&Json::Null, |was| &was.tree), Json::parse(json)?);
        let body = match self {
            Self::Avro(schema) => schema.write(&tree()?)?,
            Self::Bytes => tree()?.to_bytes()?,
            Self::Protobuf(message) => protobuf::write(message, &tree()?)?,
            Self::Json(schema) => schema.check(json).map(|()| json.into())?,
        };
        Ok([frame, &body].concat().into())
    }
}

impl Reading {
    /// The record with this JSON instead, under the same schema and in the same frame.
    pub fn rewrite(&self, json: &str) -> Result<Bytes, String> {
        self.layout.write(&self.frame, json, Some(self))
    }
}
