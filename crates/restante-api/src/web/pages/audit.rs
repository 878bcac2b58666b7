use maud::html;
use restante_engine::Result;

use super::Answer;
use super::layout::Section;
use super::parts::{self, line};
use crate::requests::{Api, ListAudit};
use crate::words;

pub(super) fn page(api: &Api<'_>, request: ListAudit) -> Result<Answer> {
    let page = api.ask(request)?;
    let heading = html! { th { "Time" } th { "Who" } th { "Did" } th { "What" } th.number { "Letters" } };
    let rows = html! {
        @for entry in &page.items {
            @let action = &entry.action;
            @let kind = match action.action.as_str() {
                "mute" | "resolve" | "note" => Some("causes"),
                "replay" | "pause" | "resume" | "halt" | "cancel" | "finish" => Some("replays"),
                _ => None,
            };
            tr {
                td.dim.whole { (words::time(entry.at)) }
                td.short { (line(&action.actor, 60)) }
                td { span.badge { (action.action) } }
                td.long {
                    @if let Some(kind) = kind { a.mono href={ (kind) "/" (action.subject) } { (action.subject) } }
                    @else { span.mono { (line(&action.subject, 400)) } }
                    @if let Some(detail) = &action.detail { div.small { (line(detail, 1000)) } }
                }
                td.number { (entry.letters.map(words::number).unwrap_or_default()) }
            }
        }
    };
    let content = html! {
        h1 { "Audit trail" }
        section.card.flush {
            @if page.items.is_empty() { p.empty { "Nothing has been changed yet." } }
            @else { (parts::table("List of changes", &heading, &rows)) }
        }
        (parts::next_page("audit", &[], page.next.as_ref()))
    };
    Ok(Section::Audit.show("Audit trail", content))
}
