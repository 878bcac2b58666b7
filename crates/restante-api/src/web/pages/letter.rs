use maud::{Markup, html};
use restante_core::{Header, Letter, State};
use restante_engine::Result;
use restante_formats::mask::MASKED;
use restante_ledger::Query;
use serde::Deserialize;

use super::layout::Section;
use super::parts::{self, badge, letter_address, letters_link, line, link, text};
use super::{Answer, fields, trace};
use crate::requests::{Api, Family, Role};
use crate::words;

/// How much of a value is shown; the download has all of it.
const PREVIEW: usize = 64 << 10;
const HEX_PREVIEW: usize = 4 << 10;
/// A larger value is shown as it is, since only its beginning will be.
const INDENTED: usize = 1 << 20;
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
}

pub(super) fn page(api: &Api<'_>, Form { id, shape }: Form) -> Result<Answer> {
    let family = api.ask(Family { id })?;
    let Some(letter) = family.letter() else { return Ok(Answer::Go("letters".into())) };
    let (failure, is_masked) = (&letter.failure, api.engine.settings.masks.cover(letter));
    let itself = format!("id:{}", letter.id.unwrap_or_else(|| letter.identity()));
    let may_expose = !is_masked || api.may(Role::Admin, &itself);
    let title = failure.r#type.as_deref().map_or("Letter", words::short_type);
    let own_headers = letter.found_at.iter().flat_map(|found| &found.headers);
    let content = html! {
        header.page {
            div {
                h1 { (line(title, 200)) " " (badge(letter.state)) }
                p.message { (text(&failure.message, 2000)) }
            }
            @if api.may(Role::Operator, &itself) { (actions(letter, may_expose)) }
        }
        div.columns {
            div {
                (value(letter, shape, may_expose))
                @if is_masked { p.notice { "Masks apply to this letter. A replay sends its true bytes; downloading or editing them is an audited admin action." } }
                (fields::card(letter))
                section.card {
                    h2 { "Headers" }
                    @if letter.record.headers.is_empty() { p.dim { "None." } }
                    (headers(letter.record.headers.iter()))
                    @if own_headers.clone().next().is_some() {
                        details { summary { "Dead-letter headers" } (headers(own_headers)) }
                    }
                }
                @if failure.chain.len() > 1 {
                    section.card {
                        header { h2 { "Chain of causes" } span.small { "the root first" } }
                        ol.chain {
                            @for one in failure.chain.iter().rev().take(ITEMS) {
                                li { b.mono { (line(one.r#type.as_deref().unwrap_or_default(), 200)) } " " (text(&one.message, 1000)) }
                            }
                        }
                    }
                }
                @if let Some(trace) = &failure.trace {
                    section.card { h2 { "Trace" } (trace::folded(trace, &api.engine.settings.frames)) }
                }
            }
            div {
                section.card { h2 { "About" } (about(letter)) }
                @if !letter.labels.is_empty() { section.card { h2 { "Labels" } (labels(letter)) } }
                section.card { h2 { "History" } (history(&family.letters, letter)) }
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

fn actions(letter: &Letter, may_expose: bool) -> Markup {
    let (q, is_text) = (query(letter), letter.readable().value.as_deref().and_then(words::as_text).is_some());
    html! {
        div.actions {
            @if matches!(letter.state, State::Open | State::Parked) {
                a.button.primary href=(link("replay", &[("q", &q)])) { "Replay…" }
                @if may_expose && is_text { a.button href={ (letter_address(letter)) "/edit" } { "Edit and replay…" } }
                a.button href=(link("discard", &[("q", &q)])) { "Discard…" }
            }
            @if matches!(letter.state, State::Discarded | State::Parked) {
                form method="post" action="restore" { button name="q" value=(q) { "Restore" } }
            }
        }
    }
}

fn value(letter: &Letter, asked: Option<Shape>, may_expose: bool) -> Markup {
    let decoded = letter.decoded_value().and_then(|value| value.json.as_deref());
    let Some(bytes) = letter.record.value.as_deref().filter(|bytes| !bytes.is_empty() || decoded.is_some())
    else {
        return html! { section.card { h2 { "Value" } p.dim { (words::short_bytes(letter.record.value.as_deref())) } } };
    };
    let plain = decoded.or_else(|| words::as_text(bytes));
    let json = plain.filter(|plain| plain.len() <= INDENTED).and_then(words::indented_json);
    let hex = words::hex_dump(&bytes[..bytes.len().min(HEX_PREVIEW)]);
    let shapes = [
        (Shape::Json, "JSON", json.as_deref()),
        (Shape::Text, "Text", plain),
        (Shape::Hex, "Hex", Some(&hex)),
    ];
    let shapes =
        Vec::from_iter(shapes.into_iter().filter_map(|(shape, name, shown)| Some((shape, name, shown?))));
    let (shape, _, shown) =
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
                            a href=(link(&address, &[("as", &name.to_lowercase())])) aria-current=[(*one == shape).then_some("true")] { (name) }
                        }
                    }
                    @if may_expose { a.button.quiet href={ "api/v1/" (address) "/value" } { "Download" } }
                }
            }
            @if let Some(reason) = words::undecoded(letter) { p.notice { (line(&reason, 600)) } }
            pre.value.hex[shape == Shape::Hex] tabindex="0" { "\n" (text(shown, PREVIEW)) }
            @if is_cut { p.small { "This is only the beginning; the download is exact and whole." } }
        }
    }
}

fn headers<'a>(headers: impl Iterator<Item = &'a Header> + Clone) -> Markup {
    let shown = |bytes| line(&words::short_bytes(bytes), 300);
    let more = headers.clone().count().saturating_sub(ITEMS);
    html! {
        dl.facts.mono { @for header in headers.take(ITEMS) { dt { (shown(Some(&header.name[..]))) } dd { (shown(header.value.as_deref())) } } }
        @if more > 0 { p.small { "… and " (words::number(more as u64)) " more, which an export has." } }
    }
}

fn about(letter: &Letter) -> Markup {
    let id = ("Letter", html! { span.mono { (letter.id.map(String::from).unwrap_or_default()) } });
    let cause = letter.cause.iter().map(|id| ("Cause", html! { a.mono href={ "causes/" (id) } { (id) } }));
    let facts = words::facts(letter).into_iter().map(|(name, value)| (name, html! { (line(&value, 400)) }));
    let record = letter.readable();
    let key = record
        .key
        .as_deref()
        .and_then(words::as_text)
        .filter(|key| (1..=200).contains(&key.len()) && !key.contains(MASKED));
    let timeline = key.zip(letter.kafka_origin().and_then(|origin| origin.topic.as_deref())).map(|(key, topic)| {
    ("Timeline", html! { a href=(link("timeline", &[("key", key), ("topic", topic)])) { "All records of this key" } })
});
    parts::facts([id].into_iter().chain(cause).chain(facts).chain(timeline))
}

fn labels(letter: &Letter) -> Markup {
    parts::facts(letter.labels.iter().take(ITEMS).map(|(name, value)| {
        let can_search = value.len() <= 200 && !value.contains(MASKED);
        let term = Query::term(&Query::label_field(name), value);
        (name.as_str(), html! { @if can_search { a href=(letters_link(&term)) { (line(value, 200)) } } @else { (line(value, 200)) } })
    }))
}

/// Of the record, through every replay.
fn history(family: &[Letter], this: &Letter) -> Markup {
    html! {
        ol.history {
            @for letter in family {
                li {
                    div.small { (letter.failure.failed_at.map(words::time).unwrap_or_default()) }
                    @if letter.id == this.id { "failed, as this letter" }
                    @else { "failed, as " a href=(letter_address(letter)) { "another letter" } ": " (parts::error(letter.failure.r#type.as_deref(), &letter.failure.message)) }
                }
                @for event in letter.history.iter().take(ITEMS) {
                    li {
                        div.small { (words::time(event.at)) }
                        @if let Some(id) = event.replay.as_ref().filter(|id| id.chars().all(|c| c.is_ascii_alphanumeric())) {
                            a href={ "replays/" (id) } { (line(&words::event(event), 400)) }
                        } @else { (line(&words::event(event), 400)) }
                    }
                }
            }
        }
    }
}
