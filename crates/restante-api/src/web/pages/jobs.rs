//! The list of replays, and how each has gone in a word.

use maud::{Markup, html};
use restante_engine::Result;
use restante_ledger::{Job, JobStatus};

use super::chart::shares;
use super::parts::{self, Tone, ago, line, number, toned};
use super::table::Column::{Main, Number, Plain};
use super::table::table;
use super::view::{Answer, Section};
use crate::requests::{Api, ListReplays};
use crate::words;

pub(super) fn page(api: &Api<'_>, request: ListReplays) -> Result<Answer> {
    let page = api.ask(request)?;
    let content = html! {
        h1 { "Replays" }
        section.card.flush {
            @if page.items.is_empty() { p.empty { "Nothing has been replayed yet. A replay begins at a cause, or at a list of letters." } }
            @else { (list(&page.items)) }
        }
        (parts::next_page("replays", &[], page.next.as_ref()))
    };
    Ok(Section::Replays.show("Replays", content).live(Some(3)))
}

pub(super) fn list(jobs: &[Job]) -> Markup {
    let row = |job: &Job| {
        let title = html! {
            a.row.mono href={ "replays/" (job.id) } { (line(&job.query, 200)) }
            div.small { (line(&job.actor, 60)) " · " (ago(job.created_at)) @if let Some(reason) = &job.reason { " · " (line(reason, 200)) } }
        };
        let (tone, name) = verdict(job, job.trouble.is_some());
        let sent = html! { (words::number(job.sent)) " of " (words::number(job.total)) };
        [title, html! { (toned(tone, name)) (bar(job)) }, sent, number(job.recovered), number(job.bounced)]
    };
    table(
        "List of replays",
        &[Main("Letters"), Plain("Result"), Number("Sent"), Number("Recovered"), Number("Bounced")],
        jobs.iter().map(row),
    )
}

pub(super) fn bar(job: &Job) -> Markup {
    let parts = [
        ("recovered", job.recovered),
        ("bounced", job.bounced),
        ("sent", job.undecided()),
        ("unsent", job.failed),
    ];
    html! { div.progress { (shares(&parts, job.total)) } }
}

/// `done` says only that the sending has ended, so a job is green only when every letter has recovered.
pub(super) fn verdict(job: &Job, is_held_up: bool) -> (Tone, &'static str) {
    match job.status {
        JobStatus::Running if is_held_up => (Tone::Warning, "blocked"),
        JobStatus::Running => (Tone::Info, "running"),
        JobStatus::Paused => (Tone::Warning, "paused"),
        JobStatus::Halted => (Tone::Bad, "halted"),
        JobStatus::Cancelled => (Tone::Neutral, "cancelled"),
        JobStatus::Done if job.sent == 0 => (Tone::Bad, "nothing sent"),
        JobStatus::Done if job.bounced >= job.sent => (Tone::Bad, "all bounced"),
        JobStatus::Done if job.bounced > 0 => (Tone::Warning, "some bounced"),
        JobStatus::Done if job.sent < job.total => (Tone::Warning, "some not sent"),
        JobStatus::Done if job.recovered >= job.total => (Tone::Good, "recovered"),
        JobStatus::Done if job.passed_over() > 0 => (Tone::Warning, "some unhandled"),
        JobStatus::Done => (Tone::Info, "sent, outcome unknown"),
    }
}
