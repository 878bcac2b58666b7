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
use fetch::Key;
use restante_core::lock;
use restante_formats::schema::{Name, Schema, Unread};
use restraint::Restraint;

/// Past this many, all are forgotten and asked for again.
const MAX_KNOWN: usize = 5000;

pub struct Registry {
    client: Client,
    known: Mutex<HashMap<Key, Arc<Schema>>>,
    /// Held while the registry is asked, so that threads do not all ask for the same id.
    restraint: Mutex<Restraint>,
}

impl Registry {
    fn new(client: Client) -> Self {
        Self { client, known: Mutex::default(), restraint: Mutex::new(Restraint::new(Instant::now())) }
    }

    /// Blocks for a few seconds at most, unless the schema has many references.
    pub fn schema(&self, id: u32) -> Result<Arc<Schema>, Unread> {
        self.fetch(id.into(), None)
    }

    /// The same for a record of this subject. An id means another schema in each context, and the subject tells the
    /// context. Gives nothing if this kind of registry has no such names.
    pub fn named(&self, name: Name, subject: &str) -> Option<Result<Arc<Schema>, Unread>> {
        if matches!(name, Name::GlobalId(_)) && self.client.apicurio().is_none() {
            return None;
        }
        let is_foreign = |schema: &Schema| matches!(name, Name::Id(_)) && schema.is_foreign_to(subject);
        Some(match self.fetch(Key(name, None), Some(subject)) {
            Ok(schema) if is_foreign(&schema) => {
                let key = Key(name, Some(subject.into()));
                match self.fetch(key.clone(), None) {
                    // As when subjects are named after records. Under an outage, the schema that is at hand serves too.
                    Err(unread) => {
                        matches!(unread, Unread::NoSchema(_)).then(|| self.keep(key, &schema));
                        Ok(schema)
                    }
                    own => own,
                }
            }
            other => other,
        })
    }

    fn fetch(&self, key: Key, subject: Option<&str>) -> Result<Arc<Schema>, Unread> {
        let known = || lock(&self.known).get(&key).cloned();
        if let Some(schema) = known() {
            return Ok(schema);
        }
        let mut restraint = lock(&self.restraint);
        if let Some(schema) = known() {
            return Ok(schema);
        }
        restraint.allow(key.clone(), Instant::now())?;
        let fetched = fetch::definition(&self.client, &key, subject);
        // It was asked for twice: without the subject, and with it.
        if subject.is_some() && matches!(fetched, Err(Failure::Lacking(_) | Failure::Refused(_))) {
            restraint.count_in_vain(Instant::now());
        }
        let compiled = fetched.and_then(|definition| Schema::compile(definition).map_err(Failure::Lacking));
        let schema =
            Arc::new(compiled.map_err(|failure| restraint.failed(key.clone(), failure, Instant::now()))?);
        restraint.succeeded();
        self.keep(key, &schema);
        Ok(schema)
    }

    /// Takes a schema from elsewhere, for an id that the registry did not give.
    pub fn remember(&self, id: u32, schema: &Arc<Schema>) {
        self.keep(id.into(), schema);
    }

    fn keep(&self, key: Key, schema: &Arc<Schema>) {
        let mut known = lock(&self.known);
        if known.len() >= MAX_KNOWN {
            known.clear();
        }
        known.insert(key, Arc::clone(schema));
    }

    /// Whether it answers and may be asked, for the letters that wait for a schema which has no id.
    pub fn is_there(&self) -> bool {
        !matches!(self.schema(0), Err(Unread::Waiting(_)))
            && lock(&self.restraint).allow(u32::MAX, Instant::now()).is_ok()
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
