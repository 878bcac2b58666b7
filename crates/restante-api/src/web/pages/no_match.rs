//! Why a query that is well formed matches no letter.

use maud::{Markup, html};
use restante_ledger::{Query, Word};

use super::parts::{line, link};
use crate::requests::{Api, CountBy, ListLetters};

/// Each is tried by itself, which can take as long as the query did.
const TERMS: usize = 6;
const VALUES: u64 = 8;

/// Its links lead to `page`.
pub(super) fn explain(api: &Api<'_>, page: &str, query: &str) -> Markup {
    let terms = Vec::from_iter(Word::each(query));
    let is_empty = |term: &&Word<'_>| {
        terms.len() == 1
            || api
                .ask(ListLetters { q: term.0.into(), cursor: None, limit: Some(1) })
                .is_ok_and(|page| page.items.is_empty())
    };
    let culprit = terms.iter().take(TERMS).find(is_empty);
    let without = |term: &Word<'_>| Word::without(query, |other| other == *term);
    html! {
        div.empty {
            @if let Some(term) = culprit {
                p { "No letter matches " code { (line(term.0, 200)) } "." (hint(*term)) }
                @let known = term.field().filter(|_| term.is_dimension()).map(|field| values(api, field)).unwrap_or_default();
                @if !known.is_empty() {
                    p.chips { "Letters have" @for other in known { a.chip href=(link(page, &[("q", format!("{} {other}", without(term)).trim())])) { (line(&other, 100)) } } }
                }
            } @else if terms.is_empty() { p { "There is no letter here." } }
            @else { p { "No letter matches all of these terms at once." } }
            p.chips {
                @for term in terms.iter().filter(|term| culprit.is_none_or(|culprit| culprit == *term)).take(TERMS) {
                    a.chip href=(link(page, &[("q", &without(term))])) { "Leave out " (line(term.0, 60)) }
                }
            }
        }
    }
}

fn hint(term: Word<'_>) -> &'static str {
    match term.field() {
        None if term.0.contains('=') && !term.0.starts_with('"') => {
            " It was taken as text to search for; a field is written as topic:orders."
        }
        None if term.0.starts_with(['-', '!']) => {
            " It was taken as text to search for; not: leaves letters out."
        }
        _ => "",
    }
}

/// As terms, the most frequent first.
fn values(api: &Api<'_>, field: &str) -> Vec<String> {
    let counts = api
        .ask(CountBy { q: String::new(), by: field.into(), limit: Some(VALUES) })
        .map(|counts| counts.items);
    counts
        .unwrap_or_default()
        .iter()
        .filter_map(|count| Some(Query::term(field, count.value.as_str()?)))
        .collect()
}
