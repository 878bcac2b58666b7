//! A registry's schema.

use std::collections::BTreeMap;
use std::sync::Arc;

use restante_core::Bytes;
use serde::{Deserialize, Serialize};

use crate::schema::naming::FRAME;
use crate::schema::reading::Layout;
use crate::schema::wire::Cursor;
use crate::schema::{Format, Frame, Name, Reading, avro, json_schema, protobuf};

/// All that a registry has said of an id. The ledger keeps it as JSON.
#[derive(Debug, Serialize, Deserialize)]
pub struct Definition {
    pub id: u32,
    /// `AVRO`, `PROTOBUF` or `JSON`.
    pub r#type: String,
    pub schema: String,
    /// The schemas that it refers to, directly or not, by name.
    pub references: BTreeMap<String, String>,
    /// Its version in each subject that has it.
    pub versions: BTreeMap<String, u32>,
}

#[derive(Debug)]
pub struct Schema {
    definition: Definition,
    compiled: Compiled,
}

#[derive(Debug)]
enum Compiled {
    Avro(Arc<avro::Schema>),
    Protobuf(protobuf::Schema),
    Json(Arc<json_schema::Schema>),
}

impl Schema {
    pub fn compile(definition: Definition) -> Result<Self, String> {
        let Definition { id, schema, references, .. } = &definition;
        let compiled = match definition.r#type.as_str() {
            "AVRO" => {
                let others: Vec<_> = references.iter().map(|(name, text)| (&name[..], &text[..])).collect();
                avro::Schema::parse(schema, &others, None).map(|schema| Compiled::Avro(schema.into()))
            }
            "PROTOBUF" => {
                let imports = |name: &str| Ok(references.get(name).cloned());
                protobuf::Schema::compile(&format!("id{id}"), schema, &imports).map(Compiled::Protobuf)
            }
            "JSON" => Ok(Compiled::Json(json_schema::Schema::new(schema.clone(), references.clone()).into())),
            _ => Err("it is none of Avro, Protobuf and JSON Schema".into()),
        };
        let compiled = compiled.map_err(|reason| format!("schema {id} cannot be used: {reason}"))?;
        Ok(Self { definition, compiled })
    }

    /// From what [`Schema::stored`] gave.
    pub fn from_stored(json: &str) -> Result<Self, String> {
        Self::compile(serde_json::from_str(json).map_err(|error| error.to_string())?)
    }

    pub fn stored(&self) -> String {
        serde_json::to_string(&self.definition).unwrap_or_default()
    }

    pub fn format(&self) -> Format {
        match self.compiled {
            Compiled::Avro(_) => Format::Avro,
            Compiled::Protobuf(_) => Format::Protobuf,
            Compiled::Json(_) => Format::JsonSchema,
        }
    }

    /// Its subject and version. Several subjects can share a schema, and then the `usual` one counts.
    pub(crate) fn version(&self, usual: &str) -> Option<(&String, &u32)> {
        let versions = &self.definition.versions;
        versions.get_key_value(usual).or_else(|| versions.first_key_value())
    }

    /// Reads bytes whose frame names this schema.
    pub fn read(&self, bytes: &Bytes) -> Result<Reading, String> {
        self.read_framed(bytes, &Frame { name: Name::Id(self.definition.id), length: FRAME, in_header: None })
    }

    pub(crate) fn read_framed(&self, bytes: &Bytes, frame: &Frame) -> Result<Reading, String> {
        let (mut input, is_apicurios) = (Cursor(bytes), matches!(frame.name, Name::GlobalId(_)));
        input.take(frame.length as u64)?;
        let layout = match (&self.compiled, &frame.in_header) {
            (Compiled::Avro(schema), _) if is_apicurios => Layout::Avro(Arc::clone(schema)),
            (Compiled::Avro(schema), _) => framed_avro(schema),
            (Compiled::Protobuf(_), _) if is_apicurios => {
                return Err("Protobuf in Apicurio's own framing is not read".into());
            }
            (Compiled::Protobuf(schema), Some(indexes)) => {
                Layout::Protobuf(schema.indexed(&mut Cursor(indexes))?)
            }
            (Compiled::Protobuf(schema), None) => Layout::Protobuf(schema.indexed(&mut input)?),
            (Compiled::Json(schema), _) => Layout::Json(Arc::clone(schema)),
        };
        layout.read(bytes, bytes.len() - input.0.len())
    }

    /// Whether it is known to be in subjects, and this is not one of them.
    pub fn is_foreign_to(&self, subject: &str) -> bool {
        !self.definition.versions.is_empty() && !self.definition.versions.contains_key(subject)
    }

    /// The JSON as a framed record of this schema. A Protobuf message stays the one of its name.
    pub fn write(&self, json: &str, was: Option<&Reading>) -> Result<Bytes, String> {
        let mut frame = [&[0][..], &self.definition.id.to_be_bytes()].concat();
        let layout = match &self.compiled {
            Compiled::Avro(schema) => framed_avro(schema),
            Compiled::Protobuf(schema) => {
                let name = was.and_then(|was| match &was.layout {
                    Layout::Protobuf(message) => Some(message.full_name()),
                    _ => None,
                });
                let message = schema.message(name)?;
                schema.put_indexes(&message, &mut frame);
                Layout::Protobuf(message)
            }
            Compiled::Json(schema) => Layout::Json(Arc::clone(schema)),
        };
        layout.write(&frame, json, was)
    }
}

pub(crate) fn framed_avro(schema: &Arc<avro::Schema>) -> Layout {
    if schema.is_only_bytes() { Layout::Bytes } else { Layout::Avro(Arc::clone(schema)) }
}
