//! Turns an async function into a [`Handler`].
//!
//! | The function takes | One record | A batch |
//! |---|---|---|
//! | The bytes | [`raw`] | [`raw_batch`] |
//! | A value read from JSON | [`json`] | [`json_batch`] |
//! | A value read by your decoder | [`decoded`] | [`decoded_batch`] |
//!
//! A record that cannot be decoded becomes a letter at once, with its bytes and the stage `deserialize`; the
//! function never sees it.
//!
//! A batch holds up to `size` records of one partition: those that have arrived, with no wait for more. The function
//! can name those that failed with [`Message::reject`]. If it only returns an error, the batch is halved until the
//! failing records are alone, and each then gets its own retries. Healthy records of a failed batch thus come again,
//! about log₂(`size`) times: make the function atomic or idempotent.

use std::any::type_name;
use std::{fmt, slice};

use serde::de::DeserializeOwned;

use crate::error::Site;
use crate::ticket::Ticket;
use crate::{HandlerError, Message, Record};

/// Handles records. The functions of [this module](self) make one.
pub trait Handler: Send + Sync + 'static {
    /// Handles every record of the batch, or fails. A record can come more than once.
    fn handle(&self, batch: Batch<'_>) -> impl Future<Output = Result<(), HandlerError>> + Send;

    /// The most records that one call takes.
    fn batch_size(&self) -> usize {
        1
    }

    /// What stands for the handler in a trace.
    fn name(&self) -> &str {
        type_name::<Self>()
    }
}

/// The records of one call of a [`Handler`], in the order in which they were read.
pub struct Batch<'a>(pub(crate) slice::Iter<'a, Ticket>);

impl Iterator for Batch<'_> {
    type Item = Message;

    fn next(&mut self) -> Option<Message> {
        self.0.next().map(Message::new)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl ExactSizeIterator for Batch<'_> {}

impl fmt::Debug for Batch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("len", &self.len()).finish()
    }
}

/// Gives `function` each record as it is; see [`Message::record`].
pub fn raw<F, R>(function: F) -> impl Handler
where
    F: Fn(Message) -> R + Send + Sync + 'static,
    R: Future<Output = Result<(), HandlerError>> + Send,
{
    decoded(nothing, function)
}

/// Gives `function` each value, read from JSON. A null value reads as `null`, so an `Option` takes tombstones.
pub fn json<T, F, R>(function: F) -> impl Handler
where
    T: DeserializeOwned + Send + 'static,
    F: Fn(Message<T>) -> R + Send + Sync + 'static,
    R: Future<Output = Result<(), HandlerError>> + Send,
{
    decoded(from_json, function)
}

/// Gives `function` what `decode` reads from each record.
pub fn decoded<T, E, D, F, R>(decode: D, function: F) -> impl Handler
where
    T: Send,
    E: Into<HandlerError>,
    D: Fn(&Record) -> Result<T, E> + Send + Sync + 'static,
    F: Fn(Message<T>) -> R + Send + Sync + 'static,
    R: Future<Output = Result<(), HandlerError>> + Send,
{
    Each { decode, function }
}

/// [`raw`], for up to `size` records at a time.
pub fn raw_batch<F, R>(size: usize, function: F) -> impl Handler
where
    F: Fn(Vec<Message>) -> R + Send + Sync + 'static,
    R: Future<Output = Result<(), HandlerError>> + Send,
{
    decoded_batch(size, nothing, function)
}

/// [`json`], for up to `size` records at a time.
pub fn json_batch<T, F, R>(size: usize, function: F) -> impl Handler
where
    T: DeserializeOwned + Send + 'static,
    F: Fn(Vec<Message<T>>) -> R + Send + Sync + 'static,
    R: Future<Output = Result<(), HandlerError>> + Send,
{
    decoded_batch(size, from_json, function)
}

/// [`decoded`], for up to `size` records at a time.
pub fn decoded_batch<T, E, D, F, R>(size: usize, decode: D, function: F) -> impl Handler
where
    T: Send,
    E: Into<HandlerError>,
    D: Fn(&Record) -> Result<T, E> + Send + Sync + 'static,
    F: Fn(Vec<Message<T>>) -> R + Send + Sync + 'static,
    R: Future<Output = Result<(), HandlerError>> + Send,
{
    Together { size, decode, function }
}

fn nothing(_: &Record) -> Result<(), HandlerError> {
    Ok(())
}

fn from_json<T: DeserializeOwned>(record: &Record) -> serde_json::Result<T> {
    serde_json::from_slice(record.value.as_deref().unwrap_or(b"null"))
}

fn read<T, E>(message: Message, decode: impl Fn(&Record) -> Result<T, E>) -> Option<Message<T>>
where
    E: Into<HandlerError>,
{
    match decode(message.record()) {
        Ok(value) => Some(message.with(value)),
        Err(error) => {
            // A decoder may know better, as when its schema registry is away.
            let error = error.into().at(Site::Unknown);
            message.stage("deserialize");
            message.reject(if error.kind().is_some() { error } else { HandlerError::permanent(error) });
            None
        }
    }
}

struct Each<D, F> {
    decode: D,
    function: F,
}

impl<T, E, D, F, R> Handler for Each<D, F>
where
    T: Send,
    E: Into<HandlerError>,
    D: Fn(&Record) -> Result<T, E> + Send + Sync + 'static,
    F: Fn(Message<T>) -> R + Send + Sync + 'static,
    R: Future<Output = Result<(), HandlerError>> + Send,
{
    async fn handle(&self, batch: Batch<'_>) -> Result<(), HandlerError> {
        for message in batch {
            let Some(message) = read(message, &self.decode) else { continue };
            (self.function)(message).await?;
        }
        Ok(())
    }

    fn name(&self) -> &str {
        type_name::<F>()
    }
}

struct Together<D, F> {
    size: usize,
    decode: D,
    function: F,
}

impl<T, E, D, F, R> Handler for Together<D, F>
where
    T: Send,
    E: Into<HandlerError>,
    D: Fn(&Record) -> Result<T, E> + Send + Sync + 'static,
    F: Fn(Vec<Message<T>>) -> R + Send + Sync + 'static,
    R: Future<Output = Result<(), HandlerError>> + Send,
{
    async fn handle(&self, batch: Batch<'_>) -> Result<(), HandlerError> {
        let messages: Vec<_> = batch.filter_map(|message| read(message, &self.decode)).collect();
        if messages.is_empty() { Ok(()) } else { (self.function)(messages).await }
    }

    fn batch_size(&self) -> usize {
        self.size
    }

    fn name(&self) -> &str {
        type_name::<F>()
    }
}
