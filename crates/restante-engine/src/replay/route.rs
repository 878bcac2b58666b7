//! Where a letter goes, and who reads it there.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use restante_adapters::target::Description;
use restante_core::{Letter, Origin};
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

pub(super) struct Router<'a> {
    replayer: Replayer<'a>,
    to: Option<Sink>,
    through: Option<String>,
    confinement: Option<Confinement>,

    /// By cluster id, then topic.
    destinations: HashMap<(Option<String>, String), Result<Arc<Destination>, Refused>>,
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
        named: Option<&str>,
        topic: &str,
    ) -> Result<Result<Arc<Destination>, Refused>> {
        if let Err(reason) = self.replayer.check_allowed(topic) {
            return Ok(Err(reason));
        }
        let Some(cluster) = targets.broker_id(named)? else {
            return Ok(Err(match named {
                Some(id) => format!("its cluster, {id}, is not one of those configured"),
                None => "it names no cluster, and several are configured; choose one with --brokers".into(),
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
            let destination = self.destination(targets, key.0.as_deref(), &key.1)?;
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
}

impl Destination {
    /// On a topic other than its origin, a letter is for its own group if that reads there, else for the only one.
    fn reader_for(&self, own: Option<String>) -> Option<String> {
        let readers = self.about.readers.as_ref()?;
        own.filter(|own| readers.contains(own))
            .or_else(|| readers.first().filter(|_| readers.len() == 1).cloned())
    }
}
