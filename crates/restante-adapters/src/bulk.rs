//! The bulk API of Elasticsearch and OpenSearch, which answers 200 and a status for each item.

use restante_core::Kind;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Endpoint, Fault, Verdict};

/// An item's answer can quote the document, so it is allowed this beyond the request's size.
const ITEM_ANSWER: usize = 16 << 10;

#[derive(Deserialize)]
struct Reply {
    items: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    create: Created,
}

#[derive(Deserialize)]
struct Created {
    status: u16,
    #[serde(default)]
    error: Value,
}

/// Creates documents, each an id and one line of JSON, in the index that the endpoint's URL names. One that is
/// there already counts as created, so a batch can be sent again.
pub async fn create(
    endpoint: &Endpoint,
    documents: &[(String, &[u8])],
) -> Result<Vec<Result<(), Fault>>, Fault> {
    let mut body = Vec::new();
    for (id, document) in documents {
        body.extend(json!({"create": {"_id": id}}).to_string().bytes());
        body.extend([b"\n", *document, b"\n"].concat());
    }
    let longest = 2 * body.len() + ITEM_ANSWER * documents.len();
    let answer = endpoint.post(&[("content-type", b"application/x-ndjson")], body, longest).await?;
    let reply = serde_json::from_slice::<Reply>(&answer.body).ok();
    let reply = reply.filter(|reply| reply.items.len() == documents.len()).ok_or_else(|| {
        Fault::new(
            Kind::Unavailable,
            "NotBulk",
            "the answer is not a bulk answer with a status for each item",
        )
    })?;
    Ok(reply.items.into_iter().map(|item| judge(endpoint, &item.create)).collect())
}

fn judge(endpoint: &Endpoint, Created { status, error }: &Created) -> Result<(), Fault> {
    let usual = match status {
        409 => Verdict::Delivered,
        // The index is missing, for every document alike.
        404 => Verdict::Failed(Kind::Unavailable),
        _ => endpoint.statuses.of_http(*status),
    };
    let Verdict::Failed(kind) = endpoint.statuses.get(*status).unwrap_or(usual) else { return Ok(()) };
    // The outermost error names the field; those inside it only say what Java made of the value.
    let r#type = error["type"].as_str().map_or_else(|| format!("Http{status}"), String::from);
    let mut fault = Fault::new(kind, r#type, error["reason"].as_str().unwrap_or("the item was rejected"));
    fault.failure.trace = serde_json::to_string_pretty(error).ok();
    Err(fault)
}
