//! From an order, through its preview, to a job. The options and the Send button are one form, so what is sent is what
//! the page shows.

use maud::{Markup, html};
use restante_core::{Letter, State};
use restante_engine::{Error, Result};

use super::done::Did;
use super::form::Form;
use super::parts::{self, letter_address};
use super::view::{Answer, Section};
use super::{letter, preview};
use crate::requests::{Api, ExactLetter, ListLetters, Order, PreviewReplay, StartReplay};

/// What the Send button adds to the options.
const CONFIRMATION: [&str; 4] = ["shown", "selection", "accept", "skip"];
const MORE_OPTIONS: [&str; 9] = [
    "to",
    "pipeline",
    "fix_key",
    "fix_headers",
    "fix_schema",
    "halt_above",
    "outcome_timeout",
    "from_origin",
    "as_stored",
];

pub(super) fn page(api: &Api<'_>, form: &Form) -> Result<Answer> {
    // What was ticked for the last preview is not accepted for this one.
    show(api, &form.without(if form.get("shown").is_some() { &CONFIRMATION } else { &["selection"] }), None)
}

pub(super) fn start(api: &Api<'_>, form: &Form) -> Result<Answer> {
    let started = order(form).and_then(|mut order| {
        if form.get("shown").is_some_and(|shown| shown != digest(&order)) {
            return Err(Error::Usage("nothing was sent, since the options are not those that were previewed. This preview has the new ones".into()));
        }
        // A ticked box overrules the form's own skip.
        order.skip.retain(|risk| !order.accept.contains(risk));
        api.ask(StartReplay(as_typed(api, order)?))
    });
    match started {
        Ok(detail) => Ok(Did::Replay.then(&format!("replays/{}", detail.job.id), detail.job.total)),
        Err(error) => show(api, &form.without(&CONFIRMATION), Some(error)),
    }
}

pub(super) fn edit(api: &Api<'_>, form: &Form) -> Result<Answer> {
    let letter = api.ask(form.read::<ExactLetter>()?)?;
    let form = form.without(&["id"]).with("q", &letter::query(&letter)).with("value", &editable(&letter)?);
    let content = html! {
        div.narrow {
            h1 { "Edit and replay" }
            p { "The edited value is sent, and " a href=(letter_address(&letter)) { "the letter" } " keeps the original." }
            form #order method="post" action="replay" autocomplete="off" { (options(api, &form)) }
        }
    };
    Ok(Section::Replays.show("Edit and replay", content))
}

/// `refusal` is why the Send button did nothing.
fn show(api: &Api<'_>, form: &Form, refusal: Option<Error>) -> Result<Answer> {
    let previewed = order(form).and_then(|mut order| {
        order.skip_damaging_risks();
        let previewed = api.ask(PreviewReplay(as_typed(api, order.clone())?))?;
        Ok(html! { input type="hidden" name="shown" value=(digest(&order)); (preview::show(&order, &previewed, form)) })
    });
    let (status, preview) = parts::or_mistake(previewed)?;
    let (status, refusal) = match refusal.filter(|_| status.is_success()) {
        Some(error) => parts::or_mistake(Err(error))?,
        None => (status, Markup::default()),
    };
    let content = html! {
        h1 { "Replay" }
        (refusal)
        // An edited value must not stand in an address, where logs would keep it.
        form.columns.even #order method=(if form.get("value").is_some() { "post" } else { "get" }) action="replay" autocomplete="off" {
            (options(api, form))
            div #preview { (preview) }
        }
    };
    Ok(Section::Replays.show_as(status, "Replay", content))
}

/// One box can accept several risks.
fn order(form: &Form) -> Result<Order> {
    let risks = form.all("accept").flat_map(|risks| risks.split(','));
    risks.fold(form.without(&["accept"]), |form, risk| form.with("accept", risk)).read()
}

/// Of the options.
fn digest(order: &Order) -> String {
    let value = order.value.as_ref().map(|value| value.replace("\r\n", "\n"));
    let options =
        Order { value, reason: None, accept: Vec::new(), skip: Vec::new(), selection: None, ..order.clone() };
    blake3::hash(&serde_json::to_vec(&options).unwrap_or_default()).to_hex()[..16].into()
}

fn editable(letter: &Letter) -> Result<String> {
    let refusal = "a browser can edit only text of up to 1 MiB with one kind of line break; use a fix, or `restante replay --edit`";
    letter::editable(letter).ok_or_else(|| Error::Usage(refusal.into()))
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

/// As they were typed, so that a bad one loses none of the others.
fn options(api: &Api<'_>, form: &Form) -> Markup {
    let field = |label: &str, name: &str, hint: &str| {
        html! { label { (label) input name=(name) value=[form.get(name)] placeholder=(hint) spellcheck="false" autocapitalize="off"; } }
    };
    let number = |label: &str, name: &str, least: u32, hint: &str| {
        html! { label { (label) input type="number" min=(least) name=(name) value=[form.get(name)] placeholder=(hint); } }
    };
    let tick = |label: &str, name: &str| {
        html! { label.check { input type="checkbox" name=(name) value="true" checked[form.get(name) == Some("true")]; (label) } }
    };
    html! {
        div.card.stack #options {
            (form.same_once())
            @if let Some(value) = form.get("value") {
                input type="hidden" name="q" value=[form.get("q")];
                // The parser drops a line break that comes first.
                label { "Value" textarea.mono name="value" rows="14" required spellcheck="false" { "\n" (value) } }
            } @else {
                div.mono { (field("Letters", "q", "cause:…")) }
                div.mono { (field("Fix the value with jq", "fix", ".status |= ascii_upcase")) }
                div.pair {
                    (number("Canary: send this many first", "canary", 0, "5; 0 sends all at once"))
                    (number("Records a second", "rate", 1, "no limit"))
                }
            }
            details open[MORE_OPTIONS.iter().any(|name| form.get(name).is_some())] {
                summary { "More options" }
                div.stack {
                    @if api.caller.query.is_none() || form.get("to").is_some() { (field("Send to", "to", "the origin, or kafka:TOPIC, rabbitmq:QUEUE, redis:STREAM")) }
                    @if !api.engine.settings.pipelines.is_empty() { (field("Send through the pipeline", "pipeline", "its own")) }
                    div.pair.mono { (field("Fix the key with jq", "fix_key", "")) (field("Fix the headers with jq", "fix_headers", "")) }
                    (field("Encode under the schema", "fix_schema", "its own, or latest, v4 or id57"))
                    div.pair { (field("Halt when more bounce than", "halt_above", "such as 20%")) (field("Wait for an outcome", "outcome_timeout", "such as 2m")) }
                    (tick("Send only originals, and leave a letter open if its origin record is gone", "from_origin"))
                    (tick("Send the stored bytes, not the originals", "as_stored"))
                }
            }
            div { button formnovalidate { "Preview" } }
        }
    }
}
