//! Pipelines, as the engine replays through them.

use std::fmt;
use std::sync::Arc;

use restante_adapters::{Clusters, Schemas};
use restante_engine::replay::{self};
use restante_engine::{Error, Result};
use restante_formats::mask::Masks;
use restante_pipeline::{Pipeline, ReplayTarget, Settings};

pub(crate) struct Described {
    name: String,
    settings: Settings,
    clusters: Clusters,
    schemas: Schemas,
    masks: Masks,
}

/// The pipeline as the engine knows it. Nothing is checked or opened before a replay needs it.
pub(crate) fn for_replays(
    name: &str,
    settings: &Settings,
    clusters: &Clusters,
    schemas: &Schemas,
    masks: &Masks,
) -> Arc<dyn replay::Pipeline> {
    // A replay reads no source, and its letters go to the ledger.
    let settings = Settings { source: Vec::new(), letters: Vec::new(), ..settings.clone() };
    Arc::new(Described {
        name: name.into(),
        settings,
        clusters: clusters.clone(),
        schemas: schemas.clone(),
        masks: masks.clone(),
    })
}

/// Leaves out the settings, which hold secrets.
impl fmt::Debug for Described {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl replay::Pipeline for Described {
    fn open(&self) -> Result<Box<dyn restante_adapters::target::Target>> {
        let pipeline =
            Pipeline::new(&self.name, self.settings.clone(), &self.clusters, &self.schemas, &self.masks)
                .map_err(Error::Usage)?;
        Ok(Box::new(ReplayTarget::new(pipeline)))
    }
}
