//! A consumer whose prefetch follows the size of its messages. The broker limits only their number, and what it has
//! sent must be read before any answer of its.

use super::connection::Connection;
use super::frame;
use super::frame::Argument::{Long, Short, U8, U16, U32, U64};
use crate::Result;

/// How the tag of each of our consumers begins.
pub(super) const TAG: &str = "restante-";
/// Also all that a collector which cannot store takes again and again.
const FIRST_PREFETCH: u16 = 16;
/// Two of the collector's batches, so that it reads one while it stores another.
const MOST_PREFETCH: u16 = 20_000;
const BYTES_IN_FLIGHT: usize = 32 << 20;

pub(super) struct Consumer {
    pub(super) channel: u16,
    pub(super) queue: String,
    pub(super) is_cancelled: bool,
    prefetch: u16,
    /// Makes its tag, which is new with each prefetch.
    generation: u32,
    /// Of the messages since the last acknowledgement.
    largest: Option<usize>,
}

impl Consumer {
    pub(super) fn start(connection: &mut Connection, queue: &str) -> Result<Self> {
        let channel = connection.open_channel()?;
        let this = Self {
            channel,
            queue: queue.into(),
            is_cancelled: false,
            prefetch: FIRST_PREFETCH,
            generation: 0,
            largest: None,
        };
        connection.require(channel, frame::QOS, &[U32(0), U16(this.prefetch), U8(0)])?;
        this.consume(connection).inspect_err(|_| connection.forget(channel))?;
        Ok(this)
    }

    fn tag(&self) -> String {
        format!("{TAG}{}", self.generation)
    }

    fn consume(&self, connection: &mut Connection) -> Result<()> {
        let tag = self.tag();
        connection
            .require(
                self.channel,
                frame::CONSUME,
                &[U16(0), Short(self.queue.as_bytes()), Short(tag.as_bytes()), U8(0), Long(b"")],
            )
            .map(drop)
    }

    pub(super) fn cancel(&mut self, connection: &mut Connection) -> Result<()> {
        self.is_cancelled = true;
        self.ask(connection, frame::CANCEL, &[Short(self.tag().as_bytes()), U8(0)])
    }

    pub(super) fn note(&mut self, size: usize) {
        self.largest = self.largest.max(Some(size));
    }

    /// Up to this tag. It returns once the channel has read that.
    pub(super) fn ack(&mut self, connection: &mut Connection, tag: u64) -> Result<()> {
        let fitting =
            self.largest.take().map(|size| u16::try_from(BYTES_IN_FLIGHT / size.max(1)).unwrap_or(u16::MAX));
        let wanted =
            fitting.map(|fitting| fitting.clamp(2, MOST_PREFETCH).min(self.prefetch.saturating_mul(40)));
        let resized = wanted.filter(|wanted| {
            !self.is_cancelled && (*wanted >= 2 * self.prefetch || *wanted <= self.prefetch / 2)
        });
        self.prefetch = resized.unwrap_or(self.prefetch);
        if resized.is_some() {
            // First, so that the acknowledgement makes no room under the old prefetch.
            self.ask(connection, frame::CANCEL, &[Short(self.tag().as_bytes()), U8(0)])?;
        }
        connection.send(self.channel, frame::ACK, &[U64(tag), U8(1)])?;
        self.ask(connection, frame::QOS, &[U32(0), U16(self.prefetch), U8(0)])?;
        if resized.is_some() {
            self.generation += 1;
            self.consume(connection).map_err(|error| connection.socket.lost(error))?;
        }
        Ok(())
    }

    fn ask(
        &self,
        connection: &mut Connection,
        name: frame::Name,
        arguments: &[frame::Argument<'_>],
    ) -> Result<()> {
        if connection.is_closed(self.channel) {
            return Err(connection.socket.lost("the broker has taken its messages back"));
        }
        connection
            .call(self.channel, name, arguments)?
            .map(drop)
            .map_err(|(_, text)| connection.socket.lost(text))
    }
}
