//! A schema registry with Confluent's REST API. It is only read, and each answer is remembered.

mod client;
mod fetch;
mod restraint;
mod settings;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use client::{Client, Failure};
use restante_core::lock;
use restante_formats::schema::{Schema, Unread};
use restraint::Restraint;

/// Past this many, all are forgotten and asked for again.
const MAX_KNOWN: usize = 5000;

pub struct Registry {
    client: Client,
    known: Mutex<HashMap<u32, Arc<Schema>>>,
    /// Held while the registry is asked, so that threads do not all ask for the same id.
    restraint: Mutex<Restraint>,
}

impl Registry {
    fn new(client: Client) -> Self {
        Self { client, known: Mutex::default(), restraint: Mutex::new(Restraint::new(Instant::now())) }
    }

    /// Blocks for a few seconds at most, unless the schema has many references.
    pub fn schema(&self, id: u32) -> Result<Arc<Schema>, Unread> {
        let known = || lock(&self.known).get(&id).cloned();
        if let Some(schema) = known() {
            return Ok(schema);
        }
        let mut restraint = lock(&self.restraint);
        if let Some(schema) = known() {
            return Ok(schema);
        }
        restraint.allow(id, Instant::now())?;
        let fetched = fetch::definition(&self.client, id);
        let compiled = fetched.and_then(|definition| Schema::compile(definition).map_err(Failure::Lacking));
        let schema = Arc::new(compiled.map_err(|failure| restraint.failed(id, failure, Instant::now()))?);
        restraint.succeeded();
        self.remember(id, &schema);
        Ok(schema)
    }

    /// Takes a schema from elsewhere, for an id that the registry did not give.
    pub fn remember(&self, id: u32, schema: &Arc<Schema>) {
        let mut known = lock(&self.known);
        if known.len() >= MAX_KNOWN {
            known.clear();
        }
        known.insert(id, Arc::clone(schema));
    }

    /// The id of one version of a subject, or of its latest. Callers must remember the answer.
    pub fn id_of(&self, subject: &str, version: Option<u32>) -> Result<u32, String> {
        fetch::id_of(&self.client, subject, version).map_err(Failure::into_reason)
    }

    /// How many subjects it has, which shows that it can be read.
    pub fn subjects(&self) -> Result<usize, String> {
        fetch::subjects(&self.client).map_err(Failure::into_reason)
    }
}

/// Only its scheme, host and port, since the rest may be secret.
impl fmt::Display for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.client.origin())
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
