//! One pipeline: its parts, put together on the runner.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use restante_adapters::Clusters;
use restante_core::{Health, LetterSink, Origin, Policy, QueueOrigin, Runner};
use restante_formats::mask::Masks;
use restante_rdkafka as broker;

use crate::first_refusals::FirstRefusals;
use crate::handler::RecordHandler;
use crate::setup::{Extent, Home, Setup};
use crate::sink::{Output, telemetry};
use crate::source::files::{Files, Written};
use crate::source::listener::Listener;
use crate::source::stream::Stream;
use crate::source::{Framing, mqtt, queue, topics};
use crate::stage::Stages;
use crate::tally::Tally;
use crate::telemetry::Telemetry;
use crate::{Place, Queue, Settings, Sink, Source, Summary, places};

/// The bytes of records that may be read and not finished. Kafka's share theirs among the partitions.
const FILE_BUFFER: usize = 8 << 20;
const KAFKA_BUFFER: usize = 32 << 20;

pub struct Pipeline {
    name: String,
    settings: Settings,
    clusters: Clusters,
    pub(crate) mqtt: Option<mqtt::Client>,
    listener: Option<Listener>,
    framing: Arc<Framing>,
    pub(crate) stages: Arc<Stages>,
    pub(crate) telemetry: Option<Arc<Telemetry>>,
    tally: Arc<Tally>,
    health: Health,
}

enum Input {
    Stream(Option<PathBuf>),
    Files(Vec<String>),
    Topics(Vec<String>),
    Queue(Queue),
    Mqtt(mqtt::Client),
    Listen(Listener),
}

impl Pipeline {
    /// Checks all that can be checked without touching a source or a sink.
    pub fn new(
        name: &str,
        settings: Settings,
        clusters: &Clusters,
        schemas: &restante_adapters::Schemas,
        masks: &Masks,
    ) -> Result<Self, String> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        if !(1..=200).contains(&name.len()) || !name.chars().all(allowed) || name.starts_with('.') {
            return Err("a pipeline's name has letters, digits, dots, underscores and dashes".into());
        }
        let settings = settings.with_usual_places();
        settings.check()?;
        if settings.uses_kafka() {
            clusters.choose_kafka(settings.cluster.as_deref())?;
        }
        for queue in settings.written_queues().chain(settings.source_queue()) {
            clusters.choose_queues(queue.kind, settings.cluster.as_deref())?;
        }
        let telemetry = settings.telemetry.as_ref().filter(|_| settings.to == Sink::Telemetry);
        Ok(Self {
            name: name.into(),
            clusters: clusters.clone(),
            mqtt: mqtt::Client::new(name, &settings)?,
            listener: Listener::new(&settings)?,
            framing: Arc::new(Framing::new(&settings)?),
            stages: Arc::new(Stages::new(&settings, schemas)?),
            telemetry: telemetry.map(Telemetry::new).transpose()?.map(Arc::new),
            tally: Arc::new(Tally::new(name, masks.clone())),
            health: Health::default(),
            settings,
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The problems of its runs: an outage of the sink, letters in the spool, and so on.
    pub fn health(&self) -> &Health {
        &self.health
    }

    pub fn totals(&self) -> restante_core::Totals {
        self.tally.totals.clone()
    }

    /// Tells when a record was last delivered or filtered out.
    pub fn passed_at(&self) -> impl Fn() -> Option<restante_core::Timestamp> + Send + Sync + use<> {
        let passed_at = Arc::clone(&self.tally.passed_at);
        move || *crate::lock(&passed_at)
    }

    /// Of all its runs so far.
    pub fn summary(&self) -> Summary {
        self.tally.summary()
    }

    pub(crate) fn kafka(&self) -> Result<broker::Settings> {
        self.setup().kafka()
    }

    pub(crate) fn setup(&self) -> Setup<'_> {
        let Self { name, settings, clusters, telemetry, health, .. } = self;
        Setup { name, settings, clusters, telemetry, health }
    }

    /// Runs until the source ends, or until `stop` completes and the records in flight are finished.
    pub async fn run<L: LetterSink + Clone>(
        &self,
        extent: Extent,
        home: &Home<L>,
        stop: impl Future<Output = ()>,
    ) -> Result<()> {
        let input = self.input()?;
        let output = Arc::new(Output::open(&self.setup(), matches!(input, Input::Files(_))).await?);
        let has_keys = matches!(input, Input::Topics(_) | Input::Mqtt(_));
        let (runner, first) = places::open(&self.setup(), self.runner(has_keys), home)?;
        let is_lasting = extent.follow || self.listener.is_some();
        let first_refusals = FirstRefusals::new(&self.settings, is_lasting).map(Arc::new);
        let handler = RecordHandler {
            emits: self.settings.exactly_once,
            first_refusals: first_refusals.clone(),
            ..self.handler(&output)
        };
        let stop = async {
            tokio::select! {
                () = stop => {}
                Some(_) = async { Some(first_refusals.as_ref()?.too_many().await) } => {}
            }
        };
        let framing = Arc::clone(&self.framing);
        let stop_or_closed = async |stop| {
            tokio::select! {
                () = stop => {}
                () = output.closed() => {}
            }
        };
        let ran = match input {
            Input::Stream(path) => tokio::select! {
                ran = runner.run(Stream { path, framing }, handler, first, stop) => ran,
                // A stream has no position to save.
                () = output.closed() => Ok(()),
            },
            Input::Topics(names) => {
                let group = topics::connect(&self.setup(), names, extent, &home.receipts).await?;
                runner.run(group, handler, first, stop_or_closed(stop)).await
            }
            Input::Queue(queue) => {
                let consumer = queue::Consumer::open(&self.setup(), queue, extent).await?;
                runner.run(consumer, handler, first, stop_or_closed(stop)).await
            }
            Input::Mqtt(client) => {
                let session = mqtt::Session::open(client, extent.follow).await?;
                runner.run(session, handler, first, stop_or_closed(stop)).await
            }
            Input::Listen(listener) => {
                runner.run(listener.bind(framing).await?, handler, first, stop_or_closed(stop)).await
            }
            Input::Files(globs) => {
                let open = || Files::open(&self.name, &globs, framing, extent, self.written(home, &output));
                runner.run(tokio::task::block_in_place(open)?, handler, first, stop_or_closed(stop)).await
            }
        };
        if let Some(reason) = first_refusals.as_ref().and_then(|first| first.reason()) {
            bail!("{reason}");
        }
        ran?;
        match output.flush().await {
            // A service that is stopped goes on later, whereas a run to the end has not done all that it was asked.
            Err(error) if is_lasting => tracing::warn!("{error:#}"),
            flushed => flushed?,
        }
        Ok(())
    }

    fn input(&self) -> Result<Input> {
        if let Some(client) = &self.mqtt {
            return Ok(Input::Mqtt(client.clone()));
        }
        if let Some(listener) = &self.listener {
            return Ok(Input::Listen(listener.clone()));
        }
        let is_pipe =
            |path: &String| Path::new(path).metadata().is_ok_and(|found| !found.is_file() && !found.is_dir());
        let (mut globs, mut topics) = (Vec::new(), Vec::new());
        for source in &self.settings.source {
            match source {
                Source::Stdin => return Ok(Input::Stream(None)),
                Source::Files(path) if !is_pipe(path) => globs.push(path.clone()),
                Source::Files(path) if self.settings.source.len() == 1 => {
                    return Ok(Input::Stream(Some(path.into())));
                }
                Source::Files(path) => bail!("{path} is a pipe or a device, which must be the only source"),
                Source::Kafka(topic) => topics.push(topic.clone()),
                Source::Queue(queue) => return Ok(Input::Queue(queue.clone())),
                Source::Mqtt(_) | Source::Listen(_) => {}
            }
        }
        Ok(if topics.is_empty() { Input::Files(globs) } else { Input::Topics(topics) })
    }

    fn written<'a, L>(&'a self, home: &'a Home<L>, output: &Output) -> Written<'a> {
        let checkpoints = self.settings.checkpoints.as_ref().unwrap_or(&home.checkpoints);
        let mut all = [&home.ledger_files[..], std::slice::from_ref(checkpoints)].concat();
        for place in self.settings.places() {
            match place {
                Place::File(path) | Place::Store(restante_adapters::Address::Folder(path)) => {
                    all.push(path.clone())
                }
                Place::Spool(folder) => all.push(folder.join(&self.name)),
                _ => {}
            }
        }
        match &self.settings.to {
            Sink::File(path) => all.push(path.clone()),
            // The shell may have made it a file that a glob matches.
            Sink::Stdout | Sink::Exec(_) => all.push("/dev/stdout".into()),
            _ => {}
        }
        let output = match output {
            Output::File(file) if file.is_regular => Some(Arc::clone(file)),
            _ => None,
        };
        Written { checkpoints, output, all }
    }

    pub(crate) fn runner(&self, has_keys: bool) -> Runner {
        let (settings, tally) = (&self.settings, Arc::clone(&self.tally));
        let (devices, queue) = (self.telemetry.clone(), settings.source_queue().cloned());
        let policy = Policy::new()
            .retry(settings.retry.policy())
            .order(settings.order(has_keys))
            // Each sink has its own, and none applies to a slow reader of standard output.
            .timeout(Duration::MAX)
            .redact(move |letter| {
                if let Some(Origin::Mqtt(origin)) = &letter.origin {
                    letter.labels.insert(restante_formats::mqtt::TOPIC_LABEL.into(), origin.topic.clone());
                }
                letter.queue =
                    queue.clone().map(|Queue { kind, name }| QueueOrigin::new(kind, Some(name)).into());
                devices.iter().for_each(|devices| telemetry::label_unread(devices, letter));
                tally.note(letter);
            });
        let policy = settings.max_outage.iter().fold(policy, |policy, wait| policy.max_outage(wait.0));
        Runner::new(&self.name)
            .policy(policy)
            .processor("restante", settings.version.as_deref().unwrap_or(env!("CARGO_PKG_VERSION")))
            .buffer(if has_keys { KAFKA_BUFFER } else { FILE_BUFFER })
            .log_messages(self.tally.masks.is_empty())
            .report_to(&self.health, &self.tally.totals)
    }

    pub(crate) fn handler(&self, output: &Arc<Output>) -> RecordHandler {
        RecordHandler {
            stages: Arc::clone(&self.stages),
            output: Arc::clone(output),
            tally: Arc::clone(&self.tally),
            batch_size: self.settings.batch_size(),
            takes_lines: self.settings.takes_lines(),
            wraps: self.settings.wraps(),
            emits: false,
            first_refusals: None,
        }
    }
}
