use maud::{Markup, html};
use restante_engine::Result;
use restante_ledger::Audit;

use super::parts::{self, line, link, number};
use super::table::Column::{Long, Number, Plain, Short};
use super::table::table;
use super::view::{Answer, Section};
use crate::requests::{Api, ListAudit, offers};
use crate::words;

const FILTERS: [(&str, &str, &str); 5] = [
    ("actor", "Person", "anyone"),
    ("action", "Action", "such as discard"),
    ("letter", "Letter", "its id"),
    ("since", "Since", "such as 24h"),
    ("until", "Until", "such as 2026-12-25"),
];

pub(super) fn page(api: &Api<'_>, request: ListAudit) -> Result<Answer> {
    let ListAudit { actor, action, letter, since, until, .. } = &request;
    let values = [actor, action, letter, since, until].map(|value| value.as_deref().unwrap_or_default());
    let given = Vec::from_iter(FILTERS.iter().map(|(name, ..)| *name).zip(values));
    let listed = api.ask(request.clone()).map(|page| {
        let columns = [Long("What"), Short("Who"), Plain("Action"), Number("Letters"), Number("Time")];
        html! {
            section.card.flush {
                @if !page.items.is_empty() { (table("List of changes", &columns, page.items.iter().map(|entry| row(api, entry, &given)))) }
                @else if values.iter().all(|value| value.is_empty()) { p.empty { "Nothing has been changed yet." } }
                @else { p.empty { "No entry passes these filters. " a href="audit" { "Show all" } } }
            }
            (parts::next_page("audit", &given, page.next.as_ref()))
        }
    });
    let (status, listed) = parts::or_mistake(listed)?;
    let content = html! {
        h1 { "Audit trail" }
        form.filters method="get" action="audit" {
            @for ((name, label, hint), value) in FILTERS.iter().zip(values) {
                label { (label) input name=(name) value=(value) placeholder=(hint) spellcheck="false" autocapitalize="off"; }
            }
            div { button { "Filter" } }
        }
        (listed)
    };
    Ok(Section::Audit.show_as(status, "Audit trail", content))
}

fn row(api: &Api<'_>, Audit { at, action, letters, .. }: &Audit, given: &[(&str, &str)]) -> [Markup; 5] {
    let kind = match action.action.as_str() {
        "mute" | "resolve" | "note" | "merge" | "split" => {
            offers::sees_cause(api, &action.subject).then_some("causes")
        }
        "replay" | "pause" | "resume" | "halt" | "cancel" | "finish" => {
            offers::sees_replay(api, &action.subject).then_some("replays")
        }
        _ => None,
    };
    let what = html! {
        @if let Some(kind) = kind { a.mono href={ (kind) "/" (action.subject) } { (action.subject) } }
        @else { span.mono { (line(&action.subject, 400)) } }
        @if let Some(detail) = &action.detail { div.small { (line(detail, 1000)) } }
    };
    let only = |name: &str, value: &str| {
        let filters =
            Vec::from_iter(given.iter().map(|(own, old)| (*own, if *own == name { value } else { *old })));
        html! { @if filters == given { (line(value, 60)) } @else { a href=(link("audit", &filters)) { (line(value, 60)) } } }
    };
    [
        what,
        only("actor", &action.actor),
        only("action", &action.action),
        letters.map(number).unwrap_or_default(),
        html! { (words::time(*at)) },
    ]
}
