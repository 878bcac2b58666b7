use maud::{Markup, html};
use restante_engine::Result;
use restante_ledger::{Facets, Word};
use serde::Deserialize;

use super::parts::{self, letters_link, link};
use super::view::{Answer, Section};
use super::{facets, no_match};
use crate::requests::{Api, CountLetters, GetFacets, ListLetters, Role, offers};
use crate::words;

const RANGES: [(&str, &str); 5] =
    [("", "Any time"), ("since:1h", "1h"), ("since:24h", "24h"), ("since:7d", "7d"), ("since:30d", "30d")];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Form {
    q: String,
    cursor: Option<String>,
}

pub(super) fn page(api: &Api<'_>, form: Form) -> Result<Answer> {
    let (status, content) = parts::or_mistake(content(api, &form))?;
    let page = html! {
        h1.unseen { "Letters" }
        (parts::search("letters", &form.q, &ranges(&form.q)))
        (content)
    };
    Ok(Section::Letters.show_as(status, "Letters", page))
}

/// Each takes the place of the query's own terms of time, so it can widen as well as narrow.
fn ranges(query: &str) -> Markup {
    let (timeless, own) = (Word::without(query, Word::is_time), Word::without(query, |word| !word.is_time()));
    html! {
        nav.choice aria-label="Time of failure" {
            @for (term, name) in RANGES { a href=(letters_link(&format!("{timeless} {term}"))) aria-current=[(own == term).then_some("true")] { (name) } }
        }
    }
}

fn content(api: &Api<'_>, Form { q, cursor }: &Form) -> Result<Markup> {
    let page = api.ask(ListLetters { q: q.clone(), cursor: cursor.clone(), limit: None })?;
    if page.items.is_empty() {
        let end = html! { p.empty { "The list ends before this page. " a href=(letters_link(q)) { "Go to its start" } } };
        return Ok(
            html! { section.card.flush { @if cursor.is_some() { (end) } @else { (no_match::explain(api, "letters", q)) } } },
        );
    }
    let facets = api.ask(GetFacets { q: q.clone() })?;
    let total = if facets.exact {
        Ok(facets.total)
    } else {
        api.ask(CountLetters { q: q.clone() }).map(|total| total.count)
    };
    Ok(html! {
        div.columns {
            div {
                section.card.flush {
                    header {
                        h2 {
                            @if let Ok(total) = total { (words::count(total, "letter")) }
                            @else { "More than " (words::count(facets.total, "letter")) " " span.small { "counting them all took too long" } }
                        }
                        (actions(api, &facets, q.trim()))
                    }
                    (parts::letter_table(&page.items))
                }
                (parts::next_page("letters", &[("q", q)], page.next.as_ref()))
            }
            section.card { h2 { "Narrow down" } (facets::list(&facets, &facets::in_common(api, &facets, q), q)) }
        }
    })
}

/// Each acts on the whole result, not on the page.
fn actions(api: &Api<'_>, facets: &Facets, query: &str) -> Markup {
    let states = facets.facets.iter().filter(|facet| facet.field == "state").flat_map(|facet| &facet.values);
    let may_have = |wanted: &[&str]| {
        !facets.exact || states.clone().any(|one| wanted.iter().any(|state| one.value == *state))
    };
    let or_all = |state: &str| if query.is_empty() { format!("state:{state}") } else { query.into() };
    let (operates, names_state) =
        (api.may(Role::Operator, query), Word::each(query).any(|word| word.field() == Some("state")));
    html! {
        div.actions {
            @if operates && may_have(if names_state { &["open", "parked"] } else { &["open"] }) {
                a.button.primary href=(link("replay", &[("q", &or_all("open"))])) { "Replay all…" }
                a.button href=(link("discard", &[("q", &or_all("open"))])) { "Discard all…" }
            }
            @if operates && may_have(if names_state { &["discarded", "parked"] } else { &["discarded"] }) {
                a.button href=(link("restore", &[("q", &or_all("discarded"))])) { "Restore all…" }
            }
            @if offers::may_export(api, query) {
                a.button.quiet href=(link("api/v1/export", &[("q", query)])) { "JSON Lines" }
                a.button.quiet href=(link("api/v1/export", &[("q", query), ("format", "csv")])) { "CSV" }
            }
        }
    }
}
