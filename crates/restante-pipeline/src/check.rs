//! Whether a pipeline's sources, sink and places are there. Nothing is read, written or made.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use restante_adapters::{Endpoint, Statuses};
use restante_core::BrokerKind;
use restante_rdkafka::{Cluster, Settings, Transactor};

use crate::kafka::existing;
use crate::source::files::Globs;
use crate::{Pipeline, Place, Queue, Sink, Source};

impl Pipeline {
    /// What would keep it from running, or from delivering.
    pub async fn faults(&self) -> Vec<String> {
        let settings = self.settings();
        let (mut checks, mut topics) = (Vec::new(), Vec::new());
        for source in &settings.source {
            match source {
                Source::Files(glob) => {
                    checks.push(Globs::new(std::slice::from_ref(glob), Vec::new()).map(drop))
                }
                Source::Kafka(topic) => topics.push(topic.clone()),
                Source::Queue(queue) => checks.push(self.has_queue(queue, true)),
                Source::Stdin | Source::Mqtt(_) | Source::Listen(_) => {}
            }
        }
        if let Some(client) = &self.mqtt {
            checks.push(client.probe().await);
        }
        match &settings.to {
            Sink::File(path) => checks.push(has_folder(path)),
            Sink::Kafka(topic) => topics.push(topic.clone()),
            Sink::Http(url) | Sink::Bulk(url) => checks.push(answers(settings.endpoint(url)).await),
            Sink::Queue(queue) => checks.push(self.has_queue(queue, queue.kind != BrokerKind::Redis)),
            Sink::Stdout | Sink::Exec(_) | Sink::Telemetry => {}
        }
        if let Some(telemetry) = &self.telemetry {
            let faults = tokio::task::block_in_place(|| telemetry.faults());
            checks.extend(faults.into_iter().map(|fault| Err(anyhow!(fault))));
            topics.extend(settings.events().map(String::from));
        }
        for place in settings.places() {
            match place {
                Place::File(path) => checks.push(has_folder(path)),
                Place::Remote(url) => {
                    let plain = Endpoint::new(url, &BTreeMap::new(), Statuses::default(), settings.timeout());
                    checks.push(answers(plain).await);
                }
                Place::Queue(queue) => checks.push(self.has_queue(queue, false)),
                Place::Inbox(name) => checks.push(crate::places::check_table(&self.setup(), name)),
                // These are made when they are needed.
                Place::Ledger | Place::Kafka(_) | Place::Store(_) | Place::Spool(_) => {}
            }
        }
        if !topics.is_empty() {
            let find = |kafka: Settings| existing(Cluster::connect(&kafka)?.topics()?, &topics).map(drop);
            checks.push(tokio::task::block_in_place(|| self.kafka().and_then(find)));
        }
        if settings.exactly_once {
            checks.push(tokio::task::block_in_place(|| {
                self.kafka().and_then(|kafka| transacts(&kafka, self.name()))
            }));
        }
        checks.into_iter().filter_map(|check| Some(format!("{:#}", check.err()?))).collect()
    }

    /// Unless it `must_exist`, its server need only answer.
    fn has_queue(&self, queue: &Queue, must_exist: bool) -> Result<()> {
        let server = self.setup().server_of(queue)?;
        ensure!(
            tokio::task::block_in_place(|| server.has(&queue.name))? || !must_exist,
            "{queue} does not exist"
        );
        Ok(())
    }

    /// The sources that match no file, which a pipeline that follows them waits for.
    pub fn unmatched(&self) -> Vec<String> {
        let unmatched = |source: &Source| {
            let Source::Files(glob) = source else { return None };
            let globs = Globs::new(std::slice::from_ref(glob), Vec::new()).ok()?;
            globs.unmatched(&HashSet::new()).pop().map(String::from)
        };
        self.settings().source.iter().filter_map(unmatched).collect()
    }
}

/// A named id is not tried, since that would fence the pipeline that runs with it.
fn transacts(kafka: &Settings, group: &str) -> Result<()> {
    if !kafka.properties.contains_key("transactional.id") {
        Transactor::new(kafka, &format!("restante-{group}-check"))?;
    }
    Ok(())
}

fn has_folder(file: &Path) -> Result<()> {
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty());
    ensure!(folder.is_none_or(Path::is_dir), "the folder of {} is missing", file.display());
    Ok(())
}

async fn answers(endpoint: Result<Endpoint, String>) -> Result<()> {
    let reached = endpoint.map_err(|reason| anyhow!(reason))?.reach().await;
    reached.map_err(|fault| anyhow!(fault.failure.message))
}
