//! A `[pipeline.NAME]` table, which the flags of `run` fill too. `docs/pipelines.md` describes each key.

use std::collections::BTreeMap;
use std::fmt;
use std::mem::discriminant;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::{PathBuf, absolute};
use std::str::FromStr;
use std::time::Duration;

use bytesize::ByteSize;
use jiff::{Span, SpanRelativeTo};
use restante_adapters::{Endpoint, Statuses};
use restante_formats::Selector;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::program::find_program;
use crate::{Encoding, Format, Place, Queue, Sink, Source};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Settings {
    /// Only in a `[[pipeline]]` table.
    pub name: Option<String>,
    #[serde(deserialize_with = "one_or_many")]
    pub source: Vec<Source>,
    pub encoding: Encoding,
    /// What the first line of each record matches.
    pub multiline: Option<String>,
    pub max_record: Option<ByteSize>,
    pub checkpoints: Option<PathBuf>,
    pub cluster: Option<String>,
    pub mqtt: crate::subscription::MqttSettings,
    pub listen_token: Option<String>,
    pub tls: Option<restante_http::tls::Files>,

    #[serde(deserialize_with = "one_format")]
    pub parse: Option<Format>,
    /// Files of grok patterns, or folders of those.
    #[serde(deserialize_with = "one_or_many")]
    pub patterns: Vec<PathBuf>,
    pub separator: Option<Separator>,
    pub columns: Vec<String>,
    pub schema: Option<PathBuf>,
    pub jq: Option<String>,
    pub labels: BTreeMap<String, Selector>,

    pub to: Sink,
    pub telemetry: Option<crate::telemetry::Settings>,
    /// From Kafka to Kafka, in transactions.
    pub exactly_once: bool,
    pub batch: Option<NonZeroUsize>,
    pub array: bool,
    pub concurrency: Option<NonZeroUsize>,
    pub order: Option<Order>,
    pub timeout: Option<Wait>,
    pub headers: BTreeMap<String, String>,
    pub status: Statuses,
    pub retry: Retry,
    pub max_outage: Option<Wait>,

    #[serde(deserialize_with = "one_or_many")]
    pub letters: Vec<Place>,
    pub letters_token: Option<String>,
    pub version: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Retry {
    pub retries: Option<u32>,
    pub delay: Option<Wait>,
    pub factor: Option<f64>,
    pub cap: Option<Wait>,
}

/// Which records wait for each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Order {
    Source,
    Key,
    None,
}

/// A length of time, written as `500ms` or `15m`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Wait(pub Duration);

/// What stands between the fields of CSV.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Separator(pub(crate) char);

impl Settings {
    /// The parser, also where another setting implies one.
    pub(crate) fn format(&self) -> Option<Format> {
        let needs_json =
            self.schema.is_some() || self.jq.is_some() || self.array || matches!(self.to, Sink::Bulk(_));
        let text = self.multiline.is_some().then_some(Format::Text);
        self.parse.clone().or(text).or(needs_json.then_some(Format::Json))
    }

    pub(crate) fn max_record(&self) -> u64 {
        self.max_record.map_or(1 << 20, |size| size.as_u64())
    }

    /// Whether the sink gets an MQTT message in its envelope. Stages that make JSON are meant for the sink as it is.
    pub(crate) fn wraps(&self) -> bool {
        self.to != Sink::Telemetry && self.mqtt.envelope.unwrap_or_else(|| self.format().is_none())
    }

    pub(crate) fn subscriptions(&self) -> impl Iterator<Item = &crate::subscription::Subscription> {
        self.source.iter().filter_map(|source| if let Source::Mqtt(one) = source { Some(one) } else { None })
    }

    /// The address at which it takes HTTP requests.
    pub fn listens(&self) -> Option<SocketAddr> {
        if let Some(Source::Listen(address)) = self.source.first() { Some(*address) } else { None }
    }

    pub(crate) fn batch_size(&self) -> usize {
        let usual = match self.to {
            Sink::Http(_) | Sink::Exec(_) if !self.array => 1,
            Sink::Http(_) | Sink::Exec(_) | Sink::Bulk(_) | Sink::Telemetry => 500,
            Sink::Queue(_) => 1000,
            Sink::Stdout | Sink::File(_) | Sink::Kafka(_) => 4096,
        };
        self.batch.map_or(usual, NonZeroUsize::get)
    }

    /// Whether the sink tells records apart by line breaks.
    pub(crate) fn takes_lines(&self) -> bool {
        match self.to {
            Sink::Http(_) | Sink::Exec(_) => self.batch_size() > 1,
            Sink::Stdout | Sink::File(_) | Sink::Bulk(_) => true,
            Sink::Kafka(_) | Sink::Queue(_) | Sink::Telemetry => false,
        }
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.timeout.map_or(Duration::from_secs(30), |timeout| timeout.0)
    }

    pub(crate) fn order(&self, has_keys: bool) -> restante_core::Order {
        let concurrency = self.concurrency.map_or(16, NonZeroUsize::get);
        match (self.order, self.concurrency) {
            (Some(Order::Source), _) | (None, None) => restante_core::Order::Partition,
            (Some(Order::Key), _) => restante_core::Order::Key { concurrency },
            (None, _) if has_keys => restante_core::Order::Key { concurrency },
            (Some(Order::None) | None, _) => restante_core::Order::None { concurrency },
        }
    }

    pub(crate) fn endpoint(&self, url: &str) -> Result<Endpoint, String> {
        Endpoint::new(url, &self.headers, self.status.clone(), self.timeout())
    }

    pub fn places(&self) -> &[Place] {
        if self.letters.is_empty() { &[Place::Ledger] } else { &self.letters }
    }

    /// The topic that telemetry's outbox is relayed to.
    pub(crate) fn events(&self) -> Option<&str> {
        self.telemetry.as_ref().filter(|_| self.to == Sink::Telemetry)?.events()
    }

    /// The letters of telemetry from Kafka, and those of an exactly-once pipeline, go to each topic's dead-letter topic, unless places are named.
    pub(crate) fn with_usual_places(mut self) -> Self {
        let from_kafka = matches!(self.source.first(), Some(Source::Kafka(_)));
        if self.to == Sink::Telemetry && from_kafka && self.letters.is_empty() {
            self.letters = vec![Place::Kafka("{topic}.DLT".into()), Place::Ledger];
        }
        if self.exactly_once && self.letters.is_empty() {
            self.letters = vec![Place::Kafka("{topic}.DLT".into())];
        }
        self
    }

    /// Whether the ledger gets a copy of each letter, so that a device's can be found with no collector running.
    pub fn copies_letters(&self) -> bool {
        self.to == Sink::Telemetry && matches!(self.letters.first(), Some(Place::Kafka(_)))
    }

    pub(crate) fn uses_kafka(&self) -> bool {
        matches!(self.source.first(), Some(Source::Kafka(_)))
            || matches!(self.to, Sink::Kafka(_))
            || self.events().is_some()
            || self.letters.iter().any(|place| matches!(place, Place::Kafka(_)))
    }

    pub(crate) fn source_queue(&self) -> Option<&Queue> {
        if let Some(Source::Queue(queue)) = self.source.first() { Some(queue) } else { None }
    }

    /// Those of its sink and its places.
    pub(crate) fn written_queues(&self) -> impl Iterator<Item = &Queue> {
        let places = self
            .letters
            .iter()
            .filter_map(|place| if let Place::Queue(queue) = place { Some(queue) } else { None });
        places.chain(if let Sink::Queue(queue) = &self.to { Some(queue) } else { None })
    }

    /// Refuses what contradicts itself, or would have no effect.
    pub(crate) fn check(&self) -> Result<(), String> {
        let reads = |topic: &String| self.source.contains(&Source::Kafka(topic.clone()));
        let from_kafka = matches!(self.source.first(), Some(Source::Kafka(_)));
        let from_mqtt = self.subscriptions().next().is_some();
        let from_queue = self.source_queue().is_some();
        let is_csv = self.format() == Some(Format::Csv);
        let is_spool = |place: &Place| matches!(place, Place::Spool(_));
        let mistakes = [
            (
                self.source
                    .windows(2)
                    .any(|pair| pair[0] == Source::Stdin || discriminant(&pair[0]) != discriminant(&pair[1])),
                "a pipeline reads files, or Kafka, or MQTT, or standard input, or listens",
            ),
            (
                matches!(&self.to, Sink::Kafka(topic) if reads(topic))
                    || self.events().is_some_and(|topic| reads(&topic.into())),
                "the pipeline would read the topic that it writes",
            ),
            (
                self.letters.iter().any(|place| matches!(place, Place::Kafka(topic) if reads(topic))),
                "the pipeline would read its own letters",
            ),
            (
                matches!(&self.to, Sink::File(path) if self.letters.contains(&Place::File(path.clone()))),
                "records and letters cannot share a file",
            ),
            (
                self.letters.first().is_some_and(is_spool) || self.letters.iter().rev().skip(1).any(is_spool),
                "a spool comes last, after the place that it drains to",
            ),
            (self.listens().is_some() && self.source.len() > 1, "a pipeline listens at one address"),
            (
                self.tls.is_some() && self.listens().is_none() && !self.source.is_empty(),
                "tls is for a pipeline that listens",
            ),
            (
                !self.patterns.is_empty() && !matches!(self.parse, Some(Format::Grok(_))),
                "patterns are for grok",
            ),
            (from_queue && self.source.len() > 1, "a pipeline reads one queue or stream"),
            (
                self.written_queues().any(|queue| Some(queue) == self.source_queue()),
                "the pipeline would read the queue that it writes",
            ),
            ((from_kafka || from_mqtt || from_queue) && self.multiline.is_some(), "multiline is for files"),
            ((from_kafka || from_queue) && self.max_record.is_some(), "max_record is for files and MQTT"),
            (
                (from_kafka || from_mqtt || from_queue) && is_csv && self.columns.is_empty(),
                "a topic has no header line, so csv needs its columns",
            ),
            (
                !is_csv && (self.separator.is_some() || !self.columns.is_empty()),
                "separator and columns are for csv",
            ),
            (
                self.to == Sink::Telemetry && self.format().is_some(),
                "telemetry reads reports by its models, so it takes no parse, schema or jq",
            ),
            (
                matches!(self.parse, Some(Format::Encoded(_)))
                    && (!self.encoding.is_utf8()
                        || self
                            .source
                            .iter()
                            .any(|one| matches!(one, Source::Stdin | Source::Files(_) | Source::Listen(_)))),
                "avro, protobuf and json-schema are for messages as they are, not for files or an encoding",
            ),
            (self.array && !matches!(self.to, Sink::Http(_)), "array is for an HTTP sink"),
            (
                !self.headers.is_empty() && !matches!(self.to, Sink::Http(_) | Sink::Bulk(_)),
                "headers are for an HTTP sink",
            ),
            (
                self.order == Some(Order::Source) && self.concurrency.is_some(),
                "concurrency needs the order key or none",
            ),
            (
                self.exactly_once && !(from_kafka && matches!(self.to, Sink::Kafka(_))),
                "exactly_once is for a pipeline from Kafka to Kafka",
            ),
            (
                self.exactly_once && !matches!(self.letters[..], [Place::Kafka(_)]),
                "with exactly_once, letters go to one Kafka topic and nowhere else, since no other place can be part of the transaction",
            ),
            (self.timeout().is_zero(), "the timeout must be longer than zero"),
        ];
        if let Some((_, mistake)) = mistakes.into_iter().find(|(is_made, _)| *is_made) {
            return Err(mistake.into());
        }
        match &self.to {
            Sink::Http(url) | Sink::Bulk(url) => self.endpoint(url).map(drop),
            Sink::Exec(words) => words.iter().take(1).try_for_each(|program| find_program(program)),
            _ => Ok(()),
        }
    }

    /// The name of a pipeline that was given none. Checkpoints are kept under it, so this must not change.
    pub fn default_name(&self) -> String {
        let path = |path: &PathBuf| absolute(path).unwrap_or_else(|_| path.clone()).display().to_string();
        let sink = match &self.to {
            Sink::Stdout => "-".into(),
            Sink::File(file) => path(file),
            Sink::Kafka(topic) => format!("kafka:{topic}"),
            Sink::Queue(queue) => queue.to_string(),
            Sink::Http(url) | Sink::Bulk(url) => url.clone(),
            Sink::Exec(words) => format!("exec:{}", words.join("\0")),
            Sink::Telemetry => "telemetry".into(),
        };
        let format = self.format().map_or_else(|| "raw".into(), |format| format.to_string());
        let parts = serde_json::json!([
            format,
            self.encoding.name(),
            self.multiline,
            self.separator.map(|separator| separator.0),
            self.columns,
            self.schema.as_ref().map(path),
            self.jq,
            sink
        ]);
        // An MQTT session keeps its subscriptions, so other filters must not share it.
        let filters: String = self.subscriptions().map(|one| format!("\0{}", one.filter)).collect();
        let patterns = String::from_iter(self.patterns.iter().map(|file| format!("\0{}", path(file))));
        let hash = blake3::hash(format!("{parts}{filters}{patterns}").as_bytes()).to_hex();
        format!("{}-{}", format.split(':').next().unwrap_or_default(), &hash[..12])
    }
}

impl Retry {
    pub(crate) fn policy(self) -> restante_core::Retry {
        let delay = self.delay.map_or(Duration::from_secs(1), |delay| delay.0);
        let retry = restante_core::Retry::exponential(self.retries.unwrap_or(3), delay);
        let cap = self.cap.map_or(delay.max(Duration::from_secs(10)), |cap| cap.0);
        retry.factor(self.factor.unwrap_or(2.0)).cap(cap)
    }
}

impl FromStr for Wait {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let signed =
            text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
        let wait = signed.ok().and_then(|signed| signed.try_into().ok()).map(Self);
        wait.ok_or_else(|| format!("`{text}` is not a length of time such as 500ms, 30s or 15m"))
    }
}

impl FromStr for Separator {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match (text, text.parse()) {
            ("tab" | r"\t", _) => Ok(Self('\t')),
            (_, Ok(separator)) if !matches!(separator, '"' | '\r' | '\n') => Ok(Self(separator)),
            _ => Err("a separator is one character, or `tab`".into()),
        }
    }
}

/// The configured pipelines by name: `[pipeline.NAME]` tables, or `[[pipeline]]` tables that each have a `name`.
#[derive(Clone, Debug, Default)]
pub struct Tables(pub BTreeMap<String, Settings>);

impl<'de> Deserialize<'de> for Tables {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl Tables {
    fn with<E: Error>(mut self, name: Option<String>, mut settings: Settings) -> Result<Self, E> {
        let name =
            name.xor(settings.name.take()).ok_or_else(|| E::custom("a pipeline needs exactly one name"))?;
        if settings.source.is_empty() || settings.source.contains(&Source::Stdin) {
            return Err(E::custom(format_args!("the pipeline {name} needs files or topics as its source")));
        }
        if settings.telemetry.is_some()
            && std::mem::replace(&mut settings.to, Sink::Telemetry) != Sink::Stdout
        {
            let advice = "so it takes no `to`; telemetry.events names the topic for its events";
            return Err(E::custom(format_args!("the pipeline {name} stores telemetry, {advice}")));
        }
        match self.0.insert(name.clone(), settings) {
            Some(_) => Err(E::custom(format_args!("two pipelines are named {name}"))),
            None => Ok(self),
        }
    }
}

impl<'de> Visitor<'de> for Tables {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[pipeline.NAME] tables")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self, A::Error> {
        let named = BTreeMap::deserialize(MapAccessDeserializer::new(map))?;
        named.into_iter().try_fold(self, |tables, (name, settings)| tables.with(Some(name), settings))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, seq: A) -> Result<Self, A::Error> {
        let listed = Vec::deserialize(SeqAccessDeserializer::new(seq))?;
        listed.into_iter().try_fold(self, |tables, settings| tables.with(None, settings))
    }
}

fn one_or_many<'de, D, T>(deserializer: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr<Err: fmt::Display>,
{
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a string, or an array of strings")]
    enum Texts {
        One(String),
        Many(Vec<String>),
    }
    let texts = match Texts::deserialize(deserializer)? {
        Texts::One(text) => vec![text],
        Texts::Many(texts) => texts,
    };
    texts.iter().map(|text| text.parse().map_err(Error::custom)).collect()
}

fn one_format<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Format>, D::Error> {
    Format::of_all(one_or_many(deserializer)?).map_err(Error::custom)
}

/// The configuration is read as the command line is.
macro_rules! from_string {
    ($($parsed:ty),*) => {$(
        impl TryFrom<String> for $parsed {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }
    )*};
}
from_string!(Encoding, Place, Separator, Sink, Source, Wait);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_default_name_stays_and_follows_only_stages_and_sink() {
        let mut settings = Settings { parse: Some(Format::Json), ..Settings::default() };
        assert_eq!(settings.default_name(), "json-4f77e1a98e0c");
        (settings.source, settings.concurrency) = (vec![Source::Stdin], NonZeroUsize::new(4));
        assert_eq!(settings.default_name(), "json-4f77e1a98e0c");
        settings.to = Sink::Kafka("logs".into());
        assert_ne!(settings.default_name(), "json-4f77e1a98e0c");
    }
}
