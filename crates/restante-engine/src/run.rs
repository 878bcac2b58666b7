//! Which parts each lasting command runs.

use std::sync::Mutex;
use std::time::Duration;

use restante_adapters::{Mode, StoreInbox};
use restante_ledger::{Job, Ledger, Location, Open, Query, Stored};

use crate::alerts::{Alerter, Scope, Watched};
use crate::collector::Collector;
use crate::replay::{Keeper, Orphans, Plan};
use crate::supervisor::{OnFailure, Part, Supervisor};
use crate::{Brokers, Engine, Result, Settings, Stop};

/// Collects, watches outcomes, takes up replays that have no process, and does its share of the leader's work.
pub fn serve(engine: &Engine, stop: &Stop) -> Result<()> {
    let (total, leases, retention) = (Mutex::default(), engine.ledger.leases(), engine.retention());
    let mut parts = collectors(engine, &Mode::Serve, OnFailure::Restart, &total);
    parts.extend([
        decoding(engine),
        Part::new("replaying", || Orphans(engine.replayer())),
        Part::new("watching outcomes", || engine.outcomes(None)),
        Part::new("keeping originals", || Keeper(engine.replayer()))
            .retry_after(Duration::from_secs(30))
            .on_leader(leases, "originals"),
        Part::new("finishing purges", || engine.purge()).retry_after(Duration::from_secs(30)),
        Part::new("retention", move || retention)
            .retry_after(retention.pause().min(Duration::from_secs(30)))
            .on_leader(leases, "retention"),
    ]);
    if !engine.settings.rules.is_empty() {
        parts.push(Part::new("applying rules", || engine.rules()).on_leader(leases, "rules"));
    }
    if engine.settings.storage.mirror.is_some() {
        parts.push(Part::new("the mirror", || engine.mirror()).on_leader(leases, "mirror"));
    }
    follow(engine, &parts, stop)
}

/// Collects from every broker and object store, reads receipts, and decodes the letters that have waited for a registry.
pub fn collect(engine: &Engine, until_end: bool, total: &Mutex<Stored>, stop: &Stop) -> Result<()> {
    if until_end {
        Supervisor::new(&engine.parts)
            .run(&collectors(engine, &Mode::UntilEnd, OnFailure::End, total), stop)?;
        engine.receipts().read_all()?;
        return engine.intake().decode_waiting(stop);
    }
    let mut parts = collectors(engine, &Mode::Follow, OnFailure::EndAll, total);
    parts.extend([decoding(engine), Part::new("reading receipts", || engine.receipts())]);
    follow(engine, &parts, stop)
}

/// Runs `work` while the job's bounces are collected and its outcomes watched, as `serve` would do. Unless `at_once`,
/// that begins only after a moment, so that a short replay does nothing but send.
pub fn watching<T>(engine: &Engine, job: &Job, at_once: bool, work: impl FnOnce() -> T) -> T {
    let watch = |stop: &Stop| -> Result<()> {
        // A pipeline tells its outcomes itself.
        let needs_broker = engine.brokers.require().is_ok() && Plan::of(job)?.through.is_none();
        if !needs_broker || !at_once && stop.wait(Duration::from_secs(2)) {
            return Ok(());
        }
        let (mode, total) = (stand_in(engine, job)?, Mutex::default());
        let mut parts = collectors(engine, &mode, OnFailure::EndAll, &total);
        parts.push(Part::new("watching outcomes", || engine.outcomes(Some(&job.id))));
        Supervisor::new(&engine.parts).run(&parts, stop)
    };
    let warn = |error| tracing::warn!("bounces are not being collected: {error}");
    Stop::beside(|stop| watch(stop).unwrap_or_else(warn), work)
}

/// It has its own connections, since it must tell of a ledger that is away from the start.
pub fn alerter(settings: &Settings, location: Location, brokers: Brokers, scope: Scope) -> Alerter {
    let own = settings.clone();
    Alerter::new(settings.for_alerts(), scope, move || {
        Ok(Box::new(Engine::new(
            Ledger::open(location.clone(), Open::Existing)?,
            own.clone(),
            brokers.clone(),
        )))
    })
}

impl Watched for Engine {
    fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    fn finding(&self, cause: &str, within: &str) -> Option<String> {
        self.explainer().explain(cause, &Query::parse(within).ok()?).ok()?.lines().next()
    }
}

fn follow(engine: &Engine, parts: &[Part<'_>], stop: &Stop) -> Result<()> {
    let followed = Supervisor::new(&engine.parts).run(parts, stop);
    // If the ledger is away, the others notice this process's silence.
    engine.ledger.leases().leave().ok();
    followed
}

fn collectors<'a>(
    engine: &'a Engine,
    mode: &'a Mode,
    on_failure: OnFailure,
    total: &'a Mutex<Stored>,
) -> Vec<Part<'a>> {
    let collector = move |inbox| Collector::new(inbox, engine.intake(), total);
    let of_brokers = engine.brokers.iter().map(|broker| {
        let start = move || collector(broker.inbox(&engine.ledger, mode.clone()));
        Part::new(crate::sources::collector_of(broker), start).on_failure(on_failure)
    });
    let stores = engine.settings.storage.inboxes.iter().filter(|_| !matches!(mode, Mode::StandIn { .. }));
    let of_stores = stores.map(|store| {
        let until_end = *mode == Mode::UntilEnd;
        let part = Part::new(format!("{store}: collecting"), move || {
            collector(Box::new(StoreInbox::new(store, until_end)))
        });
        if until_end {
            part.on_failure(on_failure)
        } else {
            part.on_leader(engine.ledger.leases(), "inboxes")
        }
    });
    of_brokers.chain(of_stores).collect()
}

fn decoding(engine: &Engine) -> Part<'_> {
    Part::repeating("decoding", |(): &mut (), stop| {
        engine.intake().decode_waiting(stop).map(|()| Duration::from_secs(2))
    })
}

/// The topics in which the job's letters would bounce.
fn stand_in(engine: &Engine, job: &Job) -> Result<Mode> {
    let [mut sources, dead_letter_topics] = engine.ledger.replays().topics(job)?;
    let configured = engine.settings.consumers.values().filter_map(|consumer| consumer.replay_to.clone());
    sources.extend(configured.chain(Plan::of(job)?.to).map(|sink| sink.topic));
    Ok(Mode::StandIn { dead_letter_topics, sources })
}
