//! Where a letter goes, and who reads it there.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use restante_core::{Letter, Origin};
use restante_formats::dialect::name;
use restante_formats::topic;
use restante_rdkafka::{Cluster, ErrorKind, Topic, Writer};

use super::confinement::Confinement;
use crate::settings::{Collect, Sink};
use crate::{Office, Result};

/// A topic that may be sent to.
pub(super) struct Destination {
    pub(super) cluster: Arc<Cluster>,
    pub(super) topic: Topic,
    /// The groups that have committed offsets on it, unless Kafka will not say.
    pub(super) readers: Option<BTreeSet<String>>,
    pub(super) compacted: bool,
    pub(super) max_bytes: Option<usize>,
}

#[derive(Clone)]
pub(super) struct Route {
    pub(super) destination: Arc<Destination>,
    /// Whether the destination is not the letter's origin.
    pub(super) redirected: bool,
    /// The group that is meant to handle the record, if that is known.
    pub(super) group: Option<String>,
    /// Whether a bounce would be known as one: by its origin's position, or by the replay id among its headers.
    pub(super) is_traced: bool,
}

/// Why a letter cannot be sent.
pub(super) type Refused = String;

impl Office {
    /// Refuses a topic that no replay may be sent to.
    pub fn check_target(&self, target: &str) -> Result<(), String> {
        let settings = &self.settings;
        let usual = Collect { exclude: settings.collect.exclude.clone(), ..Collect::default() };
        let allowed = settings.replay.allow.as_ref();
        if topic::is_internal(target) {
            Err(format!("{target} is an internal topic"))
        } else if allowed.is_some_and(|allowed| !allowed.iter().any(|glob| glob.matches(target))) {
            Err(format!("{target} is not in the allow-list under [replay]"))
        } else if (settings.collect.takes(target) || usual.takes(target)) && !self.is_live(target) {
            Err(format!("{target} is a dead-letter topic"))
        } else {
            Ok(())
        }
    }

    fn is_live(&self, topic: &str) -> bool {
        let is_live_on = |name| -> Result<bool> {
            let cluster = self.clusters.named(name)?;
            Ok(self.discovery.live(&cluster, &cluster.topics()?)?.contains_key(topic))
        };
        topic::without_suffix(topic).is_none()
            && self
                .clusters
                .names()
                .unwrap_or_default()
                .into_iter()
                .any(|name| is_live_on(name).unwrap_or(false))
    }
}

pub(super) struct Router<'a> {
    office: &'a Office,
    to: Option<Sink>,
    confinement: Option<Confinement>,
    topics: HashMap<String, BTreeMap<String, Topic>>,
    /// By cluster id, then topic.
    destinations: HashMap<(Option<String>, String), Result<Arc<Destination>, Refused>>,
}

impl<'a> Router<'a> {
    pub(super) fn new(office: &'a Office, to: Option<Sink>, confinement: Option<Confinement>) -> Self {
        Self { office, to, confinement, topics: HashMap::new(), destinations: HashMap::new() }
    }

    /// Drops what is known of the clusters' topics.
    pub(super) fn forget(&mut self) {
        self.topics.clear();
        self.destinations.clear();
    }

    pub(super) fn route(&mut self, letter: &Letter) -> Result<Result<Route, Refused>> {
        let consumer = self.office.settings.consumers.get(&letter.consumer);
        let origin = letter.kafka_origin();
        let found_in = letter.found_at.as_ref().map(|found| found.topic.as_str());
        let source =
            origin.and_then(|origin| origin.topic.as_deref()).or_else(|| topic::without_suffix(found_in?));
        let replay_to =
            consumer.and_then(|consumer| consumer.replay_to.as_ref()).map(|sink| sink.topic.as_str());
        let named = self.to.as_ref().map(|sink| sink.topic.as_str()).or(replay_to);
        let outside_kafka = matches!(letter.origin, Some(Origin::File(_) | Origin::Mqtt(_)));
        let Some(target) = named.or(source.filter(|_| !outside_kafka)) else {
            let consumer = &letter.consumer;
            if outside_kafka {
                return Ok(Err(format!(
                    "{consumer} is not a configured pipeline; give its --parse, --schema and --to"
                )));
            }
            return Ok(Err(format!(
                "its origin is unknown; give --to kafka:TOPIC, or replay_to under [consumer.\"{consumer}\"]"
            )));
        };
        if let Some(Err(reason)) =
            self.confinement.as_ref().map(|own| own.check_topic(letter, target, source, replay_to))
        {
            return Ok(Err(reason));
        }
        if found_in == Some(target) {
            return Ok(Err(format!("{target} is a dead-letter topic")));
        }
        if named.is_none() && topic::is_streams_internal(target) {
            return Ok(Err(format!(
                "{target} is internal to a Streams application; name it with --to if you mean it"
            )));
        }
        let redirected = source.is_some_and(|source| source != target);
        let key = (letter.cluster().map(String::from), target.to_owned());
        if !self.destinations.contains_key(&key) {
            let destination = self.destination(key.0.as_deref(), &key.1)?;
            self.destinations.insert(key.clone(), destination);
        }
        Ok(self.destinations[&key].clone().map(|destination| {
            let default =
                || (letter.dialect() == Some(name::CONNECT)).then(|| format!("connect-{}", letter.consumer));
            let own = consumer
                .and_then(|consumer| consumer.group.clone())
                .or_else(|| origin?.group.clone())
                .or_else(default);
            let group = if redirected { destination.reader_for(own) } else { own };
            let is_traced = origin.is_some_and(|origin| origin.position().is_some())
                || letter.replay_id.is_some()
                || letter.dialect() == Some(name::WATERMILL)
                || consumer.is_some_and(|consumer| consumer.copies_headers);
            Route { destination, redirected, group, is_traced }
        }))
    }

    fn destination(
        &mut self,
        cluster: Option<&str>,
        target: &str,
    ) -> Result<Result<Arc<Destination>, Refused>> {
        if let Err(reason) = self.office.check_target(target) {
            return Ok(Err(reason));
        }
        let Some(cluster) = self.office.clusters.with_id(cluster)? else {
            return Ok(Err(match cluster {
                Some(id) => format!("its cluster, {id}, is not one of those configured"),
                None => "it names no cluster, and several are configured; choose one with --brokers".into(),
            }));
        };
        if !self.topics.contains_key(cluster.id()) {
            // Properties that a producer refuses must show in the preview, before any letter is claimed.
            Writer::new(cluster.settings())?;
            let topics = cluster.topics()?.into_iter().map(|topic| (topic.name.clone(), topic));
            self.topics.insert(cluster.id().into(), topics.collect());
        }
        let Some(topic) = self.topics[cluster.id()].get(target).cloned() else {
            return Ok(Err(format!("the topic {target} does not exist, or may not be seen")));
        };
        let config = cluster.topic_config(target).unwrap_or_default();
        let compacted = config.get("cleanup.policy").is_some_and(|policy| policy.contains("compact"));
        let compressing = ["compression.type", "compression.codec"]
            .iter()
            .any(|key| cluster.settings().properties.contains_key(*key));
        let max_bytes =
            config.get("max.message.bytes").and_then(|bytes| bytes.parse().ok()).filter(|_| !compressing);
        Ok(Ok(Arc::new(Destination {
            readers: readers(&cluster, &topic),
            cluster,
            topic,
            compacted,
            max_bytes,
        })))
    }
}

impl Destination {
    /// On a topic other than its origin, a letter is for its own group if that reads there, else for the only one.
    fn reader_for(&self, own: Option<String>) -> Option<String> {
        let readers = self.readers.as_ref()?;
        own.filter(|own| readers.contains(own))
            .or_else(|| readers.first().filter(|_| readers.len() == 1).cloned())
    }
}

fn readers(cluster: &Cluster, topic: &Topic) -> Option<BTreeSet<String>> {
    let mut readers = BTreeSet::new();
    for group in cluster.groups().ok()? {
        match cluster.committed(&group, topic.each_partition()) {
            Ok(offsets) if offsets.is_empty() => {}
            Ok(_) => drop(readers.insert(group)),
            // A group that is gone, or of a kind that keeps no offsets.
            Err(error) if error.kind == ErrorKind::Missing => {}
            Err(_) => return None,
        }
    }
    Some(readers)
}
