//! Where letters come from, and whether that works.

use jiff::{SignedDuration, Timestamp};
use restante_adapters::Broker;
use restante_core::{BrokerKind, State};
use restante_engine::sources::{self, Condition, LATELY};
use restante_engine::supervisor::{FailedPart, LastError};
use restante_engine::{Engine, Result};
use restante_ledger::{Count, Followed, Query, ReceiptCounts};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Api, Request, Role, Route};

/// A collector tries an unreadable topic again sooner than this.
const RETRIED_WITHIN: SignedDuration = SignedDuration::from_secs(15);

/// Tells the state of each cluster, dead-letter topic and pipeline, in the process that answers.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ListSources {
    /// Also ask Kafka how many letters wait to be collected.
    pub lag: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Sources {
    /// The names of the configured clusters.
    pub clusters: Vec<String>,
    #[serde(default)]
    pub cluster_states: Vec<ClusterState>,
    pub topics: Vec<Source>,
    pub pipelines: Vec<PipelineState>,
    /// Those that have ever failed. Like what follows, it is empty for a confined caller.
    #[serde(default)]
    pub failed_parts: Vec<FailedPart>,
    /// Other work that is waiting out an error now, such as reading an object store.
    #[serde(default)]
    pub waiting_parts: Vec<WaitingPart>,
    /// The receipts that were read, by what became of them.
    #[serde(default)]
    #[schema(value_type = std::collections::BTreeMap<String, u64>)]
    pub receipts: ReceiptCounts,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ClusterState {
    pub name: String,
    pub condition: Condition,
    pub last_error: Option<LastError>,
}

/// A dead-letter topic.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Source {
    pub cluster: String,
    pub topic: String,
    /// 0 for a queue, a stream or a table.
    pub partitions: u64,
    /// Whether a lasting collector follows it now.
    pub collected: bool,
    pub condition: Condition,
    pub last_error: Option<LastError>,
    pub open: u64,
    pub total: u64,
    /// Offsets that are not collected yet; null if that was not asked, or Kafka did not say.
    pub lag: Option<u64>,
    /// Why Kafka did not say.
    pub error: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PipelineState {
    pub name: String,
    pub condition: Condition,
    pub last_error: Option<LastError>,
    pub open: u64,
    pub total: u64,
    /// Its letters of the last 15 minutes.
    pub failed_lately: u64,
    /// What keeps it from working as it should.
    pub problems: Vec<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct WaitingPart {
    pub name: String,
    pub error: LastError,
}

impl Request for ListSources {
    type Reply = Sources;
    const ROUTE: Route = Route::get("/sources", Role::Viewer);

    fn answer(self, api: &Api<'_>) -> Result<Sources> {
        let (engine, sees_all) = (api.engine, api.only_own().is_none());
        let cluster_states = engine.brokers.iter().map(|broker| {
            let (condition, error) = sources::of_cluster(&engine.parts, broker);
            ClusterState { name: broker.name().into(), condition, last_error: masked(api, error) }
        });
        let mut topics = Vec::new();
        for followed in engine.ledger.leases().followed()?.chunk_by(|a, b| a.cluster_id == b.cluster_id) {
            topics.extend(topics_of_cluster(api, followed, self.lag)?);
        }
        topics.extend(never_read(api, &topics));
        topics.retain(|topic| topic.total > 0 || sees_all);

        let mut failed_parts = if sees_all { engine.parts.failed() } else { Vec::new() };
        failed_parts.iter_mut().for_each(|part| api.mask_text(&mut part.reason));
        let is_collector =
            |name: &str| engine.brokers.iter().any(|broker| sources::collector_of(broker) == name);
        let waiting_parts = engine.parts.running().into_iter().filter_map(|(name, error)| {
            let error = masked(api, error)
                .filter(|error| error.since.is_some() && sees_all && !is_collector(&name))?;
            Some(WaitingPart { name, error })
        });
        Ok(Sources {
            clusters: engine.brokers.iter().map(|broker| broker.name().into()).collect(),
            cluster_states: cluster_states.collect(),
            topics,
            pipelines: pipelines(api)?
                .into_iter()
                .filter(|pipeline| pipeline.total > 0 || sees_all)
                .collect(),
            failed_parts,
            waiting_parts: waiting_parts.collect(),
            receipts: if sees_all { engine.ledger.receipts().counts()? } else { ReceiptCounts::new() },
        })
    }
}

fn masked(api: &Api<'_>, mut error: Option<LastError>) -> Option<LastError> {
    error.iter_mut().for_each(|error| api.mask_text(&mut error.reason));
    error
}

/// The caller's letters by a field, as a function of its value.
fn counted(api: &Api<'_>, query: Query, field: &str) -> Result<impl Fn(&str) -> u64 + use<>> {
    let counts: Vec<Count> = api.engine.ledger.counts().by(&query.confined_to(api.scope()?), field, None)?;
    Ok(move |name: &str| counts.iter().find(|row| row.value == name).map_or(0, |row| row.count))
}

fn topic_error((reason, at): &(String, Timestamp)) -> LastError {
    let lasts = Timestamp::now().duration_since(*at) < RETRIED_WITHIN;
    LastError { reason: reason.clone(), at: *at, since: lasts.then_some(*at) }
}

fn topics_of_cluster(api: &Api<'_>, followed: &[Followed], with_lag: bool) -> Result<Vec<Source>> {
    let (engine, Some(Followed { cluster_id, cluster: name, .. })) = (api.engine, followed.first()) else {
        return Ok(Vec::new());
    };
    // A table's letters belong to the cluster of their origin.
    let is_table = BrokerKind::of_cluster(cluster_id) == BrokerKind::Table;
    let all = if is_table { Query::default() } else { Query::parse(&Query::term("cluster", cluster_id))? };
    let (open, total) = (counted(api, all.clone().in_state(State::Open), "dlt")?, counted(api, all, "dlt")?);
    // One that has not been reached is known only by its name.
    let broker = engine.brokers.iter().find(|broker| match broker.is_connected() {
        true => broker.id().is_ok_and(|id| id == *cluster_id),
        false => broker.name() == name,
    });
    let cluster = broker.map(|broker| sources::of_cluster(&engine.parts, broker).0);
    let seen = broker.map(Broker::seen).unwrap_or_default();
    let asked =
        broker.filter(|broker| with_lag && broker.is_connected() && cluster != Some(Condition::Failing));
    let lags = asked.map(|broker| lags(engine, broker, cluster_id, followed));
    let source = |(index, Followed { cluster: name, topic, partitions, attended, .. }): (usize, Followed)| {
        let last_error = masked(api, seen.errors.get(&topic).map(topic_error));
        let condition = match cluster {
            _ if seen.topics.as_ref().is_some_and(|topics| !topics.contains(&topic)) => Condition::Deleted,
            Some(condition @ (Condition::Failing | Condition::Connecting)) => condition,
            _ if last_error.as_ref().is_some_and(|error| error.since.is_some()) => Condition::Failing,
            _ if attended => Condition::Working,
            _ => Condition::NotFollowed,
        };
        Source {
            cluster: name,
            partitions: if BrokerKind::of_cluster(cluster_id) == BrokerKind::Kafka { partitions } else { 0 },
            collected: attended,
            condition,
            last_error: last_error.filter(|_| condition != Condition::Deleted),
            open: open(&topic),
            total: total(&topic),
            lag: lags.as_ref().and_then(|lags| *lags.as_ref().ok()?.get(index)?),
            error: lags.as_ref().and_then(|lags| lags.as_ref().err()).map(ToString::to_string),
            topic,
        }
    };
    Ok(followed.iter().cloned().enumerate().map(source).collect())
}

/// Topics that are found, and have no position since they could never be read.
fn never_read(api: &Api<'_>, known: &[Source]) -> Vec<Source> {
    let errors = api
        .engine
        .brokers
        .iter()
        .flat_map(|broker| broker.seen().errors.into_iter().map(move |error| (broker.name(), error)));
    let source = |(cluster, (topic, error)): (&str, (String, _))| {
        let is_new = known.iter().all(|known| known.cluster != cluster || known.topic != topic);
        let last_error = Some(topic_error(&error)).filter(|error| is_new && error.since.is_some())?;
        let (partitions, collected, open, total, lag, error) = Default::default();
        let (condition, last_error) = (Condition::Failing, masked(api, Some(last_error)));
        Some(Source {
            cluster: cluster.into(),
            topic,
            partitions,
            collected,
            condition,
            last_error,
            open,
            total,
            lag,
            error,
        })
    };
    errors.filter_map(source).collect()
}

fn pipelines(api: &Api<'_>) -> Result<Vec<PipelineState>> {
    let (engine, all) = (api.engine, Query::default());
    if engine.settings.pipelines.is_empty() {
        return Ok(Vec::new());
    }
    let [open, lately, total] =
        [all.clone().in_state(State::Open), all.clone().failed_since(Timestamp::now() - LATELY), all]
            .map(|query| counted(api, query, "consumer"));
    let (open, lately, total) = (open?, lately?, total?);
    let state = |name: &String| {
        let running = engine.running.get(name);
        let (condition, error) = running.map_or((Condition::NotFollowed, None), |running| {
            sources::of_pipeline(&engine.parts, name, running, lately(name))
        });
        let problems = running.into_iter().flat_map(|running| running.health.problems());
        PipelineState {
            name: name.clone(),
            condition,
            last_error: masked(api, error),
            open: open(name),
            total: total(name),
            failed_lately: lately(name),
            problems: problems
                .map(|problem| format!("{}: {}", problem.subject, api.masks().text(&problem.reason)))
                .collect(),
        }
    };
    Ok(engine.settings.pipelines.keys().map(state).collect())
}

/// One for each topic; none for a topic that is gone.
fn lags(
    engine: &Engine,
    broker: &dyn Broker,
    cluster_id: &str,
    topics: &[Followed],
) -> Result<Vec<Option<u64>>> {
    let ends = broker.extent(Some(&Vec::from_iter(topics.iter().map(|one| one.topic.as_str()))))?.ends;
    let positions = engine.ledger.collected().positions(cluster_id)?;
    let waiting = broker.waiting(&positions)?;
    let lag = |followed: &Followed| {
        let own = ends.iter().filter(|((topic, _), _)| *topic == followed.topic);
        let behind =
            own.map(|(partition, end)| end - positions.get(partition).map_or(0, |position| position.next));
        behind
            .map(|offsets| offsets.max(0).cast_unsigned())
            .reduce(|a, b| a + b)
            .or(waiting.get(&followed.topic).copied())
    };
    Ok(topics.iter().map(lag).collect())
}
