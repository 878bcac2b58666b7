//! A consumer group, as a source for the runner.

use std::convert::Infallible;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{future, thread};

use restante_core::source::{Feed, Source};
use restante_core::{BoxError, Trouble};
use restante_rdkafka::{Cluster, Member, Settings, Topic};
use tokio::sync::oneshot;

use crate::naming::Naming;
use crate::poller::{Membership, Poller};
use crate::receipts::Receipts;
use crate::subscription::Subscription;
use crate::transactions::Transactions;
use crate::{Error, blocking};

/// How often patterns are matched again, unless `topic.metadata.refresh.interval.ms` says otherwise.
const REFRESH: Duration = Duration::from_secs(30);

pub(crate) struct Group {
    member: Member,
    membership: Membership,
    subscription: Subscription,
    topics: Vec<String>,
    /// Kept only to match patterns.
    cluster: Option<Cluster>,
}

/// How a member is to work.
pub(crate) struct Joining {
    pub(crate) settings: Settings,
    pub(crate) group: String,
    pub(crate) subscription: Subscription,
    pub(crate) drain_timeout: Duration,
    pub(crate) until_end: bool,
    pub(crate) receipts: Option<String>,
    /// With the names of the dead-letter topics, which are then written in its transactions.
    pub(crate) exactly_once: Option<Naming>,
}

impl Joining {
    /// Fails if the cluster cannot be reached.
    pub(crate) async fn connect(self) -> Result<Group, Error> {
        let Self { settings, group, subscription, drain_timeout, until_end, receipts, exactly_once } = self;
        blocking(move || {
            let member = Member::new(&settings, &group)?;
            let cluster = Cluster::connect(&settings)?;
            let existing = cluster.topics()?;
            let topics = subscription.among(existing.iter().map(|topic| topic.name.clone()));
            let read = existing.iter().filter(|topic| topics.contains(&topic.name));
            let ends = until_end.then(|| cluster.ends(read.flat_map(Topic::each_partition))).transpose()?;
            let transactions =
                exactly_once.map(|naming| Transactions::begin(&settings, &group, naming)).transpose()?;
            let receipts = Receipts::new(&settings, receipts, &group);
            let membership = Membership {
                settings,
                cluster: cluster.id().into(),
                group,
                drain_timeout,
                ends,
                receipts,
                transactions,
            };
            let cluster = subscription.has_patterns().then_some(cluster);
            Ok(Group { member, membership, subscription, topics, cluster })
        })
        .await
    }
}

impl Source for Group {
    async fn run(self, feed: Feed) -> Result<(), BoxError> {
        let Self { member, membership, subscription, topics, cluster } = self;
        let (subscribe, subscriptions) = mpsc::channel();
        let (report, ended) = oneshot::channel();
        let poller = Poller::new(member, membership, feed.clone(), subscriptions);
        // A thread of its own polls in time even when handlers block every thread of the runtime.
        thread::Builder::new().name("restante-poller".into()).spawn(move || report.send(poller.run()))?;
        tokio::select! {
            ended = ended => Ok(ended.map_err(|_| "the thread that polls Kafka panicked")??),
            never = follow_topics(&feed, &subscription, topics, cluster, subscribe) => match never {},
        }
    }
}

/// Tells the poller its topics, at first and whenever they change.
async fn follow_topics(
    feed: &Feed,
    subscription: &Subscription,
    mut topics: Vec<String>,
    cluster: Option<Cluster>,
    subscribe: mpsc::Sender<Vec<String>>,
) -> Infallible {
    let _ = subscribe.send(topics.clone());
    let Some(cluster) = cluster.map(Arc::new) else { return future::pending().await };
    let alarm = feed.health().alarm(Trouble::Source, "topics");
    let interval = cluster.settings().properties.get("topic.metadata.refresh.interval.ms");
    let interval = interval.and_then(|millis| millis.parse().ok()).filter(|millis| *millis > 0);
    loop {
        if topics.is_empty() {
            alarm.raise("no topic matches the pattern")
        } else {
            alarm.clear()
        }
        tokio::time::sleep(interval.map_or(REFRESH, Duration::from_millis)).await;
        let cluster = Arc::clone(&cluster);
        // The poller reports a broker that is away.
        let Ok(existing) = blocking(move || cluster.topics()).await else { continue };
        let matching = subscription.among(existing.into_iter().map(|topic| topic.name));
        if matching != topics {
            topics = matching;
            let _ = subscribe.send(topics.clone());
        }
    }
}
