//! Which records of a lane may be worked on now.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, VecDeque};

use crate::ticket::Ticket;
use crate::{Bytes, Order};

/// How many records one job takes in partition order, so that starting it costs little for each.
const STRETCH: usize = 1024;

/// How many jobs a lane may have at the least. Those beyond the concurrency let others pass while they wait for a retry.
const JOBS: usize = 1024;

pub(super) struct Schedule {
    batch_size: usize,
    most_jobs: usize,
    queue: Queue,
}

enum Queue {
    InOrder(VecDeque<Ticket>),
    ByKey(Keys),
}

#[derive(Default)]
struct Keys {
    arrivals: u64,
    /// The first record of each free key. The oldest goes first, which keeps the finished prefix close behind.
    ready: BTreeMap<u64, Ticket>,
    /// For each key with a record that is ready or in a job, the records after that one.
    behind: HashMap<Option<Bytes>, VecDeque<(u64, Ticket)>>,
}

impl Schedule {
    pub(super) fn new(order: Order, batch_size: usize) -> Self {
        let in_order = Queue::InOrder(VecDeque::new());
        let (batch_size, most_jobs, queue) = match order {
            Order::Partition => (batch_size * (STRETCH / batch_size).max(1), 1, in_order),
            Order::Key { concurrency } => (batch_size, concurrency.max(JOBS), Queue::ByKey(Keys::default())),
            Order::None { concurrency } => (batch_size, concurrency.max(JOBS), in_order),
        };
        Self { batch_size, most_jobs, queue }
    }

    pub(super) fn add(&mut self, tickets: impl Iterator<Item = Ticket>) {
        let keys = match &mut self.queue {
            Queue::InOrder(queue) => return queue.extend(tickets),
            Queue::ByKey(keys) => keys,
        };
        for ticket in tickets {
            keys.arrivals += 1;
            match keys.behind.entry(ticket.entry().record.key.clone()) {
                Entry::Occupied(mut behind) => behind.get_mut().push_back((keys.arrivals, ticket)),
                Entry::Vacant(free) => {
                    free.insert(VecDeque::new());
                    keys.ready.insert(keys.arrivals, ticket);
                }
            }
        }
    }

    /// The records of the next job, given how many jobs are running.
    pub(super) fn next(&mut self, running: usize) -> Option<Vec<Ticket>> {
        if running >= self.most_jobs {
            return None;
        }
        let job: Vec<_> = match &mut self.queue {
            Queue::InOrder(queue) => queue.drain(..queue.len().min(self.batch_size)).collect(),
            Queue::ByKey(keys) => {
                (0..self.batch_size).map_while(|_| Some(keys.ready.pop_first()?.1)).collect()
            }
        };
        (!job.is_empty()).then_some(job)
    }

    /// Frees the keys of a job whose records were all handled or given up.
    pub(super) fn release(&mut self, job: &[Ticket]) {
        let Queue::ByKey(keys) = &mut self.queue else { return };
        for key in job.iter().map(|ticket| &ticket.entry().record.key) {
            match keys.behind.get_mut(key).and_then(VecDeque::pop_front) {
                Some((arrival, next)) => drop(keys.ready.insert(arrival, next)),
                None => drop(keys.behind.remove(key)),
            }
        }
    }
}
