//! One replay: is it mended, and if not, what next?

use jiff::SignedDuration;
use maud::{Markup, html};
use restante_engine::Result;
use restante_engine::replay::Plan;
use restante_engine::replay::progress::{Outcomes, Wave};
use restante_formats::mask::MASKED;
use restante_ledger::{Cause, Job, JobStatus, Query};

use super::done::Did;
use super::form::once;
use super::jobs;
use super::parts::{self, ago, letters_link, line, link, number, tile, toned};
use super::table::Column::{Long, Main, Number};
use super::table::table;
use super::view::{Answer, Section};
use crate::requests::{
    Api, CancelReplay, JobDetail, PauseReplay, ReplayProgress, ResumeReplay, Role, ShowProgress, offers,
};
use crate::words;

pub(super) fn pause(api: &Api<'_>, request: PauseReplay) -> Result<Answer> {
    api.ask(request).map(|JobDetail { job, .. }| Did::Pause.then(&format!("replays/{}", job.id), job.left()))
}

pub(super) fn resume(api: &Api<'_>, request: ResumeReplay) -> Result<Answer> {
    api.ask(request).map(|JobDetail { job, .. }| Did::Resume.then(&format!("replays/{}", job.id), job.left()))
}

pub(super) fn cancel(api: &Api<'_>, request: CancelReplay) -> Result<Answer> {
    api.ask(request)
        .map(|JobDetail { job, .. }| Did::Cancel.then(&format!("replays/{}", job.id), job.released))
}

pub(super) fn page(api: &Api<'_>, request: ShowProgress) -> Result<Answer> {
    let ReplayProgress { replay, waves, outcomes, held_up_by, waits_for, bounce_causes } =
        api.ask(request)?;
    let JobDetail { job, failures, awaits_outcomes, .. } = &replay;
    let (plan, (tone, verdict)) = (Plan::of(job)?, jobs::verdict(job, held_up_by.is_some()));
    // A bounce can come even after a recovery.
    let seconds = if !job.status.has_ended() || *awaits_outcomes || job.left() > 0 { 1 } else { 10 };
    let see = |states: &str| html! { a href=(letters_link(&format!("replay:{} {states}", job.id))) { "See them" span.unseen { " " (states) } } };
    let content = html! {
        header.page { h1 { "Replay " (job.id) " " (toned(tone, verdict)) } (controls(api, job)) }
        section.card #progress {
            p.verdict { (words::progress(job)) "." }
            (jobs::bar(job))
            @if let Some(note) = &job.note { p.notice.warning { "It is " (job.status) ": " (line(note, 1000)) "." } }
            @if let Some(reason) = &held_up_by { p.notice.warning { "It is blocked, and continues automatically once this is resolved: " (line(reason, 1000)) } }
            @if let Some(what) = &waits_for { p.notice { "It waits for " (line(what, 1000)) "." } }
            @for unsent in failures {
                p.notice.warning {
                    (words::count(unsent.count, "letter")) " could not be sent: " (line(&unsent.reason, 600)) " "
                    a href={ "letters/" (unsent.letter) } { "See one" }
                }
            }
            (next_steps(api, &replay, &bounce_causes))
        }
        div.tiles {
            (tile("Sent", &words::number(job.sent), &html! { "of " (words::count(job.total, "letter")) }))
            (tile("Recovered", &words::number(job.recovered), &see("state:recovered")))
            (tile("Bounced", &words::number(job.bounced), &html! { a href=(letters_link(&Query::term("bounce_of", &job.id))) { "See their new letters" } }))
            (tile("No outcome", &words::number(job.undecided()), &see("state:replayed")))
        }
        @if !bounce_causes.is_empty() {
            section.card.flush #bounces { header { h2 { "Why they bounced" } } (causes(&bounce_causes, job)) }
        }
        div.columns {
            div {
                @if !waves.is_empty() {
                    section.card { h2 { "Outcomes over time" } (chart(&outcomes)) }
                    section.card.flush { header { h2 { "Waves" } } (wave_table(&waves, &plan)) }
                }
            }
            section.card { h2 { "About" } (about(job, &plan)) }
        }
    };
    Ok(Section::Replays.show(&format!("Replay {}", job.id), content).live(Some(seconds)))
}

fn controls(api: &Api<'_>, job: &Job) -> Markup {
    let control = |verb: &str| html! { form method="post" action={ "replays/" (job.id) "/" (verb.to_lowercase()) } { (once()) button { (verb) } } };
    html! {
        @if !job.status.has_ended() && offers::may_control(api, job) {
            div.actions {
                @if job.status == JobStatus::Running { (control("Pause")) } @else if offers::may_resume(api, job) { (control("Resume")) }
                (control("Cancel"))
            }
        }
    }
}

fn next_steps(
    api: &Api<'_>,
    JobDetail { job, without_bounced, .. }: &JobDetail,
    bounce_causes: &[Cause],
) -> Markup {
    let (bounces, own) = (Query::term("bounce_of", &job.id), Query::term("replay", &job.id));
    let step = |page: &str, query: &str, name: &str| {
        html! { @if !query.contains(MASKED) && api.may(Role::Operator, query) { a.button href=(link(page, &[("q", query)])) { (name) } } }
    };
    let is_halted = job.status == JobStatus::Halted;
    html! {
        @if is_halted { p { "The letters that it did not send are as they were. Fix the consumer or the records, and then replay again." } }
        p.actions {
            @if is_halted { (step("replay", &job.query, "Replay again, or with a fix…")) }
            @if let Some(query) = without_bounced { (step("replay", query, "Replay the other causes…")) }
            @if job.status.has_ended() && bounce_causes.iter().any(|cause| cause.open > 0) { (step("replay", &bounces, "Replay the bounces…")) }
            @if job.passed_over() > 0 { (step("restore", &format!("{own} state:replayed"), "Reopen the unhandled letters…")) }
        }
    }
}

fn causes(causes: &[Cause], job: &Job) -> Markup {
    let query = Query::term("bounce_of", &job.id);
    let rows = causes
        .iter()
        .map(|cause| [parts::cause_link(cause, &query), number(cause.total), number(cause.open)]);
    table("List of the bounces' causes", &[Main("Cause"), Number("Bounces"), Number("Still open")], rows)
}

fn wave_table(waves: &[Wave], plan: &Plan) -> Markup {
    let row = |(index, wave): (usize, &Wave)| {
        let name = html! {
            b { @if plan.canary.is_none() { "All at once" } @else if index == 0 { "Canary" } @else { "Wave " (index + 1) } }
            " " span.small { (ago(wave.began_at)) }
        };
        [
            name,
            number(wave.sent),
            number(wave.recovered),
            number(wave.bounced),
            number(wave.sent - wave.recovered - wave.bounced),
        ]
    };
    let columns =
        [Long("Wave"), Number("Sent"), Number("Recovered"), Number("Bounced"), Number("No outcome")];
    table("List of waves", &columns, waves.iter().enumerate().map(row))
}

/// Each bar holds all that had been sent by then.
fn chart(Outcomes { start, step_seconds, sent, recovered, bounced }: &Outcomes) -> Markup {
    let most = sent.last().copied().unwrap_or_default().max(1) as f64;
    let at = |index: usize| {
        restante_ledger::zone::local(*start + SignedDuration::from_secs(step_seconds * index as i64))
            .strftime("%T")
            .to_string()
    };
    let part = |index: usize, class: &str, count: u64| {
        let height = if count == 0 { 0.0 } else { (count as f64 * 100.0 / most).max(1.5) };
        html! { rect class=(class) x=(index * 10 + 1) width="8" y=(format!("{:.1}", 100.0 - height)) height=(format!("{height:.1}")) {} }
    };
    html! {
        figure.chart {
            svg.outcomes viewBox={ "0 0 " (sent.len() * 10) " 100" } preserveAspectRatio="none" aria-hidden="true" {
                @for (index, ((sent, recovered), bounced)) in sent.iter().zip(recovered).zip(bounced).enumerate() {
                    g {
                        title { "By " (at(index + 1)) ": " (words::number(*sent)) " sent, " (words::number(*recovered)) " recovered, " (words::number(*bounced)) " bounced" }
                        (part(index, "sent", *sent)) (part(index, "recovered", recovered + bounced)) (part(index, "bounced", *bounced))
                    }
                }
            }
            div.axis aria-hidden="true" { span { (at(0)) } span { (at(sent.len())) } }
            figcaption.small {
                "All letters sent by each time (" (restante_ledger::zone::local(*start).strftime("%Z")) "): " span.key.recovered { "recovered" } span.key.bounced { "bounced" } span.key.sent { "no outcome" }
            }
        }
    }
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
