use std::io::{self, IsTerminal, Write};

use anyhow::{Context as _, Result};
use restante_api::requests::{ExactLetter, Family};
use restante_core::{Header, Letter};

use crate::context::Context;
use crate::output::{self, clean_line, words};

const TRACE_LINES: usize = 200;
const HEADERS: usize = 50;
/// How much of a value is shown; `show --value` gives all of it.
const PREVIEW: usize = 4096;
const HEX_PREVIEW: usize = 512;

pub(super) fn run(context: &Context, id: &str, only_value: bool) -> Result<()> {
    if only_value {
        let letter = context.ask(ExactLetter { id: id.into() })?;
        let value = letter.record.value.context("this letter's value is null")?;
        if io::stdout().is_terminal() {
            return Ok(output::line(String::from_utf8_lossy(&value))?);
        }
        return Ok(io::stdout().write_all(&value).and_then(|()| io::stdout().flush())?);
    }
    let family = context.ask(Family { id: id.into() })?;
    let letter = family.letter().context("the letter is missing from the reply")?;
    if context.json {
        return Ok(output::json([letter])?);
    }
    facts(letter)?;
    let failure = &letter.failure;
    let link = |r#type: &Option<String>, message: &str| {
        let message = &message[..message.floor_char_boundary(2000)];
        r#type.as_ref().map_or_else(|| words::error(None, message), |name| format!("{name}: {message}"))
    };
    let wrappers = failure
        .chain
        .iter()
        .rev()
        .skip(1)
        .map(|wrapper| format!("in {}", link(&wrapper.r#type, &wrapper.message)));
    section("Failure", [link(&failure.r#type, &failure.message)].into_iter().chain(wrappers))?;
    let shown = match letter.decoded_value().and_then(|value| value.json.as_deref()) {
        Some(json) => value(Some(json.as_bytes()), "--json"),
        None => value(letter.record.value.as_deref(), "--value"),
    };
    section("Value", words::undecoded(letter).as_deref().map(clean_line).into_iter().chain([shown]))?;
    section("Headers", headers(&letter.record.headers))?;
    section("Dead-letter headers", letter.found_at.iter().flat_map(|found| headers(&found.headers)))?;
    let trace = failure
        .trace
        .iter()
        .flat_map(|trace| trace.lines())
        .map(|line| line[..line.floor_char_boundary(500)].into());
    section("Trace", at_most(TRACE_LINES, trace.collect()))?;
    section("History", history(&family.letters, letter))
}

pub(super) fn fact(name: &str, value: Option<impl ToString>) -> io::Result<()> {
    value.map_or(Ok(()), |value| output::line(format_args!("{name:10} {}", clean_line(&value.to_string()))))
}

fn facts(letter: &Letter) -> io::Result<()> {
    fact("Letter", letter.id)?;
    fact("State", Some(letter.state))?;
    fact("Cause", letter.cause.as_ref())?;
    words::facts(letter).into_iter().try_for_each(|(name, value)| fact(name, Some(value)))?;
    let labels = letter
        .labels
        .iter()
        .map(|(name, value)| format!("{name}={}", words::short_bytes(Some(value.as_bytes()))));
    fact("Labels", Some(Vec::from_iter(labels).join(", ")).filter(|labels| !labels.is_empty()))
}

/// As text if it is text, else as hex; a large one in part, with the flag that prints it whole.
fn value(bytes: Option<&[u8]>, flag: &str) -> String {
    let Some(bytes) = bytes.filter(|bytes| !bytes.is_empty()) else { return words::short_bytes(bytes) };
    let (shown, length) = match words::as_text(bytes) {
        Some(text) => (text[..text.floor_char_boundary(PREVIEW)].into(), text.floor_char_boundary(PREVIEW)),
        None => (words::hex_dump(&bytes[..bytes.len().min(HEX_PREVIEW)]), HEX_PREVIEW),
    };
    match bytes.len().saturating_sub(length) {
        0 => shown,
        more => {
            format!("{shown}\n… and {} more; `show ID {flag}` prints all", words::count(more as u64, "byte"))
        }
    }
}

pub(super) fn section(title: &str, items: impl IntoIterator<Item = String>) -> Result<()> {
    for (index, item) in items.into_iter().enumerate() {
        if index == 0 {
            output::line(format_args!("\n{title}"))?;
        }
        item.lines().try_for_each(|line| output::line(format_args!("  {line}")))?;
    }
    Ok(())
}

fn at_most(most: usize, mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > most {
        let more = lines.drain(most..).count();
        lines.push(format!("… and {more} more; --json prints all"));
    }
    lines
}

fn headers(headers: &[Header]) -> Vec<String> {
    at_most(HEADERS, headers.iter().map(words::header).collect())
}

/// The record's whole history: that of the letters it bounced from, its own, and that of its bounces.
fn history(family: &[Letter], this: &Letter) -> Vec<String> {
    let mut lines = Vec::new();
    for Letter { id, failure, history, .. } in family {
        let name =
            id.filter(|_| *id != this.id).map_or_else(|| "this letter".into(), |id| format!("letter {id}"));
        let error = words::cut(&words::error(failure.r#type.as_deref(), &failure.message), 200);
        lines.push(format!(
            "{}  failed, as {name}: {error}",
            failure.failed_at.map(words::time).unwrap_or_default()
        ));
        lines.extend(
            history.iter().map(|event| format!("{}  {}", words::time(event.at), words::event(event))),
        );
    }
    lines.iter().map(|line| clean_line(line)).collect()
}
