//! A letter's fields, each a way to the letters that are like it.

use maud::{Markup, html};
use restante_core::Letter;
use restante_formats::fields::{self, Kind};
use restante_formats::mask::MASKED;
use restante_ledger::Query;

use super::parts::{letter_address, letters_link, line, link, text};

const MOST: usize = 100;
const LONGEST: usize = 200;

/// What an admin has asked to see of one field.
pub(super) struct Revealed {
    path: String,
    values: Vec<String>,
}

impl Revealed {
    pub(super) fn of(exact: &Letter, path: String) -> Self {
        let mut values = Vec::new();
        fields::of_record(&exact.readable(), &mut |own, field| {
            values.extend((own == path).then(|| String::from_utf8_lossy(&field.text()).into()));
            true
        });
        Self { path, values }
    }
}

/// The letter is masked, unless all of it is revealed.
pub(super) fn card(letter: &Letter, may_reveal: bool, revealed: Option<&Revealed>) -> Markup {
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
                header { h2 { @if found.len() < MOST { "Fields" } @else { "The first " (MOST) " fields" } } span.small { "a name counts this cause by it; a value finds its letters" } }
                @if let Some(Revealed { path, values }) = revealed {
                    div.notice.warning role="status" {
                        "Revealed " code { (line(path, LONGEST)) } ", which is now in the audit trail:"
                        @for value in values { pre { (text(value, usize::MAX)) } }
                    }
                }
                dl.facts.mono {
                    @for (path, text) in &found {
                        dt { a href=(link("counts", &[("q", &cause), ("by", path)])) { (line(path, LONGEST)) } }
                        dd {
                            @if text.contains(MASKED) || text.trim().is_empty() { (line(text, LONGEST)) }
                            @else { a href=(letters_link(&Query::term(path, text))) { (line(text, LONGEST)) } }
                            @if may_reveal && text.contains(MASKED) {
                                form.inline method="post" action={ (letter_address(letter)) "#fields" } {
                                    button name="field" value=(path) { "Reveal" span.unseen { " " (line(path, LONGEST)) } }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}
