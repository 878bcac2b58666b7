//! Discarding and restoring. Each first shows what it would take.

use maud::{Markup, html};
use restante_engine::Result;

use super::done::Did;
use super::form::Form;
use super::parts::{self, letters_link, line, number};
use super::table::Column::{Main, Number, Short};
use super::table::table;
use super::view::{Answer, Section};
use crate::requests::{Api, Discard, DiscardPreview, PreviewDiscard, PreviewRestore, Restore};
use crate::words;

pub(super) fn discard_page(api: &Api<'_>, form: &Form) -> Result<Answer> {
    let preview = api.ask(form.read::<PreviewDiscard>()?)?;
    let rest = html! {
        label { "Reason, for the audit trail" input name="reason" required maxlength="1000"; }
        div { button.danger { "Discard " (words::count(preview.letters, "letter")) } }
    };
    let words = [
        "Discarded letters stay in the ledger, and can be restored.",
        "No matching letter is open. Add state:parked to take parked ones.",
    ];
    Ok(page("Discard", words, &preview, form, &rest))
}

pub(super) fn restore_page(api: &Api<'_>, form: &Form) -> Result<Answer> {
    let preview = api.ask(form.read::<PreviewRestore>()?)?;
    let rest = html! { div { button.primary { "Restore " (words::count(preview.letters, "letter")) } } };
    let words = [
        "They will be open again, and can raise alerts. Nothing is sent.",
        "No matching letter is discarded. Add state:parked to take parked ones.",
    ];
    Ok(page("Restore", words, &preview, form, &rest))
}

pub(super) fn discard(api: &Api<'_>, form: &Form) -> Result<Answer> {
    Ok(Did::Discard.then("letters", api.ask(form.read::<Discard>()?)?.letters))
}

pub(super) fn restore(api: &Api<'_>, form: &Form) -> Result<Answer> {
    Ok(Did::Restore.then("letters", api.ask(form.read::<Restore>()?)?.letters))
}

fn page(
    verb: &str,
    [effect, if_none]: [&str; 2],
    preview: &DiscardPreview,
    form: &Form,
    rest: &Markup,
) -> Answer {
    let query = form.get("q").unwrap_or_default();
    let rows = preview.causes.iter().map(|cause| {
        [parts::cause_link(cause, query), html! { (line(&cause.consumer, 60)) }, number(cause.total)]
    });
    let content = html! {
        div.narrow {
            h1 { (verb) " " (words::count(preview.letters, "letter")) }
            p { "They match " a.mono href=(letters_link(query)) { (line(query, 400)) } ". " (effect) }
            @if preview.letters == 0 { p.notice { (if_none) } }
            @else {
                section.card.flush {
                    header {
                        h2 { (words::count(preview.cause_count, "cause")) }
                        @if preview.cause_count > preview.causes.len() as u64 { span.small { "the " (preview.causes.len()) " largest" } }
                    }
                    (table("List of causes", &[Main("Cause"), Short("Consumer"), Number("Letters")], rows))
                }
                form.card.stack method="post" action=(verb.to_lowercase()) {
                    (form.same_once())
                    input type="hidden" name="q" value=(query);
                    input type="hidden" name="selection" value=(preview.selection);
                    (rest)
                }
            }
        }
    };
    Section::Letters.show(verb, content)
}
