//! A limit on each metric's series, whatever topics and files come along.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use metrics::{Counter, Gauge, Histogram, Key, KeyName, Label, Metadata, Recorder, SharedString, Unit};
use restante_core::lock;

use super::{OTHER, taps};

const SERIES: usize = 1000;

pub(super) struct Bounded<R> {
    inner: R,
    /// The label sets of each metric.
    seen: Mutex<HashMap<String, HashSet<Vec<Label>>>>,
}

impl<R> Bounded<R> {
    pub(super) fn new(inner: R) -> Self {
        Self { inner, seen: Mutex::default() }
    }

    fn bound(&self, key: &Key) -> Key {
        let mut seen = lock(&self.seen);
        let (seen, labels) =
            (seen.entry(key.name().into()).or_default(), Vec::from_iter(key.labels().cloned()));
        if seen.len() < SERIES || seen.contains(&labels) {
            seen.insert(labels);
            return key.clone();
        }
        let others = labels.iter().map(|label| Label::new(label.key().to_owned(), OTHER));
        Key::from_parts(key.name().to_owned(), Vec::from_iter(others))
    }
}

impl<R: Recorder> Recorder for Bounded<R> {
    fn describe_counter(&self, name: KeyName, unit: Option<Unit>, help: SharedString) {
        self.inner.describe_counter(name, unit, help);
    }

    fn describe_gauge(&self, name: KeyName, unit: Option<Unit>, help: SharedString) {
        self.inner.describe_gauge(name, unit, help);
    }

    fn describe_histogram(&self, name: KeyName, unit: Option<Unit>, help: SharedString) {
        self.inner.describe_histogram(name, unit, help);
    }

    fn register_counter(&self, key: &Key, metadata: &Metadata<'_>) -> Counter {
        taps::counter(key, self.inner.register_counter(&self.bound(key), metadata))
    }

    fn register_gauge(&self, key: &Key, metadata: &Metadata<'_>) -> Gauge {
        taps::gauge(key, self.inner.register_gauge(&self.bound(key), metadata))
    }

    fn register_histogram(&self, key: &Key, metadata: &Metadata<'_>) -> Histogram {
        self.inner.register_histogram(&self.bound(key), metadata)
    }
}

#[cfg(test)]
mod tests {
    use metrics_exporter_prometheus::PrometheusBuilder;

    use super::*;

    #[test]
    fn series_past_the_limit_are_counted_together() {
        let recorder = Bounded::new(PrometheusBuilder::new().build_recorder());
        metrics::with_local_recorder(&recorder, || {
            for topic in (0..SERIES + 5).chain([7]) {
                metrics::counter!("read_total", "topic" => topic.to_string()).increment(1);
            }
        });
        let text = recorder.inner.handle().render();
        assert_eq!(text.lines().filter(|line| line.starts_with("read_total")).count(), SERIES + 1);
        assert!(
            text.contains("read_total{topic=\"(other)\"} 5\n")
                && text.contains("read_total{topic=\"7\"} 2\n")
        );
    }
}
