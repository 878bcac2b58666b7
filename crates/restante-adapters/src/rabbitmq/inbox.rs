//! A virtual host's dead-letter queues. Of several collectors, one at a time consumes each.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use restante_core::{Timestamp, lock};
use restante_ledger::Ledger;

use super::cut_off::CutOff;
use super::frame::Argument::{Short, U16, U32};
use super::progress::Progress;
use super::server::Server;
use super::session::Session;
use super::subscription::Subscription;
use super::{clock, frame};
use crate::inbox::{Inbox, Polled, Receipt};
use crate::{Error, Mode, Result};

const BETWEEN_LOOKS: Duration = Duration::from_secs(1);

pub(super) struct RabbitInbox<'a> {
    name: &'a str,
    server: &'a Arc<Server>,
    ledger: &'a Ledger,
    mode: Mode,
    session: Option<Session<'a>>,
    looked: Option<Instant>,
    /// Whether a session has ended by an error.
    was_cut_off: bool,
    /// The last such end, until the ledger has it.
    unrecorded: Option<CutOff>,
    /// Whether the collector has letters of an ended session. The next begins once they are stored, to know them again.
    must_settle: bool,
    /// What has been logged.
    announced: BTreeSet<String>,
    /// Why a queue cannot be read.
    error: Option<Error>,
}

impl<'a> RabbitInbox<'a> {
    pub(super) fn new(name: &'a str, server: &'a Arc<Server>, ledger: &'a Ledger, mode: Mode) -> Self {
        let (session, looked, was_cut_off, unrecorded, must_settle, announced, error) = Default::default();
        Self {
            name,
            server,
            ledger,
            mode,
            session,
            looked,
            was_cut_off,
            unrecorded,
            must_settle,
            announced,
            error,
        }
    }

    fn announce(&mut self, line: String) {
        if !matches!(self.mode, Mode::StandIn { .. }) && self.announced.insert(line.clone()) {
            tracing::info!("{line}");
        }
    }

    /// The queues that are this collector's.
    fn wanted(&mut self, session: &mut Session<'_>) -> Result<BTreeSet<String>> {
        let (id, leases) = (&self.server.id, self.ledger.leases());
        let collected =
            BTreeSet::from_iter(self.ledger.collected().positions(id)?.into_keys().map(|(queue, _)| queue));
        lock(&self.server.known).clone_from(&collected);
        // What it has been collecting goes on while only the management API is away.
        match self.server.survey() {
            Ok(survey) if survey.topology.is_ok() || session.survey.topology.is_err() => {
                session.survey = survey
            }
            Ok(_) => {}
            Err(error) => self.announce(format!("cluster {}: {error}", self.name)),
        }
        let mut dead = session.survey.sorted.dead.clone();
        match &self.mode {
            Mode::UntilEnd => {}
            // It may lack the configuration that names them, and takes only what has been collected before.
            Mode::StandIn { dead_letter_topics, sources } => {
                let topology = session.survey.topology.as_ref().ok();
                let onward = |source: &String| topology?.dead_letters_of(topology?.queues.get(source)?);
                let onward = BTreeSet::from_iter(sources.iter().filter_map(onward).flatten());
                let attended = leases.attended(id)?;
                dead = collected;
                dead.retain(|queue| {
                    (dead_letter_topics.contains(queue) || onward.contains(queue.as_str()))
                        && !attended.contains(queue)
                });
            }
            Mode::Follow | Mode::Serve => {
                let ranks = leases.attend(id, &Vec::from_iter(dead.iter().map(String::as_str)))?;
                dead.retain(|queue| ranks.get(queue).is_none_or(|(rank, _)| *rank == 0));
            }
        }
        Ok(dead)
    }

    fn look(&mut self, session: &mut Session<'_>) -> Result<()> {
        let wanted = self.wanted(session)?;
        if self.looked.is_none() && !matches!(self.mode, Mode::StandIn { .. }) {
            self.ledger.collected().name_cluster(&self.server.id, self.name)?;
            if session.survey.sorted.dead.is_empty() {
                self.announce(format!(
                    "cluster {} has no dead-letter queue yet; `restante check` lists those that are skipped",
                    self.name
                ));
            }
        }
        let mut left = wanted.clone();
        let is_awaited =
            self.ledger.replays().unsettled()?.iter().any(|one| one.sent_position.cluster == self.server.id);
        for channel in Vec::from_iter(session.subscriptions.keys().copied()) {
            left.remove(&session.subscriptions[&channel].consumer.queue);
            self.tend(session, channel, &wanted, is_awaited)?;
        }
        for queue in left
            .iter()
            .filter(|_| self.mode != Mode::UntilEnd || self.looked.is_none())
            .cloned()
            .collect::<Vec<_>>()
        {
            match self.subscribe(session, &queue) {
                Err(Error::Failed(reason)) => {
                    lock(&self.server.seen).errors.insert(queue.clone(), (reason.clone(), Timestamp::now()));
                    self.announce(format!("{queue} cannot be read: {reason}"));
                    self.error = Some(Error::Failed(format!("{queue} cannot be read: {reason}")));
                }
                subscribed => subscribed?,
            }
        }
        self.looked = Some(Instant::now());
        Ok(())
    }

    fn subscribe(&mut self, session: &mut Session<'_>, queue: &str) -> Result<()> {
        let is_named = session.survey.named.contains(queue);
        // The broker logs each question about a queue that is missing.
        let is_listed = !session.survey.topology.as_ref().is_ok_and(|all| !all.queues.contains_key(queue));
        let Some(counts) = is_listed.then(|| self.server.counts(queue)).transpose()?.flatten() else {
            return if is_named { Err(Error::Failed("there is no such queue".into())) } else { Ok(()) };
        };
        if counts.consumers > 0 && !is_named {
            self.announce(format!("{queue} is left alone while it has another consumer"));
            return Ok(());
        }
        let all = (&**self.server, &*session.survey, self.ledger);
        let subscription = Subscription::start(all, &mut session.connection, (queue, counts), &self.mode)?;
        session.subscriptions.insert(subscription.consumer.channel, subscription);
        self.announce(format!(
            "collecting {queue} on cluster {}; its letters are taken out of it",
            self.name
        ));
        Ok(())
    }

    /// Notes how far a queue is drained, and gives up one that is no longer ours.
    fn tend(
        &self,
        session: &mut Session<'_>,
        channel: u16,
        wanted: &BTreeSet<String>,
        is_awaited: bool,
    ) -> Result<()> {
        let (queue, now) = (session.subscriptions[&channel].consumer.queue.clone(), clock::now());
        let counts = self.server.counts(&queue)?;
        let drained = session.subscriptions[&channel]
            .drained_at
            .filter(|at| !session.holds_before(channel, at + clock::SECOND));
        let holds_none = !session.holds_before(channel, i64::MAX);
        let Some(one) = session.subscriptions.get_mut(&channel) else { return Ok(()) };
        if let Some(drained) = drained.filter(|_| is_awaited) {
            Progress::change(self.ledger, &self.server.id, &queue, |progress| {
                progress.drained = progress.drained.max(drained)
            })?;
        }
        if holds_none {
            one.recent_acks.expire(now);
        }
        one.drained_at = one.drained_at.filter(|_| drained.is_none());
        let is_empty = counts.is_none_or(|counts| counts.ready == 0);
        // Some have expired, or another consumer has them.
        one.left = if is_empty && holds_none && one.empty_at.is_some() { 0 } else { one.left };
        one.empty_at = is_empty.then_some(now);
        let is_shared =
            counts.is_none_or(|counts| counts.consumers > 1) && !session.survey.named.contains(&queue);
        if !one.consumer.is_cancelled && (is_shared || !wanted.contains(&queue)) {
            one.consumer.cancel(&mut session.connection)?;
        } else if one.consumer.is_cancelled && holds_none && !session.receive()? {
            session.connection.call(channel, frame::CHANNEL_CLOSE, &[U16(200), Short(b""), U32(0)])?.ok();
            session.connection.forget(channel);
            session.subscriptions.remove(&channel);
        }
        Ok(())
    }

    fn poll_session(&mut self, session: &mut Session<'_>) -> Result<Polled> {
        if self.looked.is_none_or(|at| at.elapsed() >= BETWEEN_LOOKS) {
            self.look(session)?;
        }
        let arrivals = session.poll()?;
        if !arrivals.is_empty() {
            let receipt = Receipt { ids: vec![String::new(); arrivals.len()], ..Receipt::default() };
            return Ok(Polled::Letters(arrivals, receipt));
        }
        // Nothing more is on its way, so all that had left the broker by then is here.
        session.subscriptions.values_mut().for_each(|one| one.drained_at = one.drained_at.or(one.empty_at));
        if self.mode == Mode::UntilEnd && session.subscriptions.values().all(|one| one.left == 0) {
            return self.error.take().map_or(Ok(Polled::Finished), Err);
        }
        Ok(Polled::Idle(Duration::ZERO))
    }

    fn cut_off(&mut self, session: Session<'_>) {
        (self.looked, self.was_cut_off, self.unrecorded) = (None, true, Some(session.cut_off()));
        // No session opens until this has succeeded.
        self.record_cut_off().ok();
    }

    fn record_cut_off(&mut self) -> Result<()> {
        if let Some(cut_off) = &self.unrecorded {
            cut_off.record(self.ledger, &self.server.id)?;
        }
        self.unrecorded = None;
        Ok(())
    }
}

impl Inbox for RabbitInbox<'_> {
    fn poll(&mut self) -> Result<Polled> {
        if std::mem::take(&mut self.must_settle) {
            return Ok(Polled::Idle(Duration::ZERO));
        }
        self.record_cut_off()?;
        let polled =
            self.session.take().map_or_else(|| Session::open(self.server, self.ledger), Ok).and_then(
                |mut session| match self.poll_session(&mut session) {
                    Err(error @ Error::Remote(_)) => {
                        self.cut_off(session);
                        Err(error)
                    }
                    polled => {
                        self.session = Some(session);
                        polled
                    }
                },
            );
        let waits = self.mode != Mode::UntilEnd && (self.mode != Mode::Follow || self.was_cut_off);
        match polled {
            Err(Error::Remote(reason)) if !waits => Err(Error::Failed(reason)),
            polled => polled,
        }
    }

    /// If that fails, the letters come again and are known by their content.
    fn ack(&mut self, receipt: &Receipt) -> Result<()> {
        let Some(mut session) = self.session.take() else { return Ok(()) };
        match session.ack(receipt.ids.len()) {
            Ok(()) => self.session = Some(session),
            Err(error) => {
                self.cut_off(session);
                tracing::warn!("cluster {}: {error}", self.name);
                self.must_settle = true;
            }
        }
        Ok(())
    }

    fn rewind(&mut self) {
        self.session.iter_mut().for_each(Session::rewind);
    }
}
