//! Alerts and metrics beside the work of `serve` and `run`.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context as _, Result};
use restante_api::web::MetricsServer;
use restante_engine::alerts::{Duty, Watch};
use restante_engine::{Clusters, Settings, Stop, meters};

use crate::context::Context;
use crate::pipelines::Pipelines;

fn watch(context: &Context, settings: Settings, duty: Duty, pipelines: &Pipelines) -> Watch {
    meters::install();
    let watch = Watch::new(settings, context.config.ledger.clone(), duty);
    pipelines.all.iter().for_each(|pipeline| watch.attend(pipeline.name(), pipeline.health().clone()));
    watch
}

/// Checks every rule for as long as `work` takes. Links lead to `console`, unless `public_url` is set.
pub(super) fn serve<T>(
    context: &Context,
    pipelines: &Pipelines,
    mut console: SocketAddr,
    work: impl FnOnce() -> T,
) -> T {
    if console.ip().is_unspecified() {
        console.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let mut settings = context.config.settings.clone();
    settings.public_url.get_or_insert_with(|| format!("http://{console}"));
    let (watch, clusters) = (watch(context, settings, Duty::All, pipelines), context.clusters());
    Stop::beside(|done| watch.keep(&clusters, done), work)
}

/// Tells of the pipelines' health for as long as `work` takes, and serves their metrics if there is an address.
pub(super) fn run<T>(
    context: &Context,
    pipelines: &Pipelines,
    metrics: Option<SocketAddr>,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let watch = watch(context, context.config.settings.clone(), Duty::Pipelines, pipelines);
    let watched = || Stop::beside(|done| watch.keep(&Clusters::default(), done), work);
    let Some(address) = metrics else { return watched() };
    let server =
        MetricsServer::bind(address).with_context(|| format!("cannot serve metrics on {address}"))?;
    tracing::info!("metrics are at http://{}/metrics", server.address()?);
    let answer = |done: &Stop| {
        server.run(done).unwrap_or_else(|error| tracing::error!("metrics are not served: {error}"))
    };
    Stop::beside(answer, watched)
}
