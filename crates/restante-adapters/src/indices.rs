//! A series of indices in Elasticsearch or OpenSearch, one for each day.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::civil::Date;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Endpoint, Statuses, wait};

const TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_ANSWER: usize = 64 << 20;
const DAY: &str = "%Y.%m.%d";

pub struct Indices {
    endpoint: Endpoint,
    prefix: String,
}

/// A document to store, or with none, to delete.
pub struct Write {
    pub day: Date,
    pub id: String,
    pub document: Option<Vec<u8>>,
}

#[derive(Deserialize)]
struct Reply {
    items: Vec<BTreeMap<String, Item>>,
}

#[derive(Deserialize)]
struct Item {
    status: u16,
    #[serde(default)]
    error: Value,
}

impl Indices {
    pub fn new(url: &str, headers: &BTreeMap<String, String>, prefix: &str) -> Result<Self, String> {
        Ok(Self {
            endpoint: Endpoint::new(url, headers, Statuses::default(), TIMEOUT)?,
            prefix: prefix.into(),
        })
    }

    fn name(&self, day: Date) -> String {
        format!("{}-{}", self.prefix, day.strftime(DAY))
    }

    fn call(&self, method: Method, target: &str, body: Vec<u8>) -> Result<Vec<u8>, String> {
        let call = self.endpoint.call(method, target, body, LONGEST_ANSWER);
        wait(async { call.await.map(|answer| answer.body).map_err(|fault| fault.failure.message) })
    }

    /// The cluster then makes each index by itself, with these fields and no others.
    pub fn put_template(&self, fields: &Value) -> Result<(), String> {
        let template = json!({
            "index_patterns": [format!("{}-*.*.*", self.prefix)],
            // Above the built-in templates. Of two prefixes of which one begins the other, the longer wins.
            "priority": 500 + self.prefix.len(),
            "template": {
                "settings": {"number_of_shards": 1, "auto_expand_replicas": "0-1"},
                "mappings": {"_meta": {"restante": 1}, "dynamic": false, "properties": fields},
            },
        });
        self.call(Method::PUT, &format!("_index_template/{}", self.prefix), template.to_string().into())
            .map(drop)
    }

    /// Tells of each write whether it was done. None goes over a write of a higher `version`.
    pub fn write(&self, writes: &[&Write], version: i64) -> Result<Vec<Result<(), String>>, String> {
        if writes.is_empty() {
            return Ok(Vec::new());
        }
        let mut body = Vec::new();
        for Write { day, id, document } in writes {
            let action = if document.is_some() { "index" } else { "delete" };
            let target = json!({"_index": self.name(*day), "_id": id, "version": version, "version_type": "external_gte"});
            body.extend(format!("{}\n", json!({action: target})).bytes());
            document.iter().for_each(|document| body.extend([document, &b"\n"[..]].concat()));
        }
        let answer = self.call(Method::POST, "_bulk?filter_path=items.*.status,items.*.error", body)?;
        let reply =
            serde_json::from_slice::<Reply>(&answer).ok().filter(|reply| reply.items.len() == writes.len());
        let judge = |item: BTreeMap<String, Item>| match item.first_key_value() {
            Some((_, Item { status: 200..300, .. })) => Ok(()),
            Some((action, Item { status: 404, .. })) if action == "delete" => Ok(()),
            Some((_, Item { status, error })) => {
                Err(format!("{status}: {}", error["type"].as_str().unwrap_or_default()))
            }
            None => Err("an item has no status".into()),
        };
        Ok(reply
            .ok_or("the answer is not a bulk answer with a status for each item")?
            .items
            .into_iter()
            .map(judge)
            .collect())
    }

    /// The days that have an index. One that the template did not make is someone else's.
    pub fn days(&self) -> Result<Vec<Date>, String> {
        let target = format!("{}-*/_mapping?filter_path=*.mappings._meta.restante", self.prefix);
        let ours: BTreeMap<String, Value> =
            serde_json::from_slice(&self.call(Method::GET, &target, Vec::new())?)
                .map_err(|_| "the answer is not that of Elasticsearch or OpenSearch")?;
        let day =
            |name: &String| Date::strptime(DAY, name.strip_prefix(&self.prefix)?.strip_prefix('-')?).ok();
        Ok(ours.keys().filter_map(day).collect())
    }

    pub fn drop_day(&self, day: Date) -> Result<(), String> {
        self.call(Method::DELETE, &format!("{}?ignore_unavailable=true", self.name(day)), Vec::new())
            .map(drop)
    }
}
