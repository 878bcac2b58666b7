//! Retention, purging, the search mirror, and backups.

use std::fs::File;
use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};
use restante_api::requests::{
    self, MirrorState, PreviewPurge, RebuildMirror, ShowMirror, StopMirror, refuse_empty,
};
use restante_core::State;
use restante_engine::storage::Expiry;
use restante_ledger::Location;
use serde_json::json;

use crate::Usage;
use crate::cli::subcommands::{Command, Mirror, Purge};
use crate::context::{Context, confirm, stop_on_signal};
use crate::output::table::Column::{Main, Number, Text, Whole};
use crate::output::table::Table;
use crate::output::{self, words};

pub(super) fn run(context: &Context, command: Command) -> Result<()> {
    match command {
        Command::Purge(arguments) => purge(context, arguments),
        Command::Retention { dry_run } => retention(context, dry_run),
        Command::Mirror { action } => mirror(context, action.unwrap_or(Mirror::Status)),
        Command::Backup { to } => match (&context.config.ledger, to.parse().map_err(Usage)?) {
            (Location::Postgres(_), _) => {
                bail!(Usage("this is for SQLite; back PostgreSQL up with pg_dump".into()))
            }
            (_, Location::Sqlite(file)) => back_up(context, &file),
            (_, database) => copy_to_postgres(context, database),
        },
    }
}

fn purge(context: &Context, Purge { terms, reason, skip_archives, dry_run, yes }: Purge) -> Result<()> {
    let q = terms.query();
    refuse_empty(&q, State::Discarded)?;
    let both = |letters, archived| {
        format!(
            "{} from the ledger and {} from archives",
            words::count(letters, "letter"),
            words::number(archived)
        )
    };
    let mut selection = None;
    make_room(context);
    if dry_run || !yes {
        let preview = context.ask(PreviewPurge { q: q.clone(), skip_archives })?;
        if !context.json && !preview.values.is_empty() {
            super::look::print_counts(&preview.values, "MATCHED")?;
            let more = preview.distinct.saturating_sub(preview.values.len() as u64);
            (more > 0)
                .then(|| output::line(format_args!("… and {} more", words::number(more))))
                .transpose()?;
        } else if !context.json {
            super::look::causes(context, &q)?;
        }
        if dry_run {
            return context.report(
                json!(preview),
                format_args!("It would erase {}.", both(preview.letters, preview.archived)),
            );
        }
        if preview.letters + preview.archived > 0 {
            confirm(&format!("Erase {}? It cannot be undone.", both(preview.letters, preview.archived)))?;
        }
        selection = Some(preview.selection);
    }
    let purged = context.ask(requests::Purge { q, reason, skip_archives, selection })?;
    context.report(json!(purged), format_args!("Erased {}.", both(purged.letters, purged.archived)))?;
    ensure!(purged.unfinished.is_empty(), "{}", purged.unfinished.join("; "));
    Ok(())
}

/// On a full disk even opening the ledger needs space.
fn make_room(context: &Context) {
    if context.server.is_none() {
        context.config.ledger.make_room();
    }
}

fn retention(context: &Context, dry_run: bool) -> Result<()> {
    make_room(context);
    let stop = stop_on_signal()?;
    let expiries = context.engine()?.retention().apply(dry_run, &stop)?;
    if context.json {
        output::json(expiries)?;
    } else {
        let columns =
            [Number(if dry_run { "DUE" } else { "DELETED" }), Whole("AFTER"), Text("ARCHIVE"), Main("QUERY")];
        Table::new(columns).print(expiries.into_iter().map(
            |Expiry { query, after, archive, letters }| {
                let query = if query.is_empty() { "(closed letters)".into() } else { query };
                [words::number(letters), after.into(), archive.unwrap_or_default(), query]
            },
        ))?;
    }
    ensure!(!stop.is_set(), "stopped before the end; the next run continues from here");
    Ok(())
}

fn mirror(context: &Context, action: Mirror) -> Result<()> {
    let state = match action {
        Mirror::Status => context.ask(ShowMirror {}),
        Mirror::Rebuild => context.ask(RebuildMirror {}),
        Mirror::Stop => context.ask(StopMirror {}),
    }?;
    let said = match state {
        MirrorState { on: false, .. } => {
            "There is no mirror; `restante serve` starts one that is configured.".into()
        }
        MirrorState { backlog: 0, .. } => "The mirror is up to date.".into(),
        MirrorState { backlog, .. } => {
            format!("`restante serve` has up to {} to send to the mirror.", words::count(backlog, "letter"))
        }
    };
    context.report(json!(state), said)
}

fn back_up(context: &Context, file: &Path) -> Result<()> {
    let (engine, cannot) = (context.engine()?, || format!("cannot write {}", file.display()));
    ensure!(!file.exists(), "{} exists already", file.display());
    let path = std::path::absolute(file)?;
    let folder = path.parent().with_context(cannot)?;
    // Only a whole copy gets the name. A signal takes the folder away, and with it SQLite's journal.
    let stop = stop_on_signal()?;
    let partial = tempfile::Builder::new().suffix(".partial").tempdir_in(folder).with_context(cannot)?;
    let (copy, signal) = (tempfile::NamedTempFile::new_in(&partial).with_context(cannot)?, stop.clone());
    let copied = engine.ledger.backup().to_file(copy.path(), move || signal.is_set());
    ensure!(!stop.is_set(), "stopped before the end; no backup was written");
    copied?;
    copy.as_file().sync_all()?;
    let bytes = copy.persist_noclobber(&path).with_context(cannot)?.metadata()?.len();
    File::open(folder)?.sync_all()?;
    context.report(
        json!({"file": file, "bytes": bytes}),
        format_args!("Wrote {} bytes to {}.", words::number(bytes), file.display()),
    )
}

fn copy_to_postgres(context: &Context, database: Location) -> Result<()> {
    let (engine, stop, name) = (context.engine()?, stop_on_signal()?, database.to_string());
    let (version, mut told) = (engine.ledger.version()?, String::new());
    let copied = engine.ledger.backup().to_postgres(database, &mut |table| {
        if told != table {
            told = table.into();
            tracing::info!("copying {table}");
        }
        !stop.is_set()
    });
    ensure!(copied.is_ok() || !stop.is_set(), "stopped before the end; nothing was copied");
    let (letters, is_in_use) = (copied?, engine.ledger.version()? != version);
    let next = if is_in_use {
        "The ledger has changed meanwhile, and the copy lacks that. To switch to the copy, stop what uses the ledger and copy it again."
    } else {
        "To switch to the copy, give every process that URL as its ledger."
    };
    context.report(
        json!({"database": name, "letters": letters, "changed_meanwhile": is_in_use}),
        format_args!(
            "Copied the ledger, with {}, to {name}, and checked the copy. {next}",
            words::count(letters, "letter")
        ),
    )
}
