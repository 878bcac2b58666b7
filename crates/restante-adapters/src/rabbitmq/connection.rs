//! A connection: its login, its channels, and calls that wait for an answer.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use restante_core::{Header, HeaderType};
use restante_formats::amqp::{self, Cursor};

use super::Address;
use super::frame::Argument::{self, Long, Short, U8, U16, U32};
use super::frame::{self, Incoming, Name};
use super::socket::Socket;
use crate::{Error, Result};

const PATIENCE: Duration = Duration::from_secs(20);
const HEARTBEAT: Duration = Duration::from_secs(10);
/// The broker takes letters back from a consumer that is silent for twice this many seconds.
const HEARTBEAT_TIMEOUT: u16 = 60;
const USUAL_FRAME: u32 = 128 << 10;
const NOT_FOUND: u16 = 404;

/// The code and the text with which the broker has closed a channel.
pub(super) type Refusal = (u16, String);

pub(super) struct Connection {
    pub(super) socket: Socket,
    pub(super) largest_payload: usize,
    /// What has come while an answer was awaited.
    early: VecDeque<Incoming>,
    channels: BTreeSet<u16>,
    /// The channel for declarations, which a refusal closes.
    control: Option<u16>,
    /// When the last heartbeat left, if any are due.
    beat: Option<Instant>,
}

#[derive(Clone, Copy)]
pub(super) struct Counts {
    pub(super) ready: u32,
    pub(super) consumers: u32,
}

impl Connection {
    /// Only one that `consumes` has heartbeats. The others hold nothing, and may lie idle.
    pub(super) fn open(address: &Address, consumes: bool) -> Result<Self> {
        let (early, channels, control, beat) = Default::default();
        let mut this =
            Self { socket: Socket::connect(address)?, largest_payload: 0, early, channels, control, beat };
        this.socket.out.extend(b"AMQP\0\0\x09\x01");
        this.answer(0, |name| name == frame::START)?;
        let login = format!("\0{}\0{}", address.user, address.password);
        let tune = this.require(
            0,
            frame::START_OK,
            &[Long(&about_us()?), Short(b"PLAIN"), Long(login.as_bytes()), Short(b"en_US")],
        )?;
        let mut limits = tune.cursor();
        let (channels, size) = (
            limits.u16().unwrap_or_default(),
            limits.u32().filter(|size| *size >= 4096).unwrap_or(USUAL_FRAME),
        );
        this.largest_payload = size as usize - frame::OVERHEAD;
        this.send(
            0,
            frame::TUNE_OK,
            &[U16(channels), U32(size), U16(if consumes { HEARTBEAT_TIMEOUT } else { 0 })],
        )?;
        this.require(0, frame::OPEN, &[Short(address.vhost.as_bytes()), Short(b""), U8(0)])?;
        this.beat = consumes.then(Instant::now);
        Ok(this)
    }

    /// It leaves with the next flush.
    pub(super) fn send(&mut self, channel: u16, name: Name, arguments: &[Argument<'_>]) -> Result<()> {
        frame::put_method(&mut self.socket.out, channel, name, arguments)
            .ok_or_else(|| Error::Failed("a name in RabbitMQ has at most 255 bytes".into()))
    }

    pub(super) fn call(
        &mut self,
        channel: u16,
        name: Name,
        arguments: &[Argument<'_>],
    ) -> Result<Result<Incoming, Refusal>> {
        self.send(channel, name, arguments)?;
        let is_answer = |answer: Name| {
            answer == (name.0, name.1 + 1) || answer == frame::CHANNEL_CLOSE || channel == 0 && answer.1 < 60
        };
        let answer = self.answer(channel, is_answer)?;
        Ok(if answer.name == frame::CHANNEL_CLOSE { Err(answer.reply()) } else { Ok(answer) })
    }

    pub(super) fn require(
        &mut self,
        channel: u16,
        name: Name,
        arguments: &[Argument<'_>],
    ) -> Result<Incoming> {
        self.call(channel, name, arguments)?.map_err(refused)
    }

    fn answer(&mut self, channel: u16, is_it: impl Fn(Name) -> bool) -> Result<Incoming> {
        let mut heard = Instant::now();
        while heard.elapsed() < PATIENCE {
            match self.read()? {
                Some(one) if one.channel == channel && is_it(one.name) => return Ok(one),
                Some(other) => {
                    self.early.push_back(other);
                    heard = Instant::now();
                }
                None => {}
            }
        }
        Err(self.socket.lost("the broker does not answer"))
    }

    /// What comes unasked: a delivery, a confirm or a close. It waits a moment at most.
    pub(super) fn receive(&mut self) -> Result<Option<Incoming>> {
        self.early.pop_front().map_or_else(|| self.read(), |early| Ok(Some(early)))
    }

    /// Writes what it can. Returns whether that was all.
    pub(super) fn flush(&mut self) -> Result<bool> {
        if let Some(beat) = self.beat.as_mut().filter(|beat| beat.elapsed() >= HEARTBEAT) {
            *beat = Instant::now();
            frame::put(&mut self.socket.out, frame::HEARTBEAT, 0, |_| Some(()));
        }
        self.socket.flush()
    }

    fn read(&mut self) -> Result<Option<Incoming>> {
        let one = loop {
            match self.socket.next()? {
                Some(one) => break one,
                None if self.flush().and_then(|_| self.socket.fill())? => {}
                None => return Ok(None),
            }
        };
        match one.name {
            // A broker that is shut down says 320.
            frame::CLOSE if [403, 530].contains(&one.reply().0) => return Err(refused(one.reply())),
            frame::CLOSE => return Err(self.socket.lost(one.reply().1)),
            frame::CHANNEL_CLOSE => {
                self.control.take_if(|control| *control == one.channel);
                self.send(one.channel, frame::CHANNEL_CLOSE_OK, &[])?;
            }
            _ => {}
        }
        Ok(Some(one))
    }

    pub(super) fn open_channel(&mut self) -> Result<u16> {
        let channel = (1..=u16::MAX).find(|number| !self.channels.contains(number)).unwrap_or(u16::MAX);
        self.require(channel, frame::CHANNEL_OPEN, &[Short(b"")])?;
        self.channels.insert(channel);
        Ok(channel)
    }

    /// The broker has closed it, so its number is free.
    pub(super) fn forget(&mut self, channel: u16) {
        self.channels.remove(&channel);
        self.early.retain(|early| early.channel != channel);
    }

    pub(super) fn declare(
        &mut self,
        name: Name,
        arguments: &[Argument<'_>],
    ) -> Result<Result<Incoming, Refusal>> {
        let channel = self.control.map_or_else(|| self.open_channel(), Ok)?;
        self.control = Some(channel);
        Ok(self.call(channel, name, arguments)?.inspect_err(|_| self.forget(channel)))
    }

    /// Only to have an answer.
    pub(super) fn ping(&mut self) -> Result<()> {
        self.declare(frame::QOS, &[U32(0), U16(0), U8(0)])?.map(drop).map_err(refused)
    }

    /// It changes nothing. Nothing if there is no such queue.
    pub(super) fn counts(&mut self, queue: &[u8]) -> Result<Option<Counts>> {
        const PASSIVE: u8 = 1;
        if !(1..=255).contains(&queue.len()) {
            return Ok(None);
        }
        match self.declare(frame::QUEUE_DECLARE, &[U16(0), Short(queue), U8(PASSIVE), Long(b"")])? {
            Ok(answer) => {
                let mut cursor = answer.cursor();
                Ok(cursor
                    .short()
                    .and(cursor.u32())
                    .zip(cursor.u32())
                    .map(|(ready, consumers)| Counts { ready, consumers }))
            }
            // So it answers for a queue whose node is down, too.
            Err((NOT_FOUND, text)) if text.contains("no queue") => Ok(None),
            Err((NOT_FOUND, text)) => Err(Error::Remote(text)),
            Err(refusal) => Err(refused(refusal)),
        }
    }

    /// Whether the broker is known to have closed a channel, on which nothing may then be asked.
    pub(super) fn is_closed(&self, channel: u16) -> bool {
        self.early.iter().any(|early| early.channel == channel && early.name == frame::CHANNEL_CLOSE)
    }
}

/// The broker logs a warning for a connection that only ends.
impl Drop for Connection {
    fn drop(&mut self) {
        let began = Instant::now();
        if self.socket.out.is_empty() && self.send(0, frame::CLOSE, &[U16(200), Short(b""), U32(0)]).is_ok() {
            while began.elapsed() < Duration::from_millis(200)
                && self.read().is_ok_and(|one| one.is_none_or(|one| one.channel != 0))
            {}
        }
    }
}

pub(super) fn refused((_, text): Refusal) -> Error {
    Error::Failed(format!("RabbitMQ refuses: {text}"))
}

fn about_us() -> Result<Vec<u8>> {
    let capabilities =
        r#"[["authentication_failure_close",{"bool":"true"}],["consumer_cancel_notify",{"bool":"true"}]]"#;
    let all = [
        Header::new("connection_name", "restante"),
        Header::new("capabilities", capabilities).typed(HeaderType::Table),
    ];
    let mut wire = Vec::new();
    amqp::write(all.iter(), &mut wire).map_err(Error::Failed)?;
    let mut cursor = Cursor(&wire);
    Ok(cursor.u16().and(cursor.long()).unwrap_or_default().into())
}
