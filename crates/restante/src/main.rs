//! The `restante` binary: configuration, commands and their output.

mod cli;
mod commands;
mod config;
mod context;
mod demo;
mod logins;
mod output;
mod pipelines;
mod replay_pipeline;
mod schemas;
mod server;
mod servers;

use std::io;
use std::process::ExitCode;

use clap::Parser;
use output::log::Level;

/// Letters are made on one thread and freed on another, which is slow with the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A command line or configuration that cannot work as it is written.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

fn main() -> ExitCode {
    // Freed memory goes back after 100 ms. With the default of a second, a busy pipeline's peak is a fifth higher.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 100);
    let cli = cli::Cli::parse();
    // The demo's services are meant to fail, and would drown its tour.
    let is_demo = matches!(cli.command, cli::Command::Demo { .. });
    let log = cli.log;
    log.start(if is_demo { Level::Error } else { Level::Info });
    let Err(error) = commands::run(cli) else { return ExitCode::SUCCESS };
    // The reader, such as `head`, has seen enough.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    log.last_words(&error);
    ExitCode::from(if is_usage(&error) { 2 } else { 1 })
}

fn is_usage(error: &anyhow::Error) -> bool {
    use restante_engine::Error;
    use restante_ledger::Error::Query;
    match error.downcast_ref() {
        Some(Error::Usage(_) | Error::Ledger(Query(_))) => true,
        Some(Error::Kafka(error)) => error.kind == restante_rdkafka::ErrorKind::Settings,
        _ => error.is::<Usage>() || matches!(error.downcast_ref(), Some(Query(_))),
    }
}
