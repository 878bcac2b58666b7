//! What letters have in common.

use maud::{Markup, html};
use restante_ledger::{Count, Facet, Facets, Query};

use super::chart::shares;
use super::parts::{letters_link, line};
use crate::words;

fn value(count: &Count) -> &str {
    count.value.as_str().unwrap_or_default()
}

/// Rounded down, so that 100% means all.
fn percent(count: &Count, facet: &Facet) -> String {
    match count.count * 100 / facet.of.max(1) {
        0 => "<1%".into(),
        percent => format!("{percent}%"),
    }
}

fn narrowed(query: &str, facet: &Facet, count: &Count) -> String {
    let term = Query::term(&facet.field, value(count));
    letters_link(&if query.contains(&term) { query.into() } else { format!("{query} {term}") })
}

/// Each field's values, as links that add a term to the query.
pub(super) fn list<'a>(facets: impl IntoIterator<Item = &'a Facet>, total: u64, query: &str) -> Markup {
    html! {
        @for facet in facets {
            div.facet {
                h3 {
                    (line(&facet.field, 60))
                    @if facet.distinct > facet.values.len() as u64 { span.small { (words::count(facet.distinct, "value")) } }
                    @if facet.of < total { span.small { "in the newest " (words::number(facet.of)) } }
                }
                @for count in &facet.values {
                    a href=(narrowed(query, facet, count)) title=(words::count(count.count, "letter")) {
                        (shares(&[("part", count.count)], facet.of))
                        @let shown = if facet.field == "type" { words::short_type(value(count)) } else { value(count) };
                        span.value { (line(shown, 80)) }
                        span.small { (percent(count, facet)) }
                    }
                }
            }
        }
    }
}

/// The values that most of a cause's letters share: `94% firmware 1.2`.
pub(super) fn in_common(facets: &[&Facet], query: &str) -> Markup {
    let shared = facets.iter().filter(|facet| facet.field != "state" && facet.of > 1).filter_map(|facet| {
        Some((*facet, facet.values.first().filter(|count| count.count * 3 >= facet.of * 2)?))
    });
    html! {
        p.chips {
            @for (facet, count) in shared {
                a.chip href=(narrowed(query, facet, count)) {
                    b { (percent(count, facet)) } " " (line(&facet.field, 40)) " " (line(value(count), 60))
                }
            }
        }
    }
}

/// Those that can differ within one cause.
pub(super) fn of_a_cause(facets: &Facets) -> Vec<&Facet> {
    facets
        .facets
        .iter()
        .filter(|facet| !["consumer", "topic", "type", "stage"].contains(&facet.field.as_str()))
        .collect()
}
