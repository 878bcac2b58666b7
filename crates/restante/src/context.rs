//! What every command has at hand.

use std::io::{self, IsTerminal};
use std::sync::{Arc, OnceLock};

use anyhow::{Result, bail};
use restante_api::requests::{Api, Caller, MAX_PAGE, Page, Request};
use restante_engine::{Brokers, Engine, Stop};
use restante_ledger::{Ledger, Open};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::Usage;
use crate::cli::{Common, Topics};
use crate::config::Config;
use crate::server::Server;

pub(crate) struct Context {
    pub(crate) config: Config,
    pub(crate) json: bool,
    pub(crate) actor: String,
    /// With one, requests go there, and the ledger is never opened.
    pub(crate) server: Option<Server>,
    opened: OnceLock<Engine>,
}

impl Context {
    pub(crate) fn new(common: &Common) -> Result<Self> {
        let name = |name: Result<String, _>| name.unwrap_or_else(|_| "unknown".into());
        let actor = common
            .actor
            .clone()
            .unwrap_or_else(|| format!("{}@{}", name(whoami::username()), name(whoami::hostname())));
        let server = common.server.as_deref().filter(|url| !url.is_empty());
        let server = server.map(|url| Server::new(url, common.token.as_deref())).transpose()?;
        Ok(Self { config: Config::load(common)?, json: common.json, actor, server, opened: OnceLock::new() })
    }

    /// For a command that cannot work through the API.
    pub(crate) fn refuse_server(&self, what: &str) -> Result<()> {
        if self.server.is_some() {
            bail!(Usage(format!(
                "{what} cannot work through --server; leave that out, and unset RESTANTE_SERVER"
            )));
        }
        Ok(())
    }

    /// The api of the ledger itself.
    pub(crate) fn api(&self) -> Result<Api<'_>> {
        self.api_on(Open::Existing)
    }

    pub(crate) fn api_on(&self, open: Open) -> Result<Api<'_>> {
        let engine = match self.opened.get() {
            Some(engine) => engine,
            None => self.open(open).map(|engine| self.opened.get_or_init(|| engine))?,
        };
        Ok(self.api_of(engine))
    }

    pub(crate) fn api_of<'a>(&self, engine: &'a Engine) -> Api<'a> {
        Api::new(engine, Caller::admin(&self.actor), None)
    }

    pub(crate) fn ask<R: Request>(&self, request: R) -> Result<R::Reply> {
        match &self.server {
            Some(server) => server.ask(&request),
            None => Ok(self.api()?.ask(request)?),
        }
    }

    /// Shows `visit` a list's first items, or all, a page at a time. `request` gets a cursor and a page's size.
    /// Returns whether there are more.
    pub(crate) fn list<T, R: Request<Reply = Page<T>>>(
        &self,
        limit: Option<u64>,
        request: impl Fn(Option<String>, Option<usize>) -> R,
        mut visit: impl FnMut(Vec<T>) -> io::Result<()>,
    ) -> Result<bool> {
        let (mut cursor, mut left) = (None, limit.unwrap_or(u64::MAX));
        while left > 0 {
            let Page { items, next } = self.ask(request(cursor, Some(left.min(MAX_PAGE as u64) as usize)))?;
            left = left.saturating_sub(items.len() as u64);
            visit(items)?;
            if next.is_none() {
                return Ok(false);
            }
            cursor = next;
        }
        Ok(true)
    }

    pub(crate) fn with_topics(mut self, Topics { topics, exclude }: Topics) -> Self {
        let collect = &mut self.config.settings.collect;
        if let Some(topics) = topics {
            collect.topics = topics;
            collect.include.clear();
        }
        collect.exclude.extend(exclude);
        self
    }

    pub(crate) fn brokers(&self) -> Brokers {
        let settings = &self.config.settings;
        self.config.clusters.brokers(&settings.collect, &settings.dialects())
    }

    /// The engine on a ledger that exists.
    pub(crate) fn engine(&self) -> Result<Engine> {
        self.open(Open::Existing)
    }

    pub(crate) fn open(&self, open: Open) -> Result<Engine> {
        self.refuse_server("this command")?;
        match Ledger::open(self.config.ledger.clone(), open) {
            Err(error) if error.is_missing() => {
                bail!("{error}; `restante collect` makes one, and --ledger names another")
            }
            ledger => {
                let engine = Engine::new(ledger?, self.config.settings.clone(), self.brokers());
                engine.intake().upgrade()?;
                Ok(engine)
            }
        }
    }
}

/// Set by the first Ctrl-C or SIGTERM; a second one ends the process at once, which is as safe as `kill -9`.
pub(crate) fn stop_on_signal() -> Result<Stop> {
    let stop = Stop::default();
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_default(signal, Arc::clone(&stop.0))?;
        signal_hook::flag::register(signal, Arc::clone(&stop.0))?;
    }
    Ok(stop)
}

/// Fails unless someone at a terminal says yes.
pub(crate) fn confirm(question: &str) -> Result<()> {
    if !io::stdin().is_terminal() {
        bail!(Usage("nothing was done: without a terminal to ask at, give --yes".into()));
    }
    eprint!("{question} [y/N] ");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    if !["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
        bail!("nothing was done");
    }
    Ok(())
}
