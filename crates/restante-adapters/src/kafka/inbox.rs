//! A cluster's dead-letter topics. It joins no group: the ledger's positions say where to read. Lasting collectors
//! share the partitions out; two that read the same one do no harm.

use std::time::Duration;

use super::connection::Connection;
use super::session::{Memory, Session};
use crate::inbox::{Inbox, Polled, Receipt};
use crate::{Error, Mode, Result};

pub(super) struct KafkaInbox<'a> {
    pub(super) connection: &'a Connection,
    pub(super) memory: Memory<'a>,
    pub(super) session: Option<Session>,
    /// Whether the session is kept only to acknowledge what it gave.
    pub(super) has_ended: bool,
}

impl Inbox for KafkaInbox<'_> {
    fn poll(&mut self) -> Result<Polled> {
        if std::mem::take(&mut self.has_ended) {
            self.session = None;
        }
        let mut poll = || match &mut self.session {
            Some(session) => session.poll(&mut self.memory),
            none => none
                .insert(Session::start(self.connection.cluster()?, &mut self.memory)?)
                .poll(&mut self.memory),
        };
        match poll() {
            Ok(Some(polled)) => Ok(polled),
            // The next session begins once the positions that this one gave are stored.
            Ok(None) | Err(Error::Ledger(restante_ledger::Error::PositionMoved(_))) => {
                self.rewind();
                Ok(Polled::Idle(Duration::ZERO))
            }
            Err(Error::Kafka(error)) if !self.waits_for_kafka() => Err(Error::Failed(error.to_string())),
            Err(error) => Err(error),
        }
    }

    /// Kafka's copy of the positions is only for lag monitors, so a refusal changes nothing.
    fn ack(&mut self, receipt: &Receipt) -> Result<()> {
        let offsets =
            receipt.advances.iter().map(|advance| (advance.partition.clone(), advance.to)).collect();
        self.session.iter().for_each(|session| drop(session.reader.commit(&offsets, false)));
        Ok(())
    }

    fn rewind(&mut self) {
        self.has_ended = true;
    }
}

impl KafkaInbox<'_> {
    fn waits_for_kafka(&self) -> bool {
        match self.memory.mode {
            Mode::UntilEnd => false,
            Mode::Follow => self.memory.announced.is_some(),
            Mode::Serve | Mode::StandIn { .. } => true,
        }
    }
}
