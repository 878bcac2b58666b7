//! The first place for letters: the dead-letter topics.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use restante_core::{Letter, LetterSink, Refusal, lock};
use restante_rdkafka::{self as broker, Cluster, Purpose, Sender, Settings, Topic};
use tokio::sync::{OnceCell, oneshot};
use tokio::time::{Instant, timeout};

use crate::naming::Naming;
use crate::{Error, ErrorKind, blocking, spring};

/// The sizes that diagnostics are cut to, one after the other, while the broker finds a letter too large.
pub(crate) const LIMITS: [usize; 4] = [32 << 10, 4 << 10, 512, 0];
/// What a new dead-letter topic takes beyond the size limit of its source.
const HEADROOM: u64 = 256 << 10;
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);
/// How long one batch may go on sending oversized letters singly. The chain's own limit would refuse all.
const SINGLES_TIMEOUT: Duration = Duration::from_secs(10);

/// Dead-letter topics, as a place for letters. A [`Consumer`](crate::Consumer) has its own; this is for a fallback on
/// another cluster, or for a runner whose source is not Kafka.
pub struct DeadLetterTopic {
    settings: Settings,
    naming: Naming,
    sender: Mutex<Arc<Sender>>,
    /// How many partitions each dead-letter topic has; 0 if we can neither see nor create it.
    partitions: Mutex<HashMap<String, Arc<OnceCell<i32>>>>,
}

/// Where one letter goes.
#[derive(Clone)]
struct Route {
    topic: String,
    partition: Option<i32>,
}

impl DeadLetterTopic {
    /// Connects in the background. In `template`, `{topic}` stands for a letter's origin topic, or else for its
    /// consumer. The properties are librdkafka's.
    pub fn new(
        brokers: impl Into<String>,
        template: &str,
        properties: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Self, Error> {
        let mut settings = Settings::new(brokers);
        settings.properties.extend(properties);
        Self::open(settings, Naming::new(template, "{group}")?)
    }

    pub(crate) fn open(settings: Settings, naming: Naming) -> Result<Self, Error> {
        let sender = Sender::new(&settings, Purpose::Letters).map_err(Error::kafka)?;
        Ok(Self { settings, naming, sender: Mutex::new(Arc::new(sender)), partitions: Mutex::default() })
    }

    /// An idempotent producer can fail for good; the consumer must not.
    fn sender(&self) -> Result<Arc<Sender>, Error> {
        let mut sender = lock(&self.sender);
        if let Some(fault) = sender.fault() {
            tracing::warn!("replacing the dead-letter producer: {fault}");
            *sender = Arc::new(Sender::new(&self.settings, Purpose::Letters).map_err(Error::kafka)?);
        }
        Ok(Arc::clone(&sender))
    }

    async fn route(&self, source: &str, partition: Option<i32>) -> Result<Route, Error> {
        let topic = self.naming.of(source);
        let known = Arc::clone(lock(&self.partitions).entry(topic.clone()).or_default());
        let look_up = || {
            let (settings, source, topic) = (self.settings.clone(), source.to_owned(), topic.clone());
            blocking(move || find_or_create(&settings, &source, topic))
        };
        let silence =
            |_| Error::new(ErrorKind::Other, format_args!("Kafka gave no answer about {topic} in time"));
        let count = *timeout(LOOKUP_TIMEOUT, known.get_or_try_init(look_up)).await.map_err(silence)??;
        Ok(Route { topic, partition: partition.filter(|partition| *partition < count) })
    }

    /// The broker refuses whole batches, so each letter gets a try of its own before anything is cut.
    async fn send_alone(sender: &Sender, route: &Route, letter: &Letter) -> Result<(), Error> {
        let mut result = Ok(());
        for limit in LIMITS {
            result = send(sender, route, letter, limit).await;
            if !is_too_large(&result) {
                break;
            }
        }
        result
    }
}

impl fmt::Debug for DeadLetterTopic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeadLetterTopic").field("naming", &self.naming).finish_non_exhaustive()
    }
}

impl LetterSink for DeadLetterTopic {
    fn name(&self) -> &str {
        "dead-letter topic"
    }

    async fn store(&self, letters: &[Letter]) -> Result<(), Refusal> {
        let sender = self.sender()?;
        let mut routes = HashMap::new();
        let mut sends = Vec::with_capacity(letters.len());
        for letter in letters {
            let origin = letter.kafka_origin();
            let topic = origin.and_then(|origin| origin.topic.as_deref()).unwrap_or(&letter.consumer);
            let from = (topic, origin.and_then(|origin| origin.partition));
            let route = match routes.get(&from) {
                Some(route) => Route::clone(route),
                None => self.route(from.0, from.1).await?,
            };
            routes.entry(from).or_insert_with(|| route.clone());
            sends.push((send(&sender, &route, letter, LIMITS[0]), route));
        }
        let deadline = Instant::now() + SINGLES_TIMEOUT;
        let (mut refused, mut reason) = (Vec::new(), None);
        for (index, (sent, route)) in sends.into_iter().enumerate() {
            let mut result = sent.await;
            if is_too_large(&result) && Instant::now() < deadline {
                result = Self::send_alone(&sender, &route, &letters[index]).await;
            }
            let Err(error) = result else { continue };
            if !matches!(error.kind(), ErrorKind::TooLarge | ErrorKind::Denied) {
                // The topic may have been deleted, or made anew with fewer partitions.
                lock(&self.partitions).remove(&route.topic);
            }
            refused.push(index);
            reason.get_or_insert(error);
        }
        reason.map_or(Ok(()), |reason| Err(Refusal::from(reason).only(refused)))
    }
}

fn is_too_large(result: &Result<(), Error>) -> bool {
    result.as_ref().is_err_and(|error| error.kind() == ErrorKind::TooLarge)
}

/// Queues the letter at once; the future only waits for the answer.
fn send(
    sender: &Sender,
    route: &Route,
    letter: &Letter,
    limit: usize,
) -> impl Future<Output = Result<(), Error>> + use<> {
    let (report, answer) = oneshot::channel();
    let record = spring::dead_letter(letter, limit);
    sender.send(&route.topic, route.partition, &record, move |delivery| drop(report.send(delivery)));
    let topic = route.topic.clone();
    async move { Error::check(&topic, answer.await.map_err(|_| Error::unanswered())?).map(drop) }
}

/// Returns its number of partitions. A new topic is made to fit `source`, if that exists.
pub(crate) fn find_or_create(settings: &Settings, source: &str, name: String) -> broker::Result<i32> {
    let cluster = Cluster::connect(settings)?;
    let topics = cluster.topics()?;
    let partitions =
        |name: &str| topics.iter().find(|topic| topic.name == name).map(|topic| topic.partitions);
    if let Some(count) = partitions(&name) {
        return Ok(count);
    }
    let config = partitions(source).and_then(|_| cluster.topic_config(source).ok());
    let source_limit = config.and_then(|config| config.get("max.message.bytes")?.parse().ok());
    let limit = source_limit.map(|limit: u64| (limit + HEADROOM).min(i32::MAX as u64).to_string());
    // Compaction, were it the broker's default, would keep one letter for each key.
    let mut config = vec![("cleanup.policy", "delete")];
    config.extend(limit.as_deref().map(|limit| ("max.message.bytes", limit)));
    let topic = Topic { name, partitions: partitions(source).unwrap_or(1) };
    match cluster.create_topic(&topic, &config) {
        Ok(()) => {
            tracing::info!("created the topic {}", topic.name);
            Ok(topic.partitions)
        }
        Err(error) => {
            // The broker may still create it on the first write.
            tracing::warn!("cannot create the topic {error}");
            Ok(0)
        }
    }
}
