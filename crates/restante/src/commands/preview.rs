//! A replay's preview, in words.

use anyhow::Result;
use restante_engine::replay::{Change, ChangeGroup, Preview, RiskDetail};

use super::show::section;
use crate::output::words::Line;
use crate::output::{self, clean_line, words};

pub(super) fn print(preview: &Preview) -> Result<()> {
    let (records, letters) =
        (words::count(preview.found.records, "record"), words::count(preview.found.letters, "letter"));
    output::line(format_args!("{records} would be sent for {letters}."))?;
    section(
        "To",
        words::destinations(preview)
            .into_iter()
            .chain(words::waves(preview))
            .map(|line| clean_line(&line).to_string()),
    )?;
    section(
        &format!("The fix changes {}:", words::count(preview.found.changed, "record")),
        preview.found.change_groups.iter().map(group),
    )?;
    section(
        "These letters differ from their originals (-), which are sent instead:",
        preview.found.differences.iter().map(group),
    )?;
    let refusals = preview.found.refusals.iter().map(|refusal| {
        let ids = Vec::from_iter(refusal.letters.iter().map(ToString::to_string)).join(" ");
        let more = if refusal.count > refusal.letters.len() as u64 { " …" } else { "" };
        format!("{}: {}\n  {ids}{more}", words::count(refusal.count, "letter"), clean_line(&refusal.reason))
    });
    section(
        &format!(
            "{} cannot be sent, and will stay as they are:",
            words::count(preview.found.refused, "letter")
        ),
        refusals,
    )?;
    section("Notes", words::notes(preview).iter().map(|note| clean_line(note)))?;
    section(
        "Risks",
        preview.found.risk_details.iter().map(|RiskDetail { risk, advice, .. }| {
            let way = match (preview.plan.skip.contains(risk), preview.plan.accept.contains(risk)) {
                (true, _) => format!("They stay open; --accept {risk} would send them."),
                (_, true) => "It is accepted.".into(),
                _ => format!("Options: {advice}."),
            };
            format!("{risk}: {}\n  {way}", clean_line(&preview.found.risks[risk]))
        }),
    )
}

fn group(group: &ChangeGroup) -> String {
    let example = group.example.iter().map(|change| format!(", such as {}", diff(change)));
    format!("{}{}", clean_line(&words::change_group(group)), String::from_iter(example))
}

fn diff(change: &Change) -> String {
    let lines = words::diff(change).into_iter().map(|line| match line {
        Line::Removed(text) => format!("\n  - {text}"),
        Line::Added(text) => format!("\n  + {text}"),
        Line::More => "\n  …".into(),
    });
    format!("{}{}", change.letter, String::from_iter(lines))
}
