//! The command line. The comments here are its help.

mod pipeline;
pub(crate) mod subcommands;
mod terms;

use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
pub(crate) use pipeline::{Handling, Run};
use restante_engine::replay::{Risk, fix};
use restante_engine::settings::{Names, Percent, Wait};
use restante_pipeline::Sink;
use strum::VariantNames;
pub(crate) use terms::{Limit, Terms};

const QUERY_HELP: &str = "\
Queries: terms are ANDed, not: negates, * is a wildcard, and commas mean any of.
  topic:order.* consumer:billing state:open since:24h not:type:*Timeout* device_id:d-17 \"lock wait\"
Fields: id cause state consumer cluster topic partition offset dlt file key type stage version host schema
trace_id replay replays day since until, your labels, and value.PATH, key.PATH and header.NAME.
Other words search key, value and failure.";

/// A dead-letter queue manager for Kafka, RabbitMQ and Redis: collects dead letters, groups them by cause, and replays them safely.
#[derive(Parser)]
#[command(name = "restante", version, after_help = QUERY_HELP)]
pub(crate) struct Cli {
    #[command(flatten)]
    pub(crate) common: Common,
    #[command(flatten)]
    pub(crate) log: crate::output::log::Log,
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub(crate) struct Common {
    /// A SQLite file or a postgres:// URL [default: restante.db]
    #[arg(long, global = true, env = "RESTANTE_LEDGER", hide_env_values = true, value_name = "PATH|URL")]
    pub(crate) ledger: Option<String>,
    /// The configuration [default: restante.toml, if there is one]
    #[arg(long, global = true, env = "RESTANTE_CONFIG", value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// Kafka brokers, as HOST:PORT,…; these replace the configured clusters
    #[arg(long, short, global = true, env = "RESTANTE_BROKERS", value_name = "LIST")]
    pub(crate) brokers: Option<String>,
    /// RabbitMQ, as amqp(s)://USER:PASSWORD@HOST/VHOST; collecting takes letters out of its dead-letter queues
    #[arg(long, global = true, env = "RESTANTE_RABBITMQ", hide_env_values = true, value_name = "URL")]
    pub(crate) rabbitmq: Option<String>,
    /// Redis or Valkey with streams, as redis(s)://USER:PASSWORD@HOST:PORT/DATABASE
    #[arg(long, global = true, env = "RESTANTE_REDIS", hide_env_values = true, value_name = "URL")]
    pub(crate) redis: Option<String>,
    /// A librdkafka client property, such as security.protocol=SASL_SSL
    #[arg(short = 'X', global = true, value_name = "KEY=VALUE")]
    pub(crate) properties: Vec<String>,
    /// A Java client.properties as it is, or a file of kcat's
    #[arg(short = 'F', global = true, env = "RESTANTE_PROPERTIES", value_name = "FILE")]
    pub(crate) properties_file: Option<PathBuf>,
    /// A schema registry, to decode Avro and Protobuf; it replaces the configured ones
    #[arg(long, global = true, env = "RESTANTE_SCHEMA_REGISTRY", hide_env_values = true, value_name = "URL")]
    pub(crate) schema_registry: Option<String>,
    /// Use the API of this `restante serve`, instead of the ledger
    #[arg(long, global = true, env = "RESTANTE_SERVER", hide_env_values = true, value_name = "URL")]
    pub(crate) server: Option<String>,
    /// The secret of a token, for --server
    #[arg(long, global = true, env = "RESTANTE_TOKEN", hide_env_values = true, value_name = "SECRET")]
    pub(crate) token: Option<String>,
    /// Print JSON Lines instead of a table
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Your name in the audit trail; by default, user@host
    #[arg(long, global = true, env = "RESTANTE_ACTOR", value_name = "NAME")]
    pub(crate) actor: Option<String>,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Take a tour on sample traffic; needs no service
    Demo {
        /// Exit after the tour
        #[arg(long)]
        once: bool,
        #[command(flatten)]
        listen: Listen,
    },
    /// Serve the console and the API, collect, run pipelines and replays, apply rules, and send alerts
    Serve {
        #[command(flatten)]
        topics: Topics,
        #[command(flatten)]
        listen: Listen,
    },
    /// Read dead-letter topics, queues, streams and tables into the ledger
    Collect {
        #[command(flatten)]
        topics: Topics,
        /// Exit when the current backlog has been read
        #[arg(long)]
        until_end: bool,
    },
    /// Take log files, standard input, Kafka or MQTT through stages to a sink; bad records become letters
    Run(Box<Run>),
    /// List a device's latest values and recent events
    Device(subcommands::Device),
    /// List causes, those with most open letters first
    Causes(Terms),
    /// List letters, newest first
    Letters {
        #[command(flatten)]
        terms: Terms,
        #[command(flatten)]
        limit: Limit,
    },
    /// Count letters
    Count {
        #[command(flatten)]
        terms: Terms,
        /// Count each value of a field, label or path such as value.customer.id; or of several, with commas
        #[arg(long, value_name = "FIELD", value_delimiter = ',')]
        by: Vec<String>,
        /// Only the most frequent values
        #[arg(long, requires = "by", value_name = "N")]
        limit: Option<u64>,
    },
    /// Show how a cause's letters differ from healthy records
    Explain { cause: String },
    /// List each record of a key, and what became of it for each consumer
    Timeline {
        key: String,
        /// The topic [default: that of the key's letters]
        #[arg(long, value_name = "NAME")]
        topic: Option<String>,
    },
    /// Show one letter, with its history
    Show {
        id: String,
        /// Print only the value: exact bytes, unless they go to a terminal
        #[arg(long)]
        value: bool,
    },
    /// Preview open letters, and send them again
    Replay(Box<Replay>),
    /// List and control replays
    Replays {
        #[command(subcommand)]
        action: Option<Replays>,
    },
    /// Discard open letters; `restore` undoes it
    Discard {
        #[command(flatten)]
        terms: Terms,
        /// Why, for the audit trail
        #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
        reason: String,
        /// Skip the confirmation
        #[arg(long, short)]
        yes: bool,
    },
    /// Reopen discarded letters
    Restore {
        #[command(flatten)]
        terms: Terms,
        /// Accepted for symmetry with discard; restoring never asks
        #[arg(long, short, hide = true)]
        yes: bool,
    },
    /// Mark a cause as muted for a while
    Mute {
        cause: String,
        /// How long, such as 2h or 7d; 0s ends a mute
        #[arg(long = "for", value_name = "TIME")]
        time: Wait,
    },
    /// Mark a cause as resolved; a later failure makes it regressed
    Resolve { cause: String },
    /// Leave a note on a cause
    Note { cause: String, text: String },
    /// Merge causes into one; the first keeps its id
    Merge {
        cause: String,
        #[arg(required = true, value_name = "CAUSE")]
        others: Vec<String>,
    },
    /// Undo the merges that made a cause
    Split { cause: String },
    /// Apply the current dialects, schemas, and label and cause rules, to stored letters
    Reclassify(Terms),
    /// Print complete letters as JSON Lines
    Export {
        #[command(flatten)]
        terms: Terms,
        /// Print CSV for a spreadsheet, which cannot be imported
        #[arg(long)]
        csv: bool,
    },
    /// Store letters from JSON Lines
    Import {
        /// Files (.gz too), - for standard input, or archives: a folder, or BUCKET/PREFIX after s3://, gs:// or az://
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    #[command(flatten)]
    Storage(subcommands::Command),
    /// List alerts, their rules and deliveries, and test channels
    Alerts {
        #[command(subcommand)]
        action: Option<subcommands::Action>,
    },
    /// List the audit trail, newest first
    Audit(subcommands::Audit),
    /// Test the configuration and every connection, and warn of risky dead-letter topics
    Check(Topics),
    /// Summarize a period: new and recurring causes, the backlog, the time to recovery, and discards
    Report {
        #[command(flatten)]
        terms: Terms,
        /// How far back
        #[arg(long, default_value = "7d", value_name = "TIME")]
        since: Wait,
        /// Only the letters of this [team.NAME]
        #[arg(long, value_name = "NAME")]
        team: Option<String>,
    },
    /// Sign in to a `restante serve` through your browser, for later commands with --server
    Login {
        /// The server [default: that of --server]
        url: Option<String>,
    },
    /// Sign out of a `restante serve`
    Logout {
        /// The server [default: that of --server]
        url: Option<String>,
    },
    /// Print the script that completes this command in a shell
    Completions { shell: clap_complete::Shell },
    #[command(name = fix::SUBCOMMAND, hide = true)]
    FixSandbox,
}

#[derive(Args)]
pub(crate) struct Listen {
    /// The address of the console and the API [default: 127.0.0.1:7878]
    #[arg(long, env = "RESTANTE_LISTEN", value_name = "IP:PORT")]
    pub(crate) listen: Option<SocketAddr>,
}

#[derive(Args, Clone)]
pub(crate) struct Topics {
    /// Collect the topics whose name matches, instead of those with the usual or configured names
    #[arg(long, env = "RESTANTE_TOPICS", value_name = "REGEX")]
    pub(crate) topics: Option<Names>,
    /// Exclude the topics whose name matches
    #[arg(long, value_name = "REGEX")]
    pub(crate) exclude: Vec<Names>,
}

#[derive(Args)]
pub(crate) struct Replay {
    #[command(flatten)]
    pub(crate) terms: Terms,
    /// Send to kafka:TOPIC, rabbitmq:QUEUE or redis:STREAM instead of the origin, or to any other sink that `run` takes
    #[arg(long, value_name = "SINK")]
    pub(crate) to: Option<Sink>,
    /// Send through this configured pipeline
    #[arg(long, value_name = "NAME")]
    pub(crate) name: Option<String>,
    /// Change each value with jq: JSON, Avro and Protobuf as JSON, other text as one string
    #[arg(long, value_name = "JQ")]
    pub(crate) fix: Option<String>,
    /// Change each key with jq
    #[arg(long, value_name = "JQ")]
    pub(crate) fix_key: Option<String>,
    /// Change the headers with jq, as an array of {name, value}
    #[arg(long, value_name = "JQ")]
    pub(crate) fix_headers: Option<String>,
    /// Encode each value under another schema: latest, a version such as v4, or an id such as id57
    #[arg(long, value_name = "SCHEMA")]
    pub(crate) fix_schema: Option<restante_engine::replay::fix::SchemaChoice>,
    /// Change each value with a command that reads it and prints the new one; no shell is used
    #[arg(long, value_name = "COMMAND")]
    pub(crate) fix_exec: Option<String>,
    /// Change one letter's value in $VISUAL or $EDITOR
    #[arg(long, conflicts_with_all = ["fix", "fix_exec", "from_origin"])]
    pub(crate) edit: bool,
    /// Send only originals; a letter whose origin record is gone stays open
    #[arg(long)]
    pub(crate) from_origin: bool,
    /// Send the stored bytes, not the records that the consumer read
    #[arg(long, conflicts_with = "from_origin")]
    pub(crate) as_stored: bool,
    /// Send this many first, and the rest in waves as they recover; 0 sends all at once [default: 5, or one of each cause]
    #[arg(long, value_name = "N")]
    pub(crate) canary: Option<u32>,
    /// Send at most this many records a second
    #[arg(long, value_name = "N")]
    pub(crate) rate: Option<NonZeroU32>,
    /// Halt when more than this share of the letters sent has come back [default: 20%]
    #[arg(long, value_name = "PERCENT")]
    pub(crate) halt_above: Option<Percent>,
    /// How long a wave or --wait waits for an outcome [default: 2m]
    #[arg(long, value_name = "TIME")]
    pub(crate) outcome_timeout: Option<Wait>,
    /// Why, for the audit trail
    #[arg(long, value_name = "TEXT")]
    pub(crate) reason: Option<String>,
    /// Show what would be sent, and stop
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// Return only when each letter has recovered or bounced, and exit with 1 if any has bounced
    #[arg(long)]
    pub(crate) wait: bool,
    /// Leave the letters with this risk open, and send the others
    #[arg(long, value_name = "RISK", value_delimiter = ',', value_parser = risks())]
    pub(crate) skip: Vec<Risk>,
    /// Accept this risk, and send its letters too
    #[arg(long, value_name = "RISK", value_delimiter = ',', value_parser = risks())]
    pub(crate) accept: Vec<Risk>,
    /// Skip the confirmation; risks must still be skipped or accepted by name
    #[arg(long, short)]
    pub(crate) yes: bool,
    #[command(flatten)]
    pub(crate) handling: Handling,
}

fn risks() -> impl TypedValueParser<Value = Risk> {
    PossibleValuesParser::new(Risk::VARIANTS).try_map(|name| name.parse::<Risk>())
}

#[derive(Subcommand)]
pub(crate) enum Replays {
    /// List replays, newest first
    List(Limit),
    /// Show one replay
    Show { id: String },
    /// Stop sending; the replay keeps its letters
    Pause { id: String },
    /// Resume a replay that is paused, or whose process has died
    Resume {
        id: String,
        /// Return only when each letter has recovered or bounced
        #[arg(long)]
        wait: bool,
        /// The replay's command, if it has one; a stored command is never run unless it is given again
        #[arg(long, value_name = "COMMAND")]
        fix_exec: Option<String>,
    },
    /// Cancel a replay; letters that were not sent are open again
    Cancel { id: String },
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manuals_commands_are_valid() {
        let blocks = crate::config::tests::examples("sh");
        let words = blocks.iter().flat_map(|block| block.lines()).filter_map(shlex::split);
        let lines = Vec::from_iter(words);
        let commands = lines.iter().flat_map(|line| line.split(|word| word == "|" || word == ">"));
        let ours =
            Vec::from_iter(commands.filter(|words| words.first().is_some_and(|first| first == "restante")));
        assert!(ours.len() > 40);
        for words in ours {
            let terms =
                match Cli::try_parse_from(words).unwrap_or_else(|error| panic!("{words:?}: {error}")).command
                {
                    Command::Causes(terms)
                    | Command::Letters { terms, .. }
                    | Command::Count { terms, .. }
                    | Command::Discard { terms, .. } => terms,
                    Command::Replay(replay) => replay.terms,
                    _ => continue,
                };
            assert!(restante_ledger::Query::parse(&terms.query()).is_ok(), "{words:?}");
        }
    }
}
