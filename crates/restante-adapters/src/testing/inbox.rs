//! A queue of dead letters, which keeps what is not acknowledged.

use std::sync::Mutex;
use std::time::Duration;

use restante_core::lock;

use super::state::{Flaw, State};
use crate::Result;
use crate::inbox::{Arrival, Inbox, MOST_POLLED, Polled, Receipt};

pub(super) struct MemoryInbox<'a> {
    pub(super) state: &'a Mutex<State>,
    pub(super) until_end: bool,
    pub(super) next: usize,
}

impl Inbox for MemoryInbox<'_> {
    fn poll(&mut self) -> Result<Polled> {
        let mut state = lock(self.state);
        let waiting =
            (self.next..state.dead_letters.len()).filter(|index| !state.acknowledged.contains(index));
        let given = Vec::from_iter(waiting.take(MOST_POLLED));
        let Some(last) = given.last() else {
            return Ok(if self.until_end {
                Polled::Finished
            } else {
                Polled::Idle(Duration::from_millis(100))
            });
        };
        self.next = last + 1;
        if state.flaw == Some(Flaw::AcknowledgesBeforeStoring) {
            state.acknowledged.extend(&given);
        }
        let letters = given.iter().map(|index| state.dead_letters[*index].clone());
        let arrivals = letters.map(|letter| Box::new(|| letter) as Arrival).collect();
        Ok(Polled::Letters(
            arrivals,
            Receipt { ids: given.iter().map(usize::to_string).collect(), ..Receipt::default() },
        ))
    }

    fn ack(&mut self, receipt: &Receipt) -> Result<()> {
        lock(self.state).acknowledged.extend(receipt.ids.iter().map(|id| id.parse::<usize>().unwrap()));
        Ok(())
    }

    fn rewind(&mut self) {
        self.next = 0;
    }
}
