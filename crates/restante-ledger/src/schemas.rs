//! The registries' schemas, and the decoded forms of letters.

use restante_sql::sql;

use crate::{Result, Shared};

/// A schema id that letters wait for.
#[derive(Debug)]
pub struct Awaited {
    pub id: u32,
    pub cluster: Option<String>,
    pub consumer: String,
}

#[derive(Clone, Copy)]
pub struct Schemas<'a>(pub(crate) &'a Shared);

impl Schemas<'_> {
    /// Keeps what a cluster's registry has said of an id, in place of what it said before.
    pub fn keep(&self, cluster: Option<&str>, id: u32, definition: &str) -> Result<()> {
        if self.get(cluster, id)?.as_deref() == Some(definition) {
            return Ok(());
        }
        let keep = sql!(
            "INSERT INTO schemas VALUES (?, ?, ?) ON CONFLICT (cluster, id) DO UPDATE SET definition = excluded.definition",
            cluster.unwrap_or_default(),
            id,
            definition
        );
        Ok(self.0.database.write(|tx| tx.execute(&keep).map(drop))?)
    }

    pub fn get(&self, cluster: Option<&str>, id: u32) -> Result<Option<String>> {
        let find = sql!(
            "SELECT definition FROM schemas WHERE cluster = ? AND id = ?",
            cluster.unwrap_or_default(),
            id
        );
        Ok(self.0.database.read(|tx| tx.optional(&find))?)
    }

    /// What the collector last called the cluster of this id.
    pub fn cluster_name(&self, cluster: &str) -> Result<Option<String>> {
        Ok(self
            .0
            .database
            .read(|tx| tx.optional(&sql!("SELECT name FROM clusters WHERE id = ?", cluster)))?)
    }

    /// Those that the most letters wait for come first, since bytes that only look framed seldom repeat an id.
    pub fn awaited(&self, limit: u64) -> Result<Vec<Awaited>> {
        let rows = self.0.database.read(|tx| {
            tx.all(&sql!(
                "SELECT a.schema, p.cluster, p.consumer
                 FROM awaiting a JOIN letters l ON l.seq = a.seq JOIN dimension_sets p ON p.id = l.dimensions
                 GROUP BY 1, 2, 3 ORDER BY COUNT(*) DESC, 1 LIMIT ?",
                limit
            ))
        })?;
        Ok(rows.into_iter().map(|(id, cluster, consumer)| Awaited { id, cluster, consumer }).collect())
    }
}
