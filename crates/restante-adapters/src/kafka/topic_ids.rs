//! The ids of the topics that letters name as their origins.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use restante_core::lock;
use restante_rdkafka::Cluster;

/// A letter that gets the id of its topic's predecessor is only refused `--from-origin`.
const FRESH: Duration = Duration::from_secs(1);
/// Collecting must not wait for an answer again and again.
const REST_AFTER_ERROR: Duration = Duration::from_secs(60);
/// A header can name anything.
const MOST_ASKED: usize = 200;
const LONGEST_NAME: usize = 249;

#[derive(Default)]
pub(super) struct TopicIds(Mutex<Known>);

#[derive(Default)]
struct Known {
    ids: HashMap<String, Option<String>>,
    until: Option<Instant>,
    has_failed: bool,
}

impl TopicIds {
    pub(super) fn of(&self, cluster: &Cluster, topic: &str) -> Option<String> {
        let mut known = lock(&self.0);
        if known.until.is_none_or(|until| until <= Instant::now()) {
            *known = Known { until: Some(Instant::now() + FRESH), ..Known::default() };
        }
        if let Some(id) = known.ids.get(topic) {
            return id.clone();
        }
        let is_legal = topic.len() <= LONGEST_NAME
            && topic.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
        if !is_legal || known.has_failed || known.ids.len() >= MOST_ASKED {
            return None;
        }
        let Ok(mut ids) = cluster.topic_ids(&[topic]) else {
            *known = Known {
                until: Some(Instant::now() + REST_AFTER_ERROR),
                has_failed: true,
                ..Known::default()
            };
            return None;
        };
        known.ids.entry(topic.into()).or_insert(ids.remove(topic)).clone()
    }
}
