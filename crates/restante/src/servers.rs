//! The configuration's part for RabbitMQ and Redis.

use restante_adapters::{Clusters, Server};

use crate::Usage;
use crate::cli::Common;

/// Nothing if neither is given.
pub(crate) fn of(
    rabbitmq: Option<&str>,
    redis: Option<&str>,
    queues: Vec<String>,
) -> Result<Option<Server>, String> {
    Ok(match (rabbitmq, redis) {
        (Some(url), None) => Some(Server::RabbitMq(url.parse()?, queues)),
        (None, Some(url)) => Some(Server::Redis(url.parse()?, queues)),
        (None, None) if queues.is_empty() => None,
        (None, None) => return Err("`queues` is for RabbitMQ and Redis".into()),
        (Some(_), Some(_)) => return Err("a cluster is one broker; give each a table of its own".into()),
    })
}

/// Flags stand in for all configured clusters, so that a trial on one broker empties no queue of another. A server with
/// a flag's address keeps its name and its queues.
pub(crate) fn apply_flags(common: &Common, has_brokers: bool, clusters: &mut Clusters) -> Result<(), Usage> {
    let [rabbitmq, redis] =
        [&common.rabbitmq, &common.redis].map(|url| url.as_deref().filter(|url| !url.is_empty()));
    if !has_brokers && rabbitmq.or(redis).is_none() {
        return Ok(());
    }
    let configured = std::mem::take(&mut clusters.others);
    clusters.kafka.retain(|_, _| has_brokers);
    for (rabbitmq, redis) in [(rabbitmq, None), (None, redis)] {
        let Some(given) = of(rabbitmq, redis, Vec::new()).map_err(Usage)? else { continue };
        let (name, queues) = match configured.iter().find(|(_, server)| server.id() == given.id()) {
            Some((name, Server::RabbitMq(_, queues) | Server::Redis(_, queues))) => {
                (name.clone(), queues.clone())
            }
            None => (given.kind().scheme().into(), Vec::new()),
        };
        clusters.others.extend(of(rabbitmq, redis, queues).map_err(Usage)?.map(|server| (name, server)));
    }
    Ok(())
}
