//! Replays that have begun.

use maud::{Markup, html};
use restante_engine::Result;
use restante_engine::replay::Plan;
use restante_ledger::{Job, JobStatus};

use super::Answer;
use super::chart::shares;
use super::layout::Section;
use super::parts::{self, ago, badge, letters_link, line, tile};
use crate::requests::{Api, JobDetail, ListReplays, Role, ShowReplay};
use crate::words;

pub(super) fn address(detail: JobDetail) -> String {
    format!("replays/{}", detail.job.id)
}

fn bar(job: &Job) -> Markup {
    let parts = [
        ("recovered", job.recovered),
        ("bounced", job.bounced),
        ("sent", job.undecided()),
        ("unsent", job.failed),
    ];
    html! { div.progress { (shares(&parts, job.total)) } }
}

pub(super) fn list(api: &Api<'_>, request: ListReplays) -> Result<Answer> {
    let page = api.ask(request)?;
    let heading = html! {
        th { "Letters" } th { "Status" } th.wide { "Progress" } th.number { "Sent" } th.number.wide { "Recovered" }
        th.number.wide { "Bounced" } th.number.wide { "Started" }
    };
    let rows = html! {
        @for job in &page.items {
            tr {
                td.main {
                    a.row.mono href={ "replays/" (job.id) } { (line(&job.query, 200)) }
                    div.small { (line(&job.actor, 60)) @if let Some(reason) = &job.reason { " · " (line(reason, 200)) } }
                }
                td { (badge(job.status)) }
                td.wide { (bar(job)) }
                td.number { (words::number(job.sent)) " of " (words::number(job.total)) }
                @for count in [job.recovered, job.bounced] { td.number.wide { (words::number(count)) } }
                td.number.wide.dim { (ago(job.created_at)) }
            }
        }
    };
    let content = html! {
        h1 { "Replays" }
        section.card.flush #live data-live="3" {
            @if page.items.is_empty() { p.empty { "Nothing has been replayed yet. A replay begins at a cause, or at a list of letters." } }
            @else { (parts::table("List of replays", &heading, &rows)) }
        }
        (parts::next_page("replays", &[], page.next.as_ref()))
    };
    Ok(Section::Replays.show("Replays", content))
}

pub(super) fn page(api: &Api<'_>, request: ShowReplay) -> Result<Answer> {
    let JobDetail { job, failures, awaits_outcomes, without_bounced } = api.ask(request)?;
    let plan = Plan::of(&job)?;
    let live = (!job.status.has_ended() || awaits_outcomes || job.left() > 0).then_some(1);
    let see = |states: &str| html! { a href=(letters_link(&format!("replay:{} {states}", job.id))) { "See them" span.unseen { " " (states) } } };
    let control = |verb: &str| html! { form method="post" action={ "replays/" (job.id) "/" (verb.to_lowercase()) } { button { (verb) } } };
    let canary = plan.canary.filter(|_| !job.canary_passed && job.status == JobStatus::Running);
    let content = html! {
        // Apart from the numbers, so that a button keeps its focus while they change.
        header.page #status data-live=[live] {
            h1 { "Replay " (job.id) " " (badge(job.status)) }
            @if api.may(Role::Operator, "") && !job.status.has_ended() {
                div.actions { (control(if job.status == JobStatus::Paused { "Resume" } else { "Pause" })) (control("Cancel")) }
            }
        }
        div #live data-live=[live] {
            @if let Some(note) = &job.note { p.notice.warning { "It is " (job.status) ": " (line(note, 1000)) } }
            @if let Some(query) = without_bounced.filter(|_| api.may(Role::Operator, "")) {
                p { a href={ "replay?" (serde_html_form::to_string([("q", query)]).unwrap_or_default()) } { "Preview a replay of the other causes" } }
            }
            @if let Some(canary) = canary { p.notice { "The canary of " (canary) " goes first. The rest follow in waves once it has recovered." } }
            section.card { (bar(&job)) p { (words::progress(&job)) "." } }
            div.tiles {
                (tile("Sent", &words::number(job.sent), &html! { "of " (words::count(job.total, "letter")) }))
                (tile("Recovered", &words::number(job.recovered), &see("state:recovered")))
                (tile("Bounced", &words::number(job.bounced), &see("state:bounced")))
                (tile("No outcome yet", &words::number(job.undecided()), &see("state:replayed")))
            }
            @for unsent in &failures {
                p.notice.warning {
                    (words::count(unsent.count, "letter")) " could not be sent: " (line(&unsent.reason, 600)) " "
                    a href={ "letters/" (unsent.letter) } { "See one" }
                }
            }
            section.card { h2 { "About" } (about(&job, &plan)) }
        }
    };
    Ok(Section::Replays.show(&format!("Replay {}", job.id), content))
}

fn about(job: &Job, plan: &Plan) -> Markup {
    let how = Some(plan.in_words().join("; ")).filter(|how| !how.is_empty());
    let facts = [
        ("Letters", Some(html! { span.mono { (line(&job.query, 1000)) } })),
        ("Plan", how.map(|how| html! { (line(&how, 2000)) })),
        ("Started", Some(html! { (words::time(job.created_at)) " by " (line(&job.actor, 100)) })),
        ("Reason", job.reason.as_ref().map(|reason| html! { (line(reason, 1000)) })),
        ("Ended", job.ended_at.map(|time| html! { (words::time(time)) })),
    ];
    parts::facts(facts.into_iter().filter_map(|(name, value)| Some((name, value?))))
}
