//! The requests whose records are in the lane. Each is answered when the lane has finished all of them.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use restante_core::source::{Entry, Feed, Lane};
use restante_core::{FileOrigin, Origin};
use tokio::sync::oneshot;

use crate::lock;

/// A sender that gives up waiting sends again, so more requests behind an older one would only make duplicates.
const LONGEST_QUEUE: Duration = Duration::from_secs(5);

pub(super) struct Intake {
    pub(super) lane: Lane,
    feed: Feed,
    name: String,
    waiting: Arc<Mutex<Waiting>>,
}

#[derive(Default)]
struct Waiting {
    requests: VecDeque<Request>,
    end: u64,
}

struct Request {
    /// Its records' positions in the lane.
    start: u64,
    end: u64,
    origin: FileOrigin,
    since: Instant,
    finished: oneshot::Sender<()>,
}

impl Intake {
    pub(super) fn open(feed: &Feed, name: String) -> Self {
        let waiting = Arc::new(Mutex::new(Waiting::default()));
        let shared = Arc::clone(&waiting);
        let lane = feed.open(&name, -1, move |entry| {
            let requests = &lock(&shared).requests;
            let request = requests.get(requests.partition_point(|request| request.end <= entry.position))?;
            let mut origin = request.origin.clone();
            (origin.offset, origin.line) =
                (Some(entry.position.checked_sub(request.start)?), Some(entry.detail));
            Some(Origin::File(origin))
        });
        Self { lane, feed: feed.clone(), name, waiting }
    }

    pub(super) fn has_room(&self) -> bool {
        self.lane.fill() < 1.0
            && lock(&self.waiting)
                .requests
                .front()
                .is_none_or(|oldest| oldest.since.elapsed() < LONGEST_QUEUE)
    }

    /// Takes entries whose positions are offsets in their request. The answer is an error if the pipeline stops first.
    pub(super) fn push(&self, sender: IpAddr, mut entries: Vec<Entry>) -> oneshot::Receiver<()> {
        let ((finished, answer), mut waiting) = (oneshot::channel(), lock(&self.waiting));
        if self.feed.is_stopping() {
            return answer;
        }
        let mut origin = FileOrigin::new(&self.name);
        (origin.host, origin.generation) =
            (Some(sender.to_canonical().to_string()), Some(format!("{:016x}", fastrand::u64(..))));
        let start = waiting.end;
        entries.iter_mut().for_each(|entry| entry.position += start);
        let end = entries.last().map_or(start, |last| last.position + 1);
        waiting.requests.push_back(Request { start, end, origin, since: Instant::now(), finished });
        waiting.end = end;
        // Under the lock, since positions must rise.
        self.lane.push(entries, end);
        answer
    }

    pub(super) fn answer_finished(&self) {
        let (finished, mut waiting) = (self.lane.finished().unwrap_or_default(), lock(&self.waiting));
        while let Some(request) = waiting.requests.pop_front_if(|request| request.end <= finished) {
            request.finished.send(()).ok();
        }
    }

    pub(super) fn close(&self) {
        self.answer_finished();
        self.lane.stop();
        // They keep their origins, for calls that are still under way.
        lock(&self.waiting).requests.iter_mut().for_each(|request| request.finished = oneshot::channel().0);
    }
}
