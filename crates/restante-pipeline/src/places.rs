//! A pipeline's chain of places for letters.

use anyhow::{Context, Result, anyhow};
use restante_adapters::{Store, table};
use restante_core::{Letter, LetterFile, LetterSink, Refusal, Remote, Runner, Spool};
use restante_kafka::DeadLetterTopic;

use crate::queue_writer::QueueWriter;
use crate::setup::Setup;
use crate::{Home, Place};

pub(crate) enum Opened<L> {
    Ledger(L),
    Kafka(DeadLetterTopic),
    Queue(QueueWriter),
    Table(table::Place),
    Remote(Remote),
    File(LetterFile),
    Store(Store),
}

/// Returns the runner with its fallbacks, and the first place.
pub(crate) fn open<L: LetterSink + Clone>(
    pipeline: &Setup<'_>,
    mut runner: Runner,
    home: &Home<L>,
) -> Result<(Runner, Opened<L>)> {
    let (settings, mut first) = (pipeline.settings, None);
    for place in settings.places() {
        let opened = match place {
            Place::Ledger => Opened::Ledger(home.ledger.clone()),
            Place::File(path) => Opened::File(LetterFile::new(path)),
            Place::Kafka(topic) => {
                let kafka = pipeline.kafka()?;
                Opened::Kafka(DeadLetterTopic::new(kafka.brokers, topic, kafka.properties)?)
            }
            Place::Queue(queue) => Opened::Queue(QueueWriter::open(pipeline, queue, true)?),
            Place::Inbox(name) => {
                Opened::Table(pipeline.clusters.place(name).map_err(|reason| anyhow!(reason))?)
            }
            Place::Remote(url) => {
                let remote = Remote::new(url).map_err(|error| anyhow!(error))?;
                Opened::Remote(settings.letters_token.iter().fold(remote, Remote::token))
            }
            Place::Store(address) => {
                Opened::Store(Store::new(address, &home.buckets).map_err(|reason| anyhow!(reason))?)
            }
            Place::Spool(folder) => {
                // Pipelines may name the same folder, and a spool drains to one place only.
                runner = runner.spool(Spool::new(folder.join(pipeline.name)));
                continue;
            }
        };
        match first {
            None => first = Some(opened),
            Some(_) => runner = runner.fallback(opened),
        }
    }
    if settings.copies_letters() {
        runner = runner.copy_to(home.ledger.clone());
    }
    Ok((runner, first.context("letters have no place")?))
}

/// Whether the table of `inbox:NAME` could take letters. Nothing is made.
pub(crate) fn check_table(pipeline: &Setup<'_>, name: &str) -> Result<()> {
    let place = pipeline.clusters.place(name).map_err(|reason| anyhow!(reason))?;
    Ok(tokio::task::block_in_place(|| place.check())?)
}

impl<L: LetterSink> LetterSink for Opened<L> {
    fn name(&self) -> &str {
        match self {
            Self::Ledger(place) => place.name(),
            Self::Kafka(place) => place.name(),
            Self::Queue(place) => place.name(),
            Self::Table(place) => place.name(),
            Self::Remote(place) => place.name(),
            Self::File(place) => place.name(),
            Self::Store(place) => place.name(),
        }
    }

    async fn store(&self, letters: &[Letter]) -> Result<(), Refusal> {
        match self {
            Self::Ledger(place) => place.store(letters).await,
            Self::Kafka(place) => place.store(letters).await,
            Self::Queue(place) => place.store(letters).await,
            Self::Table(place) => place.store(letters).await,
            Self::Remote(place) => place.store(letters).await,
            Self::File(place) => place.store(letters).await,
            Self::Store(place) => place.store(letters).await,
        }
    }
}
