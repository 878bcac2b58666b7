//! Decoding letters: which registry is a letter's, the ledger's copy of its schemas.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use restante_adapters::{Registry, Schemas};
use restante_core::{Bytes, Decoded, Decoding, Incomplete, Letter, Record, lock};
use restante_formats::schema::{Attempt, Name, Part, Schema, Unread, framed_id};
use restante_ledger::{Awaited, Ledger};

use crate::Result;

/// How long a ledger that has failed is left alone.
const PAUSE: Duration = Duration::from_secs(2);
const AWAITED_AT_ONCE: u64 = 1000;
/// Each name makes a set of dimensions, so ids that the registry does not know share one past this many.
const MAX_STRANGE_IDS: usize = 100;

#[derive(Default)]
pub(crate) struct Memory(Mutex<Remembered>);

#[derive(Default)]
struct Remembered {
    /// Configured clusters' names, by their id.
    names: HashMap<String, String>,
    /// What the ledger has, by cluster and id.
    kept: HashMap<(Option<String>, u32), Arc<Schema>>,
    strange_ids: HashSet<u32>,
    ledger_failed: Option<Instant>,
}

/// Whose schema ids a record has.
#[derive(Clone, Copy)]
struct Owner<'a> {
    cluster: Option<&'a str>,
    consumer: &'a str,
}

impl<'a> Owner<'a> {
    fn of(letter: &'a Letter) -> Self {
        Self { cluster: letter.cluster(), consumer: &letter.consumer }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Decoder<'a> {
    pub(crate) ledger: &'a Ledger,
    pub(crate) schemas: &'a Schemas,
    /// The clusters of the pipelines that name one.
    pub(crate) pipeline_clusters: &'a BTreeMap<String, String>,
    pub(crate) memory: &'a Memory,
}

impl Decoder<'_> {
    /// Some of the schemas that letters wait for.
    pub(crate) fn awaited(&self) -> Result<Vec<Awaited>> {
        let has_registry = self.schemas.registries().next().is_some();
        Ok(if has_registry { self.ledger.schemas().awaited(AWAITED_AT_ONCE)? } else { Vec::new() })
    }

    /// Whether the registry now gives the schema, or says that it never will.
    pub(crate) fn is_answered(&self, awaited: &Awaited) -> bool {
        let owner = Owner { cluster: awaited.cluster.as_deref(), consumer: &awaited.consumer };
        if awaited.id == 0 {
            return self
                .registry(owner)
                .is_ok_and(|registry| registry.is_some_and(|registry| registry.is_there()));
        }
        !matches!(self.schema(owner, awaited.id, None), None | Some(Err(Unread::Waiting(_))))
    }

    /// Gives the letter its decoded form. One that this configuration cannot work out stays as it is.
    pub(crate) fn decode(&self, letter: &mut Letter) {
        if letter.incomplete == Some(Incomplete::Redacted) {
            // Its bytes are gone, so there is nothing to wait for.
            let parts = letter.decoded.iter_mut().flat_map(|all| all.key.iter_mut().chain(&mut all.value));
            return parts.for_each(|part| part.waiting = false);
        }
        if self.schemas.is_empty() {
            return;
        }
        let mut before = letter.decoded.take().map(|before| *before).unwrap_or_default();
        let part = |part, bytes: &Option<Bytes>, before: Option<Decoding>| {
            let attempt = bytes.as_ref().and_then(|bytes| self.attempt(letter, bytes, part, false));
            attempt.map(|attempt| self.named(attempt.into_decoding())).or(before)
        };
        let key = part(Part::Key, &letter.record.key, before.key.take());
        let value = part(Part::Value, &letter.record.value, before.value.take());
        letter.decoded = Decoded::new(key, value);
    }

    /// The decoded form of another record than the letter's own, such as its fixed one.
    pub(crate) fn decode_for(&self, letter: &Letter, record: &Record) -> Option<Box<Decoded>> {
        let part =
            |part, bytes: &Option<Bytes>| Some(self.read(letter, bytes.as_ref()?, part)?.into_decoding());
        Decoded::new(part(Part::Key, &record.key), part(Part::Value, &record.value))
    }

    /// Reads bytes as a part of the letter's record. For a letter that was decoded once, the ledger's schemas
    /// serve even where no registry is configured.
    pub(crate) fn read(&self, letter: &Letter, bytes: &Bytes, part: Part) -> Option<Attempt> {
        self.attempt(letter, bytes, part, letter.decoded.is_some())
    }

    fn attempt(&self, letter: &Letter, bytes: &Bytes, part: Part, or_kept: bool) -> Option<Attempt> {
        let dlt = letter.found_at.as_ref().map(|found| found.topic.as_str());
        let topics: &[&str] = match (letter.source(), dlt) {
            (Some(source), Some(dlt)) => &[source, dlt],
            (Some(only), None) | (None, Some(only)) => &[only],
            (None, None) => &[],
        };
        self.schemas.read((bytes, &letter.record.headers), part, topics, |name, subject| {
            let owner = Owner::of(letter);
            let Name::Id(id) = name else {
                return self
                    .registry(owner)
                    .transpose()?
                    .map_or_else(|unread| Some(Err(unread)), |registry| registry.named(name, subject));
            };
            self.schema(owner, id, Some(subject)).or_else(|| or_kept.then(|| self.kept(owner, id))?.map(Ok))
        })
    }

    /// Has the value's schema at hand for a pipeline, which could not ask the ledger while the registry is away.
    pub(crate) fn recall_schema(&self, letter: &Letter, record: &Record) {
        if let Some(id) = record.value.as_deref().and_then(framed_id) {
            self.schema(Owner::of(letter), id, None);
        }
    }

    fn named(&self, mut decoding: Decoding) -> Decoding {
        if let Some(id) = decoding.schema_id.filter(|_| decoding.format.is_none()) {
            let strange = &mut lock(&self.memory.0).strange_ids;
            if strange.len() < MAX_STRANGE_IDS {
                strange.insert(id);
            } else if !strange.contains(&id) {
                decoding.schema = Decoding::UNKNOWN.into();
            }
        }
        decoding
    }

    pub(crate) fn registry_of(&self, letter: &Letter) -> Result<&Arc<Registry>, String> {
        let registry = self.registry(Owner::of(letter)).map_err(|unread| unread.to_string())?;
        registry.ok_or_else(|| "no schema_registry is configured for its cluster".into())
    }

    /// The schema of this id for the letter's cluster.
    pub(crate) fn schema_for(&self, letter: &Letter, id: u32) -> Result<Arc<Schema>, String> {
        let owner = Owner::of(letter);
        match self.schema(owner, id, None).or_else(|| self.kept(owner, id).map(Ok)) {
            Some(found) => found.map_err(|unread| unread.to_string()),
            None => Err(format!("schema {id} is not in the ledger, and its cluster has no schema_registry")),
        }
    }

    /// The registry is the truth, since one that is set up anew gives old ids to other schemas. The ledger serves
    /// when it is away or has forgotten. Gives nothing if there is no registry.
    fn schema(
        &self,
        owner: Owner<'_>,
        id: u32,
        subject: Option<&str>,
    ) -> Option<Result<Arc<Schema>, Unread>> {
        let ask = |registry: &Arc<Registry>| match subject
            .and_then(|subject| registry.named(Name::Id(id), subject))
            .unwrap_or_else(|| registry.schema(id))
        {
            Ok(schema) => {
                // The ledger has one schema for an id, and so none of another context.
                if subject.is_none() || registry.schema(id).is_ok_and(|usual| Arc::ptr_eq(&usual, &schema)) {
                    self.keep(owner, id, &schema);
                }
                Ok(schema)
            }
            // Pipelines share the registry, and have no ledger to ask.
            Err(unread) => self.kept(owner, id).inspect(|kept| registry.remember(id, kept)).ok_or(unread),
        };
        self.registry(owner).transpose().map(|registry| registry.and_then(ask))
    }

    fn registry(&self, Owner { cluster, consumer }: Owner<'_>) -> Result<Option<&Arc<Registry>>, Unread> {
        let schemas = self.schemas;
        let of_pipeline = self.pipeline_clusters.get(consumer).cloned();
        let Some(id) = cluster.filter(|_| schemas.given.is_none() && schemas.registries().next().is_some())
        else {
            return Ok(schemas.registry(of_pipeline.as_deref()));
        };
        if let Some(name) = lock(&self.memory.0).names.get(id) {
            return Ok(schemas.registry(Some(name)));
        }
        let away = || Unread::Waiting("the ledger was unavailable when its cluster was looked up".into());
        let name = self.ask_ledger(|| self.ledger.schemas().cluster_name(id)).ok_or_else(away)?;
        // Another name may change, as when a cluster that --brokers stood for is configured.
        if let Some(name) = name.as_ref().filter(|name| schemas.clusters.contains_key(*name)) {
            lock(&self.memory.0).names.insert(id.into(), name.clone());
        }
        Ok(schemas.registry(of_pipeline.or(name).as_deref()))
    }

    fn keep(&self, Owner { cluster, .. }: Owner<'_>, id: u32, schema: &Arc<Schema>) {
        let key = (cluster.map(String::from), id);
        let is_kept = lock(&self.memory.0).kept.get(&key).is_some_and(|kept| Arc::ptr_eq(kept, schema));
        if !is_kept && self.ask_ledger(|| self.ledger.schemas().keep(cluster, id, &schema.stored())).is_some()
        {
            lock(&self.memory.0).kept.insert(key, Arc::clone(schema));
        }
    }

    fn kept(&self, Owner { cluster, .. }: Owner<'_>, id: u32) -> Option<Arc<Schema>> {
        let key = (cluster.map(String::from), id);
        if let Some(schema) = lock(&self.memory.0).kept.get(&key) {
            return Some(Arc::clone(schema));
        }
        let schema = Arc::new(
            Schema::from_stored(&self.ask_ledger(|| self.ledger.schemas().get(cluster, id))??).ok()?,
        );
        lock(&self.memory.0).kept.insert(key, Arc::clone(&schema));
        Some(schema)
    }

    /// A ledger that is away must not cost each letter a timeout. Whoever stores the letters reports it.
    fn ask_ledger<T>(&self, ask: impl FnOnce() -> restante_ledger::Result<T>) -> Option<T> {
        if lock(&self.memory.0).ledger_failed.is_some_and(|at| at.elapsed() < PAUSE) {
            return None;
        }
        ask().inspect_err(|_| lock(&self.memory.0).ledger_failed = Some(Instant::now())).ok()
    }
}
