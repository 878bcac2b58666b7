use maud::html;
use restante_engine::Result;

use super::Answer;
use super::layout::Section;
use super::parts::{self, letters_link, line, link};
use crate::requests::{Api, Discard, PreviewDiscard, Restore};
use crate::words;

pub(super) fn page(api: &Api<'_>, request: PreviewDiscard) -> Result<Answer> {
    let q = request.q.clone();
    let preview = api.ask(request)?;
    let letters = words::count(preview.letters, "letter");
    let rows = html! {
        @for cause in &preview.causes {
            tr { td.main { (parts::cause_link(cause)) } td.wide.short { (line(&cause.consumer, 60)) } td.number { (words::number(cause.total)) } }
        }
    };
    let content = html! {
        div.narrow {
            h1 { "Discard " (letters) }
            p { "They match " a.mono href=(letters_link(&q)) { (line(&q, 400)) } ". Discarded letters stay in the ledger, and can be restored." }
            @if preview.letters == 0 { p.notice { "No matching letter is open. Add state:parked to take parked ones." } }
            @else {
                section.card.flush {
                    header { h2 { (words::count(preview.cause_count, "cause")) } }
                    (parts::table("List of causes", &html! { th { "Cause" } th.wide { "Consumer" } th.number { "Letters" } }, &rows))
                }
                form.card.stack method="post" action="discard" {
                    input type="hidden" name="q" value=(q);
                    input type="hidden" name="selection" value=(preview.selection);
                    label { "Reason, for the audit trail" input name="reason" required maxlength="1000"; }
                    div { button.danger { "Discard " (letters) } }
                }
            }
        }
    };
    Ok(Section::Letters.show("Discard", content))
}

pub(super) fn discard(api: &Api<'_>, request: Discard) -> Result<Answer> {
    let q = request.q.clone();
    Ok(Answer::Go(link("letters", &[("q", &q), ("discarded", &api.ask(request)?.letters.to_string())])))
}

pub(super) fn restore(api: &Api<'_>, request: Restore) -> Result<Answer> {
    let q = request.q.clone();
    Ok(Answer::Go(link("letters", &[("q", &q), ("restored", &api.ask(request)?.letters.to_string())])))
}
