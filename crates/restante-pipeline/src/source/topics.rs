//! Kafka topics, read by a group that has the pipeline's name.

use anyhow::{Context, Result};
use restante_core::source::Source;
use restante_kafka::Consumer;
use restante_rdkafka::{Cluster, Isolation, Reader, Settings, Topic};

use crate::Extent;
use crate::kafka::existing;

pub(crate) async fn connect(
    kafka: Settings,
    group: String,
    topics: Vec<String>,
    extent: Extent,
) -> Result<impl Source> {
    let mut consumer = Consumer::new(&kafka.brokers, &group);
    consumer =
        kafka.properties.iter().fold(consumer, |consumer, (name, value)| consumer.property(name, value));
    consumer = topics.iter().fold(consumer, Consumer::topic);
    if !extent.follow {
        consumer = consumer.until_end();
    }
    if !extent.follow || extent.from_start {
        tokio::task::spawn_blocking(move || prepare(&kafka, &group, &topics, extent)).await??;
    }
    Ok(consumer.into_source().await?)
}

fn prepare(kafka: &Settings, group: &str, names: &[String], extent: Extent) -> Result<()> {
    let cluster = Cluster::connect(kafka)?;
    let topics = existing(cluster.topics()?, names)?;
    if extent.from_start {
        let starts = cluster.starts(topics.iter().flat_map(Topic::each_partition))?;
        let rewound = Reader::new(kafka, group, Isolation::Uncommitted)?.commit(&starts, true);
        rewound.with_context(|| format!("cannot rewind the group {group}; is it running elsewhere?"))?;
    }
    Ok(())
}
