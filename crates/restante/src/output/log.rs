//! Logs, on stderr.

use std::io;

use clap::{Args, ValueEnum};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Common options")]
pub(crate) struct Log {
    /// How logs are written
    #[arg(long, global = true, env = "RESTANTE_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: Format,
    /// The least that is logged [default: info]
    #[arg(long, global = true, env = "RESTANTE_LOG_LEVEL", value_name = "LEVEL")]
    log_level: Option<Level>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Level {
    Error,
    Warn,
    Info,
    Debug,
}

impl Log {
    pub(crate) fn start(self, usual: Level) {
        let level = match self.log_level.unwrap_or(usual) {
            Level::Error => LevelFilter::ERROR,
            Level::Warn => LevelFilter::WARN,
            Level::Info => LevelFilter::INFO,
            Level::Debug => LevelFilter::DEBUG,
        };
        // Other crates' debug lines can hold URLs and the parameters of statements. Their info lines, such as
        // PostgreSQL's notices, help only in debugging.
        let others =
            if level == LevelFilter::DEBUG { LevelFilter::INFO } else { level.min(LevelFilter::WARN) };
        let targets = Targets::new().with_default(others).with_target("restante", level);
        // Its errors reach us as events and are told once; its own log repeats them many times a second.
        let client = if level == LevelFilter::DEBUG { LevelFilter::INFO } else { LevelFilter::OFF };
        let targets = targets.with_target("rdkafka", client).with_target("librdkafka", client);
        let log = tracing_subscriber::fmt().with_writer(io::stderr).with_ansi(false).with_target(false);
        let log = log.with_max_level(level).log_internal_errors(false);
        if self.log_format == Format::Json {
            return log.json().flatten_event(true).with_span_list(false).finish().with(targets).init();
        }
        let fields = tracing_subscriber::fmt::format::debug_fn(|writer, field, value| {
            let name = if field.name() == "message" { String::new() } else { format!("{field}=") };
            writer.write_str(&super::clean_line(&format!("{name}{value:?}")))
        });
        log.fmt_fields(fields.delimited(" ")).finish().with(targets).init();
    }

    /// The error that ends the process. Whatever reads JSON logs must not miss it.
    pub(crate) fn last_words(self, error: &anyhow::Error) {
        match self.log_format {
            Format::Text => super::note(format_args!("error: {error:#}")),
            Format::Json => tracing::error!("{error:#}"),
        }
    }
}
