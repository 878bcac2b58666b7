//! From an order, through its preview, to a job.

use maud::{Markup, html};
use restante_core::{Letter, State};
use restante_engine::{Error, Result};

use super::layout::Section;
use super::parts::{self, letter_address};
use super::{Answer, job, letter, preview};
use crate::requests::{Api, ExactLetter, ListLetters, Order, PreviewReplay, StartReplay};
use crate::words::{self};

/// Encoded as a form, a larger value might not fit in a request.
const MAX_EDITED: usize = 1 << 20;

pub(super) fn page(api: &Api<'_>, mut order: Order) -> Result<Answer> {
    order.skip_damaging_risks();
    let previewed = as_typed(api, order.clone()).and_then(|order| api.ask(PreviewReplay(order)));
    let (status, preview) = parts::or_mistake(previewed.map(|previewed| preview::show(&order, &previewed)))?;
    let content = html! {
        h1 { "Replay" }
        div.columns.even { (form(&order, !api.engine.settings.pipelines.is_empty())) div #preview { (preview) } }
    };
    Ok(Section::Replays.show_as(status, "Replay", content))
}

pub(super) fn start(api: &Api<'_>, mut order: Order) -> Result<Answer> {
    // A ticked box overrules the form's own skip.
    order.skip.retain(|risk| !order.accept.contains(risk));
    Ok(Answer::Go(job::address(api.ask(StartReplay(as_typed(api, order)?))?)))
}

pub(super) fn edit(api: &Api<'_>, request: ExactLetter) -> Result<Answer> {
    let letter = api.ask(request)?;
    let order = Order { q: letter::query(&letter), value: Some(editable(&letter)?), ..Order::default() };
    let content = html! {
        div.narrow {
            h1 { "Edit and replay" }
            p { "The edited value is sent, and " a href=(letter_address(&letter)) { "the letter" } " keeps the original." }
            (form(&order, !api.engine.settings.pipelines.is_empty()))
        }
    };
    Ok(Section::Replays.show("Edit and replay", content))
}

/// The value, if a browser's text box can give it back unchanged.
fn editable(letter: &Letter) -> Result<String> {
    let keeps_its_breaks = |text: &String| {
        let pairs = text.matches("\r\n").count();
        text.matches('\r').count() == pairs && (pairs == 0 || text.matches('\n').count() == pairs)
    };
    let text = words::editable(letter)
        .filter(|text| letter.record.value.is_some() && text.len() <= MAX_EDITED && !text.contains('\0'));
    let refusal = "a browser can edit only text of up to 1 MiB with one kind of line break; use a fix, or `restante replay --edit`";
    text.filter(keeps_its_breaks).ok_or_else(|| Error::Usage(refusal.into()))
}

/// A browser sends every line break as CRLF, so an edited value gets the kind that its letter has.
fn as_typed(api: &Api<'_>, mut order: Order) -> Result<Order> {
    let Some(value) = &mut order.value else { return Ok(order) };
    let letters = api.ask(ListLetters { q: order.q.clone(), ..ListLetters::default() })?.items;
    let edited = letters.iter().find(|letter| matches!(letter.state, State::Open | State::Parked));
    if let Some(id) = edited.and_then(|letter| letter.id)
        && !editable(&api.ask(ExactLetter { id: id.into() })?)?.contains("\r\n")
    {
        *value = value.replace("\r\n", "\n");
    }
    Ok(order)
}

fn form(order: &Order, has_pipelines: bool) -> Markup {
    let field = |label: &str, name: &str, value: Option<String>, hint: &str| {
        html! { label { (label) input name=(name) value=[value] placeholder=(hint) autocomplete="off" spellcheck="false" autocapitalize="off"; } }
    };
    let number = |label: &str, name: &str, value: Option<u32>, least: u32, hint: &str| {
        html! { label { (label) input type="number" min=(least) name=(name) value=[value] placeholder=(hint); } }
    };
    let has_more = order.to.is_some()
        || order.fix_schema.is_some()
        || order.from_origin
        || order.as_stored
        || order.halt_above.is_some()
        || order.outcome_timeout.is_some();
    let has_more =
        has_more || [&order.fix_key, &order.fix_headers, &order.pipeline].iter().any(|text| text.is_some());
    html! {
        // An edited value must not stand in an address, where logs would keep it.
        form.card.stack #order method=(if order.value.is_some() { "post" } else { "get" }) action="replay" {
            @if let Some(value) = &order.value {
                input type="hidden" name="q" value=(order.q);
                // The parser drops a line break that comes first.
                label { "Value" textarea.mono name="value" rows="14" required spellcheck="false" { "\n" (value) } }
            } @else {
                div.mono { (field("Letters", "q", Some(order.q.clone()), "cause:…")) }
                div.mono { (field("Fix the value with jq", "fix", order.fix.clone(), ".status |= ascii_upcase")) }
                div.pair {
                    (number("Canary: send this many first", "canary", order.canary, 0, "5; 0 sends all at once"))
                    (number("Records a second", "rate", order.rate.map(u32::from), 1, "no limit"))
                }
            }
            details open[has_more] {
                summary { "More options" }
                div.stack {
                    (field("Send to", "to", order.to.clone().map(String::from), "the origin, or kafka:TOPIC"))
                    @if has_pipelines { (field("Send through the pipeline", "pipeline", order.pipeline.clone(), "its own")) }
                    div.pair.mono {
                        (field("Fix the key with jq", "fix_key", order.fix_key.clone(), ""))
                        (field("Fix the headers with jq", "fix_headers", order.fix_headers.clone(), ""))
                    }
                    (field("Encode under the schema", "fix_schema", order.fix_schema.map(String::from), "its own, or latest, v4 or id57"))
                    div.pair {
                        (field("Halt when more bounce than", "halt_above", order.halt_above.map(String::from), "such as 20%"))
                        (field("Wait for an outcome", "outcome_timeout", order.outcome_timeout.map(String::from), "such as 2m"))
                    }
                    label.check {
                        input type="checkbox" name="from_origin" value="true" checked[order.from_origin];
                        "Send only originals, and leave a letter open if its origin record is gone"
                    }
                    label.check {
                        input type="checkbox" name="as_stored" value="true" checked[order.as_stored];
                        "Send the stored bytes, not the originals"
                    }
                }
            }
            div { button { "Preview" } }
        }
    }
}
