use std::sync::mpsc;
use std::thread;

use rdkafka::error::KafkaResult;
use rdkafka::mocking::MockCluster;

use crate::{Error, ErrorKind, Result, Settings, Topic};

/// librdkafka's in-process cluster, on loopback. It keeps only the last 5 MiB of a partition, and cannot list
/// groups or describe a topic's configuration.
pub struct Embedded {
    settings: Settings,
    _alive: mpsc::Sender<()>,
}

impl Embedded {
    pub fn start(topics: Vec<Topic>) -> Result<Self> {
        crate::keep_openssl_at_exit();
        let (report, started) = mpsc::channel();
        let (alive, dropped) = mpsc::channel::<()>();
        // The cluster is not `Send`, so one thread holds it until `alive` is dropped.
        thread::spawn(move || {
            let cluster = MockCluster::new(1).and_then(|cluster| -> KafkaResult<_> {
                topics.iter().try_for_each(|topic| cluster.create_topic(&topic.name, topic.partitions, 1))?;
                Ok(cluster)
            });
            if report.send(cluster.as_ref().map(MockCluster::bootstrap_servers).map_err(Clone::clone)).is_ok()
            {
                dropped.recv().ok();
            }
        });
        let brokers = started
            .recv()
            .map_err(|_| Error::new(ErrorKind::Other, "the embedded cluster did not start"))??;
        Ok(Self { settings: Settings::new(brokers), _alive: alive })
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }
}
