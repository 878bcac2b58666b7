use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use anyhow::{Context as _, Result};
use restante_api::web::Server;
use restante_api::web::settings::Settings;
use restante_engine::Stop;
use restante_engine::supervisor::PartHealth;

use super::collect::open;
use crate::Usage;
use crate::context::{Context, stop_on_signal};
use crate::pipelines::Pipelines;

pub(super) fn web_settings(context: &Context, listen: Option<SocketAddr>) -> Result<Settings, Usage> {
    let (config, mut web) = (&context.config, context.config.web.clone());
    web.listen = listen.or(web.listen);
    Settings::new(web, config.tokens.clone(), config.settings.public_url.as_deref(), &context.actor)
        .map_err(Usage)
}

pub(super) fn run(context: &Context, listen: Option<SocketAddr>) -> Result<()> {
    context.refuse_server("`serve`")?;
    let (stop, pipelines) = (stop_on_signal()?, Pipelines::configured(&context.config)?);
    let (settings, engine) = (web_settings(context, listen)?, Arc::new(OnceLock::new()));
    let address = settings.listen;
    let server = Server::bind(settings, Arc::clone(&engine))
        .with_context(|| format!("cannot listen on {address} (--listen names another address)"))?;
    let console = server.address()?;
    tracing::info!("the console is at http://{console}/");
    let answer = |done: &Stop| {
        if let Err(error) = server.run(done) {
            tracing::error!("the console and the API have failed: {error}");
            stop.set();
        }
    };
    let parts = PartHealth::default();
    let work = || {
        let mut opened = open(context, &stop)?;
        opened.health = pipelines.all.iter().map(|one| (one.name().into(), one.health().clone())).collect();
        opened.parts = parts.clone();
        let engine = engine.get_or_init(|| opened);
        tracing::info!("serving the ledger at {}", engine.ledger.location());
        if pipelines.all.is_empty()
            && let Err(advice) = engine.brokers.require()
        {
            tracing::info!("nothing is collected, since {advice}");
        }
        Ok(Stop::beside(|stop| pipelines.serve(&parts, stop), || restante_engine::run::serve(engine, &stop))?)
    };
    // The alerter and the probes begin first, since they must tell of a ledger that cannot be opened.
    super::watching::serve(context, &pipelines, console, &parts, || Stop::beside(answer, work))
}
