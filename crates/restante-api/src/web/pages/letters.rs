use maud::{Markup, html};
use restante_engine::Result;
use restante_ledger::Facets;
use serde::Deserialize;

use super::layout::Section;
use super::parts::{self, link};
use super::{Answer, facets};
use crate::requests::{Api, GetFacets, ListLetters, Role};
use crate::words;

const RANGES: [(&str, &str); 5] = [
    ("", "Any time"),
    ("1h", "Last hour"),
    ("24h", "Last 24 hours"),
    ("7d", "Last 7 days"),
    ("30d", "Last 30 days"),
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Form {
    q: String,
    since: String,
    cursor: Option<String>,
    /// What the change that led here did.
    discarded: Option<u64>,
    restored: Option<u64>,
}

pub(super) fn page(api: &Api<'_>, form: Form) -> Result<Answer> {
    let (status, content) = parts::or_mistake(content(api, &form))?;
    let range = html! {
        select name="since" aria-label="Time range" {
            @for (time, name) in RANGES { option value=(time) selected[form.since == time] { (name) } }
        }
    };
    let done = [("Discarded", form.discarded), ("Restored", form.restored)];
    let page = html! {
        h1.unseen { "Letters" }
        (parts::search("letters", &form.q, &range))
        @for (verb, count) in done {
            @if let Some(count) = count { p.notice.good role="status" { (verb) " " (words::count(count, "letter")) "." } }
        }
        (content)
    };
    Ok(Section::Letters.show_as(status, "Letters", page))
}

fn content(api: &Api<'_>, form: &Form) -> Result<Markup> {
    let since = RANGES.iter().find(|(time, _)| !time.is_empty() && *time == form.since);
    let q = since.map_or_else(|| form.q.clone(), |(time, _)| format!("{} since:{time}", form.q));
    let page = api.ask(ListLetters { q: q.clone(), cursor: form.cursor.clone(), limit: None })?;
    if page.items.is_empty() {
        return Ok(html! { section.card { p.empty { "No letter matches." } } });
    }
    let common = api.ask(GetFacets { q: q.clone() })?;
    Ok(html! {
        div.columns {
            div {
                section.card.flush {
                    header {
                        h2 { @if !common.exact { "More than " } (words::count(common.total, "letter")) }
                        (actions(api, &common, q.trim()))
                    }
                    (parts::letter_table(&page.items))
                }
                (parts::next_page("letters", &[("q", &form.q), ("since", &form.since)], page.next.as_ref()))
            }
            section.card { h2 { "Narrow down" } (facets::list(&common.facets, common.total, &q)) }
        }
    })
}

/// Each acts on the whole result, not on the page.
fn actions(api: &Api<'_>, common: &Facets, query: &str) -> Markup {
    let states = common.facets.iter().filter(|facet| facet.field == "state").flat_map(|facet| &facet.values);
    let may_have = |wanted: &[&str]| {
        !common.exact || states.clone().any(|one| wanted.iter().any(|state| one.value == *state))
    };
    let or_all = |state: &str| if query.is_empty() { format!("state:{state}") } else { query.into() };
    let operates = api.may(Role::Operator, query);
    html! {
        div.actions {
            @if operates && may_have(&["open", "parked"]) {
                a.button.primary href=(link("replay", &[("q", &or_all("open"))])) { "Replay all…" }
                a.button href=(link("discard", &[("q", &or_all("open"))])) { "Discard all…" }
            }
            @if operates && (may_have(&["discarded"]) || query.contains("state:parked")) {
                form method="post" action="restore" { button name="q" value=(or_all("discarded")) { "Restore all" } }
            }
            a.button.quiet href=(link("api/v1/export", &[("q", query)])) { "JSON Lines" }
            a.button.quiet href=(link("api/v1/export", &[("q", query), ("format", "csv")])) { "CSV" }
        }
    }
}
