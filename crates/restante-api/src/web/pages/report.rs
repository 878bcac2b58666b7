use maud::{Markup, html};
use restante_engine::Result;
use restante_engine::report::{CauseList, Report};

use super::parts::{self, line};
use super::table::Column::{Long, Number, Short};
use super::table::table;
use super::view::{Answer, Section};
use crate::requests::{Api, GetReport};
use crate::words::{self, number};

const SPANS: [(&str, &str); 3] = [("1d", "1 day"), ("7d", "7 days"), ("30d", "30 days")];

pub(super) fn page(api: &Api<'_>, request: GetReport) -> Result<Answer> {
    let (q, team) = (request.q.clone(), request.team.clone().unwrap_or_default());
    let since = request.since.map_or_else(|| "7d".into(), String::from);
    let link =
        |since: &str, team: &str| parts::link("report", &[("q", &q), ("since", since), ("team", team)]);
    let all_teams = api.engine.settings.alerts.teams.keys();
    let teams = Vec::from_iter(all_teams.filter(|name| {
        api.caller.query.is_none() || api.caller.teams.len() > 1 && api.caller.teams.contains(name)
    }));
    let report = api.ask(request)?;
    let Report { from, to, failed, open, parked, oldest_open, recovered, discarded, .. } = &report;
    let content = html! {
        h1 { "Report" @if !team.is_empty() { " for " (line(&team, 60)) } }
        p.dim { "From " (words::time(*from)) " to " (words::time(*to)) @if !q.is_empty() { ", of " code { (line(&q, 300)) } } "." }
        p.actions {
            @for (span, name) in SPANS { a.button href=(link(span, &team)) { (name) } " " }
            @if !team.is_empty() { a.button href=(link(&since, "")) { "All teams" } " " }
            @for name in teams.into_iter().filter(|name| **name != team) { a.button href=(link(&since, name)) { (line(name, 60)) } " " }
        }
        div.stack {
            div.tiles {
                (parts::tile("Failed", &number(*failed), &html! { "letters in this time" }))
                (parts::tile("Recovered", &number(recovered.letters), &html! { (report.time_to_recovery().as_deref().unwrap_or("in this time")) }))
                (parts::tile("Discarded", &number(*discarded), &html! { "in this time" }))
                (parts::tile("Open now", &number(*open), &html! {
                    @if let Some(oldest) = oldest_open { "the oldest failed " (parts::ago(*oldest)) "; " } (number(*parked)) " parked"
                }))
            }
            (causes("New causes", &report.new_causes))
            (causes("Recurring causes", &report.recurring_causes))
            (discards(&report))
        }
    };
    Ok(Section::Report.show("Report", content))
}

fn causes(name: &str, CauseList { count, largest }: &CauseList) -> Markup {
    let rows = largest.iter().map(|cause| {
        [
            parts::cause_link(cause, ""),
            html! { (line(&cause.consumer, 60)) },
            parts::number(cause.total),
            parts::number(cause.open),
        ]
    });
    let columns = [Long("Cause"), Short("Consumer"), Number("Letters"), Number("Still open")];
    html! {
        section.card.flush {
            header { h2 { (name) ": " (number(*count)) @if *count > largest.len() as u64 { ", of which the largest are" } } }
            @if largest.is_empty() { p.empty { "None." } } @else { (table(&format!("List of {}", name.to_lowercase()), &columns, rows)) }
        }
    }
}

fn discards(report: &Report) -> Markup {
    let rows = report.discards.iter().map(|one| {
        let reason = line(one.reason.as_deref().unwrap_or("No reason is stored."), 400);
        [
            html! { (reason) },
            html! { (line(one.actor.as_deref().unwrap_or("an import"), 60)) },
            parts::number(one.letters),
        ]
    });
    html! {
        section.card.flush {
            header { h2 { "What was discarded" } }
            @if report.discards.is_empty() { p.empty { "Nothing." } } @else { (table("List of discards", &[Long("Reason"), Short("Who"), Number("Letters")], rows)) }
        }
    }
}
