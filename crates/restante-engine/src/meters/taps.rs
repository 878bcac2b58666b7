//! Two of the runner's metrics, kept for alerts too. A fallback can be over, and a run can have ended with letters in
//! its spool, before anyone has looked at the pipeline's health.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use metrics::{Counter, CounterFn, Gauge, GaugeFn, Key};
use restante_core::lock;

static TAPPED: Mutex<BTreeMap<String, Tapped>> = Mutex::new(BTreeMap::new());

/// Of one pipeline.
#[derive(Default)]
struct Tapped {
    /// Letters by place.
    fallbacks: BTreeMap<String, u64>,
    spool_bytes: f64,
}

fn with<T>(pipeline: &str, work: impl FnOnce(&mut Tapped) -> T) -> T {
    work(lock(&TAPPED).entry(pipeline.into()).or_default())
}

/// How many of the pipeline's letters each fallback has taken since the last call.
pub(crate) fn take_fallbacks(pipeline: &str) -> BTreeMap<String, u64> {
    with(pipeline, |tapped| std::mem::take(&mut tapped.fallbacks))
}

pub(crate) fn has_spooled(pipeline: &str) -> bool {
    with(pipeline, |tapped| tapped.spool_bytes > 0.0)
}

struct Tap<M>(Key, M);

impl<M> Tap<M> {
    fn label(&self, name: &str) -> &str {
        self.0.labels().find(|label| label.key() == name).map_or("", |label| label.value())
    }
}

pub(super) fn counter(key: &Key, counter: Counter) -> Counter {
    match key.name() {
        "restante_fallback_letters_total" => Counter::from_arc(Arc::new(Tap(key.clone(), counter))),
        _ => counter,
    }
}

pub(super) fn gauge(key: &Key, gauge: Gauge) -> Gauge {
    match key.name() {
        "restante_spool_bytes" => Gauge::from_arc(Arc::new(Tap(key.clone(), gauge))),
        _ => gauge,
    }
}

impl CounterFn for Tap<Counter> {
    fn increment(&self, letters: u64) {
        self.1.increment(letters);
        let place = self.label("place").into();
        with(self.label("consumer"), |tapped| *tapped.fallbacks.entry(place).or_default() += letters);
    }

    fn absolute(&self, letters: u64) {
        self.1.absolute(letters);
    }
}

impl GaugeFn for Tap<Gauge> {
    fn increment(&self, bytes: f64) {
        self.1.increment(bytes);
        with(self.label("consumer"), |tapped| tapped.spool_bytes += bytes);
    }

    fn decrement(&self, bytes: f64) {
        self.increment(-bytes);
    }

    fn set(&self, bytes: f64) {
        self.1.set(bytes);
        with(self.label("consumer"), |tapped| tapped.spool_bytes = bytes);
    }
}
