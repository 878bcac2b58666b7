use maud::{Markup, html};
use restante_engine::Result;
use restante_ledger::{Audit, Cause, CauseStatus, Query};
use serde::Deserialize;

use super::chart::{Span, chart};
use super::layout::Section;
use super::parts::{self, ago, badge, letters_link, line, link, text};
use super::{Answer, explain, facets, trace};
use crate::requests::{Api, CauseDetail, Explain, GetFacets, ListCauses, ListLetters, Role, ShowCause};
use crate::words;

const MUTES: [(&str, &str); 4] =
    [("2h", "2 hours"), ("24h", "24 hours"), ("7d", "7 days"), ("30d", "30 days")];

#[derive(Deserialize)]
pub(super) struct Form {
    id: String,
    span: Option<Span>,
}

pub(super) fn page(api: &Api<'_>, Form { id, span }: Form) -> Result<Answer> {
    let CauseDetail { cause, notes } = api.ask(ShowCause { id })?;
    let (q, path) = (format!("cause:{}", cause.id), format!("causes/{}", cause.id));
    let span = span.unwrap_or_else(|| Span::reaching(Some(cause.first_seen)));
    let (series, common) = (span.series(api, &q)?, api.ask(GetFacets { q: q.clone() })?);
    let newest = api.ask(ListLetters { q: q.clone(), cursor: None, limit: Some(8) })?.items;
    let explanation = api.ask(Explain { id: cause.id.clone() })?;
    let (varying, operates) = (facets::of_a_cause(&common), api.may(Role::Operator, &q));
    let of_consumer =
        ListCauses { q: Query::term("consumer", &cause.consumer), cursor: None, limit: Some(200) };
    let mut siblings = if operates { api.ask(of_consumer)?.items } else { Vec::new() };
    siblings.retain(|other| other.id != cause.id && other.topic == cause.topic);
    let title = cause.r#type.as_deref().map_or("Failure", words::short_type);
    let content = html! {
        header.page {
            div {
                h1 { (line(title, 200)) " " (badge(cause.status)) }
                p.message { (text(cause.message.as_deref().unwrap_or("(various messages)"), 2000)) }
            }
            @if operates { (actions(&cause, &q, &path)) }
        }
        div.columns {
            div {
                (explain::card(&explanation, &q))
                section.card {
                    header { h2 { (words::number(cause.open)) " open of " (words::count(cause.total, "letter")) } (span.choice(&path, "")) }
                    (chart(&series, &q))
                    (facets::in_common(&varying, &q))
                }
                @if let Some(trace) = newest.first().and_then(|letter| letter.failure.trace.as_ref()) {
                    section.card {
                        header { h2 { "Trace" } span.small { "of the newest letter" } }
                        (trace::folded(trace, &api.engine.settings.frames))
                    }
                }
                section.card.flush {
                    header { h2 { "Newest letters" } a href=(letters_link(&q)) { "All letters of this cause" } }
                    (parts::letter_table(&newest))
                }
                (notebook(&notes, operates.then_some(&path)))
            }
            div {
                section.card { h2 { "About" } (about(&cause)) }
                section.card { h2 { "What they have in common" } (facets::list(varying, common.total, &q)) }
                @if operates { (regrouping(&siblings, &path)) }
            }
        }
    };
    Ok(Section::Overview.show(title, content))
}

fn actions(cause: &Cause, query: &str, path: &str) -> Markup {
    html! {
        div.actions {
            @if cause.open > 0 {
                a.button.primary href=(link("replay", &[("q", query)])) { "Replay…" }
                a.button href=(link("discard", &[("q", query)])) { "Discard…" }
            }
            @if cause.status != CauseStatus::Resolved {
                form method="post" action={ (path) "/resolve" } { button { "Resolve" } }
            }
            form.joined method="post" action={ (path) "/mute" } {
                @if cause.status == CauseStatus::Muted {
                    button name="for" value="0s" { "Unmute" }
                } @else {
                    button { "Mute" }
                    select name="for" aria-label="How long to mute" { @for (time, name) in MUTES { option value=(time) { (name) } } }
                }
            }
        }
    }
}

fn regrouping(siblings: &[Cause], path: &str) -> Markup {
    html! {
        section.card {
            h2 { "Wrongly grouped?" }
            @if !siblings.is_empty() {
                form.stack method="post" action={ (path) "/merge" } {
                    select name="with" required aria-label="Another cause of the same fault" {
                        option value="" { "Another cause of the same fault" }
                        @for other in siblings {
                            option value=(other.id) { (line(&words::error(other.r#type.as_deref(), other.message.as_deref().unwrap_or("(various messages)")), 80)) }
                        }
                    }
                    div { button { "Merge into this one" } }
                }
            }
            form.stack method="post" action={ (path) "/split" } { div { button { "Split what was merged" } } }
        }
    }
}

fn about(cause: &Cause) -> Markup {
    let plain = |value: Option<&String>| value.map(|value| html! { (line(value, 300)) });
    let code = |value: Option<&String>| value.map(|value| html! { span.mono { (line(value, 300)) } });
    let facts = [
        ("Cause", code(Some(&cause.id))),
        ("Consumer", plain(Some(&cause.consumer))),
        ("Topic", plain(cause.topic.as_ref())),
        ("Stage", plain(cause.stage.as_ref())),
        ("Type", code(cause.r#type.as_ref())),
        ("Frame", code(cause.frame.as_ref())),
        ("First seen", Some(ago(cause.first_seen))),
        ("Last seen", Some(ago(cause.last_seen))),
        ("Muted until", cause.muted_until.map(|time| html! { (words::time(time)) })),
    ];
    parts::facts(facts.into_iter().filter_map(|(name, value)| Some((name, value?))))
}

/// With the cause's path, a note can be added.
fn notebook(notes: &[Audit], path: Option<&String>) -> Markup {
    html! {
        section.card #notes {
            h2 { "Notes" }
            @for note in notes {
                div.note {
                    div.small { b { (line(&note.action.actor, 60)) } " " (ago(note.at)) }
                    p { (text(note.action.detail.as_deref().unwrap_or_default(), 16_000)) }
                }
            }
            @if let Some(path) = path {
                form.stack method="post" action={ (path) "/notes" } {
                    textarea name="text" rows="2" required maxlength="4000" aria-label="Note" placeholder="What the next person on call should know" {}
                    div { button { "Add note" } }
                }
            } @else if notes.is_empty() { p.dim { "None yet." } }
        }
    }
}
