//! `serve`: one listener, and everything else made anew from each configuration.

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use anyhow::{Context as _, Result, ensure};
use restante_api::web::Server;
use restante_api::web::settings::Settings;
use restante_engine::sources::RunningPipeline;
use restante_engine::supervisor::PartHealth;
use restante_engine::{Engine, Stop};
use restante_ledger::Open;
use restante_pipeline::Pipeline;

use super::collect::open;
use super::reload::{Contents, Reloads};
use crate::Usage;
use crate::context::{Context, stop_on_signal};
use crate::pipelines::Pipelines;

pub(super) fn web_settings(context: &Context, listen: Option<SocketAddr>) -> Result<Settings, Usage> {
    let (config, mut web) = (&context.config, context.config.web.clone());
    web.listen = listen.or(web.listen);
    Settings::new(
        web,
        config.tokens.clone(),
        config.teams.clone(),
        config.settings.public_url.as_deref(),
        &context.actor,
    )
    .map_err(Usage)
}

/// What one configuration gives.
struct Configured {
    context: Context,
    contents: Contents,
    pipelines: Pipelines,
    engine: Arc<OnceLock<Engine>>,
    parts: PartHealth,
}

impl Configured {
    fn new(context: Context) -> Result<Self> {
        context.refuse_server("`serve`")?;
        let (contents, pipelines) =
            (Contents::of(context.config.files.clone()), Pipelines::configured(&context.config)?);
        Ok(Self { context, contents, pipelines, engine: Arc::default(), parts: PartHealth::default() })
    }

    fn adopt(&self, mut engine: Engine) -> &Engine {
        let running = |one: &Pipeline| RunningPipeline {
            health: one.health().clone(),
            totals: one.totals(),
            passed_at: Box::new(one.passed_at()),
        };
        engine.running = self.pipelines.all.iter().map(|one| (one.name().into(), running(one))).collect();
        engine.parts = self.parts.clone();
        self.engine.get_or_init(|| engine)
    }

    fn work(&self, console: (&str, SocketAddr), stop: &Stop) -> Result<()> {
        let Self { context, pipelines, parts, .. } = self;
        restante_ledger::zone::set(context.config.time_zone.clone());
        // The alerter begins first, since it must tell of a ledger that cannot be opened.
        super::watching::serve(context, pipelines, console, parts, || {
            let engine = match self.engine.get() {
                Some(engine) => engine,
                None => self.adopt(open(context, stop)?),
            };
            tracing::info!("serving the ledger at {}", engine.ledger.location());
            if pipelines.all.is_empty()
                && let Err(advice) = engine.brokers.require_inbox()
            {
                tracing::info!("nothing is collected, since {advice}");
            }
            Ok(Stop::beside(
                |stop| pipelines.serve(parts, stop),
                || restante_engine::run::serve(engine, stop),
            )?)
        })
    }

    /// The server answers by it at once. Its lasting work begins when that of this one has ended.
    fn successor(&self, context: Context, listen: Option<SocketAddr>, server: &Server) -> Result<Self> {
        let (settings, next) = (web_settings(&context, listen)?, Self::new(context)?);
        ensure!(
            next.context.config.ledger.to_string() == self.context.config.ledger.to_string(),
            "the ledger changes only with a restart"
        );
        // While the ledger is away no request is answered anyway, and a new password may be what it takes.
        match next.context.open(Open::Existing) {
            Err(error) if self.engine.get().is_some_and(|old| old.ledger.ping().is_ok()) => {
                return Err(error);
            }
            opened => opened.into_iter().for_each(|engine| _ = next.adopt(engine)),
        }
        server.renew(settings, Arc::clone(&next.engine)).map_err(anyhow::Error::msg)?;
        Ok(next)
    }
}

pub(super) fn run(load: &(dyn Fn() -> Result<Context> + Sync), listen: Option<SocketAddr>) -> Result<()> {
    let (stop, reloads, mut current) = (stop_on_signal()?, Reloads::listen()?, Configured::new(load()?)?);
    let settings = web_settings(&current.context, listen)?;
    let (scheme, address) = (settings.scheme(), settings.listen);
    let server = Server::bind(settings, Arc::clone(&current.engine))
        .with_context(|| format!("cannot listen on {address} (--listen names another address)"))?;
    let console = server.address()?;
    tracing::info!("the console is at {scheme}://{console}/");
    let answer = |done: &Stop| {
        if let Err(error) = server.run(done) {
            tracing::error!("the console and the API have failed: {error}");
            stop.set();
        }
    };
    Stop::beside(answer, || {
        loop {
            let (ended, mut next) = (Stop::default(), None);
            let watch = |done: &Stop| {
                next = reloads
                    .next(&current.contents, [done, &stop], || current.successor(load()?, listen, &server));
                ended.set();
            };
            let worked = Stop::beside(watch, || current.work((scheme, console), &ended));
            let Some(next) = next else { return worked };
            tracing::info!("the configuration is read again");
            current = next;
        }
    })
}
