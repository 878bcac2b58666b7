//! How sources, sinks and places for letters are written.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::str::FromStr;

use restante_core::BrokerKind;
use serde::Deserialize;

use crate::subscription::Subscription;

/// A queue of RabbitMQ, or a stream of Redis.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Queue {
    pub kind: BrokerKind,
    pub name: String,
}

impl Queue {
    fn new(scheme: &str, name: &str) -> Result<Self, String> {
        let kind = BrokerKind::of_scheme(scheme).filter(|_| !name.is_empty() && !name.starts_with("//"));
        kind.map(|kind| Self { kind, name: name.into() })
            .ok_or_else(|| format!("that is written {scheme}:NAME; --{scheme} URL says where the server is"))
    }
}

impl std::fmt::Display for Queue {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.kind.scheme(), self.name)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Source {
    Stdin,
    /// A path or a glob.
    Files(String),
    Kafka(String),
    Queue(Queue),
    Mqtt(Subscription),
    /// HTTP requests.
    Listen(SocketAddr),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Sink {
    #[default]
    Stdout,
    File(PathBuf),
    Kafka(String),
    Queue(Queue),
    Http(String),
    Bulk(String),
    /// The program and its arguments; never empty.
    Exec(Vec<String>),
    /// The store of the pipeline's `telemetry` table. No text names it.
    Telemetry,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Place {
    Ledger,
    Kafka(String),
    Queue(Queue),
    Inbox(String),
    Remote(String),
    File(PathBuf),
    Store(restante_adapters::Address),
    Spool(PathBuf),
}

/// A mistyped scheme must not become a file of that name. `./a:b` is a path.
fn scheme(text: &str) -> Option<(&str, &str)> {
    let is_word =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '+');
    text.split_once(':').filter(|(scheme, _)| is_word(scheme) && scheme.starts_with(char::is_alphabetic))
}

/// Nor must `HOST:PORT`.
fn is_path(text: &str) -> bool {
    !text.is_empty() && !text.split('/').next().is_some_and(|first| first.contains(':'))
}

fn topic(name: &str) -> Result<String, String> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    match !name.is_empty() && name.chars().all(allowed) {
        true => Ok(name.into()),
        false => Err("a topic is written kafka:TOPIC; --brokers says where Kafka is".into()),
    }
}

impl FromStr for Source {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match scheme(text) {
            None if text == "-" => Ok(Self::Stdin),
            None if !text.is_empty() => Ok(Self::Files(text.into())),
            Some(("kafka", name)) => topic(name).map(Self::Kafka),
            Some((scheme @ ("rabbitmq" | "redis"), name)) => Queue::new(scheme, name).map(Self::Queue),
            Some(("mqtt" | "mqtts", _)) => text.parse().map(Self::Mqtt),
            Some(("listen", address)) => {
                let address = address.replace("localhost", "127.0.0.1").parse();
                address.map(Self::Listen).map_err(|_| "that is written listen:IP:PORT, as listen:127.0.0.1:4318".into())
            }
            _ => Err("a source is a path or glob, -, kafka:TOPIC, rabbitmq:QUEUE, redis:STREAM, mqtt://HOST/FILTER or listen:IP:PORT; \
                      begin a path that has a colon with ./"
                .into()),
        }
    }
}

impl FromStr for Sink {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match scheme(text) {
            None if text == "-" => Ok(Self::Stdout),
            None if is_path(text) => Ok(Self::File(text.into())),
            Some(("kafka", name)) => topic(name).map(Self::Kafka),
            Some((scheme @ ("rabbitmq" | "redis"), name)) => Queue::new(scheme, name).map(Self::Queue),
            Some(("http" | "https", rest)) => {
                let path = rest.split('?').next().unwrap_or(rest).trim_end_matches('/');
                match path.strip_suffix("/_bulk") {
                    None => Ok(Self::Http(text.into())),
                    Some(index) if index.trim_start_matches('/').contains('/') => Ok(Self::Bulk(text.into())),
                    Some(_) => Err("a bulk URL names its index: https://HOST/INDEX/_bulk".into()),
                }
            }
            Some(("exec", command)) => {
                let words = shlex::split(command).filter(|words| !words.is_empty());
                words.map(Self::Exec).ok_or_else(|| "exec: needs a command, with its quotes closed".into())
            }
            _ => {
                Err("a sink is -, a path, kafka:TOPIC, rabbitmq:QUEUE, redis:STREAM, https://…, https://HOST/INDEX/_bulk or exec:COMMAND; \
                      begin a path that has a colon with ./"
                    .into())
            }
        }
    }
}

impl FromStr for Place {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match scheme(text) {
            None if text == "ledger" => Ok(Self::Ledger),
            None if is_path(text) && text != "-" => Ok(Self::File(text.into())),
            Some(("kafka", name)) => topic(name).map(Self::Kafka),
            Some((scheme @ ("rabbitmq" | "redis"), name)) => Queue::new(scheme, name).map(Self::Queue),
            Some(("http" | "https", _)) => Ok(Self::Remote(text.into())),
            Some(("inbox", name)) if !name.is_empty() => Ok(Self::Inbox(name.into())),
            Some(("s3" | "gs" | "az" | "folder", _)) => text.parse().map(Self::Store),
            Some(("spool", folder)) if !folder.is_empty() => Ok(Self::Spool(folder.into())),
            _ => Err(
                "a place for letters is ledger, kafka:TOPIC, rabbitmq:QUEUE, redis:STREAM, a Restante's URL, a path, s3://BUCKET/PREFIX, \
                      gs://…, az://…, inbox:NAME, folder:PATH or spool:FOLDER; begin a path that has a colon with ./"
                    .into(),
            ),
        }
    }
}
