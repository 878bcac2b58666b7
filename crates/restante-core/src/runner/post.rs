//! A lane's letters on their way to the chain. The handler goes on meanwhile; the position does not.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, mpsc};
use tokio::time::Instant;

use super::{Progress, Run, letters};
use crate::runner::progress::Abandoned;
use crate::ticket::{Notes, Stream, Ticket, span};
use crate::{FileOrigin, Letter, Origin, Trouble};

/// The bytes of diagnostics that may wait in one lane before its jobs do. The records count in the buffer.
const ROOM: u32 = 2 << 20;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A lane logs its letters no more often than this.
const LOG_PACE: Duration = Duration::from_secs(5);

pub(super) struct LetterQueue {
    letters: mpsc::UnboundedSender<(Ticket, Letter)>,
    room: Arc<Semaphore>,
}

pub(super) struct Post {
    letters: mpsc::UnboundedReceiver<(Ticket, Letter)>,
    room: Arc<Semaphore>,
}

pub(super) fn open() -> (LetterQueue, Post) {
    let (sender, receiver) = mpsc::unbounded_channel();
    let room = Arc::new(Semaphore::new(ROOM as usize));
    (LetterQueue { letters: sender, room: Arc::clone(&room) }, Post { letters: receiver, room })
}

fn weight(letter: &Letter) -> u32 {
    // The trace repeats the messages.
    let trace = letter.failure.trace.as_ref().map_or(0, String::len);
    let labels: usize = letter.labels.iter().map(|(name, value)| name.len() + value.len()).sum();
    // Records can share a header, such as a CSV file's first line, which each stored letter then copies.
    let headers = letter.record.headers.iter().flat_map(|header| &header.value).map(|value| value.len());
    (size_of::<Letter>() + 2 * trace + labels + headers.sum::<usize>()).try_into().unwrap_or(ROOM).min(ROOM)
}

fn place(stream: &Stream, letter: &Letter, position: u64) -> String {
    match &letter.origin {
        Some(Origin::File(FileOrigin { path, line: Some(line), .. })) => format!("{path} line {line}"),
        Some(Origin::Mqtt(origin)) => format!("a message on {}", origin.topic.escape_debug()),
        _ => format!("{stream} offset {position}"),
    }
}

impl LetterQueue {
    pub(super) async fn post(&self, ticket: Ticket, letter: Letter) -> Result<(), Abandoned> {
        self.room.acquire_many(weight(&letter)).await.map_err(|_| Abandoned)?.forget();
        self.letters.send((ticket, letter)).map_err(|_| Abandoned)
    }
}

impl Post {
    /// Finishes each record when its letter is durable, until the letter queue is gone.
    pub(super) async fn deliver(mut self, run: &Run, progress: &Progress) {
        let stream = &progress.stream;
        let alarm = run.health.alarm(Trouble::Stalled, stream.to_string());
        let made = letters::counter(run, stream);
        let (mut arrived, mut logged) = (Vec::new(), None::<Instant>);
        while self.letters.recv_many(&mut arrived, usize::MAX).await > 0 {
            let (mut tickets, mut letters): (Vec<_>, Vec<_>) = arrived.drain(..).unzip();
            let room: u32 = letters.iter().map(weight).sum();
            let mut pause = FIRST_PAUSE;
            if logged.is_none_or(|logged| logged.elapsed() >= LOG_PACE) {
                logged = Some(Instant::now());
                let failure = &letters[0].failure;
                let reason = if run.log_messages { Some(&failure.message) } else { failure.r#type.as_ref() };
                tracing::warn!(
                    letters = letters.len(),
                    "{} is dead-lettered at the stage {}: {}",
                    place(stream, &letters[0], span(&tickets).0),
                    failure.stage.as_deref().unwrap_or_default(),
                    reason.map_or("an error", String::as_str).escape_debug(),
                );
            }
            let finish = |ticket: &Ticket, kept| {
                made.increment(1);
                run.totals.add_letter();
                ticket.finish(kept);
            };
            if progress.keeps_results() {
                for (ticket, letter) in tickets.drain(..).zip(letters.drain(..)) {
                    finish(
                        &ticket,
                        Some(Box::new(Notes { letter: Some(Box::new(letter)), ..Notes::default() })),
                    );
                }
                progress.changed.notify_one();
            }
            run.chain.copy(&letters);
            while !letters.is_empty() {
                let stored = |ticket: &Ticket| finish(ticket, None);
                let answer = run.chain.store(&mut letters, &mut tickets, stored).await;
                progress.changed.notify_one();
                let Err(reason) = answer else { break };
                let offset = span(&tickets).0;
                let place = place(stream, &letters[0], offset);
                alarm.raise(format_args!("no place takes the letter for {place}: {reason}"));
                if progress.stop.interrupts(pause).await {
                    progress.abandon(offset);
                    return self.room.close();
                }
                pause = (pause * 2).min(LONGEST_PAUSE);
            }
            alarm.clear();
            self.room.add_permits(room as usize);
        }
    }
}
