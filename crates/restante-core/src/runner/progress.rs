//! How far a lane has come: what its source and its tasks share.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use tokio::sync::Notify;

use super::Flag;
use crate::entry::Entry;
use crate::finished::{Finished, Keep};
use crate::ticket::{Chunk, Stream};
use crate::{Header, lock};

/// What a record costs in memory besides its bytes, roughly.
const OVERHEAD: usize = 256;

pub(crate) struct Progress {
    pub(crate) stream: Arc<Stream>,
    pub(crate) stop: Flag,
    pub(crate) ended: Flag,
    pub(crate) changed: Notify,
    pub(crate) keep: OnceLock<Keep>,
    window: Mutex<Window>,
    /// The position after the last record that was ever given to the handler.
    reached: AtomicU64,
    /// The first position that will stay unfinished.
    abandoned: AtomicU64,
}

/// The chunks from the first unfinished record on.
#[derive(Default)]
struct Window {
    held: VecDeque<Held>,
    /// How many entries of the first chunk are known to be finished.
    checked: usize,
    standing: Standing,
    /// Of the records before the position, until the source takes them.
    kept: Vec<Finished>,
}

struct Held {
    chunk: Arc<Chunk>,
    bytes: usize,
    end: u64,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Standing {
    pub(crate) position: Option<u64>,
    /// That of the entry at the position, if there is one yet.
    pub(crate) detail: Option<u64>,
    pub(crate) bytes: usize,
    pub(crate) kept_bytes: usize,
}

impl Progress {
    pub(crate) fn new(stream: Stream) -> Self {
        Self {
            stream: Arc::new(stream),
            stop: Flag::default(),
            ended: Flag::default(),
            changed: Notify::new(),
            keep: OnceLock::new(),
            window: Mutex::default(),
            reached: AtomicU64::new(0),
            abandoned: AtomicU64::new(u64::MAX),
        }
    }

    /// Returns the chunk to work on, if there are entries.
    pub(crate) fn add(&self, entries: Vec<Entry>, end: u64) -> Option<Arc<Chunk>> {
        let mut window = lock(&self.window);
        if entries.is_empty() {
            match window.held.back_mut() {
                Some(last) => last.end = end,
                None => window.standing.position = Some(end),
            }
            return None;
        }
        let bytes = entries.iter().map(cost).sum();
        let chunk = Arc::new(Chunk::new(Arc::clone(&self.stream), entries));
        window.standing.bytes += bytes;
        window.held.push_back(Held { chunk: Arc::clone(&chunk), bytes, end });
        Some(chunk)
    }

    /// Moves the position over the finished prefix, and frees it.
    pub(crate) fn advance(&self) -> Standing {
        lock(&self.window).advance()
    }

    pub(crate) fn take_finished(&self) -> (Vec<Finished>, Option<u64>) {
        let mut window = lock(&self.window);
        let position = window.advance().position;
        window.standing.kept_bytes = 0;
        (std::mem::take(&mut window.kept), position)
    }

    pub(crate) fn keeps_results(&self) -> bool {
        self.keep.get() == Some(&Keep::Results)
    }

    /// Whether a call may begin. While the lane winds down, only one that fills a gap may: the records beyond that gap
    /// would otherwise be handled twice.
    pub(super) fn admit(&self, (first, last): (u64, u64)) -> bool {
        let reached = self.reached.load(Ordering::Relaxed);
        if self.stop.is_set() && (first >= reached || first >= self.abandoned.load(Ordering::Relaxed)) {
            return false;
        }
        self.reached.fetch_max(last.saturating_add(1), Ordering::Relaxed);
        true
    }

    /// Notes that the position will not pass this one, so that work beyond it is of no use.
    pub(crate) fn abandon(&self, position: u64) {
        self.abandoned.fetch_min(position, Ordering::Relaxed);
    }
}

/// The lane is winding down, and the job's other records stay unfinished.
pub(crate) struct Abandoned;

fn cost(Entry { record, .. }: &Entry) -> usize {
    OVERHEAD + record.size() + record.headers.len() * size_of::<Header>()
}

impl Window {
    fn advance(&mut self) -> Standing {
        while let Some(first) = self.held.front() {
            let unfinished = first.chunk.first_unfinished(self.checked);
            let passed = self.checked..unfinished.map_or(first.chunk.len(), |(index, _)| index);
            for (ticket, notes) in first.chunk.take_kept(passed) {
                let finished = Finished { ticket, notes };
                self.standing.kept_bytes += cost(finished.entry()) + finished.weight();
                self.kept.push(finished);
            }
            if let Some((index, entry)) = unfinished {
                self.checked = index;
                (self.standing.position, self.standing.detail) = (Some(entry.position), Some(entry.detail));
                break;
            }
            (self.standing.position, self.standing.detail) = (Some(first.end), None);
            self.standing.bytes -= first.bytes;
            self.checked = 0;
            self.held.pop_front();
        }
        self.standing
    }
}
