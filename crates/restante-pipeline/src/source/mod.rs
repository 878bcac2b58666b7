//! Where a pipeline's records come from.

pub(crate) mod files;
mod framer;
mod lines;
pub(crate) mod listener;
pub(crate) mod mqtt;
pub(crate) mod probe;
pub(crate) mod queue;
pub(crate) mod stream;
#[cfg(test)]
mod tests;
pub(crate) mod topics;

use std::time::{Duration, Instant};

pub(crate) use framer::Framing;
use restante_core::source::{Feed, Lane};

/// How much is read at a time.
const CHUNK: usize = 256 << 10;
/// How long a stop waits for the records that were read.
const DRAIN: Duration = Duration::from_secs(10);

/// Waits until the lane may have changed, or the feed stops, or for this long.
async fn pause(feed: &Feed, lane: &Lane, longest: Duration) {
    tokio::select! {
        () = lane.changed() => {}
        () = feed.stopping(), if !feed.is_stopping() => {}
        () = tokio::time::sleep(longest) => {}
    }
}

/// Waits for all that was pushed. After a stop that is for a while only, and with `hurry` only for calls in flight.
pub(crate) async fn drain(feed: &Feed, lane: &Lane, hurry: bool) {
    let mut stopped = None;
    while !lane.is_idle() {
        if feed.is_stopping() {
            let waited = stopped.get_or_insert_with(Instant::now).elapsed();
            if waited >= DRAIN {
                return;
            }
            if hurry || waited >= DRAIN / 2 {
                lane.stop();
            }
        }
        pause(feed, lane, Duration::from_millis(50)).await;
    }
}
