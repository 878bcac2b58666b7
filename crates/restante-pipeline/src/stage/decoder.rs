//! Avro, Protobuf and JSON Schema records as JSON.

use std::sync::Arc;

use restante_adapters::{Registry, Schemas};
use restante_core::{Bytes, Header, Kind};
use restante_formats::schema::{Attempt, Format, Part, Unread, glue_version};

use super::Rejection;
use crate::Settings;

pub(super) struct Decoder {
    format: Format,
    schemas: Schemas,
    registry: Option<Arc<Registry>>,
}

impl Decoder {
    pub(super) fn new(format: Format, settings: &Settings, schemas: &Schemas) -> Result<Self, String> {
        let registry = schemas.registry(settings.cluster.as_deref()).cloned();
        if registry.is_none() && schemas.files.is_empty() {
            return Err(format!(
                "{format} needs --schema-registry URL, a cluster's schema_registry, or a [[schema]] table"
            ));
        }
        Ok(Self { format, schemas: schemas.clone(), registry })
    }

    /// It blocks while the registry is asked.
    pub(super) fn decode(&self, bytes: &Bytes, headers: &[Header], topic: &str) -> Result<String, Rejection> {
        let reject = |r#type, message: String| Err(Rejection::new("parse", r#type, message));
        let find = |name, subject: &str| self.registry.as_ref()?.named(name, subject);
        let Some(Attempt { about, format, reading }) =
            self.schemas.read((bytes, headers), Part::Value, &[topic], find)
        else {
            return match self.registry {
                Some(_) if glue_version(bytes).is_some() => {
                    reject("NoSchemaId", "it has AWS Glue's framing, whose registry is not read".into())
                }
                Some(_) => reject("NoSchemaId", "it does not begin with a schema id".into()),
                None => reject("UnknownSchema", "no [[schema]] table is for its topic".into()),
            };
        };
        if let Some(other) = format.filter(|format| *format != self.format) {
            return reject(
                "WrongFormat",
                format!("its schema {} is {other}, not {}", about.schema, self.format),
            );
        }
        match reading {
            Ok(reading) => Ok(reading.json),
            Err(Unread::Damaged(reason)) => reject("Undecodable", reason),
            Err(Unread::NoSchema(reason)) => reject("UnknownSchema", reason),
            Err(Unread::Waiting(reason)) => Err(Rejection {
                kind: Kind::Unavailable,
                ..Rejection::new("parse", "RegistryUnavailable", reason)
            }),
        }
    }
}
