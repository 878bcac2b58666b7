//! The flags that describe a pipeline. The comments here are their help.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use restante_formats::Selector;
use restante_pipeline::{
    ByteSize, Encoding, Format, Order, Place, Separator, Settings, Source, Verdict, Wait,
};
use strum::VariantNames;

use crate::Usage;

#[derive(Args)]
pub(crate) struct Run {
    /// A path or glob, - for standard input, kafka:TOPIC, rabbitmq:QUEUE, redis:STREAM, mqtt(s)://HOST/FILTER or listen:IP:PORT; with none, the configured pipelines run
    #[arg(value_name = "SOURCE")]
    pub(crate) sources: Vec<Source>,
    /// Names the checkpoints, the Kafka group, the MQTT session and the letters' consumer, or chooses a configured pipeline
    #[arg(long, value_name = "NAME")]
    pub(crate) name: Option<String>,
    /// A path, kafka:TOPIC, rabbitmq:QUEUE, redis:STREAM, an http(s) URL, a URL ending in /INDEX/_bulk, or exec:COMMAND [default: -]
    #[arg(long, value_name = "SINK")]
    pub(crate) to: Option<restante_pipeline::Sink>,
    /// Keep reading as the source grows, like tail -F
    #[arg(long, short)]
    pub(crate) follow: bool,
    /// Ignore the checkpoints, and read from the start
    #[arg(long)]
    pub(crate) from_start: bool,
    /// A record begins at each line that matches, and holds the lines up to the next
    #[arg(long, value_name = "REGEX")]
    multiline: Option<String>,
    /// A longer record becomes a letter [default: 1MiB]
    #[arg(long, value_name = "SIZE")]
    max_record: Option<ByteSize>,
    /// Where checkpoints are kept [default: beside a SQLite ledger]
    #[arg(long, env = "RESTANTE_CHECKPOINTS", value_name = "FOLDER")]
    checkpoints: Option<PathBuf>,
    /// The places to try for a letter: ledger, kafka:TOPIC, rabbitmq:QUEUE, redis:STREAM, a Restante's URL, a path, spool:FOLDER [default: ledger]
    #[arg(long, value_name = "PLACE", value_delimiter = ',')]
    letters: Vec<Place>,
    /// The token for a Restante among those places
    #[arg(long, env = "RESTANTE_LETTERS_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    letters_token: Option<String>,
    /// The token that senders to listen:IP:PORT must send; required unless the address is loopback
    #[arg(long, env = "RESTANTE_LISTEN_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    listen_token: Option<String>,
    /// Serve Prometheus metrics at /metrics on this address, such as 127.0.0.1:9464
    #[arg(long, env = "RESTANTE_METRICS", value_name = "IP:PORT")]
    pub(crate) metrics: Option<std::net::SocketAddr>,
    #[command(flatten)]
    handling: Handling,
}

/// The stages and the delivery, which `replay` takes too.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Stages and delivery")]
pub(crate) struct Handling {
    /// json, csv, logfmt, nginx, syslog, cri, text, avro, protobuf, json-schema, nginx:FORMAT or grok:PATTERN; several grok patterns are tried in turn
    #[arg(long, value_name = "FORMAT")]
    parse: Vec<Format>,
    /// A file of grok patterns, or a folder of those
    #[arg(long, value_name = "PATH")]
    patterns: Vec<PathBuf>,
    /// The JSON Schema that each record must meet
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// Transform each record, with $file, $line and $host as variables; one with no result is filtered out
    #[arg(long, value_name = "JQ")]
    jq: Option<String>,
    /// Label letters with a field, as in level=value.level
    #[arg(long, value_name = "NAME=PATH", value_parser = label)]
    label: Vec<(String, Selector)>,
    /// The source's encoding, such as gbk or utf-16 [default: utf-8]
    #[arg(long, value_name = "NAME")]
    encoding: Option<Encoding>,
    /// What separates CSV fields [default: the , ; tab or | that the header has most of]
    #[arg(long, value_name = "CHAR")]
    separator: Option<Separator>,
    /// The columns of CSV that has no header
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    columns: Vec<String>,
    /// Send up to this many records at once, as JSON Lines
    #[arg(long, value_name = "N")]
    batch: Option<NonZeroUsize>,
    /// Post batches as JSON arrays
    #[arg(long)]
    array: bool,
    /// From Kafka to Kafka: commit the output, the letters and the offsets in one transaction
    #[arg(long)]
    exactly_once: bool,
    /// Run up to this many requests or commands at once; only a Kafka key's records then stay in order
    #[arg(long, value_name = "N")]
    concurrency: Option<NonZeroUsize>,
    /// Which records wait for each other
    #[arg(long, value_parser = PossibleValuesParser::new(Order::VARIANTS).try_map(|name| name.parse::<Order>()))]
    order: Option<Order>,
    /// The timeout of one request or command [default: 30s]
    #[arg(long, value_name = "TIME")]
    timeout: Option<Wait>,
    /// An HTTP header for each request
    #[arg(long, short = 'H', value_name = "NAME: VALUE")]
    header: Vec<String>,
    /// What an HTTP or exit status means: delivered, permanent, transient or unavailable, as in 409=delivered
    #[arg(long, value_name = "STATUS=MEANING", value_delimiter = ',', value_parser = status)]
    status: Vec<(String, Verdict)>,
    /// How many times a transient failure is retried [default: 3]
    #[arg(long, value_name = "N")]
    retries: Option<u32>,
    /// The wait before the first retry, which then doubles [default: 1s]
    #[arg(long, value_name = "TIME")]
    retry_delay: Option<Wait>,
    /// How long to wait for an unavailable sink before records become letters [default: 15m]
    #[arg(long, value_name = "TIME")]
    max_outage: Option<Wait>,
}

fn label(text: &str) -> Result<(String, Selector), String> {
    let (name, path) = text.split_once('=').ok_or("expected NAME=PATH, as in level=value.level")?;
    Ok((name.into(), path.to_owned().try_into()?))
}

fn status(text: &str) -> Result<(String, Verdict), String> {
    let (status, meaning) = text.split_once('=').ok_or("expected STATUS=MEANING, as in 409=delivered")?;
    Ok((status.into(), meaning.parse()?))
}

fn or_given<T>(setting: &mut Vec<T>, given: Vec<T>) {
    if !given.is_empty() {
        *setting = given;
    }
}

impl Run {
    /// The settings, with each flag that was given in place of its key.
    pub(crate) fn over(&self, settings: Settings) -> Result<Settings, Usage> {
        let mut settings = self.handling.clone().over(settings)?;
        or_given(&mut settings.source, self.sources.clone());
        or_given(&mut settings.letters, self.letters.clone());
        Ok(Settings {
            to: self.to.clone().unwrap_or(settings.to),
            multiline: self.multiline.clone().or(settings.multiline),
            max_record: self.max_record.or(settings.max_record),
            checkpoints: self.checkpoints.clone().or(settings.checkpoints),
            letters_token: self.letters_token.clone().or(settings.letters_token),
            listen_token: self.listen_token.clone().or(settings.listen_token),
            ..settings
        })
    }

    /// Whether it says what to do with records, which makes sense for one pipeline only.
    pub(crate) fn describes_one(&self) -> bool {
        self.to.is_some() || self.multiline.is_some() || self.handling.is_given()
    }
}

impl Handling {
    pub(crate) fn has_parser(&self) -> bool {
        !self.parse.is_empty() || self.schema.is_some()
    }

    pub(crate) fn is_given(&self) -> bool {
        let stages =
            [!self.parse.is_empty(), self.schema.is_some(), self.jq.is_some(), self.encoding.is_some()];
        let delivery = [
            self.batch.or(self.concurrency).is_some(),
            self.array || self.exactly_once,
            self.order.is_some(),
        ];
        let failures =
            [self.retries.is_some(), self.timeout.or(self.retry_delay).or(self.max_outage).is_some()];
        let lists = self.label.len()
            + self.columns.len()
            + self.header.len()
            + self.status.len()
            + self.patterns.len();
        stages.into_iter().chain(delivery).chain(failures).any(|is_given| is_given)
            || lists > 0
            || self.separator.is_some()
    }

    pub(crate) fn over(self, mut settings: Settings) -> Result<Settings, Usage> {
        settings.labels.extend(self.label);
        or_given(&mut settings.columns, self.columns);
        or_given(&mut settings.patterns, self.patterns);
        for header in &self.header {
            // Not in a value parser, whose error would repeat the secret.
            let (name, value) =
                header.split_once(':').ok_or_else(|| Usage("--header takes 'NAME: VALUE'".into()))?;
            settings.headers.insert(name.trim().into(), value.trim().into());
        }
        if !self.status.is_empty() {
            settings.status = BTreeMap::from_iter(self.status).try_into().map_err(Usage)?;
        }
        settings.retry.retries = self.retries.or(settings.retry.retries);
        settings.retry.delay = self.retry_delay.or(settings.retry.delay);
        Ok(Settings {
            parse: Format::of_all(self.parse).map_err(Usage)?.or(settings.parse),
            schema: self.schema.or(settings.schema),
            jq: self.jq.or(settings.jq),
            encoding: self.encoding.unwrap_or(settings.encoding),
            separator: self.separator.or(settings.separator),
            batch: self.batch.or(settings.batch),
            array: self.array || settings.array,
            exactly_once: self.exactly_once || settings.exactly_once,
            concurrency: self.concurrency.or(settings.concurrency),
            order: self.order.or(settings.order),
            timeout: self.timeout.or(settings.timeout),
            max_outage: self.max_outage.or(settings.max_outage),
            ..settings
        })
    }
}
