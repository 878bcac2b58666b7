//! What a cluster refuses, what that costs, and which groups have nowhere to put their failures.

use std::collections::BTreeSet;

use restante_formats::topic;
use restante_rdkafka::{Cluster, Topic};

use super::Collect;
use super::discovery::Discovery;
use crate::{Finding, Level};

/// Each group is a request.
const MOST_GROUPS: usize = 1000;
const NAMED: usize = 50;

pub(super) fn findings(
    cluster: &Cluster,
    subject: &str,
    discovery: &Discovery,
    topics: &[Topic],
    dead: &[&Topic],
) -> Vec<Finding> {
    let mut warnings = Vec::new();
    match cluster.groups() {
        Ok(groups) => warnings.extend(unprotected(cluster, discovery, &groups, topics, dead)),
        Err(error) => warnings.push(format!(
            "its groups cannot be listed, so each replay has the risk other-groups, and a group that cannot be read gives no \
             outcome but by receipts; that needs DESCRIBE on the group *: {error}"
        )),
    }
    let some = Vec::from_iter(dead.first().map(|topic| topic.name.as_str()));
    if !some.is_empty() && !cluster.is_embedded() && cluster.topic_ids(&some).is_ok_and(|ids| ids.is_empty())
    {
        warnings.push("it reports no topic ids, so a topic that is created again is noticed only by its offsets; no access rule changes that".into());
    }
    warnings.into_iter().map(|warning| Finding::new(Level::Warning, subject, warning)).collect()
}

fn unprotected(
    cluster: &Cluster,
    discovery: &Discovery,
    groups: &[String],
    topics: &[Topic],
    dead: &[&Topic],
) -> Option<String> {
    let (usual, collect) = (Collect::default(), &discovery.collect);
    let all_dead = Vec::from_iter(
        topics
            .iter()
            .filter(|topic| usual.takes(&topic.name) || collect.takes(&topic.name))
            .map(|topic| topic.name.as_str()),
    );
    let mut covered =
        BTreeSet::from_iter(all_dead.iter().filter_map(|name| topic::without_suffix(name)).map(String::from));
    // A name such as `errors` says nothing, but its letters do.
    let unnamed =
        Vec::from_iter(dead.iter().copied().filter(|topic| topic::without_suffix(&topic.name).is_none()));
    covered.extend(discovery.origins(cluster, &unnamed).unwrap_or_default());
    let is_ours = |group: &str| group.starts_with("restante-") || collect.group.as_deref() == Some(group);
    let bare = groups
        .iter()
        .filter(|group| !is_ours(group) && !covered.contains(*group))
        .take(MOST_GROUPS)
        .filter_map(|group| {
            let read = cluster.topics_of(group).ok()?;
            let is_safe = |name: &String| {
                // Spring reads each retry topic with a group of its own.
                let is_retry =
                    read.iter().chain(&covered).any(|main| topic::retry_suffix(name, main).is_some());
                covered.contains(name)
                    || is_retry
                    || topic::is_internal(name)
                    || all_dead.iter().any(|dlt| dlt == name || dlt.ends_with(&format!(".{group}")))
            };
            let bare = Vec::from_iter(read.iter().filter(|name| !is_safe(name)).map(String::as_str));
            (!bare.is_empty()).then(|| format!("\n  {group} on {}", bare.join(", ")))
        });
    let bare = Vec::from_iter(bare);
    let more = (bare.len() > NAMED).then(|| format!("\n  and {} more", bare.len() - NAMED));
    let advice =
        "these groups have no dead-letter topic. Spring's default error handler drops what they fail on:";
    (!bare.is_empty()).then(|| {
        String::from_iter([advice.into()].into_iter().chain(bare.into_iter().take(NAMED)).chain(more))
    })
}
