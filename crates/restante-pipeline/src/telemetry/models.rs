//! The models file: a `[model.NAME]` for access, and a `[schema.NAME]` for telemetry.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;

use crate::telemetry::access::Model;
use crate::telemetry::schema::{Metric, Schema};
use crate::telemetry::text;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    model: BTreeMap<String, Model>,
    schema: BTreeMap<String, BTreeMap<String, Metric>>,
}

/// Both are by the model's name.
pub(crate) struct Models {
    pub(crate) models: BTreeMap<String, Model>,
    pub(crate) schemas: BTreeMap<String, Arc<Schema>>,
}

impl Models {
    pub(crate) fn load(path: &Path) -> Result<Self, String> {
        Self::new(text::read_toml(path)?).map_err(|reason| format!("{}: {reason}", path.display()))
    }

    fn new(File { model: models, schema: tables }: File) -> Result<Self, String> {
        let mut named = BTreeMap::new();
        for (name, metrics) in tables {
            let schema = Schema::new(metrics).map_err(|reason| format!("schema {name}: {reason}"))?;
            named.insert(name, Arc::new(schema));
        }
        let mut schemas = BTreeMap::new();
        for (name, model) in &models {
            let wanted = model.schema.as_ref().unwrap_or(name);
            let schema =
                named.get(wanted).ok_or_else(|| format!("model {name}: there is no schema {wanted}"))?;
            let fields = Vec::from_iter(model.fields.keys().map(String::as_str));
            schema.fits(&fields).map_err(|reason| format!("model {name}, with schema {wanted}: {reason}"))?;
            schemas.insert(name.clone(), Arc::clone(schema));
        }
        Ok(Self { models, schemas })
    }
}
