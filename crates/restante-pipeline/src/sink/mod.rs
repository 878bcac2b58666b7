//! Where a pipeline's records go.

mod exec;
pub(crate) mod file;
mod http;
mod stdout;
pub(crate) mod telemetry;
mod topic;

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use file::OutputFile;
use restante_adapters::Fault;
use restante_core::{BrokerKind, Failure, Kind, Letter, Message, Origin};

use crate::Sink;
use crate::queue_writer::QueueWriter;
use crate::setup::Setup;

/// A record that has passed its stages.
pub(crate) struct Item<'a> {
    pub(crate) message: &'a Message,
    pub(crate) value: Option<Cow<'a, [u8]>>,
}

/// The items that were not delivered, by index; the others were. An error stands for the whole batch.
pub(crate) type Sent = Result<Vec<(usize, Fault)>, Fault>;

pub(crate) enum Output {
    Stdout(stdout::Stdout),
    File(Arc<OutputFile>),
    Topic(topic::Topic),
    Queue(QueueWriter),
    Http(http::Http),
    Bulk(http::Http),
    Exec(exec::Exec),
    Telemetry(telemetry::Recorder),
}

impl Output {
    /// With `is_checkpointed`, the source syncs an output file before it moves on, so no write has to.
    pub(crate) async fn open(pipeline: &Setup<'_>, is_checkpointed: bool) -> Result<Self> {
        let (name, settings) = (pipeline.name, pipeline.settings);
        Ok(match &settings.to {
            Sink::Stdout => Self::Stdout(stdout::Stdout::default()),
            Sink::File(path) => {
                let file = OutputFile::open(path, is_checkpointed);
                Self::File(Arc::new(file.with_context(|| format!("cannot write to {}", path.display()))?))
            }
            Sink::Kafka(topic) => Self::Topic(topic::Topic::open(pipeline.kafka()?, topic, settings).await?),
            Sink::Queue(queue) => {
                // A server that is away is waited for, but a mistyped queue would be waited for in vain.
                let is_missing = || {
                    Ok::<_, anyhow::Error>(pipeline.server_of(queue)?.has(&queue.name).is_ok_and(|has| !has))
                };
                anyhow::ensure!(
                    queue.kind == BrokerKind::Redis || !tokio::task::block_in_place(is_missing)?,
                    "{queue} does not exist"
                );
                Self::Queue(QueueWriter::open(pipeline, queue, false)?)
            }
            Sink::Http(url) => {
                Self::Http(http::Http::new(name, url, settings).map_err(|error| anyhow!(error))?)
            }
            Sink::Bulk(url) => {
                Self::Bulk(http::Http::new(name, url, settings).map_err(|error| anyhow!(error))?)
            }
            Sink::Exec(words) => Self::Exec(exec::Exec::new(name, words, settings)),
            Sink::Telemetry => Self::Telemetry(telemetry::Recorder::open(pipeline).await?),
        })
    }

    pub(crate) async fn send(&self, items: &[Item<'_>]) -> Sent {
        let whole = match self {
            Self::Topic(topic) => return topic.send(items).await,
            Self::Queue(queue) => return queue.write(items.iter().map(topic::record_of).collect()).await,
            Self::Telemetry(recorder) => return recorder.send(items).await,
            Self::Bulk(http) => return http.index(items).await,
            Self::Stdout(stdout) => stdout.write(lines(items)).await,
            Self::File(file) => {
                let (file, lines) = (Arc::clone(file), lines(items));
                blocking("the output file", move || file.write(&lines)).await
            }
            Self::Http(http) => http.post(items).await,
            Self::Exec(exec) => exec.run(items).await,
        };
        whole.map(|()| Vec::new())
    }

    /// Passes on what the sink has stored for others: telemetry's outbox.
    pub(crate) async fn flush(&self) -> Result<()> {
        match self {
            Self::Telemetry(recorder) => recorder.flush().await,
            _ => Ok(()),
        }
    }

    /// Completes when nothing can ever be delivered again, since the reader of standard output has gone.
    pub(crate) async fn closed(&self) {
        match self {
            Self::Stdout(stdout) => stdout.closed().await,
            _ => std::future::pending().await,
        }
    }
}

/// A full disk fails every record alike, so it is an outage.
async fn blocking(
    what: &str,
    write: impl FnOnce() -> std::io::Result<()> + Send + 'static,
) -> Result<(), Fault> {
    let written = tokio::task::spawn_blocking(write).await.unwrap_or_else(|error| Err(error.into()));
    written.map_err(|error| {
        Fault::new(Kind::Unavailable, "Unwritable", format_args!("cannot write to {what}: {error}"))
    })
}

impl Item<'_> {
    fn json(&self) -> &[u8] {
        self.value.as_deref().unwrap_or(b"null")
    }

    /// The id that its first letter would have: the same in every attempt, run and replay, until a fix changes it.
    fn id(&self, pipeline: &str) -> String {
        let mut letter = Letter::new(pipeline, self.message.record().clone(), Failure::default());
        letter.origin = self.message.origin();
        letter.identity().to_string()
    }
}

fn lines(items: &[Item<'_>]) -> Vec<u8> {
    let mut lines = Vec::with_capacity(items.iter().map(|item| item.json().len() + 1).sum());
    for item in items {
        lines.extend_from_slice(item.json());
        lines.push(b'\n');
    }
    lines
}

/// One record's id, or a hash of those of a batch.
fn idempotency_key(pipeline: &str, items: &[Item<'_>]) -> String {
    match items {
        [item] => item.id(pipeline),
        _ => blake3::hash(items.iter().map(|item| item.id(pipeline)).collect::<String>().as_bytes()).to_hex()
            [..32]
            .into(),
    }
}

/// What a service is told besides the value, by the name of the HTTP header. A batch has only what its records share.
fn facts(pipeline: &str, items: &[Item<'_>], is_batch: bool) -> Vec<(&'static str, Vec<u8>)> {
    let attempt = items.iter().map(|item| item.message.attempt()).max().unwrap_or(1);
    let mut facts =
        vec![("restante-pipeline", text(Some(pipeline))), ("restante-attempt", text(Some(attempt)))];
    if let Some(Item { message, .. }) = items.first().filter(|_| !is_batch) {
        facts.push(("restante-key", message.record().key.as_deref().map(Vec::from)));
        facts.push(("traceparent", message.record().header("traceparent").map(Vec::from)));
        match message.origin() {
            Some(Origin::Kafka(origin)) => facts.extend([
                ("restante-topic", text(origin.topic)),
                ("restante-partition", text(origin.partition)),
                ("restante-offset", text(origin.offset)),
            ]),
            Some(Origin::File(origin)) => {
                facts.extend([
                    ("restante-file", text(Some(origin.path))),
                    ("restante-line", text(origin.line)),
                ]);
            }
            _ => {}
        }
    }
    // Else the content of a record could make every attempt fail before it is sent.
    let fits = |bytes: &Vec<u8>| bytes.len() <= 1024 && !bytes.iter().any(u8::is_ascii_control);
    facts.into_iter().filter_map(|(name, bytes)| Some((name, bytes.filter(fits)?))).collect()
}

fn text(fact: Option<impl ToString>) -> Option<Vec<u8>> {
    fact.map(|fact| fact.to_string().into_bytes())
}
