//! One request, from its head to its answer.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{ConnectInfo, State};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{sleep, timeout};
use tokio_stream::StreamExt;

use super::access::Access;
use super::body::{self, Kind, MOST_BYTES};
use super::intake::Intake;
use super::refusal::Refusal;
use crate::source::Framing;

const BODY_PATIENCE: Duration = Duration::from_secs(60);
/// How long a request waits for room before it is pushed back.
const ROOM_PATIENCE: Duration = Duration::from_secs(2);
const LOOK_AGAIN: Duration = Duration::from_millis(2);

pub(super) struct Requests {
    access: Access,
    framing: Arc<Framing>,
    intake: Arc<Intake>,
    /// For the bytes of bodies that are not yet in the lane, and for the turns to unpack one.
    bytes: Semaphore,
    turns: Semaphore,
}

pub(super) async fn answer(
    State(requests): State<Arc<Requests>>,
    head: Parts,
    body: Body,
) -> Result<Response, Refusal> {
    // As a shipper's or a load balancer's health check asks.
    if head.method == Method::GET || head.method == Method::HEAD {
        return Ok("ok\n".into_response());
    }
    requests.access.check(&head.headers)?;
    let (kind, sender) = (
        kind_of(&head)?,
        head.extensions.get::<ConnectInfo<SocketAddr>>().ok_or_else(Refusal::stopping)?.ip(),
    );
    let late = |_| Refusal(StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive".into());
    let (bytes, held) = timeout(BODY_PATIENCE, requests.read(body)).await.map_err(late)??;
    let turn = timeout(ROOM_PATIENCE, requests.turn()).await.ok().flatten().ok_or_else(Refusal::busy)?;
    let framing = Arc::clone(&requests.framing);
    let entries = tokio::task::spawn_blocking(move || body::entries(&framing, kind, &bytes));
    let entries = entries.await.map_err(|_| Refusal::stopping())??;
    let records = entries.len();
    let finished = (records > 0).then(|| requests.intake.push(sender, entries));
    drop((held, turn));
    if let Some(finished) = finished {
        finished.await.map_err(|_| Refusal::stopping())?;
    }
    let (content_type, text) = match kind {
        Kind::Text => ("application/json", format!("{{\"records\":{records}}}\n")),
        Kind::OtlpJson => ("application/json", "{}".into()),
        Kind::OtlpProtobuf => ("application/x-protobuf", String::new()),
    };
    Ok(([(header::CONTENT_TYPE, content_type)], text).into_response())
}

/// What would be read as lines of nonsense is refused.
fn kind_of(head: &Parts) -> Result<Kind, Refusal> {
    let text = |name| {
        head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default().to_lowercase()
    };
    let (content_type, path) = (text(header::CONTENT_TYPE), head.uri.path().trim_end_matches('/'));
    let refusal = |status, reason: &str| Err(Refusal(status, reason.into()));
    if head.method != Method::POST && head.method != Method::PUT {
        refusal(StatusCode::METHOD_NOT_ALLOWED, "records are sent with POST")
    } else if !["", "identity", "gzip", "x-gzip"].contains(&text(header::CONTENT_ENCODING).as_str()) {
        refusal(StatusCode::UNSUPPORTED_MEDIA_TYPE, "the only compression is gzip")
    } else if path.ends_with("/v1/logs") && content_type.contains("protobuf") {
        Ok(Kind::OtlpProtobuf)
    } else if path.ends_with("/v1/logs") {
        Ok(Kind::OtlpJson)
    } else if ["/v1/traces", "/v1/metrics", "/_bulk"].iter().any(|other| path.ends_with(other)) {
        refusal(StatusCode::NOT_FOUND, "this takes lines, JSON arrays, and OTLP logs at /v1/logs")
    } else if ["protobuf", "msgpack", "grpc", "multipart/"].iter().any(|binary| content_type.contains(binary))
    {
        refusal(StatusCode::UNSUPPORTED_MEDIA_TYPE, "send lines or a JSON array, or OTLP logs to /v1/logs")
    } else {
        Ok(Kind::Text)
    }
}

impl Requests {
    pub(super) fn new(access: Access, framing: Arc<Framing>, intake: Arc<Intake>) -> Self {
        Self { access, framing, intake, bytes: Semaphore::new(4 * MOST_BYTES), turns: Semaphore::new(2) }
    }

    /// A body that there is no memory for is read to its end all the same, or its sender might not see the answer.
    async fn read(&self, body: Body) -> Result<(Vec<u8>, SemaphorePermit<'_>), Refusal> {
        if body.size_hint().lower() > MOST_BYTES as u64 {
            return Err(body::too_large());
        }
        let (mut chunks, mut length) = (body.into_data_stream(), 0);
        let mut held = self.bytes.try_acquire_many(0).ok().map(|permit| (Vec::new(), permit));
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|_| Refusal::bad("the body was broken off"))?;
            length += chunk.len();
            if length > MOST_BYTES {
                return Err(body::too_large());
            }
            held = held.zip(self.bytes.try_acquire_many(chunk.len() as u32).ok()).map(
                |((mut bytes, mut permit), more)| {
                    bytes.extend_from_slice(&chunk);
                    permit.merge(more);
                    (bytes, permit)
                },
            );
        }
        held.ok_or_else(Refusal::busy)
    }

    async fn turn(&self) -> Option<SemaphorePermit<'_>> {
        let turn = self.turns.acquire().await.ok()?;
        while !self.intake.has_room() {
            sleep(LOOK_AGAIN).await;
        }
        Some(turn)
    }
}
