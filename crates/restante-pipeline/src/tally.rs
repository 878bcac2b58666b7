//! What has become of a pipeline's records.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use restante_core::{Letter, Origin, Timestamp, Totals};
use restante_formats::cause;
use restante_formats::mask::Masks;
use serde::Serialize;

use crate::lock;

/// Later causes are left out of the summary. The ledger has them all.
const MOST_CAUSES: usize = 1000;
const TOP_CAUSES: usize = 5;

/// Once a run has reached its end, `delivered + filtered + dead = read`.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    pub pipeline: String,
    pub read: u64,
    pub delivered: u64,
    pub filtered: u64,
    pub dead: u64,
    /// The most frequent.
    pub causes: Vec<Cause>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Cause {
    pub count: u64,
    pub stage: Option<String>,
    pub r#type: Option<String>,
    /// The message and the origin of its first letter.
    pub message: String,
    pub origin: Option<Origin>,
}

/// Stage, type and masked message.
type Key = (Option<String>, Option<String>, String);

pub(crate) struct Tally {
    pipeline: String,
    pub(crate) masks: Masks,
    pub(crate) totals: Totals,
    delivered: AtomicU64,
    filtered: AtomicU64,
    causes: Mutex<HashMap<Key, Cause>>,
    pub(crate) passed_at: Arc<Mutex<Option<Timestamp>>>,
}

impl Tally {
    pub(crate) fn new(pipeline: &str, masks: Masks) -> Self {
        let (totals, delivered, filtered, causes, passed_at) = Default::default();
        Self { pipeline: pipeline.into(), masks, totals, delivered, filtered, causes, passed_at }
    }

    pub(crate) fn add(&self, delivered: usize, filtered: usize) {
        self.count(&self.delivered, "delivered", delivered);
        self.count(&self.filtered, "filtered", filtered);
    }

    fn count(&self, total: &AtomicU64, outcome: &'static str, records: usize) {
        if records > 0 {
            *lock(&self.passed_at) = Some(Timestamp::now());
            total.fetch_add(records as u64, Ordering::Relaxed);
            metrics::counter!("restante_pipeline_records_total", "pipeline" => self.pipeline.clone(), "outcome" => outcome)
                .increment(records as u64);
        }
    }

    pub(crate) fn note(&self, letter: &Letter) {
        let (stage, r#type) = (letter.failure.stage.clone(), letter.failure.r#type.clone());
        let key = (stage.clone(), r#type.clone(), cause::Pattern::of(letter).text);
        let mut causes = lock(&self.causes);
        if causes.len() < MOST_CAUSES || causes.contains_key(&key) {
            let first = || {
                let message = self.masks.message(letter);
                let message = message[..message.floor_char_boundary(500)].into();
                Cause { count: 0, stage, r#type, message, origin: letter.origin.clone() }
            };
            causes.entry(key).or_insert_with(first).count += 1;
        }
    }

    pub(crate) fn summary(&self) -> Summary {
        let mut causes: Vec<_> = lock(&self.causes).values().cloned().collect();
        causes.sort_by(|a, b| b.count.cmp(&a.count).then_with(|| a.message.cmp(&b.message)));
        causes.truncate(TOP_CAUSES);
        Summary {
            pipeline: self.pipeline.clone(),
            delivered: self.delivered.load(Ordering::Relaxed).saturating_sub(self.totals.refused()),
            filtered: self.filtered.load(Ordering::Relaxed),
            dead: self.totals.letters(),
            read: self.totals.read(),
            causes,
        }
    }
}
