//! The built binary and the library, beside their peers and the raw limit. See `docs/performance.md`.
#![allow(clippy::unwrap_used)]

mod causes;
mod consume;
mod guards;
mod letters;
mod load;
mod logs;
mod measure;
mod queries;
mod rabbitmq;
mod rows;
mod standard;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/binary/support/mod.rs"]
mod support;
mod table;

use clap::{Parser, ValueEnum};
use serde::{Deserialize, Serialize};

/// Holds a [`Side`] as JSON, when this program is one.
const SIDE: &str = "BENCH_SIDE";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Workload {
    Letters,
    Guards,
    Consume,
    Logs,
    Queries,
    Causes,
    Load,
    Rabbitmq,
    Rows,
}

#[derive(Parser)]
#[command(name = "scripts/bench")]
struct Options {
    /// Default: all
    workloads: Vec<Workload>,
    /// One round, at a fifth of the size
    #[arg(long, conflicts_with = "tenfold")]
    quick: bool,
    /// One round at ten times the size, with no peers
    #[arg(long)]
    tenfold: bool,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

impl Options {
    fn size(&self, usual: u64) -> u64 {
        usual * if self.tenfold { 10 } else { 1 } / if self.quick { 5 } else { 1 }
    }

    fn rounds(&self) -> usize {
        if self.quick || self.tenfold { 1 } else { 3 }
    }
}

/// Work that runs in a child of this program, so that its CPU time and memory are its own.
#[derive(Serialize, Deserialize)]
enum Side {
    Discard { topics: Vec<String>, letters: u64 },
    Produce { topic: String, letters: u64 },
    Bare(consume::Job),
    Library(consume::Job),
    CheckLines(std::path::PathBuf),
}

impl Side {
    fn command(&self) -> std::process::Command {
        let mut command = std::process::Command::new(std::env::current_exe().unwrap());
        command.env(SIDE, serde_json::to_string(self).unwrap());
        command
    }

    fn play(self) {
        match self {
            Self::Discard { topics, letters } => letters::discard(&topics, letters),
            Self::Produce { topic, letters } => letters::produce(&topic, letters),
            Self::Bare(job) => consume::bare(&job),
            Self::Library(job) => consume::library(&job),
            Self::CheckLines(path) => logs::check_lines(&path),
        }
    }
}

fn main() {
    if let Ok(side) = std::env::var(SIDE) {
        return serde_json::from_str::<Side>(&side).unwrap().play();
    }
    let options = Options::parse();
    let chosen = |workload: &&Workload| options.workloads.is_empty() || options.workloads.contains(workload);
    for workload in Workload::value_variants().iter().filter(chosen) {
        match workload {
            Workload::Letters => letters::run(&options),
            Workload::Guards => guards::run(&options),
            Workload::Consume => consume::run(&options),
            Workload::Logs => logs::run(&options),
            Workload::Queries => queries::run(&options),
            Workload::Causes => causes::run(&options),
            Workload::Load => load::run(&options),
            Workload::Rabbitmq => rabbitmq::run(&options),
            Workload::Rows => rows::run(&options),
        }
    }
}
