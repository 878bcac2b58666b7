//! The commands for storage, devices and alerts.

use clap::{Args, Subcommand};

use super::terms::{Limit, Terms};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Erase letters permanently: from the ledger, the object stores and the mirror
    Purge(Purge),
    /// Archive and delete the letters that are due, as `serve` does by itself
    Retention {
        /// Only count them
        #[arg(long)]
        dry_run: bool,
    },
    /// Show how far the search mirror is behind, or rebuild it
    Mirror {
        #[command(subcommand)]
        action: Option<Mirror>,
    },
    /// Copy a SQLite ledger while it is in use, to a file or to PostgreSQL
    Backup {
        /// A file that does not exist yet, or the postgres:// URL of an empty database
        to: String,
    },
}

#[derive(Args)]
pub(crate) struct Purge {
    #[command(flatten)]
    pub(crate) terms: Terms,
    /// Why, for the audit trail
    #[arg(long, value_name = "TEXT")]
    pub(crate) reason: Option<String>,
    /// Leave the archives as they are; otherwise each is read whole
    #[arg(long)]
    pub(crate) skip_archives: bool,
    /// Show what would be erased, and stop
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// Skip the confirmation
    #[arg(long, short)]
    pub(crate) yes: bool,
}

#[derive(Clone, Copy, Subcommand)]
pub(crate) enum Mirror {
    /// Show how far it is behind
    Status,
    /// Drop its indices; `serve` then sends every letter again
    Rebuild,
    /// Stop noting changes for it, once the configuration has no mirror
    Stop,
}

#[derive(Args)]
pub(crate) struct Device {
    #[arg(required_unless_present = "drift")]
    pub(crate) id: Option<String>,
    /// List the fields that reports carry and no model reads, by model and firmware
    #[arg(long, conflicts_with = "limit")]
    pub(crate) drift: bool,
    /// The pipeline whose store is read, where several store telemetry
    #[arg(long, value_name = "NAME")]
    pub(crate) name: Option<String>,
    /// List at most this many events
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(..=100_000))]
    pub(crate) limit: u32,
}

#[derive(Subcommand)]
pub(crate) enum Action {
    /// List the alerts that have not ended, the most severe first
    List {
        /// Add those that ended in the last 7 days
        #[arg(long)]
        all: bool,
    },
    /// Check the rules about letters once and notify, where no `restante serve` does
    Check,
    /// List notifications and how their delivery went, newest first
    Deliveries(Limit),
    /// List the rules in force, built-in ones too
    Rules,
    /// Send a test message to one channel, or to each
    Test { channel: Option<String> },
}

#[derive(Args)]
pub(crate) struct Audit {
    /// Only this person's
    #[arg(long, value_name = "NAME")]
    pub(crate) by: Option<String>,
    /// Only of this kind, such as discard or replay
    #[arg(long, value_name = "ACTION")]
    pub(crate) action: Option<String>,
    /// Only those that changed, replayed, showed or deleted this letter
    #[arg(long, value_name = "ID")]
    pub(crate) letter: Option<String>,
    /// Only from this time on, such as 24h or 2026-12-25
    #[arg(long, value_name = "TIME")]
    pub(crate) since: Option<String>,
    /// Only before this time
    #[arg(long, value_name = "TIME")]
    pub(crate) until: Option<String>,
    #[command(flatten)]
    pub(crate) limit: Limit,
}
