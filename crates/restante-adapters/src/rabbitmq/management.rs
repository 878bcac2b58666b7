//! The management API, which is only read.

use std::collections::BTreeSet;
use std::time::Duration;

use reqwest::{Client, StatusCode};
use restante_core::http;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Address;
use super::consumer::TAG;
use super::topology::Topology;
use crate::{Error, Result};

const LONGEST_ANSWER: usize = 256 << 20;

pub(super) struct Management {
    address: Address,
    client: Client,
}

impl Management {
    pub(super) fn new(address: &Address) -> Result<Self> {
        let builder = http::client(Some(&address.management), Some(Duration::from_secs(20)));
        let builder = if address.management.scheme() == "https" {
            builder.tls_backend_preconfigured(address.tls()?)
        } else {
            builder
        };
        Ok(Self {
            address: address.clone(),
            client: builder.build().map_err(|error| Error::Failed(error.to_string()))?,
        })
    }

    fn get<T: DeserializeOwned>(&self, kind: &str, name: Option<&str>, query: &str) -> Result<T> {
        let Address { management, vhost, user, password, .. } = &self.address;
        let mut url = management.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(["api", kind, vhost]).extend(name);
        }
        url.set_query(Some(query));
        let request = self.client.get(url);
        let request =
            if management.password().is_some() { request } else { request.basic_auth(user, Some(password)) };
        let answer =
            crate::wait(async { http::send(request, LONGEST_ANSWER).await.map_err(|error| error.reason) });
        let read = answer.and_then(|answer| match answer.status {
            StatusCode::OK => serde_json::from_slice(&answer.body)
                .map_err(|error| format!("its answer is not understood: {error}")),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                Err("the user needs the tag management".into())
            }
            status => Err(format!("it answers {status}")),
        });
        read.map_err(|reason| {
            Error::Remote(format!(
                "the management API at {} cannot be read: {reason}",
                management.origin().ascii_serialization()
            ))
        })
    }

    pub(super) fn topology(&self) -> Result<Topology> {
        // With statistics, a new queue would lack its policy for some seconds.
        const NOW: &str = "disable_stats=true";
        Ok(Topology::new(
            self.get("queues", None, NOW)?,
            self.get("exchanges", None, NOW)?,
            self.get("bindings", None, NOW)?,
        ))
    }

    /// The queues that had a consumer other than Restante some seconds ago.
    pub(super) fn read_by_others(&self) -> Result<BTreeSet<String>> {
        let all: Vec<Value> = self.get("consumers", None, "columns=consumer_tag,queue.name")?;
        let others = all
            .iter()
            .filter(|consumer| !consumer["consumer_tag"].as_str().is_some_and(|tag| tag.starts_with(TAG)));
        Ok(others.filter_map(|consumer| consumer["queue"]["name"].as_str().map(String::from)).collect())
    }

    /// How many messages its consumers held some seconds ago, and how many they had acknowledged. Nothing without statistics.
    pub(super) fn work(&self, queue: &str) -> Result<Option<(u64, u64)>> {
        let stats: Value =
            self.get("queues", Some(queue), "columns=messages_unacknowledged,message_stats.ack")?;
        Ok(stats["messages_unacknowledged"]
            .as_u64()
            .map(|held| (held, stats["message_stats"]["ack"].as_u64().unwrap_or_default())))
    }
}
