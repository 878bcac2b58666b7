//! A source's way into the runner.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio::sync::mpsc;
use tokio::task::AbortHandle;

use crate::entry::Entry;
use crate::finished::{Finished, Keep};
use crate::runner::{Progress, Run, letters};
use crate::ticket::{Chunk, Notes, Stream};
use crate::{BoxError, Failure, Health, Origin};

/// Reads records, and remembers how far they are finished.
pub trait Source: Send {
    /// Feeds the runner until the records end or the feed [is stopping](Feed::is_stopping). Before it returns, it
    /// waits for its lanes to be [idle](Lane::is_idle) and saves their positions.
    fn run(self, feed: Feed) -> impl Future<Output = Result<(), BoxError>> + Send;
}

/// A source's way into the runner.
#[derive(Clone)]
pub struct Feed {
    pub(crate) run: Arc<Run>,
    pub(crate) start: Arc<Start>,
}

impl Feed {
    /// Opens a lane; a source without partitions gives -1. `origin` is asked only about unfinished entries.
    pub fn open(
        &self,
        topic: impl Into<String>,
        partition: i32,
        origin: impl Fn(&Entry) -> Option<Origin> + Send + Sync + 'static,
    ) -> Lane {
        let stream = Stream { topic: topic.into(), partition, origin: Box::new(origin) };
        let progress = Arc::new(Progress::new(stream));
        let (chunks, inbox) = mpsc::unbounded_channel();
        let task = (self.start)(Arc::clone(&progress), inbox);
        self.run.lanes.fetch_add(1, Ordering::Relaxed);
        Lane { run: Arc::clone(&self.run), progress, chunks, task }
    }

    /// Whether the source should [stop](Lane::stop) its lanes and end.
    pub fn is_stopping(&self) -> bool {
        self.run.stop.is_set()
    }

    /// Waits until it [is stopping](Self::is_stopping).
    pub async fn stopping(&self) {
        self.run.stop.wait().await;
    }

    /// Where the source reports that it cannot read.
    pub fn health(&self) -> &Health {
        &self.run.health
    }
}

/// One ordered stream on its way through the runner. Dropping it cancels the calls in flight.
pub struct Lane {
    run: Arc<Run>,
    progress: Arc<Progress>,
    chunks: mpsc::UnboundedSender<Arc<Chunk>>,
    task: AbortHandle,
}

impl Lane {
    /// Makes the lane keep these records for [`take_finished`](Self::take_finished). They count in its buffer until then.
    #[must_use]
    pub fn keeping(self, keep: Keep) -> Self {
        self.progress.keep.get_or_init(|| keep);
        self
    }

    /// The [finished](Self::finished) position, and the records that were kept before it, in order.
    pub fn take_finished(&self) -> (Vec<Finished>, Option<u64>) {
        self.progress.take_finished()
    }

    /// Makes a letter, at the stage `deliver`, of a record whose emitted records cannot be stored.
    pub fn give_up(&self, finished: &mut Finished, failure: Failure) {
        let notes = Notes { stage: Some("deliver"), ..std::mem::take(&mut finished.notes) };
        finished.notes.letter = Some(Box::new(letters::write(&self.run, &finished.ticket, failure, notes)));
        self.run.totals.add_refused();
        letters::counter(&self.run, &self.progress.stream).increment(1);
    }

    /// Adds entries, or none. `end` is the position after them and after anything that the source has skipped.
    ///
    /// It never waits: the source bounds memory by watching [`fill`](Self::fill). Memory is freed a push at a time.
    pub fn push(&self, entries: Vec<Entry>, end: u64) {
        self.run.totals.add_read(entries.len());
        if let Some(chunk) = self.progress.add(entries, end) {
            // If the lane has ended, the entries stay unfinished and the position stays before them.
            let _ = self.chunks.send(chunk);
        }
    }

    /// How much of its share of the buffer the lane holds. From 1 on, the source should push no more.
    pub fn fill(&self) -> f64 {
        let share = self.run.buffer / self.run.lanes.load(Ordering::Relaxed).max(1);
        let standing = self.progress.advance();
        (standing.bytes + standing.kept_bytes) as f64 / share.max(1) as f64
    }

    /// The position before which every entry is handled or is a durable letter; `None` before the first push.
    pub fn finished(&self) -> Option<u64> {
        self.progress.advance().position
    }

    /// The position and the detail of the first entry that is not finished.
    pub fn first_unfinished(&self) -> Option<(u64, u64)> {
        let standing = self.progress.advance();
        standing.position.zip(standing.detail)
    }

    /// Winds the lane down. Calls in flight end, the gaps that concurrency left before them are filled, and letters
    /// get one more try. Nothing waits for a retry.
    pub fn stop(&self) {
        self.progress.stop.set();
    }

    /// Whether [`finished`](Self::finished) will stay as it is: all is finished, or the lane has wound down.
    pub fn is_idle(&self) -> bool {
        self.progress.ended.is_set() || self.progress.advance().bytes == 0
    }

    /// Waits until [`fill`](Self::fill) or [`is_idle`](Self::is_idle) may have changed.
    pub async fn changed(&self) {
        self.progress.changed.notified().await;
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        self.progress.abandon(0);
        self.progress.stop.set();
        self.task.abort();
        self.run.lanes.fetch_sub(1, Ordering::Relaxed);
    }
}

impl fmt::Debug for Feed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Feed").field("consumer", &self.run.consumer).finish_non_exhaustive()
    }
}

impl fmt::Debug for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Lane").field(&self.progress.stream.to_string()).finish()
    }
}

pub(crate) type Start =
    dyn Fn(Arc<Progress>, mpsc::UnboundedReceiver<Arc<Chunk>>) -> AbortHandle + Send + Sync;
