use std::sync::{Arc, OnceLock};

use restante_rdkafka::{Cluster, Settings};

use crate::Result;

/// To a cluster, made when it is first needed.
pub(super) struct Connection {
    pub(super) settings: Settings,
    pub(super) made: OnceLock<Arc<Cluster>>,
}

impl Connection {
    pub(super) fn cluster(&self) -> Result<Arc<Cluster>> {
        if let Some(cluster) = self.made.get() {
            return Ok(Arc::clone(cluster));
        }
        let cluster = Arc::new(Cluster::connect(&self.settings)?);
        Ok(Arc::clone(self.made.get_or_init(|| cluster)))
    }
}
