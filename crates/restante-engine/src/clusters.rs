use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use restante_rdkafka::{Cluster, Settings};

use crate::{Error, Result};

/// The configured clusters by name, each connected when it is first needed.
#[derive(Default)]
pub struct Clusters(BTreeMap<String, (Settings, OnceLock<Arc<Cluster>>)>);

impl Clusters {
    pub fn new(clusters: impl IntoIterator<Item = (String, Settings)>) -> Self {
        Self(clusters.into_iter().map(|(name, settings)| (name, (settings, OnceLock::new()))).collect())
    }

    /// The names; it is an error if there are none.
    pub fn names(&self) -> Result<Vec<&str>> {
        if self.0.is_empty() {
            return Err(Error::Usage(
                "no Kafka is named; give --brokers HOST:PORT, or a [cluster.NAME] table".into(),
            ));
        }
        Ok(self.0.keys().map(String::as_str).collect())
    }

    pub(crate) fn named(&self, name: &str) -> Result<Arc<Cluster>> {
        let (settings, connected) =
            self.0.get(name).ok_or_else(|| Error::Usage(format!("there is no cluster `{name}`")))?;
        if let Some(cluster) = connected.get() {
            return Ok(Arc::clone(cluster));
        }
        let cluster = Arc::new(Cluster::connect(settings)?);
        Ok(Arc::clone(connected.get_or_init(|| cluster)))
    }

    /// The cluster with this id; with no id, the only one. A cluster that is down matters only if no other fits.
    pub fn with_id(&self, id: Option<&str>) -> Result<Option<Arc<Cluster>>> {
        let names = self.names()?;
        let fits = |cluster: &Arc<Cluster>| id.map_or(names.len() == 1, |id| cluster.id() == id);
        if let Some(cluster) =
            self.0.values().filter_map(|(_, connected)| connected.get()).find(|cluster| fits(cluster))
        {
            return Ok(Some(Arc::clone(cluster)));
        }
        let mut found = Ok(None);
        for name in &names {
            match self.named(name) {
                Ok(cluster) if fits(&cluster) => return Ok(Some(cluster)),
                Ok(_) => {}
                Err(error) => found = Err(error),
            }
        }
        found
    }
}
