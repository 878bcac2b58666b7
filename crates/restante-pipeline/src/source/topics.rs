//! Kafka topics, read by a group that has the pipeline's name.

use anyhow::{Context, Result};
use restante_core::source::Source;
use restante_kafka::Consumer;
use restante_rdkafka::{Cluster, Isolation, Reader, Settings, Topic};

use crate::kafka::existing;
use crate::setup::Setup;
use crate::{Extent, Place};

pub(crate) async fn connect(
    pipeline: &Setup<'_>,
    topics: Vec<String>,
    extent: Extent,
    receipts: &str,
) -> Result<impl Source + use<>> {
    let (kafka, group) = (pipeline.kafka()?, pipeline.name.to_owned());
    let mut consumer = Consumer::new(&kafka.brokers, &group).receipts(Some(receipts));
    if let (true, [Place::Kafka(template)]) = (pipeline.settings.exactly_once, pipeline.settings.places()) {
        consumer = consumer.exactly_once().dead_letter_topic(template);
    }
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
