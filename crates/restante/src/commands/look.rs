use anyhow::Result;
use restante_api::requests::{CountBy, CountLetters, ListAudit, ListCauses, ListLetters};
use restante_ledger::{Audit, Cause, Count};
use serde_json::json;

use crate::context::Context;
use crate::output::table::Column::{Main, Number, Text, Whole};
use crate::output::table::Table;
use crate::output::{self, words};

const NOTHING: &str = "No letter matches.";

pub(super) fn causes(context: &Context, query: &str) -> Result<()> {
    let mut causes = Vec::new();
    context.list(
        None,
        |cursor, limit| ListCauses { q: query.into(), cursor, limit },
        |page| {
            causes.extend(page);
            Ok(())
        },
    )?;
    match causes.as_slice() {
        _ if context.json => output::json(causes)?,
        [] => output::note(NOTHING),
        causes => print_causes(causes)?,
    }
    Ok(())
}

pub(super) fn print_causes(causes: &[Cause]) -> std::io::Result<()> {
    let columns = [
        Whole("CAUSE"),
        Number("OPEN"),
        Number("TOTAL"),
        Whole("STATUS"),
        Number("LAST"),
        Text("CONSUMER"),
        Text("TOPIC"),
        Main("ERROR"),
    ];
    Table::new(columns).print(causes.iter().map(|cause| {
        [
            cause.id.clone(),
            words::number(cause.open),
            words::number(cause.total),
            cause.status.to_string(),
            words::age(cause.last_seen),
            cause.consumer.clone(),
            cause.topic.clone().unwrap_or_else(|| "-".into()),
            words::error(cause.r#type.as_deref(), cause.message.as_deref().unwrap_or("(various messages)")),
        ]
    }))
}

pub(super) fn letters(context: &Context, query: &str, limit: Option<u64>) -> Result<()> {
    let mut table = Table::new([
        Whole("ID"),
        Number("FAILED"),
        Whole("STATE"),
        Text("CONSUMER"),
        Text("KEY"),
        Main("ERROR"),
    ]);
    let mut listed = 0;
    let request = |cursor, limit| ListLetters { q: query.into(), cursor, limit };
    let has_more = context.list(limit, request, |letters| {
        listed += letters.len() as u64;
        if context.json || letters.is_empty() {
            return output::json(letters);
        }
        table.print(letters.into_iter().map(|letter| {
            [
                letter.id.map(String::from).unwrap_or_default(),
                letter.failure.failed_at.map(words::ago).unwrap_or_default(),
                letter.state.to_string(),
                letter.consumer.clone(),
                words::key(&letter),
                words::error(letter.failure.r#type.as_deref(), &letter.failure.message),
            ]
        }))
    })?;
    if has_more {
        output::note(format_args!("These are the newest {listed}; --limit N or --all lists more."));
    } else if listed == 0 && !context.json {
        output::note(NOTHING);
    }
    Ok(())
}

pub(super) fn count(context: &Context, query: &str, by: &[String], limit: Option<u64>) -> Result<()> {
    if by.is_empty() {
        let count = context.ask(CountLetters { q: query.into() })?.count;
        return context.report(json!({"count": count}), count);
    }
    let counts = context.ask(CountBy { q: query.into(), by: by.join(","), limit })?.items;
    if context.json {
        return Ok(output::json(counts)?);
    }
    Ok(print_counts(&counts, "VALUE")?)
}

pub(super) fn print_counts(counts: &[Count], name: &'static str) -> std::io::Result<()> {
    if counts.iter().any(|count| count.replays.is_some()) {
        let row = |one: &Count| {
            [
                words::number(one.failures()),
                words::number(one.replays.unwrap_or_default()),
                words::counted(&one.value),
            ]
        };
        return Table::new([Number("FAILURES"), Number("FAILED REPLAYS"), Main(name)])
            .print(counts.iter().map(row));
    }
    let rows = counts.iter().map(|count| [words::number(count.count), words::counted(&count.value)]);
    Table::new([Number("COUNT"), Main(name)]).print(rows)
}

pub(super) fn audit(context: &Context, filter: crate::cli::subcommands::Audit) -> Result<()> {
    let crate::cli::subcommands::Audit { by: actor, action, letter, since, until, limit } = filter;
    let filter = ListAudit { actor, action, letter, since, until, ..ListAudit::default() };
    let columns =
        [Whole("TIME"), Text("ACTOR"), Whole("ACTION"), Number("LETTERS"), Main("SUBJECT"), Main("DETAIL")];
    let row = |Audit { at, action, letters, .. }| {
        let letters = letters.map(words::number).unwrap_or_default();
        [
            words::time(at),
            action.actor,
            action.action,
            letters,
            action.subject,
            action.detail.unwrap_or_default(),
        ]
    };
    let mut table = Table::new(columns);
    let print = |entries: Vec<Audit>| {
        if context.json { output::json(entries) } else { table.print(entries.into_iter().map(row)) }
    };
    context.list(limit.get(), |cursor, limit| ListAudit { cursor, limit, ..filter.clone() }, print).map(drop)
}

pub(super) fn report(context: &Context, request: restante_api::requests::GetReport) -> Result<()> {
    let report = context.ask(request)?;
    if context.json {
        return Ok(output::json([report])?);
    }
    Ok(report.lines(10, jiff::Timestamp::now()).iter().try_for_each(|line| {
        let text = line.trim_start();
        output::line(format_args!("{}{}", &line[..line.len() - text.len()], words::clean_line(text)))
    })?)
}
