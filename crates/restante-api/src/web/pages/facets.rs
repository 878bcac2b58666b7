//! What letters have in common. A share is given in percent only if all of them were counted.

use maud::{Markup, html};
use restante_ledger::{Count, Facet, Facets, Query, Word};

use super::chart::shares;
use super::parts::{letters_link, line};
use crate::requests::{Api, CountLetters};
use crate::words;

/// So many values that lead a sample are counted on all the letters.
const RECOUNTED: usize = 4;

/// A value that at least two thirds of all the letters have.
pub(super) struct Common {
    field: String,
    value: String,
    letters: u64,
}

fn value(count: &Count) -> &str {
    count.value.as_str().unwrap_or_default()
}

/// Rounded down, so that 100% means all.
fn percent(count: u64, of: u64) -> String {
    match count * 100 / of.max(1) {
        0 => "<1%".into(),
        percent => format!("{percent}%"),
    }
}

fn is_sample(facets: &Facets, facet: &Facet) -> bool {
    !facets.exact || facet.of < facets.total
}

pub(super) fn in_common(api: &Api<'_>, facets: &Facets, query: &str) -> Vec<Common> {
    let mut recounts = 0..if facets.exact { RECOUNTED } else { 0 };
    let common = |facet: &Facet| {
        let top = facet.values.first().filter(|top| top.count * 3 >= facet.of * 2)?;
        let letters = if is_sample(facets, facet) {
            recounts.next()?;
            api.ask(CountLetters { q: format!("{query} {}", Query::term(&facet.field, value(top))) })
                .ok()?
                .count
        } else {
            top.count
        };
        // Some may have arrived between the two counts.
        let letters = letters.min(facets.total);
        (letters * 3 >= facets.total * 2).then(|| Common {
            field: facet.field.clone(),
            value: value(top).into(),
            letters,
        })
    };
    facets.facets.iter().filter_map(common).collect()
}

/// Each field's values. One that would narrow the query is a link that does.
pub(super) fn list(facets: &Facets, common: &[Common], query: &str) -> Markup {
    html! {
        @for facet in &facets.facets {
            @let of_all = common.iter().find(|one| one.field == facet.field && one.letters == facets.total);
            @let is_sample = is_sample(facets, facet) && of_all.is_none();
            div.facet {
                h3 {
                    (line(&facet.field, 60))
                    @if is_sample { span.small { "in the newest " (words::number(facet.of)) " only" } }
                    @if facet.distinct > facet.values.len() as u64 { span.small { (words::count(facet.distinct, "value")) } }
                }
                @for count in &facet.values {
                    @let term = Query::term(&facet.field, value(count));
                    @let content = html! {
                        (shares(&[("part", count.count)], facet.of))
                        span.value { (line(if facet.field == "type" { words::short_type(value(count)) } else { value(count) }, 80)) }
                        span.small { @if is_sample { (words::number(count.count)) " of " (words::number(facet.of)) } @else { (percent(count.count, facet.of)) } }
                    };
                    @if of_all.is_some() || Word::each(query).any(|word| word.0 == term) { div.share { (content) } }
                    @else { a.share href=(letters_link(&format!("{query} {term}"))) title=(words::count(count.count, "letter")) { (content) } }
                }
            }
        }
    }
}

/// `94% firmware 1.2`.
pub(super) fn chips(common: &[Common], total: u64, query: &str) -> Markup {
    html! {
        p.chips {
            @for Common { field, value, letters } in common.iter().filter(|one| one.field != "state" && total > 1) {
                a.chip href=(letters_link(&format!("{query} {}", Query::term(field, value)))) title={ (words::number(*letters)) " of " (words::count(total, "letter")) } {
                    b { (percent(*letters, total)) } " " (line(field, 40)) " " (line(value, 60))
                }
            }
        }
    }
}
