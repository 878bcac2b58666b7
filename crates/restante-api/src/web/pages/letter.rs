use maud::{Markup, html};
use restante_core::{Header, Letter, State};
use restante_engine::Result;
use restante_formats::mask::MASKED;
use restante_ledger::Query;
use serde::Deserialize;

use super::fields::Revealed;
use super::limits::Limits;
use super::parts::{self, badge, letter_address, letters_link, line, link, text};
use super::view::{Answer, Section};
use super::{fields, history, trace};
use crate::requests::{Api, Family, Reveal, Role};
use crate::words;

/// How much of a value is shown at first.
const PREVIEW: usize = 64 << 10;
const HEX_PREVIEW: usize = 4 << 10;
/// A larger value is shown as it is, since only its beginning will be.
const INDENTED: usize = 1 << 20;
/// Encoded as a form, a larger value might not fit in a request.
const MAX_EDITED: usize = 1 << 20;
/// Of headers, labels and links of the chain.
const ITEMS: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Shape {
    Json,
    Text,
    Hex,
}

#[derive(Deserialize)]
pub(super) struct Form {
    id: String,
    #[serde(rename = "as")]
    shape: Option<Shape>,
    /// Cut nothing.
    #[serde(default)]
    whole: bool,
}

/// What masks hide on the page.
enum Hidden {
    All,
    AllBut(Revealed),
    Nothing(Box<Letter>),
}

pub(super) fn page(api: &Api<'_>, form: Form) -> Result<Answer> {
    show(api, form, &Hidden::All)
}

/// It answers a POST, so that no link, prefetch or refresh reveals anything.
pub(super) fn reveal(api: &Api<'_>, request: Reveal) -> Result<Answer> {
    let (id, field) = (request.id.clone(), request.field.clone());
    let exact = api.ask(request)?;
    let (whole, hidden) = match field {
        Some(path) => (false, Hidden::AllBut(Revealed::of(&exact, path))),
        None => (true, Hidden::Nothing(exact.into())),
    };
    show(api, Form { id, shape: None, whole }, &hidden)
}

fn show(api: &Api<'_>, Form { id, shape, whole }: Form, hidden: &Hidden) -> Result<Answer> {
    let family = api.ask(Family { id })?;
    let (letter, revealed) = match (hidden, family.letter()) {
        (_, None) => return Ok(Answer::Go("letters".into())),
        (Hidden::Nothing(exact), _) => (&**exact, None),
        (Hidden::AllBut(revealed), Some(letter)) => (letter, Some(revealed)),
        (Hidden::All, Some(letter)) => (letter, None),
    };
    let is_masked = api.engine.settings.masks.cover(letter) && !matches!(hidden, Hidden::Nothing(_));
    let itself = format!("id:{}", letter.id.unwrap_or_else(|| letter.identity()));
    let (failure, may_expose) = (&letter.failure, !is_masked || api.may(Role::Admin, &itself));
    let (title, limits) = (
        failure.r#type.as_deref().map_or("Letter", words::short_type),
        &if whole { Limits::NONE } else { Limits::usual(letter) },
    );
    let own_headers = letter.found_at.iter().flat_map(|found| &found.headers);
    let content = html! {
        header.page {
            div {
                h1 { (line(title, 200)) " " (badge(letter.state)) }
                p.message { (limits.text(&failure.message, 2000)) }
            }
            @if api.may(Role::Operator, &itself) { (actions(letter, may_expose)) }
        }
        @if matches!(hidden, Hidden::Nothing(_)) {
            p.notice.warning role="status" { "Revealed the whole letter, which is now in the audit trail. " a href=(letter_address(letter)) { "Mask it again" } }
        }
        div.columns {
            div {
                (value(letter, (shape, whole), may_expose, limits))
                @if is_masked {
                    div.notice {
                        "Masks apply to this letter. A replay sends its true bytes. Only an admin can reveal, download or edit them, and that is audited."
                        @if may_expose { form.inline method="post" action=(letter_address(letter)) { button { "Reveal all" } } }
                    }
                }
                (fields::card(letter, is_masked && may_expose, revealed))
                section.card {
                    h2 { "Headers" }
                    @if letter.record.headers.is_empty() { p.dim { "None." } }
                    (headers(letter.record.headers.iter(), limits))
                    @if own_headers.clone().next().is_some() {
                        details open[whole] { summary { "Dead-letter headers" } (headers(own_headers, limits)) }
                    }
                }
                @if failure.chain.len() > 1 {
                    section.card {
                        header { h2 { "Chain of causes" } span.small { "the root first" } }
                        ol.chain {
                            @for one in failure.chain.iter().rev().take(limits.most(ITEMS)) {
                                li { b.mono { (line(one.r#type.as_deref().unwrap_or_default(), 200)) } " " (limits.text(&one.message, 1000)) }
                            }
                        }
                        (limits.link(failure.chain.len() > ITEMS))
                    }
                }
                @if let Some(trace) = &failure.trace {
                    section.card { h2 { "Trace" } (trace::folded(trace, &api.engine.settings.frames, limits)) }
                }
            }
            div {
                section.card { h2 { "About" } (about(letter, limits)) }
                @if !letter.labels.is_empty() { section.card { h2 { "Labels" } (labels(letter, limits)) } }
                (history::card(api, &family, letter, limits))
            }
        }
    };
    Ok(Section::Letters.show(title, content))
}

/// The query for this letter alone, which names its state so that a parked one is taken too.
pub(super) fn query(letter: &Letter) -> String {
    let parked = if letter.state == State::Parked { " state:parked" } else { "" };
    format!("id:{}{parked}", letter.id.map(String::from).unwrap_or_default())
}

/// The value, if a browser's text box can give it back unchanged.
pub(super) fn editable(letter: &Letter) -> Option<String> {
    let keeps_its_breaks = |text: &String| {
        let pairs = text.matches("\r\n").count();
        text.matches('\r').count() == pairs && (pairs == 0 || text.matches('\n').count() == pairs)
    };
    let text = words::editable(letter)
        .filter(|text| letter.record.value.is_some() && text.len() <= MAX_EDITED && !text.contains('\0'));
    text.filter(keeps_its_breaks)
}

fn actions(letter: &Letter, may_expose: bool) -> Markup {
    let (q, is_text) = (query(letter), editable(letter).is_some());
    html! {
        div.actions {
            @if matches!(letter.state, State::Open | State::Parked) {
                a.button.primary href=(link("replay", &[("q", &q)])) { "Replay…" }
                @if may_expose && is_text { a.button href={ (letter_address(letter)) "/edit" } { "Edit and replay…" } }
                a.button href=(link("discard", &[("q", &q)])) { "Discard…" }
            }
            @if matches!(letter.state, State::Discarded | State::Parked) {
                form method="post" action="restore" { (super::form::once()) button name="q" value=(q) { "Restore" } }
            }
        }
    }
}

fn value(
    letter: &Letter,
    (asked, is_whole): (Option<Shape>, bool),
    may_expose: bool,
    limits: &Limits,
) -> Markup {
    let decoded = letter.decoded_value().and_then(|value| value.json.as_deref());
    let Some(bytes) = letter.record.value.as_deref().filter(|bytes| !bytes.is_empty() || decoded.is_some())
    else {
        return html! { section.card { h2 { "Value" } p.dim { (words::short_bytes(letter.record.value.as_deref())) } } };
    };
    let plain = decoded.or_else(|| words::as_text(bytes));
    let json = plain.filter(|plain| plain.len() <= INDENTED).and_then(words::indented_json);
    let hex = words::hex_dump(
        &bytes[..bytes.len().min(if asked == Some(Shape::Hex) || plain.is_none() {
            limits.most(HEX_PREVIEW)
        } else {
            0
        })],
    );
    let shapes = [
        (Shape::Json, "JSON", json.as_deref()),
        (Shape::Text, "Text", plain),
        (Shape::Hex, "Hex", Some(&hex)),
    ];
    let shapes =
        Vec::from_iter(shapes.into_iter().filter_map(|(shape, name, shown)| Some((shape, name, shown?))));
    let (shape, name, shown) =
        shapes.iter().find(|(shape, ..)| Some(*shape) == asked).copied().unwrap_or(shapes[0]);
    let is_cut = if shape == Shape::Hex { bytes.len() > HEX_PREVIEW } else { shown.len() > PREVIEW };
    let address = letter_address(letter);
    html! {
        section.card {
            header {
                h2 { "Value " span.small { (words::count(bytes.len() as u64, "byte")) } }
                div.actions {
                    nav.choice aria-label="Form of the value" {
                        @for (one, name, _) in &shapes {
                            a href=(link(&address, &[("as", &name.to_lowercase()), ("whole", if is_whole { "true" } else { "" })])) aria-current=[(*one == shape).then_some("true")] { (name) }
                        }
                    }
                    @if may_expose { a.button.quiet href={ "api/v1/" (address) "/value" } { "Download" } }
                }
            }
            @if let Some(reason) = words::undecoded(letter) { p.notice { (line(&reason, 600)) } }
            pre.value.hex[shape == Shape::Hex] tabindex="0" { "\n" (text(shown, limits.most(PREVIEW))) }
            @if is_cut && !is_whole { p.small { "This is only the beginning." (limits.with_shape(&name.to_lowercase()).link(true)) } }
        }
    }
}

/// A key or a header.
fn bytes(bytes: Option<&[u8]>, limits: &Limits) -> Markup {
    html! { span.wraps { (limits.text(&words::whole_bytes(bytes), 300)) } }
}

fn headers<'a>(headers: impl Iterator<Item = &'a Header> + Clone, limits: &Limits) -> Markup {
    let more = headers.clone().count().saturating_sub(limits.most(ITEMS));
    html! {
        dl.facts.mono {
            @for header in headers.take(limits.most(ITEMS)) { dt { (bytes(Some(&header.name), limits)) } dd { (bytes(header.value.as_deref(), limits)) (words::header_type(header)) } }
        }
        @if more > 0 { p.small { "… and " (words::number(more as u64)) " more." (limits.link(true)) } }
    }
}

fn about(letter: &Letter, limits: &Limits) -> Markup {
    let id = ("Letter", html! { span.mono { (letter.id.map(String::from).unwrap_or_default()) } });
    let cause = letter.cause.iter().map(|id| ("Cause", html! { a.mono href={ "causes/" (id) } { (id) } }));
    let record = letter.readable();
    let fact = |(name, value): (_, String)| match record.key.as_deref() {
        Some(key) if name == "Key" && key.len() > 32 => (name, bytes(Some(key), limits)),
        _ => (name, limits.text(&value, 400)),
    };
    let key = record
        .key
        .as_deref()
        .and_then(words::as_text)
        .filter(|key| (1..=200).contains(&key.len()) && !key.contains(MASKED));
    let timeline = key.zip(letter.kafka_origin().and_then(|origin| origin.topic.as_deref()));
    let timeline = timeline.map(|(key, topic)| link("timeline", &[("key", key), ("topic", topic)]));
    let timeline =
        timeline.map(|address| ("Timeline", html! { a href=(address) { "All records of this key" } }));
    parts::facts(
        [id].into_iter().chain(cause).chain(words::facts(letter).into_iter().map(fact)).chain(timeline),
    )
}

fn labels(letter: &Letter, limits: &Limits) -> Markup {
    let labels = parts::facts(letter.labels.iter().take(limits.most(ITEMS)).map(|(name, value)| {
        let can_search = value.len() <= 200 && !value.contains(MASKED);
        let term = Query::term(&Query::label_field(name), value);
        (name.as_str(), html! { @if can_search { a href=(letters_link(&term)) { (line(value, 200)) } } @else { (limits.text(value, 200)) } })
    }));
    html! { (labels) (limits.link(letter.labels.len() > ITEMS)) }
}
