//! All files share one lane, so that records keep their order across a rotation. Positions in the lane only count up;
//! a span says which part of which file a stretch of them stands for.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use restante_core::source::{Feed, Lane};
use restante_core::{FileOrigin, Origin};

use super::checkpoint::Progress;
use super::tracked::Tracked;
use crate::lock;
use crate::source::framer::Batch;
use crate::source::lines::Mark;

struct Span {
    key: u64,
    /// With the offset that `start` stands for.
    origin: FileOrigin,
    start: u64,
    end: u64,
    after: Progress,
    overlaps: Vec<(Mark, u64)>,
}

impl Span {
    fn offset(&self, position: u64) -> u64 {
        self.origin.offset.unwrap_or_default() + (position - self.start)
    }
}

pub(super) struct Outbox {
    pub(super) lane: Lane,
    spans: Arc<Mutex<VecDeque<Span>>>,
    host: Option<String>,
    end: u64,
}

impl Outbox {
    pub(super) fn open(feed: &Feed, name: &str) -> Self {
        let spans = Arc::new(Mutex::new(VecDeque::<Span>::new()));
        let shared = Arc::clone(&spans);
        let lane = feed.open(name, -1, move |entry| {
            let spans = lock(&shared);
            let span = spans.get(spans.partition_point(|span| span.end <= entry.position))?;
            let mut origin = span.origin.clone();
            (origin.offset, origin.line) = (Some(span.offset(entry.position)), Some(entry.detail));
            Some(Origin::File(origin))
        });
        Self { lane, spans, host: whoami::hostname().ok(), end: 0 }
    }

    /// Takes entries whose positions are offsets, and notes that the file is given as far as it now says.
    pub(super) fn push(&mut self, key: u64, file: &Tracked, Batch { mut entries, overlaps }: Batch) {
        let offset = entries.first().map_or(file.given.at.offset, |entry| entry.position);
        let mut origin = FileOrigin::new(file.saved.path.to_string_lossy());
        (origin.offset, origin.inode) = (Some(offset), Some(file.saved.inode));
        (origin.host, origin.generation) = (self.host.clone(), Some(file.saved.generation.clone()));
        let start = self.end;
        entries.iter_mut().for_each(|entry| entry.position = start + (entry.position - offset));
        self.end = entries.last().map_or(start, |last| last.position + 1);
        lock(&self.spans).push_back(Span { key, origin, start, end: self.end, after: file.given, overlaps });
        self.lane.push(entries, self.end);
    }

    /// Tells how far files have finished since the last call, each by its key.
    pub(super) fn settle(&self, mut finished: impl FnMut(u64, &dyn Fn(&mut Progress))) {
        let unfinished = self.lane.first_unfinished();
        let mut spans = lock(&self.spans);
        while let Some(span) =
            spans.pop_front_if(|span| unfinished.is_none_or(|(position, _)| span.end <= position))
        {
            finished(span.key, &|progress| *progress = span.after);
        }
        if let Some((span, (position, line))) = spans.front().zip(unfinished) {
            let at = Mark { offset: span.offset(position), line };
            let overlap =
                span.overlaps.iter().find(|(start, last)| (start.offset..=*last).contains(&at.offset));
            let at = overlap.map_or(at, |(start, _)| *start);
            finished(span.key, &|progress| (progress.at, progress.whole) = (at, None));
        }
    }
}
