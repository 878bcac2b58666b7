//! A replay's preview, in words.

use anyhow::Result;
use restante_engine::replay::{Change, Preview};

use super::show::section;
use crate::output::words::Line;
use crate::output::{self, clean_line, words};

pub(super) fn print(preview: &Preview) -> Result<()> {
    let (records, letters) =
        (words::count(preview.records, "record"), words::count(preview.letters, "letter"));
    output::line(format_args!("{records} would be sent for {letters}."))?;
    section("To", words::destinations(preview).iter().map(|place| clean_line(place)))?;
    section(
        &format!("The fix changes {}; the first:", words::count(preview.changed, "record")),
        preview.changes.iter().map(diff),
    )?;
    let refusals = preview.refusals.iter().map(|refusal| {
        let ids = Vec::from_iter(refusal.letters.iter().map(ToString::to_string)).join(" ");
        let more = if refusal.count > refusal.letters.len() as u64 { " …" } else { "" };
        format!("{}: {}\n  {ids}{more}", words::count(refusal.count, "letter"), clean_line(&refusal.reason))
    });
    section(
        &format!("{} cannot be sent, and will stay as they are:", words::count(preview.refused, "letter")),
        refusals,
    )?;
    section("Notes", words::notes(preview).iter().map(|note| clean_line(note)))?;
    section("Risks", preview.risks.iter().map(|(risk, detail)| clean_line(&format!("{risk}: {detail}"))))
}

fn diff(change: &Change) -> String {
    let lines = words::diff(change).into_iter().map(|line| match line {
        Line::Removed(text) => format!("\n  - {text}"),
        Line::Added(text) => format!("\n  + {text}"),
        Line::More => "\n  …".into(),
    });
    format!("{}{}", change.letter, String::from_iter(lines))
}
