//! AMQP 0-9-1's frames, as far as they are used. Clients from crates end the connection over a name that is not UTF-8,
//! so that one message would block its queue.

use restante_core::Bytes;
use restante_formats::amqp::{Cursor, put_long, put_short};

pub(super) const METHOD: u8 = 1;
pub(super) const HEADER: u8 = 2;
pub(super) const BODY: u8 = 3;
pub(super) const HEARTBEAT: u8 = 8;
/// Of a frame, around its payload.
pub(super) const OVERHEAD: usize = 8;

/// A class and a method.
pub(super) type Name = (u16, u16);

pub(super) const START: Name = (10, 10);
pub(super) const START_OK: Name = (10, 11);
pub(super) const TUNE_OK: Name = (10, 31);
pub(super) const OPEN: Name = (10, 40);
pub(super) const CLOSE: Name = (10, 50);
pub(super) const CHANNEL_OPEN: Name = (20, 10);
pub(super) const CHANNEL_CLOSE: Name = (20, 40);
pub(super) const CHANNEL_CLOSE_OK: Name = (20, 41);
pub(super) const EXCHANGE_DECLARE: Name = (40, 10);
pub(super) const QUEUE_DECLARE: Name = (50, 10);
pub(super) const QUEUE_BIND: Name = (50, 20);
pub(super) const QOS: Name = (60, 10);
pub(super) const CONSUME: Name = (60, 20);
pub(super) const CANCEL: Name = (60, 30);
pub(super) const PUBLISH: Name = (60, 40);
pub(super) const RETURN: Name = (60, 50);
pub(super) const DELIVER: Name = (60, 60);
pub(super) const ACK: Name = (60, 80);
pub(super) const NACK: Name = (60, 120);
pub(super) const CONFIRM: Name = (85, 10);

#[derive(Clone, Copy)]
pub(super) enum Argument<'a> {
    U8(u8),
    U16(u16),
    U32(u32),
    U64(u64),
    Short(&'a [u8]),
    /// A string, or a table's contents.
    Long(&'a [u8]),
}

/// A method from the broker, with its message if it brings one.
pub(super) struct Incoming {
    pub(super) channel: u16,
    pub(super) name: Name,
    pub(super) arguments: Vec<u8>,
    pub(super) properties: Vec<u8>,
    pub(super) body: Vec<u8>,
}

impl Incoming {
    pub(super) fn cursor(&self) -> Cursor<'_> {
        Cursor(&self.arguments)
    }

    /// The code and the text of a close or a return.
    pub(super) fn reply(&self) -> (u16, String) {
        let mut cursor = self.cursor();
        (
            cursor.u16().unwrap_or_default(),
            String::from_utf8_lossy(cursor.short().unwrap_or_default()).into_owned(),
        )
    }

    /// Of a delivery: its tag, whether it was delivered before, its exchange and its routing key.
    pub(super) fn delivery(&self) -> Option<(u64, bool, Bytes, Bytes)> {
        let mut cursor = self.cursor();
        cursor.short()?;
        Some((
            cursor.u64()?,
            cursor.u8()? & 1 == 1,
            cursor.short()?.to_vec().into(),
            cursor.short()?.to_vec().into(),
        ))
    }
}

pub(super) fn put(
    out: &mut Vec<u8>,
    kind: u8,
    channel: u16,
    payload: impl FnOnce(&mut Vec<u8>) -> Option<()>,
) -> Option<()> {
    let start = out.len();
    out.push(kind);
    out.extend(channel.to_be_bytes());
    let put = put_long(out, payload).map(|()| out.push(0xce));
    put.or_else(|| {
        out.truncate(start);
        None
    })
}

pub(super) fn put_bytes(out: &mut Vec<u8>, parts: &[&[u8]]) -> Option<()> {
    parts.iter().for_each(|part| out.extend_from_slice(part));
    Some(())
}

/// Gives nothing, and adds nothing, if a name has over 255 bytes.
pub(super) fn put_method(
    out: &mut Vec<u8>,
    channel: u16,
    (class, method): Name,
    arguments: &[Argument<'_>],
) -> Option<()> {
    put(out, METHOD, channel, |out| {
        [Argument::U16(class), Argument::U16(method)].iter().chain(arguments).try_for_each(|argument| {
            match *argument {
                Argument::U8(number) => put_bytes(out, &[&[number]]),
                Argument::U16(number) => put_bytes(out, &[&number.to_be_bytes()]),
                Argument::U32(number) => put_bytes(out, &[&number.to_be_bytes()]),
                Argument::U64(number) => put_bytes(out, &[&number.to_be_bytes()]),
                Argument::Short(bytes) => put_short(out, bytes),
                Argument::Long(bytes) => put_long(out, |out| put_bytes(out, &[bytes])),
            }
        })
    })
}
