use std::fmt;
use std::ops::Deref;

use crate::ticket::Ticket;
use crate::{HandlerError, Origin, Record};

/// A record as a handler gets it. It dereferences to the decoded value, if there is one.
///
/// It shares memory with the records that were read with it, so keep the value or the record, not the message.
pub struct Message<T = ()> {
    value: T,
    ticket: Ticket,
    attempt: u32,
    call: u32,
}

impl Message {
    pub(crate) fn new(ticket: &Ticket) -> Self {
        Self { value: (), attempt: ticket.attempt(), call: ticket.call(), ticket: ticket.clone() }
    }

    pub(crate) fn with<T>(self, value: T) -> Message<T> {
        Message { value, ticket: self.ticket, attempt: self.attempt, call: self.call }
    }
}

impl<T> Message<T> {
    /// The decoded value.
    pub fn into_value(self) -> T {
        self.value
    }

    /// The key, value, headers and timestamp, as they were read.
    pub fn record(&self) -> &Record {
        &self.ticket.entry().record
    }

    /// The topic, or whatever else the source read it from.
    pub fn topic(&self) -> &str {
        &self.ticket.stream().topic
    }

    /// The partition.
    pub fn partition(&self) -> i32 {
        self.ticket.stream().partition
    }

    /// The offset.
    pub fn offset(&self) -> u64 {
        self.ticket.entry().position
    }

    /// Where it was read, as its letter would say.
    pub fn origin(&self) -> Option<Origin> {
        (self.ticket.stream().origin)(self.ticket.entry())
    }

    /// Which attempt this is, from 1. Probes during an outage and the splitting of a batch do not count.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// Adds a business field, such as an order id, to the letter that this record may become.
    pub fn label(&self, name: impl Into<String>, value: impl ToString) {
        let (name, value) = (name.into(), value.to_string());
        self.ticket.note(self.call, |notes| drop(notes.labels.insert(name, value)));
    }

    /// Names the distributed trace for that letter. A ledger finds the one in a `traceparent` header by itself.
    pub fn trace_id(&self, id: impl Into<String>) {
        let id = id.into();
        self.ticket.note(self.call, |notes| notes.trace_id = Some(id));
    }

    /// Names the step that begins now. A failure, even a panic or a timeout, is put down to the last step named;
    /// by default `handle`.
    pub fn stage(&self, stage: &'static str) {
        self.ticket.note(self.call, |notes| notes.stage = Some(stage));
    }

    /// Sends `record` to `topic` in the transaction that commits this message's offset. If this attempt fails, it is
    /// not sent.
    ///
    /// It needs a consumer that is `exactly_once`. Any other stops with an error, and leaves this message unhandled.
    pub fn emit(&self, topic: impl Into<String>, record: Record) {
        let topic = topic.into();
        self.ticket.note(self.call, |notes| notes.emitted.push((topic, record)));
    }

    /// Names this record of a batch as failed, with an error of its own.
    ///
    /// If the handler then returns `Ok`, every record that was not rejected counts as handled, and a rejected one
    /// that is retried runs after them. If it returns an error, none counts as handled: the batch comes again,
    /// without the records that became letters.
    #[track_caller]
    pub fn reject(&self, error: impl Into<HandlerError>) {
        let error = error.into();
        self.ticket.note(self.call, |notes| notes.rejection = Some(error));
    }
}

impl<T> Deref for Message<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: fmt::Debug> fmt::Debug for Message<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Message")
            .field("topic", &self.topic())
            .field("partition", &self.partition())
            .field("offset", &self.offset())
            .field("attempt", &self.attempt)
            .field("value", &self.value)
            .finish_non_exhaustive()
    }
}
