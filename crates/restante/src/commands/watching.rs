//! Alerts and metrics beside the work of `serve` and `run`.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context as _, Result};
use restante_api::web::MetricsServer;
use restante_engine::alerts::{Alerter, Scope};
use restante_engine::supervisor::PartHealth;
use restante_engine::{Brokers, Settings, Stop, meters};

use crate::context::Context;
use crate::pipelines::Pipelines;

fn alerter(context: &Context, settings: Settings, scope: Scope, pipelines: &Pipelines) -> Alerter {
    meters::install();
    let alerter =
        restante_engine::run::alerter(&settings, context.config.ledger.clone(), context.brokers(), scope);
    pipelines.all.iter().for_each(|pipeline| alerter.attend(pipeline.name(), pipeline.health().clone()));
    alerter
}

/// Checks every rule for as long as `work` takes. Links lead to `console`, unless `public_url` is set.
pub(super) fn serve<T>(
    context: &Context,
    pipelines: &Pipelines,
    (scheme, mut console): (&str, SocketAddr),
    parts: &PartHealth,
    work: impl FnOnce() -> T,
) -> T {
    if console.ip().is_unspecified() {
        console.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let mut settings = context.config.settings.clone();
    settings.public_url.get_or_insert_with(|| format!("{scheme}://{console}"));
    let (mut alerter, brokers) = (alerter(context, settings, Scope::All, pipelines), context.brokers());
    alerter.parts = parts.clone();
    Stop::beside(|done| alerter.keep(&brokers, done), work)
}

/// Tells of the pipelines' health for as long as `work` takes, and serves their metrics if there is an address.
pub(super) fn run<T>(
    context: &Context,
    pipelines: &Pipelines,
    metrics: Option<SocketAddr>,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let alerter = alerter(context, context.config.settings.clone(), Scope::Pipelines, pipelines);
    let watched = || Stop::beside(|done| alerter.keep(&Brokers::default(), done), work);
    let Some(address) = metrics else { return watched() };
    let server =
        MetricsServer::bind(address).with_context(|| format!("cannot serve metrics on {address}"))?;
    tracing::info!("metrics are at http://{}/metrics", server.address()?);
    let answer = |done: &Stop| {
        server.run(done).unwrap_or_else(|error| tracing::error!("metrics are not served: {error}"))
    };
    Stop::beside(answer, watched)
}
