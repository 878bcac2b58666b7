//! A queue or a stream: one lane across all connections, and an acknowledgement for what the lane has finished.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use restante_adapters::queues::{Queues, Reader};
use restante_core::source::{Entry, Feed, Lane, Source};
use restante_core::{BoxError, Trouble};
use tokio::task::block_in_place;

use super::{drain, pause};
use crate::setup::Setup;
use crate::{Extent, Queue};

const TICK: Duration = Duration::from_millis(20);
const BEFORE_RECONNECTING: Duration = Duration::from_secs(1);
/// What has left the server may take a moment to arrive.
const QUIET: Duration = Duration::from_millis(500);

pub(crate) struct Consumer {
    server: Arc<dyn Queues>,
    queue: Queue,
    group: String,
    follows: bool,
    first: Option<Box<dyn Reader>>,
    /// The positions of the next record, and of the first that is not acknowledged.
    next: u64,
    acknowledged: u64,
}

impl Consumer {
    pub(crate) async fn open(pipeline: &Setup<'_>, queue: Queue, extent: Extent) -> anyhow::Result<Self> {
        let (server, group) = (pipeline.server_of(&queue)?, pipeline.name.to_owned());
        let first = block_in_place(|| server.reader(&queue.name, &group, extent.from_start))
            .with_context(|| format!("cannot read {queue}"))?;
        Ok(Self {
            server,
            queue,
            group,
            follows: extent.follow,
            first: Some(first),
            next: 0,
            acknowledged: 0,
        })
    }

    /// Reads until the run ends, or fails with the connection.
    async fn read(
        &mut self,
        mut reader: Box<dyn Reader>,
        feed: &Feed,
        lane: &Lane,
    ) -> restante_adapters::Result<()> {
        let mut busy = Instant::now();
        self.acknowledged = self.next;
        while !feed.is_stopping() {
            let has_room = lane.fill() < 1.0;
            let records = block_in_place(|| reader.read(has_room))?;
            let entries = Vec::from_iter(
                (self.next..).zip(records).map(|(position, record)| Entry::new(position, record)),
            );
            self.next += entries.len() as u64;
            lane.push(entries, self.next);
            if self.acknowledged < self.next {
                busy = Instant::now();
            }
            self.acknowledge(&mut *reader, lane)?;
            if !self.follows && busy.elapsed() >= QUIET && block_in_place(|| reader.is_drained())? {
                break;
            }
            if !has_room {
                pause(feed, lane, TICK).await;
            }
            // The runner's own work shares this task.
            tokio::task::yield_now().await;
        }
        drain(feed, lane, false).await;
        // What is not acknowledged comes again in the next run.
        self.acknowledge(&mut *reader, lane).ok();
        Ok(())
    }

    fn acknowledge(&mut self, reader: &mut dyn Reader, lane: &Lane) -> restante_adapters::Result<()> {
        let more = lane.finished().unwrap_or_default().saturating_sub(self.acknowledged);
        self.acknowledged += more;
        if more == 0 { Ok(()) } else { block_in_place(|| reader.ack(more as usize)) }
    }
}

impl Source for Consumer {
    async fn run(mut self, feed: Feed) -> Result<(), BoxError> {
        let name = self.queue.to_string();
        let (alarm, lane) = (feed.health().alarm(Trouble::Source, &name), feed.open(&name, -1, |_| None));
        while !feed.is_stopping() {
            let reader = self.first.take().map_or_else(
                || block_in_place(|| self.server.reader(&self.queue.name, &self.group, false)),
                Ok,
            );
            let read = match reader.inspect(|_| alarm.clear()) {
                Ok(reader) => self.read(reader, &feed, &lane).await,
                Err(error) => Err(error),
            };
            let Err(error) = read else { break };
            alarm.raise(format_args!("{error}"));
            // Not before the sink works again: each new connection counts against a quorum queue's delivery limit.
            drain(&feed, &lane, false).await;
            if !error.may_pass() {
                return Err(format!("cannot read {name}: {error}").into());
            }
            tokio::time::timeout(BEFORE_RECONNECTING, feed.stopping()).await.ok();
        }
        Ok(())
    }
}
