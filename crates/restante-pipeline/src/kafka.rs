use anyhow::{Result, ensure};
use restante_rdkafka::Topic;

/// The topics of these names, each of which must be there.
pub(crate) fn existing(mut topics: Vec<Topic>, names: &[String]) -> Result<Vec<Topic>> {
    topics.retain(|topic| names.contains(&topic.name));
    for name in names {
        ensure!(topics.iter().any(|topic| topic.name == *name), "the topic {name} is missing or denied");
    }
    Ok(topics)
}
