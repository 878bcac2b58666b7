//! Bytes to and from the broker, as whole methods and messages. No call waits longer than a tick.

use std::collections::HashMap;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use restante_formats::amqp::Cursor;

use super::Address;
use super::frame::{self, Incoming};
use crate::{Error, Result};

const TICK: Duration = Duration::from_millis(20);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// The broker sends headers past the agreed size, but nothing near this.
const LARGEST_FRAME: usize = 64 << 20;
const CHUNK: usize = 128 << 10;

trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

pub(super) struct Socket {
    stream: Box<dyn Stream>,
    /// For errors.
    place: String,
    pub(super) out: Vec<u8>,
    written: usize,
    input: Vec<u8>,
    /// What of the input is read and not taken.
    unread: std::ops::Range<usize>,
    /// By channel, a message that is arriving, and its size once that is known.
    partial: HashMap<u16, (Incoming, Option<u64>)>,
}

fn is_tick(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted)
}

impl Socket {
    pub(super) fn connect(address: &Address) -> Result<Self> {
        let place = format!("{}:{}", address.host, address.port);
        let away = |error: &dyn std::fmt::Display| {
            Error::Remote(format!("RabbitMQ at {place} cannot be reached: {error}"))
        };
        let limit = |tcp: &TcpStream, time| {
            tcp.set_read_timeout(Some(time))
                .and(tcp.set_write_timeout(Some(time)))
                .map_err(|error| away(&error))
        };
        let mut tcp = Err(io::Error::other("the name has no address"));
        for one in place.to_socket_addrs().map_err(|error| away(&error))? {
            tcp = tcp.or_else(|_| TcpStream::connect_timeout(&one, CONNECT_TIMEOUT));
        }
        let tcp = tcp.and_then(|tcp| tcp.set_nodelay(true).map(|()| tcp)).map_err(|error| away(&error))?;
        let stream: Box<dyn Stream> = if address.is_secure {
            limit(&tcp, CONNECT_TIMEOUT)?;
            let secured = address
                .tls()?
                .connect(address.host.trim_matches(['[', ']']), tcp)
                .map_err(|error| away(&error))?;
            limit(secured.get_ref(), TICK)?;
            Box::new(secured)
        } else {
            limit(&tcp, TICK)?;
            Box::new(tcp)
        };
        Ok(Self {
            stream,
            place,
            out: Vec::new(),
            written: 0,
            input: Vec::new(),
            unread: 0..0,
            partial: HashMap::new(),
        })
    }

    pub(super) fn lost(&self, reason: impl std::fmt::Display) -> Error {
        Error::Remote(format!("the connection to RabbitMQ at {} has ended: {reason}", self.place))
    }

    /// Returns whether all of `out` has left.
    pub(super) fn flush(&mut self) -> Result<bool> {
        while self.written < self.out.len() {
            match self.stream.write(&self.out[self.written..]) {
                Ok(0) => return Err(self.lost("it takes no more")),
                Ok(length) => self.written += length,
                Err(error) if is_tick(&error) => return Ok(false),
                Err(error) => return Err(self.lost(error)),
            }
        }
        self.written = 0;
        self.out.clear();
        self.out.shrink_to(4 * CHUNK);
        Ok(true)
    }

    /// Returns whether anything came.
    pub(super) fn fill(&mut self) -> Result<bool> {
        self.input.copy_within(self.unread.clone(), 0);
        self.unread = 0..self.unread.len();
        self.input.resize(self.input.len().max(self.unread.end + CHUNK), 0);
        match self.stream.read(&mut self.input[self.unread.end..]) {
            Ok(0) => return Err(self.lost("the broker has closed it")),
            Ok(length) => self.unread.end += length,
            Err(error) if is_tick(&error) => return Ok(false),
            Err(error) => return Err(self.lost(error)),
        }
        Ok(true)
    }

    /// The next that has come whole.
    pub(super) fn next(&mut self) -> Result<Option<Incoming>> {
        loop {
            let mut cursor = Cursor(&self.input[self.unread.clone()]);
            let Some(((kind, channel), size)) = cursor.u8().zip(cursor.u16()).zip(cursor.u32()) else {
                return Ok(None);
            };
            if size as usize > LARGEST_FRAME
                || ![frame::METHOD, frame::HEADER, frame::BODY, frame::HEARTBEAT].contains(&kind)
            {
                return Err(
                    self.lost("it does not speak AMQP 0-9-1; check the port, and amqp:// against amqps://")
                );
            }
            let Some((payload, _)) = cursor.take(size as usize).zip(cursor.u8()) else { return Ok(None) };
            self.unread.start += payload.len() + frame::OVERHEAD;
            match assemble(&mut self.partial, kind, channel, Cursor(payload)) {
                Some(Some(whole)) => return Ok(Some(whole)),
                Some(None) => {}
                None => return Err(self.lost("it has sent a frame that cannot be read")),
            }
        }
    }
}

/// What the frame makes whole. Nothing at all if it is out of place.
fn assemble(
    partial: &mut HashMap<u16, (Incoming, Option<u64>)>,
    kind: u8,
    channel: u16,
    mut payload: Cursor<'_>,
) -> Option<Option<Incoming>> {
    match kind {
        frame::METHOD => {
            let name = (payload.u16()?, payload.u16()?);
            let method = Incoming {
                channel,
                name,
                arguments: payload.0.into(),
                properties: Vec::new(),
                body: Vec::new(),
            };
            if ![frame::DELIVER, frame::RETURN].contains(&name) {
                return Some(Some(method));
            }
            partial.insert(channel, (method, None));
        }
        frame::HEADER => {
            let (message, size) = partial.get_mut(&channel)?;
            *size = payload.u32().and(payload.u64());
            message.properties = payload.0.into();
        }
        frame::BODY => partial.get_mut(&channel)?.0.body.extend_from_slice(payload.0),
        _ => return Some(None),
    }
    let (message, size) = partial.get(&channel)?;
    let is_whole = size.is_some_and(|size| message.body.len() as u64 >= size);
    Some(is_whole.then(|| partial.remove(&channel)).flatten().map(|(message, _)| message))
}
