//! One dead-letter queue while it is consumed.

use restante_ledger::Ledger;

use super::clock::Counter;
use super::connection::{Connection, Counts};
use super::consumer::Consumer;
use super::cut_off::RecentAcks;
use super::progress::{Progress, Unconfirmed};
use super::server::{Server, Survey};
use crate::{Error, Mode, Result};

/// A quorum queue drops a message after 20 deliveries, by default.
const MOST_FAILURES: u32 = 10;

pub(super) struct Subscription {
    pub(super) consumer: Consumer,
    pub(super) counter: Counter,
    pub(super) unconfirmed: Unconfirmed,
    pub(super) recent_acks: RecentAcks,
    /// Whether the ledger knows that its letters have been taken.
    pub(super) is_counted: bool,
    /// With [`Mode::UntilEnd`], how many more letters are to come.
    pub(super) left: u32,
    /// When the broker last had nothing more to deliver.
    pub(super) empty_at: Option<i64>,
    /// The same, of the look before. What was then on its way has arrived.
    pub(super) drained_at: Option<i64>,
}

impl Subscription {
    /// Nothing is taken unless the ledger answers.
    pub(super) fn start(
        (server, survey, ledger): (&Server, &Survey, &Ledger),
        connection: &mut Connection,
        (queue, counts): (&str, Counts),
        mode: &Mode,
    ) -> Result<Self> {
        let progress = Progress::change(ledger, &server.id, queue, |_| {})?;
        let about = survey.topology.as_ref().ok().and_then(|topology| topology.queues.get(queue));
        if about.is_some_and(|about| about.r#type == "stream") {
            return Err(Error::Failed(
                "it is a stream, and only classic and quorum queues are collected".into(),
            ));
        }
        if progress.failures >= MOST_FAILURES
            && *mode != Mode::UntilEnd
            && about.is_none_or(super::topology::Queue::limits_deliveries)
        {
            return Err(Error::Failed(format!(
                "its letters were taken {} times and could not be stored, and a quorum queue drops them after 20. Once that is fixed, \
                 run `restante collect --until-end`, or give the queue the policy delivery-limit: -1",
                progress.failures
            )));
        }
        let (unconfirmed, highest) = Unconfirmed::load(ledger, &server.id, queue, progress.acknowledged)?;
        let (consumer, counter) = (Consumer::start(connection, queue)?, Counter(highest));
        Ok(Self {
            consumer,
            counter,
            unconfirmed,
            recent_acks: RecentAcks::default(),
            is_counted: false,
            left: counts.ready,
            empty_at: None,
            drained_at: None,
        })
    }
}
