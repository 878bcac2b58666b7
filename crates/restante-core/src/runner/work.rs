//! Tries records until each is handled or given up.

use std::sync::Arc;
use std::time::Duration;

use metrics::Counter;

use super::call::call;
use super::crashes::Standing;
use super::outage::{Outage, OutageWait};
use super::post::LetterQueue;
use super::{Progress, Run, letters, panics};
use crate::error::Site;
use crate::runner::progress::Abandoned;
use crate::ticket::{Notes, Ticket, span};
use crate::{Failure, Handler, HandlerError, Kind, Trouble, replay};

/// What the jobs of one lane share.
pub(super) struct Worker<H> {
    pub(super) run: Arc<Run>,
    pub(super) progress: Arc<Progress>,
    pub(super) batch_size: usize,
    handler: Arc<H>,
    letter_queue: LetterQueue,
    outage: Outage,
    handled: Counter,
    retries: Counter,
}

enum Outcome {
    Returned(Result<(), HandlerError>),
    /// Not called: the batch was in flight at a crash, and must be taken apart.
    Suspect,
}

/// The records to try again after a failed call, and the wait before that.
#[derive(Default)]
struct Again {
    records: Vec<Ticket>,
    wait: Duration,
}

impl<H: Handler> Worker<H> {
    pub(super) fn new(
        run: Arc<Run>,
        handler: Arc<H>,
        progress: Arc<Progress>,
        letter_queue: LetterQueue,
    ) -> Self {
        let labels = [("consumer", run.consumer.clone()), ("topic", progress.stream.topic.clone())];
        let alarm = run.health.alarm(Trouble::Outage, progress.stream.to_string());
        Self {
            batch_size: handler.batch_size().max(1),
            outage: Outage::new(run.policy.max_outage, alarm),
            handled: metrics::counter!("restante_handled_total", &labels),
            retries: metrics::counter!("restante_retries_total", &labels),
            run,
            progress,
            handler,
            letter_queue,
        }
    }

    pub(super) async fn work(&self, job: &[Ticket]) -> Result<(), Abandoned> {
        for batch in job.chunks(self.batch_size) {
            match self.attempt(batch).await? {
                Outcome::Returned(Ok(())) if !batch.iter().any(Ticket::is_rejected) => batch
                    .iter()
                    .try_for_each(|ticket| self.finish(ticket, ticket.take_any_notes()))
                    .map(|()| self.count_handled(batch.len()))?,
                // Boxed, so that a job is small until it fails.
                outcome => Box::pin(self.recover(batch.to_vec(), outcome)).await?,
            }
            // A handler that never waits must not keep its thread from other lanes.
            tokio::task::coop::consume_budget().await;
        }
        Ok(())
    }

    async fn attempt(&self, batch: &[Ticket]) -> Result<Outcome, Abandoned> {
        if reject_unreadable(batch) {
            // As when a handler rejects some and fails: the others come again at once.
            return Ok(Outcome::Returned(Err("the source could not read it".into())));
        }
        let _permit = match &self.run.permits {
            Some(permits) => permits.acquire().await.ok(),
            None => None,
        };
        let mut turn = None;
        if let Some(guard) = &self.run.crash_guard {
            match guard.standing(&self.progress.stream, span(batch)) {
                Standing::Suspect | Standing::Deadly(_) if batch.len() > 1 => return Ok(Outcome::Suspect),
                Standing::Deadly(crashes) => return Ok(Outcome::Returned(Err(crashed(batch, crashes)))),
                standing => turn = Some(guard.enter(&self.progress.stream, span(batch), standing).await),
            }
        }
        if !self.progress.admit(span(batch)) {
            return Err(self.abandon(batch));
        }
        let result = call(&*self.handler, batch, self.run.policy.timeout).await;
        drop(turn);
        Ok(Outcome::Returned(result))
    }

    fn finish(&self, ticket: &Ticket, notes: Option<Box<Notes>>) -> Result<(), Abandoned> {
        let has_emitted = notes.as_ref().is_some_and(|notes| !notes.emitted.is_empty());
        if has_emitted && !self.progress.keeps_results() {
            self.run.fault.get_or_init(|| {
                "the handler emits records, which needs a consumer that is `exactly_once`".into()
            });
            self.run.stop.set();
            return Err(self.abandon(std::slice::from_ref(ticket)));
        }
        let is_replay = || {
            self.progress.keep.get().is_some() && ticket.entry().record.header(replay::ID_HEADER).is_some()
        };
        ticket.finish((has_emitted || is_replay()).then(|| notes.unwrap_or_default()));
        Ok(())
    }

    fn count_handled(&self, records: usize) {
        self.handled.increment(records as u64);
        self.outage.note_success();
    }

    fn kind_of(&self, error: &HandlerError) -> Kind {
        panics::catch(|| self.run.policy.kind_of(error)).unwrap_or(Kind::Transient)
    }

    fn abandon(&self, batch: &[Ticket]) -> Abandoned {
        self.progress.abandon(span(batch).0);
        Abandoned
    }

    async fn recover(&self, mut batch: Vec<Ticket>, mut outcome: Outcome) -> Result<(), Abandoned> {
        // The second halves of split batches, the earliest on top.
        let mut later = Vec::new();
        let mut outage_wait = None;
        loop {
            let mut again = Again::default();
            let mut notes =
                Vec::from_iter(batch.iter().map(|ticket| ticket.take_notes().unwrap_or_default()));
            let named = notes.iter().any(|notes| notes.rejection.is_some());
            let blamed = match outcome {
                Outcome::Returned(Ok(())) => {
                    let (failed, handled): (Vec<_>, Vec<_>) =
                        batch.into_iter().zip(notes).partition(|(_, notes)| notes.rejection.is_some());
                    for (ticket, notes) in handled {
                        self.finish(&ticket, Some(notes))?;
                        self.count_handled(1);
                    }
                    (batch, notes) = failed.into_iter().unzip();
                    true
                }
                Outcome::Returned(Err(_)) if named => true,
                // In an outage the first record stands for its batch, which waits with it.
                Outcome::Returned(Err(error))
                    if batch.len() == 1 || self.kind_of(&error) == Kind::Unavailable =>
                {
                    notes[0].rejection = Some(error);
                    true
                }
                Outcome::Returned(Err(_)) | Outcome::Suspect => false,
            };
            if blamed {
                for (ticket, notes) in batch.into_iter().zip(notes) {
                    self.judge(ticket, *notes, &mut outage_wait, &mut again).await?;
                }
            } else {
                later.push(batch.split_off(batch.len() / 2));
                again.records = batch;
            }
            batch = if again.records.is_empty() {
                outage_wait = None;
                let Some(next) = later.pop() else { return Ok(()) };
                next
            } else {
                again.records
            };
            if !again.wait.is_zero() && self.progress.stop.interrupts(again.wait).await {
                outage_wait.iter().for_each(OutageWait::abandon);
                return Err(self.abandon(&batch));
            }
            tokio::task::coop::consume_budget().await;
            outcome = self.attempt(&batch).await?;
        }
    }

    /// Posts a letter for the record, or adds it to those to try again.
    async fn judge<'a>(
        &'a self,
        ticket: Ticket,
        mut notes: Notes,
        outage_wait: &mut Option<OutageWait<'a>>,
        again: &mut Again,
    ) -> Result<(), Abandoned> {
        let Some(error) = notes.rejection.take() else {
            again.records.push(ticket);
            return Ok(());
        };
        let kind = self.kind_of(&error);
        // An error's `Display` is the user's code too, and a record's content can make it panic.
        let name = self.handler.name();
        let failure = || panics::catch(|| error.failure(name)).unwrap_or_else(|panic| panic.failure(name));
        let wait = match kind {
            Kind::Permanent => None,
            Kind::Transient => self.run.policy.retry.after(ticket.attempt()),
            Kind::Unavailable => {
                let Failure { r#type, message, .. } = failure();
                let reason = if self.run.tells_outages {
                    message
                } else {
                    r#type.unwrap_or_else(|| "an error".into())
                };
                outage_wait.get_or_insert_with(|| self.outage.outage_wait()).after(&reason)
            }
        };
        let Some(wait) = wait else {
            let letter = letters::write(&self.run, &ticket, failure(), notes);
            return self.letter_queue.post(ticket, letter).await;
        };
        let wait = wait.max(error.least_wait());
        if kind == Kind::Transient {
            let (stream, offset) = (&self.progress.stream, ticket.entry().position);
            tracing::debug!("{stream} offset {offset} failed attempt {}; next in {wait:?}", ticket.attempt());
            ticket.spend_attempt();
            self.retries.increment(1);
        }
        again.wait = again.wait.max(wait);
        again.records.push(ticket);
        Ok(())
    }
}

/// Whether there were any.
fn reject_unreadable(batch: &[Ticket]) -> bool {
    let mut any = false;
    for ticket in batch {
        let Some(unreadable) = &ticket.entry().unreadable else { continue };
        let error = HandlerError::described(Kind::Permanent, unreadable.0.clone());
        ticket.note(ticket.call(), |notes| (notes.stage, notes.rejection) = (Some("read"), Some(error)));
        any = true;
    }
    any
}

/// Counts the crashes as the record's attempts.
fn crashed(batch: &[Ticket], crashes: u32) -> HandlerError {
    batch.iter().for_each(|ticket| (1..crashes).for_each(|_| ticket.spend_attempt()));
    let message = format!("the process died {crashes} times with only this record in flight");
    HandlerError::named("crash", message, Kind::Permanent, Site::Unknown)
}
