//! A series of indices in Elasticsearch or OpenSearch, one for each day.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::civil::Date;
use reqwest::Method;
use restante_core::Failure;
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
        self.try_call(method, target, body)?.map_err(|refusal| refusal.message)
    }

    /// The inner error is the cluster's, or that of the way to it.
    fn try_call(
        &self,
        method: Method,
        target: &str,
        body: Vec<u8>,
    ) -> Result<Result<Vec<u8>, Box<Failure>>, String> {
        let call = self.endpoint.call(method, target, body, LONGEST_ANSWER);
        wait(async {
            Ok(call.await.map(|answer| answer.body).map_err(|fault| Box::new(Failure::clone(&fault.failure))))
        })
    }

    /// The cluster then makes each index by itself, with these fields and no others.
    pub fn put_template(&self, fields: &Value) -> Result<(), String> {
        let mut template = json!({
            "index_patterns": [format!("{}-*.*.*", self.prefix)],
            // Above the built-in templates. Of two prefixes of which one begins the other, the longer wins.
            "priority": 500 + self.prefix.len(),
            "template": {
                "settings": {"number_of_shards": 1, "auto_expand_replicas": "0-1"},
                "mappings": {"_meta": {"restante": 1}, "dynamic": false, "properties": fields},
            },
        });
        let target = format!("_index_template/{}", self.prefix);
        match self.try_call(Method::PUT, &target, template.to_string().into())? {
            // Elastic Serverless takes no such settings, and OpenSearch in three zones wants a copy in each. Both know best.
            Err(refusal) if is_status(&refusal, 400) => template["template"]["settings"] = json!({}),
            answer => return answer.map(drop).map_err(|refusal| refusal.message),
        }
        self.call(Method::PUT, &target, template.to_string().into()).map(drop)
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
        let answer =
            match self.try_call(Method::POST, "_bulk?filter_path=items.*.status,items.*.error", body)? {
                Err(refusal) if is_status(&refusal, 413) && writes.len() == 1 => {
                    return Ok(vec![Err(refusal.message)]);
                }
                Err(refusal) if is_status(&refusal, 413) => {
                    let (first, second) = writes.split_at(writes.len() / 2);
                    return Ok([self.write(first, version)?, self.write(second, version)?].concat());
                }
                answer => answer.map_err(|refusal| refusal.message)?,
            };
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

fn is_status(failure: &Failure, status: u16) -> bool {
    failure.r#type == Some(format!("Http{status}"))
}

#[cfg(test)]
mod tests {
    use restante_testkit::{Reply, WebServer};

    use super::*;

    fn indices(server: &WebServer) -> Indices {
        Indices::new(&server.url(), &BTreeMap::new(), "letters").unwrap()
    }

    #[test]
    fn a_request_that_is_too_large_is_halved_and_a_document_that_is_holds_up_no_other() {
        let server = WebServer::start(|request| match request.body.lines().count() / 2 {
            _ if request.body.len() > 1000 => Reply::new(413, ""),
            items => Reply::new(200, json!({"items": vec![json!({"index": {"status": 201}}); items]})),
        });
        let write = |size| Write { day: Date::ZERO, id: "a".into(), document: Some(vec![b' '; size]) };
        let writes = [300, 300, 2000, 300, 300].map(write);
        let answers = indices(&server).write(&writes.each_ref(), 1).unwrap();
        assert_eq!(Vec::from_iter(answers.iter().map(Result::is_ok)), [true, true, false, true, true]);
    }

    #[test]
    fn a_cluster_that_refuses_the_settings_gets_a_template_without_them() {
        let server = WebServer::start(|request| {
            match request.json()["template"]["settings"].get("auto_expand_replicas") {
                Some(_) => Reply::new(400, json!({"error": {"type": "illegal_argument_exception"}})),
                None => Reply::new(200, "{}"),
            }
        });
        indices(&server).put_template(&json!({"id": {"type": "keyword"}})).unwrap();
        assert_eq!(server.take()[1].json()["template"]["mappings"]["properties"]["id"]["type"], "keyword");
    }
}
