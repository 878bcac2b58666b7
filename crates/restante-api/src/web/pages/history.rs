//! A record's history, through every replay.

use maud::{Markup, html};
use restante_core::{Event, Letter};

use super::limits::Limits;
use super::parts::{self, letter_address, line, link};
use super::preview;
use crate::requests::{Api, Generations, offers};
use crate::words;

const EVENTS: usize = 100;

pub(super) fn card(api: &Api<'_>, family: &Generations, this: &Letter, limits: &Limits) -> Markup {
    html! {
        section.card {
            header { h2 { "History" } a href=(link("audit", &[("letter", &this.id.map(String::from).unwrap_or_default())])) { "In the audit trail" } }
            ol.history {
                @for letter in &family.letters {
                    li {
                        div.small { (letter.failure.failed_at.map(words::time).unwrap_or_default()) }
                        @if letter.id == this.id { "failed, as this letter" }
                        @else { "failed, as " a href=(letter_address(letter)) { "another letter" } ": " (parts::error(letter.failure.r#type.as_deref(), &letter.failure.message)) }
                    }
                    @for one in letter.history.iter().take(limits.most(EVENTS)) { (event(api, family, one, limits)) }
                }
            }
            (limits.link(family.letters.iter().any(|letter| letter.history.len() > EVENTS)))
        }
    }
}

fn event(api: &Api<'_>, family: &Generations, event: &Event, limits: &Limits) -> Markup {
    let (words, edit) = (
        words::event(event),
        event.replay.as_ref().filter(|_| event.action == "claimed").and_then(|id| family.edits.get(id)),
    );
    let shown = line(&words, limits.most(400));
    html! {
        li {
            div.small { (words::time(event.at)) }
            @if let Some(id) = event.replay.as_ref().filter(|id| offers::sees_replay(api, id)) { a href={ "replays/" (id) } { (shown) } }
            @else { (shown) }
            (limits.link(words.len() > 400))
            @match edit {
                Some(Some(change)) => div.diff { span.small { "The edit by hand" } (preview::diff(change)) },
                Some(None) => div.small { "Its value was edited by hand. Masks hide the edit." },
                None => {},
            }
        }
    }
}
