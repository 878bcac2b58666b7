//! Metrics in Prometheus's text format: those of this process, which come through the `metrics` facade, and those
//! of the ledger, which are read at each scrape. `docs/metrics.md` lists them.

mod bounded;
mod ledger;
pub(crate) mod taps;

use std::sync::OnceLock;

use jiff::Timestamp;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use restante_ledger::Ledger;

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
/// Stands for the label values past a limit.
const OTHER: &str = "(other)";

static PROCESS: OnceLock<PrometheusHandle> = OnceLock::new();

const HELP: [(&str, &str); 12] = [
    ("restante_build_info", "Always 1, with the version of this process."),
    ("restante_collector_lag_records", "Offsets of a dead-letter topic that are not collected yet."),
    (
        "restante_fallback_letters_total",
        "Letters that went to a fallback because the first place refused them.",
    ),
    ("restante_handled_total", "Records that a pipeline handled."),
    ("restante_letters_total", "Letters that a pipeline made."),
    ("restante_sent_receipts_total", "Receipts for replayed records that were written."),
    ("restante_lost_receipts_total", "Receipts that could not be written."),
    ("restante_missed_copies_total", "Letters whose best-effort copy was not written."),
    ("restante_pipeline_records_total", "Records that went through a pipeline, by what became of them."),
    ("restante_problems", "Things that are wrong with this process's pipelines now."),
    ("restante_retries_total", "Attempts at a record after its first."),
    ("restante_spool_bytes", "The size of a pipeline's spool."),
];

/// Starts recording this process's metrics. Those that are registered before it stay unseen.
pub fn install() {
    PROCESS.get_or_init(|| {
        let recorder = PrometheusBuilder::new().build_recorder();
        let handle = recorder.handle();
        // Only a test can have set another.
        metrics::set_global_recorder(bounded::Bounded::new(recorder)).ok();
        for (name, help) in HELP {
            if name.ends_with("_total") {
                metrics::describe_counter!(name, help);
            } else {
                metrics::describe_gauge!(name, help);
            }
        }
        metrics::gauge!("restante_build_info", "version" => env!("CARGO_PKG_VERSION")).set(1);
        handle
    });
}

pub fn of_process() -> String {
    PROCESS.get().map(PrometheusHandle::render).unwrap_or_default()
}

/// The ledger comes with the names of the configured channels.
/// One that does not answer is a reading too. Each scrape has its own recorder, so what is gone is left out.
pub fn of_ledger(ledger: Option<(&Ledger, &[&str])>, now: Timestamp) -> String {
    let record = |ledger: Option<(&Ledger, &[&str])>| {
        let recorder = PrometheusBuilder::new().build_recorder();
        let read = metrics::with_local_recorder(&recorder, || ledger::record(ledger, now));
        read.map(|()| recorder.handle().render())
    };
    let unread = |error| {
        tracing::debug!("the ledger's metrics cannot be read: {error}");
        record(None)
    };
    record(ledger).or_else(unread).unwrap_or_default()
}
