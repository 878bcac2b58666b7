//! A virtual host's queues, exchanges and bindings, and where a message goes among them.

use std::collections::{BTreeMap, BTreeSet};

use restante_core::Letter;
use restante_formats::dialect::REPUBLISHED;
use serde::Deserialize;
use serde_json::Value;

#[derive(Default)]
pub(super) struct Topology {
    pub(super) queues: BTreeMap<String, Queue>,
    exchanges: BTreeMap<String, Exchange>,
    /// By their source.
    bindings: BTreeMap<String, Vec<Binding>>,
}

#[derive(Deserialize)]
pub(super) struct Queue {
    pub(super) name: String,
    #[serde(default)]
    pub(super) r#type: String,
    #[serde(default)]
    pub(super) exclusive: bool,
    #[serde(default)]
    arguments: Value,
    #[serde(default)]
    effective_policy_definition: Value,
}

#[derive(Deserialize)]
pub(super) struct Exchange {
    name: String,
    r#type: String,
    #[serde(default)]
    arguments: Value,
}

#[derive(Deserialize)]
pub(super) struct Binding {
    source: String,
    destination: String,
    destination_type: String,
    routing_key: String,
}

impl Queue {
    pub(super) fn setting(&self, name: &str) -> &Value {
        self.arguments.get(format!("x-{name}")).unwrap_or(&self.effective_policy_definition[name])
    }

    /// Whether it drops a message that has been delivered too often.
    pub(super) fn limits_deliveries(&self) -> bool {
        self.r#type == "quorum" && self.setting("delivery-limit").as_i64() != Some(-1)
    }
}

impl Topology {
    pub(super) fn new(queues: Vec<Queue>, exchanges: Vec<Exchange>, all_bindings: Vec<Binding>) -> Self {
        let mut bindings = BTreeMap::<_, Vec<_>>::new();
        all_bindings
            .into_iter()
            .for_each(|binding| bindings.entry(binding.source.clone()).or_default().push(binding));
        Self {
            queues: queues.into_iter().map(|queue| (queue.name.clone(), queue)).collect(),
            exchanges: exchanges.into_iter().map(|exchange| (exchange.name.clone(), exchange)).collect(),
            bindings,
        }
    }

    /// The queues that a message may reach. With no key, any message.
    fn reached(&self, exchange: &str, key: Option<&str>) -> BTreeSet<&str> {
        let (mut queues, mut passed, mut left) = (BTreeSet::new(), BTreeSet::new(), vec![exchange]);
        if exchange.is_empty() {
            return key
                .and_then(|key| self.queues.get(key))
                .map(|queue| queue.name.as_str())
                .into_iter()
                .collect();
        }
        while let Some(name) = left.pop() {
            let fits =
                |binding: &&Binding| match (self.exchanges.get(name).map(|one| one.r#type.as_str()), key) {
                    (Some("direct"), Some(key)) => binding.routing_key == key,
                    (Some("topic"), Some(key)) => matches(&binding.routing_key, key),
                    _ => true,
                };
            for binding in
                self.bindings.get(name).filter(|_| passed.insert(name)).into_iter().flatten().filter(fits)
            {
                if binding.destination_type == "queue" {
                    _ = queues.insert(binding.destination.as_str())
                } else {
                    left.push(&binding.destination)
                }
            }
        }
        queues
    }

    /// Where the queue's dead letters may go. Nothing if it drops them.
    pub(super) fn dead_letters_of(&self, queue: &Queue) -> Option<BTreeSet<&str>> {
        let mut reached = self.reached(
            queue.setting("dead-letter-exchange").as_str()?,
            queue.setting("dead-letter-routing-key").as_str(),
        );
        reached.remove(queue.name.as_str());
        Some(reached)
    }

    /// The queues in which this one's dead letters wait to come back, each with its time to live in milliseconds.
    pub(super) fn retry_queues(&self, name: &str) -> Vec<(&str, Option<i64>)> {
        let first = self.queues.get(name).and_then(|queue| self.dead_letters_of(queue)).unwrap_or_default();
        let is_near = |queue: &&Queue| first.contains(queue.name.as_str()) || queue.name.starts_with(name);
        let leads_back = |queue: &&Queue| {
            self.dead_letters_of(queue).is_some_and(|next| next.is_empty() || next.contains(name))
        };
        let waits =
            self.queues.values().filter(is_near).filter(|queue| queue.name != name).filter(leads_back);
        waits.map(|queue| (queue.name.as_str(), queue.setting("message-ttl").as_i64())).collect()
    }

    pub(super) fn is_bound_by(&self, queue: &str, prefix: &str) -> bool {
        let named =
            self.bindings.iter().filter(|(source, _)| !source.is_empty()).flat_map(|(_, bindings)| bindings);
        named
            .into_iter()
            .any(|binding| binding.destination == queue && binding.routing_key.starts_with(prefix))
    }

    /// Adds what only the bindings tell: the queue of a letter that names just its exchange, or that no queue took it.
    pub(super) fn complete(&self, letter: &mut Letter) {
        let (Some(origin), Some(found)) = (&mut letter.queue, &letter.found_at) else { return };
        let key = letter.record.key.as_deref().and_then(|key| str::from_utf8(key).ok());
        let Some(exchange) = origin.exchange.as_deref().filter(|_| origin.name.is_none() || origin.inferred)
        else {
            return;
        };
        let (reached, guess) = (self.reached(exchange, key), origin.name.as_deref());
        if origin.reason.as_deref() == Some(REPUBLISHED) {
            let only = reached.first().filter(|_| reached.len() == 1);
            if let Some(name) = guess.and_then(|guess| reached.get(guess)).or(only) {
                if letter.consumer == found.topic || guess == Some(&letter.consumer) {
                    letter.consumer = (*name).into();
                }
                (origin.name, origin.inferred) = (Some((*name).into()), false);
            }
        } else if found.dialect.is_none() && reached.is_empty() {
            let alternate =
                self.exchanges.get(exchange).and_then(|one| one.arguments["alternate-exchange"].as_str());
            if alternate.is_some_and(|alternate| self.reached(alternate, key).contains(found.topic.as_str()))
            {
                (origin.name, origin.inferred, origin.reason) = (None, false, Some("unroutable".into()));
                (letter.consumer, letter.failure.message) =
                    (found.topic.clone(), "no queue is bound to its routing key".into());
            }
        }
    }
}

/// In a topic exchange, `*` stands for one word and `#` for any number.
fn matches(pattern: &str, key: &str) -> bool {
    let words = Vec::from_iter(key.split('.').filter(|_| !key.is_empty()));
    let mut ends = BTreeSet::from([0]);
    for part in pattern.split('.').filter(|_| !pattern.is_empty()) {
        ends = match (part, ends.first()) {
            ("#", Some(first)) => (*first..=words.len()).collect(),
            _ => ends
                .iter()
                .filter(|at| words.get(**at).is_some_and(|word| part == "*" || part == *word))
                .map(|at| at + 1)
                .collect(),
        };
    }
    ends.contains(&words.len())
}
