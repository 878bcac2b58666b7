//! A letter's fields, each a way to the letters that are like it.

use maud::{Markup, html};
use restante_core::Letter;
use restante_formats::fields::{self, Kind};
use restante_formats::mask::MASKED;
use restante_ledger::Query;

use super::parts::{letters_link, line, link};

const MOST: usize = 100;
const LONGEST: usize = 200;

/// The letter is masked.
pub(super) fn card(letter: &Letter) -> Markup {
    let mut found = Vec::new();
    fields::of_record(&letter.readable(), &mut |path, field| {
        let text = String::from_utf8(field.text().into())
            .ok()
            .filter(|text| text.len() <= LONGEST && !text.contains('\0'));
        let is_plain = field.kind < Kind::Object
            && Query::is_path(path)
            && path.len() <= LONGEST
            && !path.contains([',', '\0']);
        found.extend(text.filter(|_| is_plain && !path.contains(MASKED)).map(|text| (path.to_owned(), text)));
        found.len() < MOST
    });
    let cause = letter.cause.as_deref().map(|id| Query::term("cause", id)).unwrap_or_default();
    html! {
        @if !found.is_empty() {
            section.card #fields {
                header { h2 { "Fields" } span.small { "a name counts this cause by it; a value finds its letters" } }
                dl.facts.mono {
                    @for (path, text) in &found {
                        dt { a href=(link("counts", &[("q", &cause), ("by", path)])) { (line(path, LONGEST)) } }
                        dd {
                            @if text.contains(MASKED) || text.trim().is_empty() { (line(text, LONGEST)) }
                            @else { a href=(letters_link(&Query::term(path, text))) { (line(text, LONGEST)) } }
                        }
                    }
                }
            }
        }
    }
}
