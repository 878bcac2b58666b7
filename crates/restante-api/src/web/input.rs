//! Reading what a request carries, within limits.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequestParts, Path};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::de::DeserializeOwned;
use tokio::sync::OwnedSemaphorePermit;
use tokio_stream::StreamExt;
use url::form_urlencoded;

use crate::web::app::App;
use crate::web::problem::Problem;

/// Of `POST /letters`.
pub(crate) const MAX_LETTERS: usize = 32 << 20;
/// Of any other request but an import.
pub(crate) const MAX_BODY: usize = 4 << 20;
/// How long a client may take to send a body.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// It is read before the request has a turn, so a slow client holds only the memory of what it has sent.
pub(crate) async fn body(app: &App, body: Body, most: usize) -> Result<Held, Problem> {
    let limit = if most < 1 << 20 { format!("{} KiB", most >> 10) } else { format!("{} MiB", most >> 20) };
    let too_large =
        || Problem::new(StatusCode::PAYLOAD_TOO_LARGE, format!("this request's body can be at most {limit}"));
    if body.size_hint().lower() > most as u64 {
        return Err(too_large());
    }
    let read = async {
        let (mut chunks, mut held) = (body.into_data_stream(), Held::default());
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|_| Problem::bad("the body was broken off"))?;
            let size = u32::try_from(chunk.len())
                .ok()
                .filter(|_| held.len() + chunk.len() <= most)
                .ok_or_else(too_large)?;
            let permit = Arc::clone(&app.body_bytes).try_acquire_many_owned(size);
            let permit = permit.map_err(|_| {
                Problem::unavailable("the server is busy with other requests' bodies; try again")
            })?;
            match &mut held.permit {
                Some(earlier) => earlier.merge(permit),
                none => *none = Some(permit),
            }
            held.bytes.extend_from_slice(&chunk);
        }
        Ok(held)
    };
    let read = tokio::time::timeout(PATIENCE, read).await;
    read.map_err(|_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive"))?
}

/// A body, which counts against the server's memory for those until it is dropped.
#[derive(Default)]
pub(crate) struct Held {
    bytes: Vec<u8>,
    permit: Option<OwnedSemaphorePermit>,
}

impl std::ops::Deref for Held {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

/// The route's `{id}`, if it has one.
pub(crate) async fn id(request: &mut Parts) -> Result<Option<String>, Problem> {
    let ids = Path::<Vec<String>>::from_request_parts(request, &()).await;
    Ok(ids.map_err(|error| Problem::bad(error.body_text()))?.0.pop())
}

/// A query string or a posted form. A field that is left blank counts as not given.
pub(crate) fn form<T: DeserializeOwned>(encoded: &[u8], id: Option<&str>) -> Result<T, Problem> {
    let mut given = form_urlencoded::Serializer::new(String::new());
    given.extend_pairs(form_urlencoded::parse(encoded).filter(|(_, value)| !value.is_empty()));
    given.extend_pairs(id.map(|id| ("id", id)));
    serde_html_form::from_str(&given.finish()).map_err(Problem::bad)
}

pub(crate) fn query<T: DeserializeOwned>(request: &Parts, id: Option<&str>) -> Result<T, Problem> {
    form(request.uri.query().unwrap_or_default().as_bytes(), id)
}

/// A JSON object; no body stands for an empty one.
pub(crate) fn json<T: DeserializeOwned>(body: &[u8], id: Option<String>) -> Result<T, Problem> {
    let refusal =
        |error: serde_json::Error| Problem::bad(format!("the body is not what this route takes: {error}"));
    let body = if body.trim_ascii().is_empty() { b"{}" } else { body };
    let mut fields: serde_json::Map<_, _> = serde_json::from_slice(body).map_err(refusal)?;
    fields.extend(id.map(|id| ("id".into(), id.into())));
    serde_json::from_value(fields.into()).map_err(refusal)
}
