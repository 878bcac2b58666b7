//! One call of the handler.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use tracing::Instrument;

use super::panics;
use crate::error::Site;
use crate::handler::Batch;
use crate::ticket::Ticket;
use crate::{Handler, HandlerError, Kind};

/// Calls the handler, and makes errors of a panic and of a timeout.
pub(super) async fn call(
    handler: &impl Handler,
    batch: &[Ticket],
    timeout: Duration,
) -> Result<(), HandlerError> {
    let Some(first) = batch.first() else { return Ok(()) };
    let span = tracing::info_span!(
        "handle",
        topic = first.stream().topic,
        partition = first.stream().partition,
        offset = first.entry().position,
        records = batch.len(),
        attempt = first.attempt(),
    );
    // Within the block, so that a panic before the handler's first `await` is caught too.
    let mut handling = pin!(async { handler.handle(Batch(batch.iter())).await }.instrument(span));
    let mut caught = poll_fn(|context| {
        panics::catch(|| handling.as_mut().poll(context)).unwrap_or_else(|panic| Poll::Ready(Err(panic)))
    });
    // A timer costs more than many a handler, so only a call that waits gets one.
    if let Poll::Ready(result) = poll_fn(|context| Poll::Ready(pin!(&mut caught).poll(context))).await {
        return result;
    }
    tokio::time::timeout(timeout, caught).await.unwrap_or_else(|_| {
        let message = format!("the handler did not finish within {timeout:?}");
        Err(HandlerError::named("timeout", message, Kind::Transient, Site::Unknown))
    })
}
