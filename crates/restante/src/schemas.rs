//! The schemas' part of the configuration.

use std::collections::BTreeMap;
use std::sync::Arc;

use restante_adapters::{Registry, SchemaFile, Schemas};

use crate::Usage;
use crate::cli::Common;

/// `configured` has each cluster of the file, and `chosen` those that are left after `--brokers`.
pub(crate) fn gather<T>(
    common: &Common,
    files: Vec<SchemaFile>,
    configured: BTreeMap<String, Option<Registry>>,
    chosen: &BTreeMap<String, T>,
    of_client_file: Option<Registry>,
) -> Result<Schemas, Usage> {
    let given = common.schema_registry.as_deref().filter(|url| !url.is_empty());
    Ok(Schemas {
        files: files.into_iter().map(|file| file.0).collect(),
        clusters: configured.into_iter().map(|(name, registry)| (name, registry.map(Arc::new))).collect(),
        usual: chosen.keys().next().filter(|_| chosen.len() == 1).cloned(),
        given: given.map(str::parse).transpose().map_err(Usage)?.or(of_client_file).map(Arc::new),
    })
}
