//! Tests every connection, and looks for dead-letter topics that can lose letters.

use std::collections::BTreeMap;

use restante_formats::topic;
use restante_ledger::Query;
use restante_rdkafka::{Cluster, Isolation, Reader, Topic, Writer};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::collect::Discovery;
use crate::settings::RuleAction;
use crate::{Clusters, Office, Result, Settings, words};

const DAY_MS: i64 = 24 * 3_600_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Level {
    Ok,
    Warning,
    Error,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    pub level: Level,
    pub subject: String,
    pub message: String,
}

impl Finding {
    pub fn new(level: Level, subject: &str, message: impl ToString) -> Self {
        Self { level, subject: subject.into(), message: message.to_string() }
    }
}

pub fn ledger(office @ Office { ledger, settings, .. }: &Office) -> Result<Vec<Finding>> {
    let holds = format!(
        "{} holds {}",
        ledger.location(),
        words::count(ledger.counts().total(&Query::default())?, "letter")
    );
    let mut findings = vec![Finding::new(Level::Ok, "ledger", holds)];
    findings.extend(ledger.check_encoding().err().map(|error| Finding::new(Level::Error, "ledger", error)));
    let of_alerts = settings.alerts.rules.iter().map(|rule| ("alert", &rule.query));
    for (kind, query) in settings.rules.iter().map(|rule| ("rule", &rule.query)).chain(of_alerts) {
        let error = ledger.counts().total(&Query::parse(query)?).err();
        findings.extend(error.map(|error| Finding::new(Level::Error, &format!("{kind} `{query}`"), error)));
    }
    findings.extend(storage(office));
    Ok(findings)
}

/// It writes a small object to each store that Restante must write to, and deletes it.
fn storage(office: &Office) -> Vec<Finding> {
    let storage = &office.settings.storage;
    let finding = |subject: &str, result: Result<String>| match result {
        Ok(message) => Finding::new(Level::Ok, subject, message),
        Err(error) => Finding::new(Level::Error, subject, error),
    };
    let stores = storage.inboxes.iter().chain(storage.archives()).chain(storage.values()).map(|store| {
        let name = ["restante-check"];
        let tried =
            store.put([(name[0], "".into())]).and_then(|()| store.get(name)).and_then(|_| store.delete(name));
        finding(
            &store.to_string(),
            tried.map(|()| "it can be written and read".into()).map_err(crate::Error::Remote),
        )
    });
    let mirror = storage.mirror.as_ref().map(|_| {
        finding(
            "mirror",
            office.mirror_days().map(|days| format!("it has {}", words::count(days as u64, "day"))),
        )
    });
    let rules = office.apply_retention(true, &crate::Stop::default()).err();
    stores.chain(mirror).chain(rules.map(|error| finding("retention", Err(error)))).collect()
}

pub fn rules(settings: &Settings) -> Vec<Finding> {
    let limit = settings.replay.limit.get() as usize;
    let too_long = settings
        .rules
        .iter()
        .filter(|rule| matches!(&rule.action, RuleAction::Replay(replay) if replay.after.len() > limit));
    let message = format!(
        "letters are parked after {limit} replays, so its later waits are never used; raise limit under [replay]"
    );
    too_long.map(|rule| Finding::new(Level::Warning, &format!("rule `{}`", rule.query), &message)).collect()
}

/// It sends nothing, since a message would reach people.
pub fn channels(Settings { alerts, public_url, .. }: &Settings) -> Finding {
    let names = Vec::from_iter(alerts.channels.keys().map(String::as_str)).join(", ");
    let (level, message) = match public_url {
        _ if names.is_empty() => (Level::Warning, "no channel is configured, so nobody is told".into()),
        None => (Level::Warning, format!("links sent to {names} work on this machine only; set public_url")),
        Some(_) => (Level::Ok, format!("they go to {names}; `restante alerts test` tries that")),
    };
    Finding::new(level, "alerts", message)
}

pub fn registries(settings: &Settings) -> Vec<Finding> {
    let findings = settings.schemas.registries().map(|registry| match registry.subjects() {
        Ok(count) => (Level::Ok, format!("{registry} has {}", words::count(count as u64, "subject"))),
        Err(reason) => (Level::Error, reason),
    });
    findings.map(|(level, message)| Finding::new(level, "schema registry", message)).collect()
}

pub fn clusters(clusters: &Clusters, settings: &Settings) -> Vec<Finding> {
    let names = match clusters.names() {
        Ok(names) => names,
        Err(error) => return vec![Finding::new(Level::Warning, "kafka", error)],
    };
    let findings = names.into_iter().flat_map(|name| {
        let subject = format!("cluster {name}");
        let findings = clusters.named(name).and_then(|connected| cluster(&connected, &subject, settings));
        findings.unwrap_or_else(|error| vec![Finding::new(Level::Error, &subject, error)])
    });
    findings.collect()
}

fn cluster(cluster: &Cluster, subject: &str, settings: &Settings) -> Result<Vec<Finding>> {
    let topics = cluster.topics()?;
    let (dead, live) = Discovery::new(settings).sort(cluster, &topics)?;
    let level = if dead.is_empty() { Level::Warning } else { Level::Ok };
    let summary =
        format!("id {}; {} of its {} topics are dead-letter topics", cluster.id(), dead.len(), topics.len());
    let mut findings = vec![Finding::new(level, subject, summary)];
    findings.extend(live.iter().map(|(name, why)| Finding::new(Level::Warning, name, why)));
    Writer::new(cluster.settings())?;
    let reader = Reader::new(cluster.settings(), "restante-check", Isolation::Uncommitted)?;
    for dlt in dead {
        if let Err(error) =
            cluster.starts([(dlt.name.clone(), 0)]).and_then(|start| reader.scan(&start, |_| false))
        {
            findings.push(Finding::new(Level::Error, &dlt.name, format!("it cannot be read: {error}")));
            continue;
        }
        let source =
            topic::without_suffix(&dlt.name).and_then(|name| topics.iter().find(|topic| topic.name == name));
        let warnings = warnings(cluster, dlt, source)
            .unwrap_or_else(|error| vec![format!("its settings cannot be read: {error}")]);
        findings.extend(warnings.is_empty().then(|| Finding::new(Level::Ok, &dlt.name, "it can be read")));
        findings.extend(warnings.into_iter().map(|warning| Finding::new(Level::Warning, &dlt.name, warning)));
    }
    Ok(findings)
}

fn warnings(cluster: &Cluster, dlt: &Topic, source: Option<&Topic>) -> Result<Vec<String>> {
    let number = |config: &BTreeMap<String, String>, key: &str| {
        config.get(key)?.parse::<i64>().ok().filter(|number| *number >= 0)
    };
    let config = cluster.topic_config(&dlt.name)?;
    let mut warnings = Vec::new();
    if config.get("cleanup.policy").is_some_and(|policy| policy.contains("compact")) {
        warnings.push("it is compacted, so a later letter deletes an earlier one of the same key; set cleanup.policy=delete".into());
    }
    if let Some(millis) = number(&config, "retention.ms").filter(|millis| *millis < DAY_MS) {
        warnings.push(format!(
            "it keeps letters for only {} s; a collector that is down longer loses them",
            millis / 1000
        ));
    }
    if let Some(source) = source {
        if dlt.partitions < source.partitions {
            warnings.push(format!(
                "it has fewer partitions than {}, and some writers use the source's partition number",
                source.name
            ));
        }
        let source_limit =
            cluster.topic_config(&source.name).ok().and_then(|config| number(&config, "max.message.bytes"));
        if number(&config, "max.message.bytes") < source_limit {
            warnings.push(format!(
                "its max.message.bytes is below that of {}, so a large record cannot be dead-lettered",
                source.name
            ));
        }
    }
    Ok(warnings)
}
