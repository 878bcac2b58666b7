//! The configured schema files and registries.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use restante_core::{Bytes, Header};
use restante_formats::schema::{self, Attempt, File, Name, Part, Schema, Table, Unread};
use serde::Deserialize;

use crate::Registry;

const LARGEST_FILE: u64 = 4 << 20;

/// A `[[schema]]` table, whose files are read with the configuration.
#[derive(Debug, Deserialize)]
#[serde(try_from = "Table")]
pub struct SchemaFile(pub File);

impl TryFrom<Table> for SchemaFile {
    type Error = String;

    fn try_from(table: Table) -> Result<Self, String> {
        File::load(table, read_file).map(Self)
    }
}

fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if std::fs::File::open(path)?.take(LARGEST_FILE + 1).read_to_end(&mut bytes)? as u64 > LARGEST_FILE {
        return Err(io::Error::other(format!("it is larger than {} MiB", LARGEST_FILE >> 20)));
    }
    Ok(bytes)
}

#[derive(Clone, Debug, Default)]
pub struct Schemas {
    pub files: Arc<[File]>,
    /// Each configured cluster, with its registry if it has one.
    pub clusters: BTreeMap<String, Option<Arc<Registry>>>,
    /// The cluster of a record that names none.
    pub usual: Option<String>,
    /// The registry that stands in for those of all clusters.
    pub given: Option<Arc<Registry>>,
}

impl Schemas {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.registries().next().is_none()
    }

    pub fn registries(&self) -> impl Iterator<Item = &Arc<Registry>> {
        self.given.iter().chain(self.clusters.values().flatten().filter(|_| self.given.is_none()))
    }

    pub fn registry(&self, cluster: Option<&str>) -> Option<&Arc<Registry>> {
        self.given.as_ref().or_else(|| self.clusters.get(cluster.or(self.usual.as_deref())?)?.as_ref())
    }

    /// See [`schema::read`].
    pub fn read(
        &self,
        bytes_and_headers: (&Bytes, &[Header]),
        part: Part,
        topics: &[&str],
        find: impl FnOnce(Name, &str) -> Option<Result<Arc<Schema>, Unread>>,
    ) -> Option<Attempt> {
        schema::read(&self.files, self.registries().next().is_some(), bytes_and_headers, part, topics, find)
    }
}
