//! The state of the engine itself.

use restante_core::{Health, State};
use restante_engine::check::{self, Finding};
use restante_engine::supervisor::FailedPart;
use restante_engine::{Engine, Error, Result};
use restante_ledger::{Audit, Count, Followed, Query, ReceiptCounts};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Api, Caller, Page, Request, Role, Route, page_size, read_cursor};

/// Tells whose token this is.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WhoAmI {}

impl Request for WhoAmI {
    type Reply = Caller;
    const ROUTE: Route = Route::get("/me", Role::Viewer);

    fn answer(self, api: &Api<'_>) -> Result<Caller> {
        Ok(api.caller.clone())
    }
}

/// Lists changes, the newest first. A confined caller sees only their own and their teams'.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ListAudit {
    pub cursor: Option<String>,
    /// From 1 to 1,000; 50 by default.
    pub limit: Option<usize>,
}

impl Request for ListAudit {
    type Reply = Page<Audit>;
    const ROUTE: Route = Route::get("/audit", Role::Viewer);

    fn answer(self, api: &Api<'_>) -> Result<Self::Reply> {
        let (before, limit) = (read_cursor(self.cursor.as_deref())?, page_size(self.limit)?);
        let mut entries = api.engine.ledger.audit().entries(api.only_own(), before, limit as u64 + 1)?;
        for action in entries.iter_mut().map(|entry| &mut entry.action) {
            if ["discard", "restore", "park", "reclassify", "expose", "purge"]
                .contains(&action.action.as_str())
            {
                action.subject = api.mask_query(&action.subject);
            }
            // It quotes the query and the fix, which the replay itself shows masked.
            action.detail.take_if(|_| action.action == "replay" && api.is_masked());
            action.detail.iter_mut().for_each(|detail| api.mask_text(detail));
        }
        Ok(Page::of(entries, limit, |entry| entry.id.to_string()))
    }
}

/// Tests the server's connections, and warns of risky dead-letter topics.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {}

impl Request for Check {
    type Reply = Page<Finding>;
    const ROUTE: Route = Route::get("/check", Role::Admin);
    const IS_LONG: bool = true;

    fn answer(self, api: &Api<'_>) -> Result<Self::Reply> {
        api.refuse_confined()?;
        let Engine { settings, brokers, .. } = api.engine;
        let findings = [
            check::ledger(api.engine)?,
            check::rules(settings),
            vec![check::channels(settings)],
            check::brokers(brokers),
            check::registries(settings),
        ];
        Ok(Page { items: findings.into_iter().flatten().collect(), next: None })
    }
}

/// Tells the state of each dead-letter topic and pipeline.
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
    pub topics: Vec<Source>,
    pub pipelines: Vec<PipelineState>,
    /// Of the process that answers.
    #[serde(default)]
    pub failed_parts: Vec<FailedPart>,
    /// The receipts that were read, by what became of them. Empty for a confined caller.
    #[serde(default)]
    #[schema(value_type = std::collections::BTreeMap<String, u64>)]
    pub receipts: ReceiptCounts,
}

/// A dead-letter topic.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Source {
    pub cluster: String,
    pub topic: String,
    pub partitions: u64,
    /// Whether a lasting collector follows it now.
    pub collected: bool,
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
    pub open: u64,
    pub total: u64,
    /// What keeps it from working as it should, in the process that answers.
    pub problems: Vec<String>,
}

impl Request for ListSources {
    type Reply = Sources;
    const ROUTE: Route = Route::get("/sources", Role::Viewer);

    fn answer(self, api: &Api<'_>) -> Result<Sources> {
        let engine = api.engine;
        let counts = |query: Query, field| -> Result<[Vec<Count>; 2]> {
            let query = query.confined_to(api.scope()?);
            let open = engine.ledger.counts().by(&query.clone().in_state(State::Open), field, None)?;
            Ok([open, engine.ledger.counts().by(&query, field, None)?])
        };
        let of = |counts: &[Vec<Count>; 2], name: &str| {
            counts
                .each_ref()
                .map(|counts| counts.iter().find(|row| row.value == name).map_or(0, |row| row.count))
        };
        let is_visible = |total: u64| total > 0 || api.only_own().is_none();

        let mut topics = Vec::new();
        for followed in engine.ledger.leases().followed()?.chunk_by(|a, b| a.cluster_id == b.cluster_id) {
            let id = followed.first().map_or("", |first| &first.cluster_id);
            let counts = counts(Query::parse(&Query::term("cluster", id))?, "dlt")?;
            let lags = self.lag.then(|| lags(engine, id, followed));
            for (index, Followed { cluster, topic, partitions, attended, .. }) in
                followed.iter().cloned().enumerate()
            {
                let [open, total] = of(&counts, &topic);
                let lag = lags.as_ref().and_then(|lags| *lags.as_ref().ok()?.get(index)?);
                let error = lags.as_ref().and_then(|lags| lags.as_ref().err()).map(ToString::to_string);
                let source =
                    Source { cluster, topic, partitions, collected: attended, open, total, lag, error };
                topics.extend(is_visible(total).then_some(source));
            }
        }
        let counts = counts(Query::default(), "consumer")?;
        let pipelines = engine.settings.pipelines.keys().map(|name| {
            let [open, total] = of(&counts, name);
            let problems = engine.health.get(name).map(Health::problems).unwrap_or_default().into_iter();
            let problems =
                problems.map(|problem| format!("{}: {}", problem.subject, api.masks().text(&problem.reason)));
            PipelineState { name: name.clone(), open, total, problems: problems.collect() }
        });
        let mut failed_parts = engine.parts.failed();
        failed_parts.iter_mut().for_each(|part| api.mask_text(&mut part.reason));
        Ok(Sources {
            clusters: engine.brokers.iter().map(|broker| broker.name().into()).collect(),
            failed_parts: if api.only_own().is_none() { failed_parts } else { Vec::new() },
            receipts: if api.only_own().is_none() {
                engine.ledger.receipts().counts()?
            } else {
                ReceiptCounts::new()
            },
            pipelines: pipelines.filter(|pipeline| is_visible(pipeline.total)).collect(),
            topics,
        })
    }
}

/// One for each topic; none for a topic that is gone.
fn lags(engine: &Engine, cluster_id: &str, topics: &[Followed]) -> Result<Vec<Option<u64>>> {
    let broker = engine.brokers.with_id(Some(cluster_id))?;
    let broker = broker.ok_or_else(|| Error::Failed("its cluster is not in this configuration".into()))?;
    let ends = broker.extent(Some(&Vec::from_iter(topics.iter().map(|one| one.topic.as_str()))))?.ends;
    let positions = engine.ledger.collected().positions(cluster_id)?;
    let lag = |followed: &Followed| {
        let own = ends.iter().filter(|((topic, _), _)| *topic == followed.topic);
        let behind =
            own.map(|(partition, end)| end - positions.get(partition).map_or(0, |position| position.next));
        behind.map(|offsets| offsets.max(0).cast_unsigned()).reduce(|a, b| a + b)
    };
    Ok(topics.iter().map(lag).collect())
}
