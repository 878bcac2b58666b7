//! Where a letter goes, and who reads it there.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use restante_adapters::target::Description;
use restante_core::{BrokerKind, FoundAt, Letter, Origin};
use restante_formats::dialect::name;
use restante_formats::topic;

use super::confinement::Confinement;
use super::plan::{Plan, Refused};
use super::replayer::Replayer;
use super::targets::{TargetName, Targets};
use crate::Result;
use crate::values::Sink;

/// A topic that may be sent to.
pub(super) struct Destination {
    /// Its broker's id.
    pub(super) cluster: String,
    pub(super) topic: String,
    pub(super) about: Description,
    /// The groups that skip what is addressed to others.
    pub(super) filtering: BTreeSet<String>,
}

#[derive(Clone)]
pub(super) struct Route {
    pub(super) destination: Arc<Destination>,
    /// Whether the destination is not the letter's origin.
    pub(super) redirected: bool,
    /// The group that is meant to handle the record, if that is known.
    pub(super) group: Option<String>,
    /// Whether a bounce would name its origin's position or its replay id. Otherwise only its key and value tell.
    pub(super) is_traced: bool,
}

/// The kind of a broker, the id of its cluster if that is known, and a topic.
type Named = (BrokerKind, Option<String>, String);

pub(super) struct Router<'a> {
    replayer: Replayer<'a>,
    to: Option<Sink>,
    through: Option<String>,
    confinement: Option<Confinement>,

    destinations: HashMap<Named, Result<Arc<Destination>, Refused>>,
}

impl<'a> Router<'a> {
    pub(super) fn new(replayer: Replayer<'a>, plan: &Plan) -> Result<Self> {
        let (to, through, confinement) = (plan.to.clone(), plan.through.clone(), Confinement::of(plan)?);
        Ok(Self { replayer, to, through, confinement, destinations: HashMap::new() })
    }

    /// Drops what is known of the brokers' topics.
    pub(super) fn forget(&mut self) {
        self.destinations.clear();
    }

    /// The pipeline that the plan names, else the one that made the letter, unless a topic is named for it.
    pub(super) fn pipeline(&self, letter: &Letter) -> Option<Result<String, Refused>> {
        let Replayer { consumers, pipelines, .. } = self.replayer;
        let is_redirected = || consumers.get(&letter.consumer).is_some_and(|one| one.replay_to.is_some());
        let is_own = self.to.is_none() && pipelines.contains_key(&letter.consumer) && !is_redirected();
        let name = self.through.clone().or_else(|| is_own.then(|| letter.consumer.clone()))?;
        Some(self.confinement.iter().try_for_each(|own| own.check_pipeline(letter, &name)).map(|()| name))
    }

    fn destination(
        &self,
        targets: &mut Targets<'_>,
        (kind, named, topic): &Named,
    ) -> Result<Result<Arc<Destination>, Refused>> {
        if let Err(reason) = self.replayer.check_allowed(topic) {
            return Ok(Err(reason));
        }
        let mut cluster = targets.broker_id(*kind, named.as_deref())?;
        // Only Kafka has an id that outlasts a change of its address.
        if cluster.is_none() && *kind != BrokerKind::Kafka && self.to.is_some() {
            cluster = targets.broker_id(*kind, None)?;
        }
        let Some(cluster) = cluster else {
            let (scheme, has_any) =
                (kind.scheme(), self.replayer.brokers.iter().any(|broker| broker.kind() == *kind));
            let flag = if *kind == BrokerKind::Kafka { "brokers" } else { scheme };
            return Ok(Err(match named {
                Some(id) if *kind != BrokerKind::Kafka && has_any => {
                    format!(
                        "its cluster, {id}, is not one of those configured; if that has moved, give --to {scheme}:{topic}"
                    )
                }
                Some(id) => format!("its cluster, {id}, is not one of those configured"),
                None if has_any => {
                    format!("it names no cluster, and several are configured; choose one with --{flag}")
                }
                None => format!("no cluster for {scheme}:{topic} is configured; give --{flag}"),
            }));
        };
        let about = targets.get(&TargetName::Broker(cluster.clone()))?.describe(topic)?;
        let filtering = self.replayer.filtering(&cluster, topic)?;
        Ok(about.map(|about| Arc::new(Destination { cluster, topic: topic.into(), about, filtering })))
    }

    pub(super) fn route(
        &mut self,
        targets: &mut Targets<'_>,
        letter: &Letter,
    ) -> Result<Result<Route, Refused>> {
        let consumer = self.replayer.consumers.get(&letter.consumer);
        let origin = letter.kafka_origin();
        let found_in = letter.found_at.as_ref().map(|found| found.topic.as_str());
        let queue = letter.queue.as_deref();
        let source = letter.topic().or_else(|| topic::without_suffix(found_in.filter(|_| queue.is_none())?));
        let replay_to = consumer.and_then(|consumer| consumer.replay_to.as_ref());
        let (sink, own_kind) =
            (self.to.as_ref().or(replay_to), queue.map(|queue| queue.broker).unwrap_or_default());
        let (named, kind) = (sink.map(|sink| sink.topic.as_str()), sink.map_or(own_kind, |sink| sink.kind));
        let replay_to = replay_to.map(|sink| sink.topic.as_str());
        let outside_kafka = matches!(letter.origin, Some(Origin::File(_) | Origin::Mqtt(_)));
        let Some(target) = named.or(source.filter(|_| !outside_kafka)) else {
            let consumer = &letter.consumer;
            if outside_kafka {
                return Ok(Err(format!(
                    "{consumer} is not a configured pipeline; give its --parse, --schema and --to"
                )));
            }
            let to = match kind {
                BrokerKind::RabbitMq => "rabbitmq:QUEUE",
                BrokerKind::Redis => "redis:STREAM",
                _ => "kafka:TOPIC",
            };
            return Ok(Err(format!(
                "its origin is unknown; give --to {to}, or replay_to under [consumer.\"{consumer}\"]"
            )));
        };
        if let Some(Err(reason)) = self.confinement.as_ref().map(|own| {
            let configured = consumer.and_then(|consumer| consumer.replay_to.as_ref());
            let replay_to = replay_to.filter(|_| configured.is_some_and(|sink| sink.kind == kind));
            own.check_topic(letter, target, source.filter(|_| kind == own_kind), replay_to)
        }) {
            return Ok(Err(reason));
        }
        if found_in == Some(target) && !letter.found_at.as_ref().is_some_and(FoundAt::is_row) {
            return Ok(Err(format!("{target} is a dead-letter topic")));
        }
        if named.is_none() && queue.is_none() && topic::is_streams_internal(target) {
            return Ok(Err(format!(
                "{target} is internal to a Streams application; name it with --to if you mean it"
            )));
        }
        let redirected = kind != own_kind || source.map_or(queue.is_some(), |source| source != target);
        let cluster = letter.cluster().filter(|id| BrokerKind::of_cluster(id) == kind);
        let key = (kind, cluster.map(String::from), target.to_owned());
        let destination = match self.destinations.get(&key) {
            Some(known) => known.clone(),
            None => {
                let new = self.destination(targets, &key)?;
                self.destinations.entry(key).or_insert(new).clone()
            }
        };
        Ok(destination.map(|destination| {
            let default =
                || (letter.dialect() == Some(name::CONNECT)).then(|| format!("connect-{}", letter.consumer));
            let own = consumer
                .and_then(|consumer| consumer.group.clone())
                .or_else(|| origin?.group.clone())
                .or_else(|| queue?.group.clone())
                .or_else(default);
            let group = if redirected || queue.is_some() { destination.reader_for(own) } else { own };
            let is_traced = origin.is_some_and(|origin| origin.position().is_some())
                || letter.replay_id.is_some()
                || kind == BrokerKind::RabbitMq
                // Entries with no value would all be alike.
                || kind == BrokerKind::Redis && letter.record.value.is_none()
                || letter.dialect() == Some(name::WATERMILL)
                || consumer.is_some_and(|consumer| consumer.copies_headers);
            Route { destination, redirected, group, is_traced }
        }))
    }
}

impl Destination {
    /// On a topic other than its origin, a letter is for its own group if that reads there, else for the only one.
    fn reader_for(&self, own: Option<String>) -> Option<String> {
        let readers = self.about.readers.as_ref()?;
        own.filter(|own| readers.contains(own))
            .or_else(|| readers.first().filter(|_| readers.len() == 1).cloned())
    }
}
