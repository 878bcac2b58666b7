//! Looking for dead-letter topics that cannot be read, or can lose letters.

use std::collections::BTreeMap;

use restante_core::FoundAt;
use restante_formats::{dialect, topic};
use restante_rdkafka::{Cluster, Isolation, Reader, Topic, Writer};

use super::discovery::Discovery;
use crate::{Finding, Level, Result};

/// Of a topic's first records.
const SAMPLE: usize = 20;
const DAY_MS: i64 = 24 * 3_600_000;

pub(super) fn cluster(cluster: &Cluster, subject: &str, discovery: &Discovery) -> Result<Vec<Finding>> {
    let topics = cluster.topics()?;
    let (dead, live) = discovery.sort(cluster, &topics)?;
    let level = if dead.is_empty() { Level::Warning } else { Level::Ok };
    let summary =
        format!("id {}; {} of its {} topics are dead-letter topics", cluster.id(), dead.len(), topics.len());
    let mut findings = vec![Finding::new(level, subject, summary)];
    findings.extend(live.iter().map(|(name, why)| Finding::new(Level::Warning, name, why)));
    findings.extend(super::access::findings(cluster, subject, discovery, &topics, &dead));
    Writer::new(cluster.settings())?;
    let reader = Reader::new(cluster.settings(), "restante-check", Isolation::Uncommitted)?;
    for dlt in dead {
        let mut records = Vec::new();
        let sample = |message: restante_rdkafka::Message| {
            records.push(message.record);
            records.len() < SAMPLE
        };
        if let Err(error) =
            cluster.starts(dlt.each_partition()).and_then(|starts| reader.scan(&starts, sample))
        {
            findings.push(Finding::new(
                Level::Error,
                &dlt.name,
                format!("it cannot be read: {error}. Collecting needs READ and DESCRIBE on the topic"),
            ));
            continue;
        }
        records.retain(|record| {
            discovery.dialects.read(record.clone(), FoundAt::new(&dlt.name, 0, 0)).dialect().is_none()
        });
        findings.extend(dialect::suggest(&dlt.name, &records).map(|table| {
    Finding::new(Level::Warning, &dlt.name, format!("no dialect reads its letters. Check this table, add it, and run `restante reclassify`:\n{table}"))
}));
        let source =
            topic::without_suffix(&dlt.name).and_then(|name| topics.iter().find(|topic| topic.name == name));
        let warnings = warnings(cluster, dlt, source)
            .unwrap_or_else(|error| vec![format!("its settings cannot be read, so compaction and short retention go unseen; that needs DESCRIBE_CONFIGS on the topic: {error}")]);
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
