//! How far a consumer reads ahead. librdkafka limits a fetch by its compressed size and then decompresses all of it, and
//! its queue's limit leaves out headers. So both limits start low, and follow the size of the records that come.

use std::ffi::CStr;
use std::time::{Duration, Instant};

use rdkafka::ClientContext;
use rdkafka::client::Client;

use crate::Settings;
use crate::raw::limits::set_limit;

/// Of zstd at its best, this is about 100 MB.
const LEAST_FETCHED: usize = 16 << 10;
const MOST_FETCHED: usize = 2 << 20;
/// What one fetch may decompress to, if each of its records takes [`LEAST_ON_WIRE`] bytes.
const DECOMPRESSED: usize = 256 << 20;
const LEAST_ON_WIRE: usize = 8;
const QUEUED: usize = 16 << 20;
/// librdkafka's own memory for a record.
const OVERHEAD: usize = 400;
/// Until records have been seen, they are taken to be this large.
const UNKNOWN: usize = 1 << 20;
/// Fetches grow after so many bytes, to what the largest record among them allows.
const STRETCH: usize = 512 << 10;
/// After so long a pause, nothing is known of the records.
const PAUSE: Duration = Duration::from_secs(1);

const PROPERTIES: [&CStr; 2] = [c"fetch.max.bytes", c"queued.min.messages"];

pub(crate) struct Prefetch {
    /// Which of the [`PROPERTIES`] the user has left to us.
    is_ours: [bool; 2],
    /// The size of record that the limits are set for, if any has been seen.
    assumed: Option<usize>,
    /// The bytes of this stretch, and its largest record.
    stretch: (usize, usize),
    idle_since: Option<Instant>,
}

fn fetched(record: usize) -> usize {
    (DECOMPRESSED / (record + OVERHEAD) * LEAST_ON_WIRE).clamp(LEAST_FETCHED, MOST_FETCHED)
}

fn queued(record: usize) -> usize {
    (QUEUED / (record + OVERHEAD)).max(1)
}

impl Prefetch {
    pub(crate) fn new(client: &Client<impl ClientContext>, settings: &Settings) -> Self {
        let is_ours =
            PROPERTIES.map(|name| name.to_str().is_ok_and(|name| settings.property(name).is_none()));
        let mut prefetch = Self { is_ours, assumed: None, stretch: (0, 0), idle_since: None };
        prefetch.forget(client);
        prefetch
    }

    /// For other partitions, or other offsets.
    pub(crate) fn forget(&mut self, client: &Client<impl ClientContext>) {
        (self.assumed, self.stretch) = (None, (0, 0));
        self.set(client, [LEAST_FETCHED, queued(UNKNOWN)]);
    }

    pub(crate) fn saw(&mut self, client: &Client<impl ClientContext>, record: usize) {
        (self.stretch, self.idle_since) =
            ((self.stretch.0 + record + OVERHEAD, self.stretch.1.max(record)), None);
        let largest = self.stretch.1.next_power_of_two();
        let has_ended = self.stretch.0 >= STRETCH;
        if has_ended || self.assumed.is_none_or(|assumed| record > assumed) {
            self.set(client, [if has_ended { fetched(largest) } else { LEAST_FETCHED }, queued(largest)]);
            // It falls slowly, since large records may come again.
            (self.assumed, self.stretch) = (Some(largest), (0, largest / 2));
        }
    }

    pub(crate) fn saw_none(&mut self, client: &Client<impl ClientContext>) {
        if self.assumed.is_some() && self.idle_since.get_or_insert_with(Instant::now).elapsed() >= PAUSE {
            self.forget(client);
        }
    }

    fn set(&self, client: &Client<impl ClientContext>, limits: [usize; 2]) {
        let ours = PROPERTIES.into_iter().zip(limits).zip(self.is_ours).filter(|(_, is_ours)| *is_ours);
        ours.for_each(|((name, limit), _)| set_limit(client, name, limit));
    }
}
