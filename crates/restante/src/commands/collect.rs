use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;
use restante_core::lock;
use restante_engine::{Engine, Stop, run};
use restante_ledger::{Open, Stored};
use serde_json::json;

use crate::context::{Context, stop_on_signal};
use crate::output::{self, words};

/// Opens the ledger, and waits for it if it is down.
pub(super) fn open(context: &Context, stop: &Stop) -> Result<Engine> {
    let mut tries = 0_u64;
    loop {
        match context.open(Open::Create) {
            Err(error) if is_down(context, &error) && !stop.is_set() => {
                if tries.is_multiple_of(60) {
                    tracing::warn!("{error}; waiting for it");
                }
                tries += 1;
                stop.wait(Duration::from_secs(1));
            }
            opened => return opened,
        }
    }
}

/// A file that cannot even be made, as in a folder that is missing, will not come by itself.
fn is_down(context: &Context, error: &anyhow::Error) -> bool {
    let reachable = match &context.config.ledger {
        restante_ledger::Location::Sqlite(path) => path.is_file(),
        restante_ledger::Location::Postgres(_) => true,
    };
    reachable && error.downcast_ref().is_some_and(restante_ledger::Error::is_unavailable)
}

pub(super) fn collect(context: &Context, until_end: bool) -> Result<()> {
    let stop = stop_on_signal()?;
    if !context.config.settings.storage.has_inboxes() {
        context.brokers().require_inbox()?;
    }
    let engine = if until_end { context.open(Open::Create)? } else { open(context, &stop)? };
    let total = Mutex::<Stored>::default();
    let began = Instant::now();
    let show_progress = |done: &Stop| {
        let bar = output::progress("{spinner} {human_pos} new letters");
        while !done.wait(Duration::from_millis(100)) {
            bar.set_position(lock(&total).new);
        }
    };
    Stop::beside(show_progress, || run::collect(&engine, until_end, &total, &stop))?;
    let (stored, seconds) = (*lock(&total), began.elapsed().as_secs_f64());
    let (new, repeats) = (words::count(stored.new, "new letter"), words::count(stored.repeats, "repeat"));
    let summary = format_args!(
        "Collected {new} and {repeats} in {seconds:.1} s. `restante causes` shows why they failed."
    );
    context.report(json!({"new": stored.new, "repeats": stored.repeats}), summary)?;
    anyhow::ensure!(!until_end || !stop.is_set(), "stopped before the end; the next run continues from here");
    Ok(())
}
