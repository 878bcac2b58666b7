//! An HTTP service, and a search cluster's bulk API.

use restante_adapters::{Endpoint, Fault, bulk};
use serde::de::IgnoredAny;

use super::{Item, Sent, facts, idempotency_key, lines};
use crate::Settings;

/// How much of an answer is kept for a letter's trace.
const LONGEST_ANSWER: usize = 16 << 10;

enum Body {
    Record,
    Lines,
    Array,
}

pub(crate) struct Http {
    pipeline: String,
    endpoint: Endpoint,
    body: Body,
}

impl Http {
    pub(super) fn new(pipeline: &str, url: &str, settings: &Settings) -> Result<Self, String> {
        let body = match (settings.array, settings.takes_lines()) {
            (true, _) => Body::Array,
            (false, true) => Body::Lines,
            (false, false) => Body::Record,
        };
        Ok(Self { pipeline: pipeline.into(), endpoint: settings.endpoint(url)?, body })
    }

    pub(super) async fn post(&self, items: &[Item<'_>]) -> Result<(), Fault> {
        let (content_type, body) = match self.body {
            Body::Lines => ("application/x-ndjson", lines(items)),
            Body::Array => {
                let values: Vec<_> = items.iter().map(Item::json).collect();
                ("application/json", [b"[", &values.join(&b',')[..], b"]"].concat())
            }
            Body::Record => {
                let value = items.first().and_then(|item| item.value.as_deref()).unwrap_or_default();
                (content_type(value), value.into())
            }
        };
        let key = idempotency_key(&self.pipeline, items);
        let facts = facts(&self.pipeline, items, !matches!(self.body, Body::Record));
        let mut headers =
            vec![("content-type", content_type.as_bytes()), ("idempotency-key", key.as_bytes())];
        headers.extend(facts.iter().map(|(name, value)| (*name, value.as_slice())));
        self.endpoint.post(&headers, body, LONGEST_ANSWER).await.map(drop)
    }

    pub(super) async fn index(&self, items: &[Item<'_>]) -> Sent {
        let documents: Vec<_> = items.iter().map(|item| (item.id(&self.pipeline), item.json())).collect();
        let answers = bulk::create(&self.endpoint, &documents).await?;
        Ok(answers
            .into_iter()
            .enumerate()
            .filter_map(|(index, answer)| Some((index, answer.err()?)))
            .collect())
    }
}

fn content_type(value: &[u8]) -> &'static str {
    match str::from_utf8(value) {
        Ok(text) if serde_json::from_str::<IgnoredAny>(text).is_ok() => "application/json",
        Ok(_) => "text/plain; charset=utf-8",
        Err(_) => "application/octet-stream",
    }
}
