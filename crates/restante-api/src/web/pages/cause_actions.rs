//! What an operator can do to a cause: the forms, and what each does.

use maud::{Markup, html};
use restante_engine::Result;
use restante_ledger::{Audit, Cause, CauseStatus, Query};

use super::done::Did;
use super::form::once;
use super::parts::{ago, line, link, text};
use super::view::Answer;
use crate::requests::{Api, ListCauses, MergeCauses, MuteCause, NoteCause, ResolveCause, SplitCause, offers};
use crate::words;

const MUTES: [(&str, &str); 4] =
    [("2h", "2 hours"), ("24h", "24 hours"), ("7d", "7 days"), ("30d", "30 days")];

fn back_to(cause: &Cause, did: Did, number: u64) -> Answer {
    did.then(&format!("causes/{}", cause.id), number)
}

pub(super) fn mute(api: &Api<'_>, request: MuteCause) -> Result<Answer> {
    api.ask(request)
        .map(|cause| back_to(&cause, if cause.muted_until.is_some() { Did::Mute } else { Did::Unmute }, 0))
}

pub(super) fn resolve(api: &Api<'_>, request: ResolveCause) -> Result<Answer> {
    api.ask(request).map(|cause| back_to(&cause, Did::Resolve, cause.open))
}

pub(super) fn note(api: &Api<'_>, request: NoteCause) -> Result<Answer> {
    api.ask(request).map(|cause| back_to(&cause, Did::Note, 0))
}

pub(super) fn merge(api: &Api<'_>, request: MergeCauses) -> Result<Answer> {
    api.ask(request).map(|cause| back_to(&cause, Did::Merge, cause.total))
}

pub(super) fn split(api: &Api<'_>, request: SplitCause) -> Result<Answer> {
    let parts = api.ask(request)?.items;
    let largest = parts.iter().max_by_key(|cause| cause.total);
    Ok(largest.map_or_else(|| Did::Split.then("", 0), |cause| back_to(cause, Did::Split, parts.len() as u64)))
}

/// `open` counts the query's letters.
pub(super) fn buttons(cause: &Cause, (query, open): (&str, u64), path: &str) -> Markup {
    html! {
        div.actions {
            @if open > 0 {
                a.button.primary href=(link("replay", &[("q", query)])) { "Replay…" }
                a.button href=(link("discard", &[("q", query)])) { "Discard…" }
            }
            @if cause.status != CauseStatus::Resolved {
                form method="post" action={ (path) "/resolve" } { (once()) button { "Resolve" } }
            }
            form method="post" action={ (path) "/mute" } {
                (once())
                @if cause.status == CauseStatus::Muted { button name="for" value="0s" { "Unmute" } }
                @else {
                    div.joined {
                        button { "Mute" }
                        select name="for" aria-label="How long to mute" { @for (time, name) in MUTES { option value=(time) { (name) } } }
                    }
                }
            }
        }
    }
}

pub(super) fn regrouping(api: &Api<'_>, cause: &Cause, path: &str) -> Result<Markup> {
    if !offers::may_regroup(api, &cause.id) {
        return Ok(Markup::default());
    }
    let mut siblings = api
        .ask(ListCauses { q: Query::term("consumer", &cause.consumer), cursor: None, limit: Some(200) })?
        .items;
    siblings.retain(|other| other.id != cause.id && other.topic == cause.topic);
    siblings.retain(|other| api.caller.query.is_none() || offers::may_regroup(api, &other.id));
    let can_split = api.engine.ledger.regroup().can_split(&cause.id)?;
    Ok(html! {
        @if can_split || !siblings.is_empty() {
            section.card.stack {
                h2 { "Wrongly grouped?" }
                @if !siblings.is_empty() {
                    form.stack method="post" action={ (path) "/merge" } {
                        (once())
                        select name="with" required aria-label="Another cause of the same fault" {
                            option value="" { "Another cause of the same fault" }
                            @for other in siblings {
                                option value=(other.id) { (line(&words::error(other.r#type.as_deref(), other.message.as_deref().unwrap_or("(various messages)")), 80)) }
                            }
                        }
                        div { button { "Merge into this one" } }
                    }
                }
                @if can_split { form method="post" action={ (path) "/split" } { (once()) button { "Split what was merged" } } }
            }
        }
    })
}

/// With the cause's path, a note can be added.
pub(super) fn notebook(notes: &[Audit], path: Option<&String>) -> Markup {
    html! {
        section.card #notes {
            h2 { "Notes" }
            @if let Some(path) = path {
                form.stack method="post" action={ (path) "/notes" } {
                    (once())
                    textarea data-draft name="text" rows="2" required maxlength="4000" aria-label="Note" placeholder="What the next person on call should know" {}
                    div { button { "Add note" } }
                }
            } @else if notes.is_empty() { p.dim { "None yet." } }
            @for note in notes {
                div.note {
                    div.small { b { (line(&note.action.actor, 60)) } " " (ago(note.at)) }
                    p { (text(note.action.detail.as_deref().unwrap_or_default(), 16_000)) }
                }
            }
        }
    }
}
