use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use futures_executor::block_on;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use crate::client::{Connected, connect};
use crate::raw::admin;
use crate::raw::event::Queue;
use crate::settings::UNJOINED;
use crate::{Error, ErrorKind, Members, Offsets, Partition, Result, Settings};

/// Short enough that an unreachable broker is reported within 10 s.
const TIMEOUT: Duration = Duration::from_secs(6);

/// A connection for questions about a cluster: its topics, offsets and groups.
pub struct Cluster {
    settings: Settings,
    client: Connected<BaseConsumer>,
    /// Asks for groups' offsets; made on first use.
    group_client: Mutex<Option<Connected<BaseConsumer>>>,
    id: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topic {
    pub name: String,
    pub partitions: i32,
}

impl Topic {
    pub fn each_partition(&self) -> impl Iterator<Item = Partition> {
        (0..self.partitions).map(|partition| (self.name.clone(), partition))
    }
}

impl Cluster {
    pub fn connect(settings: &Settings) -> Result<Self> {
        let mut config =
            settings.client(&[], &[UNJOINED, &[("isolation.level", "read_uncommitted")]].concat());
        config.remove("group.id");
        let client = connect(settings, config, ClientConfig::create)?;
        let mut cluster =
            Self { settings: settings.clone(), client, group_client: Mutex::default(), id: String::new() };
        cluster.topics()?;
        cluster.id = cluster.client.client().fetch_cluster_id(TIMEOUT).ok_or_else(|| {
            Error::new(
                ErrorKind::Other,
                format!("Kafka at {} did not report its cluster id", settings.brokers),
            )
        })?;
        Ok(cluster)
    }

    /// Kafka's cluster id.
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Every topic that we may describe, by name.
    pub fn topics(&self) -> Result<Vec<Topic>> {
        let metadata = self.explain(self.client.fetch_metadata(None, TIMEOUT))?;
        let mut topics: Vec<_> = metadata
            .topics()
            .iter()
            .filter(|topic| !topic.partitions().is_empty())
            .map(|topic| Topic {
                name: topic.name().into(),
                partitions: topic.partitions().len().try_into().unwrap_or(i32::MAX),
            })
            .collect();
        topics.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(topics)
    }

    /// The ids that tell a recreated topic from its predecessor. Old brokers have none, and some services will not tell.
    pub fn topic_ids(&self, topics: &[&str]) -> Result<BTreeMap<String, String>> {
        if topics.is_empty() || self.is_embedded() {
            Ok(BTreeMap::new())
        } else {
            match admin::topic_ids(self.client.client(), topics) {
                Err(error) if error.kind == ErrorKind::Denied => Ok(BTreeMap::new()),
                ids => ids,
            }
        }
    }

    /// The first offset that each partition still holds.
    pub fn starts(&self, partitions: impl IntoIterator<Item = Partition>) -> Result<Offsets> {
        self.offsets(partitions, Offset::Beginning)
    }

    /// The offset that each partition's next record will get, at the least.
    pub fn ends(&self, partitions: impl IntoIterator<Item = Partition>) -> Result<Offsets> {
        self.offsets(partitions, Offset::End)
    }

    /// The offset of each partition's first record from this time on, for those that have one.
    pub fn since(&self, partitions: impl IntoIterator<Item = Partition>, millis: i64) -> Result<Offsets> {
        self.offsets(partitions, Offset::Offset(millis.max(0)))
    }

    /// While a broker is away or starting, librdkafka calls partitions unknown that are there. This makes such an
    /// error one that may pass, unless the cluster's own list lacks one of them.
    pub fn confirm<'a>(&self, error: Error, mut partitions: impl Iterator<Item = &'a Partition>) -> Error {
        if error.kind != ErrorKind::Missing {
            return error;
        }
        let topics = match self.topics() {
            Ok(topics) => topics,
            Err(unreachable) => return unreachable,
        };
        let exists = |(name, partition): &Partition| {
            topics.iter().any(|topic| topic.name == *name && *partition < topic.partitions)
        };
        if partitions.all(exists) { Error::new(ErrorKind::Other, error.to_string()) } else { error }
    }

    fn offsets(&self, partitions: impl IntoIterator<Item = Partition>, which: Offset) -> Result<Offsets> {
        let partitions = Vec::from_iter(partitions);
        self.ask_offsets(&partitions, which).map_err(|error| self.confirm(error, partitions.iter()))
    }

    fn ask_offsets(&self, partitions: &[Partition], which: Offset) -> Result<Offsets> {
        let asked = partition_list(partitions.iter().map(|partition| (partition.clone(), which)))?;
        if asked.count() == 0 {
            return Ok(Offsets::new());
        }
        let answer = self.explain(self.client.offsets_for_times(asked, TIMEOUT))?;
        let elements = answer.elements();
        let offsets = elements.iter().map(|element| {
            let (topic, partition) = (element.topic(), element.partition());
            element.error()?;
            match element.offset() {
                Offset::Offset(offset) => Ok(Some(((topic.to_owned(), partition), offset))),
                Offset::End if matches!(which, Offset::Offset(_)) => Ok(None),
                _ => {
                    Err(Error::new(ErrorKind::Other, format!("{topic} partition {partition} has no leader")))
                }
            }
        });
        offsets.filter_map(Result::transpose).collect()
    }

    /// The names of the groups of every protocol, active or not. It fails where the list could be partial, as while a
    /// broker restarts.
    pub fn groups(&self) -> Result<Vec<String>> {
        self.expect_controller()?;
        // Access rules do not refuse the list, but leave groups out of it. One that nobody has shows whether they could.
        if let Err(error) = self.topics_of("-restante-any-group")
            && error.kind == ErrorKind::Denied
        {
            return Err(Error::new(ErrorKind::Denied, "Kafka's access rules hide some groups"));
        }
        let coordinators = self.coordinators()?;
        // The older listing, because the newer one leaves out Streams and share groups. But only that one tells of errors.
        let list = self.explain(self.client.fetch_group_list(None, TIMEOUT))?;
        let listed = admin::consumer_groups(self.client.client())?;
        if self.coordinators()? != coordinators {
            return Err(Error::new(ErrorKind::Other, "Kafka is moving its groups"));
        }
        let names = list.groups().iter().map(|group| group.name().to_owned()).chain(listed);
        Ok(BTreeSet::from_iter(names).into_iter().collect())
    }

    /// The broker that keeps each share of the groups, if we may see that. One that is down is asked for no list.
    fn coordinators(&self) -> Result<Vec<i32>> {
        let metadata = self.explain(self.client.fetch_metadata(None, TIMEOUT))?;
        let topic = metadata.topics().iter().filter(|topic| topic.name() == "__consumer_offsets");
        let leaders =
            Vec::from_iter(topic.flat_map(|topic| topic.partitions()).map(|partition| partition.leader()));
        if leaders.iter().all(|leader| metadata.brokers().iter().any(|broker| broker.id() == *leader)) {
            Ok(leaders)
        } else {
            Err(Error::new(ErrorKind::Other, "some of Kafka's groups have no coordinator"))
        }
    }

    /// Nothing if it is no consumer group, or does not exist.
    pub fn members(&self, group: &str) -> Result<Option<Members>> {
        if self.is_embedded() {
            return Ok(None);
        }
        self.ask_coordinator(|client| admin::group_members(client.client(), group))
    }

    /// What `group` has committed on these partitions. A share group's offsets cannot be read, and are absent.
    pub fn committed(&self, group: &str, partitions: impl IntoIterator<Item = Partition>) -> Result<Offsets> {
        let asked = partition_list(partitions.into_iter().map(|partition| (partition, Offset::Invalid)))?;
        if asked.count() == 0 {
            return Ok(Offsets::new());
        }
        self.ask_coordinator(|client| admin::group_offsets(client.client(), group, Some(&asked)))
    }

    /// The topics on which `group` has committed, of those that we may describe.
    pub fn topics_of(&self, group: &str) -> Result<BTreeSet<String>> {
        let offsets = self.ask_coordinator(|client| admin::group_offsets(client.client(), group, None))?;
        Ok(offsets.into_keys().map(|(topic, _)| topic).collect())
    }

    fn ask_coordinator<T>(&self, ask: impl FnOnce(&BaseConsumer) -> Result<T>) -> Result<T> {
        // When a coordinator is starting or has moved, librdkafka 2.16 follows a null pointer unless the client has a
        // group of its own. This one is never joined.
        let own_group = [UNJOINED, &[("group.id", "restante")]].concat();
        let mut kept = self.group_client.lock().unwrap_or_else(PoisonError::into_inner);
        let client = kept.take().map_or_else(
            || connect(&self.settings, self.settings.client(&[], &own_group), ClientConfig::create),
            Ok,
        )?;
        // After an error the client is dropped, since it may remember the wrong coordinator, or still be asking.
        let answer = ask(&client)?;
        if let Some(events) = Queue::consumer(client.client()) {
            while events.poll(Duration::ZERO).is_some() {}
        }
        *kept = Some(client);
        Ok(answer)
    }

    /// A topic's configuration, with the defaults that apply to it.
    pub fn topic_config(&self, topic: &str) -> Result<BTreeMap<String, String>> {
        self.expect_controller()?;
        admin::topic_config(self.client.client(), topic)
    }

    /// Creates a topic with the broker's default replication, unless it exists.
    pub fn create_topic(&self, topic: &Topic, config: &[(&str, &str)]) -> Result<()> {
        let mut new = NewTopic::new(&topic.name, topic.partitions, TopicReplication::Fixed(-1));
        new.config = config.to_vec();
        let results = block_on(self.admin()?.create_topics([&new], &options()))?;
        first_refusal(results, RDKafkaErrorCode::TopicAlreadyExists)
    }

    /// Deletes a topic, if it exists.
    pub fn delete_topic(&self, topic: &str) -> Result<()> {
        let results = block_on(self.admin()?.delete_topics(&[topic], &options()))?;
        first_refusal(results, RDKafkaErrorCode::UnknownTopicOrPartition)
    }

    /// Deletes the records before these offsets, as retention would.
    pub fn delete_before(&self, offsets: &Offsets) -> Result<()> {
        block_on(self.admin()?.delete_records(&offset_list(offsets)?, &options()))?;
        Ok(())
    }

    /// librdkafka's in-process cluster has no controller, so admin requests would only time out.
    pub fn is_embedded(&self) -> bool {
        self.id.starts_with("mockCluster")
    }

    fn expect_controller(&self) -> Result<()> {
        if self.is_embedded() {
            return Err(Error::new(ErrorKind::Other, "the in-process cluster takes no admin requests"));
        }
        Ok(())
    }

    fn admin(&self) -> Result<Connected<AdminClient<DefaultClientContext>>> {
        self.expect_controller()?;
        connect(&self.settings, self.settings.client(&[], &[]), ClientConfig::create)
    }

    /// A request to a broker that cannot be reached only times out; the reason comes as an event.
    fn explain<T>(&self, result: Result<T, KafkaError>) -> Result<T> {
        let mut reason = None;
        if let Some(queue) = Queue::main(self.client.client()) {
            while let Some(event) = queue.poll(Duration::ZERO) {
                reason =
                    event.fault().filter(|fault| fault.code != RDKafkaErrorCode::AllBrokersDown).or(reason);
            }
        }
        let error = match result {
            Ok(answer) => return Ok(answer),
            Err(error) => Error::from(error),
        };
        if error.kind != ErrorKind::Other {
            return Err(error);
        }
        let advice = match reason.as_ref().map(|fault| fault.code) {
            Some(RDKafkaErrorCode::Authentication) if self.settings.property("sasl.username").is_none() => {
                "sasl.mechanism and its credentials"
            }
            Some(RDKafkaErrorCode::Authentication) => "sasl.mechanism, sasl.username and sasl.password",
            Some(RDKafkaErrorCode::SSL) => "ssl.ca.location, and that this listener speaks TLS",
            _ => "the address, that the broker is up, and security.protocol",
        };
        let reason = reason.map_or_else(|| error.to_string(), |fault| fault.text);
        let brokers = &self.settings.brokers;
        Err(Error::new(
            ErrorKind::Other,
            format!("cannot reach Kafka at {brokers}: {reason}. Check {advice}"),
        ))
    }
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(TIMEOUT)).operation_timeout(Some(TIMEOUT))
}

fn first_refusal(results: Vec<rdkafka::admin::TopicResult>, harmless: RDKafkaErrorCode) -> Result<()> {
    match results.into_iter().filter_map(Result::err).find(|(_, code)| *code != harmless) {
        Some((topic, code)) => Err(Error::coded(code, format!("{topic}: {code}"))),
        None => Ok(()),
    }
}

pub(crate) fn offset_list(offsets: &Offsets) -> Result<TopicPartitionList> {
    partition_list(offsets.iter().map(|(partition, offset)| (partition.clone(), Offset::Offset(*offset))))
}

fn partition_list(offsets: impl Iterator<Item = (Partition, Offset)>) -> Result<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for ((topic, partition), offset) in offsets {
        list.add_partition_offset(&topic, partition, offset)?;
    }
    Ok(list)
}
