//! Pipelines, wired to the configuration, the ledger and replays.

mod check;
mod ledger;
mod replay;

use std::time::Duration;

use anyhow::Result;
pub(crate) use check::findings;
use ledger::LedgerPlace;
pub(crate) use replay::Target;
use restante_core::{Alarm, Trouble};
use restante_engine::Stop;
use restante_engine::supervisor::{Part, PartHealth, Supervisor};
use restante_pipeline::{Extent, Home, Pipeline, Place, Settings, Sink};
use tokio::runtime::Runtime;

use crate::Usage;
pub(crate) use crate::cli::{Handling, Run};
use crate::config::Config;

/// How long `serve` waits before it starts a pipeline again that could not run.
const RESTART: Duration = Duration::from_secs(5);

fn configured<'a>(config: &'a Config, name: &str) -> Result<&'a Settings, Usage> {
    config.pipelines.get(name).ok_or_else(|| Usage(format!("no pipeline named {name} is configured")))
}

/// The pipelines of one process.
pub(crate) struct Pipelines {
    pub(crate) all: Vec<Pipeline>,
    home: Home<LedgerPlace>,
}

impl Pipelines {
    pub(crate) fn configured(config: &Config) -> Result<Self, Usage> {
        Self::new(config, config.pipelines.clone())
    }

    /// Those that `run` is asked for.
    pub(crate) fn chosen(config: &Config, run: &Run) -> Result<Self, Usage> {
        let own_sink = run.name.as_ref().and_then(|name| config.pipelines.get(name)).map(|one| &one.to);
        if run.to == Some(Sink::Stdout) && own_sink.is_some_and(|sink| *sink != Sink::Stdout) {
            return Err(Usage(
                "what is printed would never reach the pipeline's sink; to look at records, leave out --name"
                    .into(),
            ));
        }
        let chosen = match (&run.name, run.sources.is_empty()) {
            (Some(name), true) => vec![(name.clone(), run.over(configured(config, name)?.clone())?)],
            (Some(name), false) => {
                vec![(name.clone(), run.over(configured(config, name).cloned().unwrap_or_default())?)]
            }
            (None, false) => {
                run.over(Settings::default()).map(|settings| vec![(settings.default_name(), settings)])?
            }
            (None, true) if config.pipelines.is_empty() || run.describes_one() => {
                return Err(Usage(
                    "give a SOURCE: a path or glob, - for standard input, kafka:TOPIC or mqtt://HOST/FILTER"
                        .into(),
                ));
            }
            (None, true) => {
                let each = config
                    .pipelines
                    .iter()
                    .map(|(name, settings)| Ok((name.clone(), run.over(settings.clone())?)));
                each.collect::<Result<_, Usage>>()?
            }
        };
        Self::new(config, chosen)
    }

    fn new(config: &Config, chosen: impl IntoIterator<Item = (String, Settings)>) -> Result<Self, Usage> {
        let pipeline = |(name, settings): (String, Settings)| {
            let whose = if config.pipelines.contains_key(&name) {
                format!("pipeline {name}: ")
            } else {
                String::new()
            };
            Pipeline::new(&name, settings, &config.clusters, &config.settings.schemas, &config.settings.masks)
                .map_err(|reason| Usage(whose + &reason))
        };
        Ok(Self {
            all: chosen.into_iter().map(pipeline).collect::<Result<_, _>>()?,
            home: ledger::home(config),
        })
    }

    /// Runs all side by side, and returns how each has ended.
    pub(crate) fn run(&self, extent: Extent, stop: &Stop) -> Result<Vec<Result<()>>> {
        if self.all.iter().any(|pipeline| pipeline.settings().places().contains(&Place::Ledger)) {
            self.home.ledger.probe()?;
        }
        Ok(self.each(|pipeline| self.run_one(pipeline, extent, stop, || {})))
    }

    /// Follows every source until `stop`. A pipeline that cannot run says so in its health, and is started again.
    pub(crate) fn serve(&self, health: &PartHealth, stop: &Stop) {
        let parts = self.all.iter().map(|pipeline| {
            let name = || format!("pipeline {}", pipeline.name());
            Part::repeating(name(), move |alarm: &mut Option<Alarm>, stop| {
                let alarm = alarm.get_or_insert_with(|| pipeline.health().alarm(Trouble::Source, name()));
                let extent = Extent { follow: true, from_start: false };
                if let Err(error) = self.run_one(pipeline, extent, stop, || alarm.clear()) {
                    alarm.raise(format_args!("{error:#}"));
                }
                Ok(RESTART)
            })
        });
        // None of them ends by an error.
        Supervisor::new(health).run(&Vec::from_iter(parts), stop).ok();
    }

    fn each<T: Send>(&self, work: impl Fn(&Pipeline) -> T + Sync) -> Vec<T> {
        std::thread::scope(|scope| {
            let threads: Vec<_> = self.all.iter().map(|pipeline| scope.spawn(|| work(pipeline))).collect();
            let ended = threads.into_iter().map(|thread| thread.join());
            ended.map(|ended| ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
        })
    }

    /// On a runtime of its own, so that a pipeline with costly stages cannot starve another.
    fn run_one(
        &self,
        pipeline: &Pipeline,
        extent: Extent,
        stop: &Stop,
        started: impl FnOnce(),
    ) -> Result<()> {
        // The runner first looks at this once the source and the sink are open.
        let stopped = async {
            started();
            while !stop.is_set() {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        let runtime = Runtime::new()?;
        let ran = runtime.block_on(pipeline.run(extent, &self.home, stopped));
        // A write to a pipe that nobody reads would never end.
        runtime.shutdown_timeout(Duration::from_secs(1));
        ran
    }
}
