//! Pieces that several pages share.

use axum::http::StatusCode;
use axum::http::request::Parts;
use jiff::Timestamp;
use maud::{Markup, html};
use restante_core::Letter;
use restante_engine::{Error, Result};
use restante_ledger::{Cause, CauseStatus};
use url::form_urlencoded;

use super::table::Column::{Main, Number, Plain, Short};
use super::table::table;
use crate::web::problem::Problem;
use crate::words;

const QUERY_HELP: [(&str, &str); 10] = [
    ("topic:order.*", "A field; * stands for anything"),
    ("state:open,parked", "Any of these"),
    ("not:type:*Timeout*", "All but these"),
    ("since:24h until:1h", "When it failed; also 2026-12-25T08:00+01:00"),
    ("day:today", "A day in UTC; also yesterday or 2026-12-25"),
    ("partition:3 offset:100..200", "A number or a range"),
    ("value.customer.id:c-7 header.tenant:acme", "A field of the record; also key.PATH, and ranges"),
    ("device_id:d-17", "One of your labels"),
    ("\"lock wait\"", "Text in the key, the value or the failure"),
    (
        "id cause consumer cluster dlt file key stage version host schema trace_id replay bounce_of replays",
        "The other fields",
    ),
];

/// At most `most` bytes of users' text, with what could hide or reorder it spelled out.
pub(super) fn text(text: &str, most: usize) -> String {
    words::clean(&words::cut(text, most))
}

/// The same on one line.
pub(super) fn line(text: &str, most: usize) -> String {
    words::clean_line(&words::cut(text, most))
}

/// A page's address, with those of the parameters that are not empty.
pub(super) fn link(path: &str, parameters: &[(&str, &str)]) -> String {
    let mut query = form_urlencoded::Serializer::new(String::new());
    let query = query.extend_pairs(parameters.iter().filter(|(_, value)| !value.is_empty())).finish();
    if query.is_empty() { path.into() } else { format!("{path}?{query}") }
}

pub(super) fn letters_link(query: &str) -> String {
    link("letters", &[("q", query.trim())])
}

/// The request's own address.
pub(super) fn here(request: &Parts) -> String {
    request.uri.path_and_query().map_or("", |path| path.as_str()).trim_start_matches('/').into()
}

pub(super) fn ago(time: Timestamp) -> Markup {
    html! { time datetime=(time.strftime("%FT%TZ")) title=(words::time(time)) { (words::ago(time)) } }
}

/// A state or a status, whose name is also its class.
pub(super) fn badge(name: impl ToString) -> Markup {
    let name = name.to_string();
    html! { span class={ "badge " (name) } { (name) } }
}

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Tone {
    Good,
    Info,
    Neutral,
    Warning,
    Bad,
}

pub(super) fn toned(tone: Tone, text: impl ToString) -> Markup {
    html! { span class={ "badge " (tone) } { (text.to_string()) } }
}

pub(super) fn number(number: u64) -> Markup {
    html! { (words::number(number)) }
}

pub(super) fn mistake(detail: &str) -> Markup {
    let detail = text(detail, 2000);
    let (first, rest) = detail.split_at(detail.ceil_char_boundary(1));
    html! { p.notice.bad role="alert" { (first.to_uppercase()) (rest) } }
}

/// The content; or, if the form that asked for it can be mended, what is wrong with that.
pub(super) fn or_mistake(content: Result<Markup>) -> Result<(StatusCode, Markup), Error> {
    Ok(match content {
        Ok(content) => (StatusCode::OK, content),
        Err(Error::Ledger(error)) if error.is_unavailable() => return Err(error.into()),
        Err(error) => {
            let problem = Problem::from(error);
            (problem.status(), mistake(&problem.detail))
        }
    })
}

/// `more` holds the form's other fields.
pub(super) fn search(action: &str, query: &str, more: &Markup) -> Markup {
    html! {
        form.search method="get" action=(action) role="search" {
            input #q type="search" name="q" value=(query) aria-label="Query" autocomplete="off" spellcheck="false"
                autocapitalize="off" placeholder="topic:order.* state:open \"lock wait\"   (press / to type)";
            (more)
            button { "Search" }
            button.quiet type="button" popovertarget="help" { "Help" }
            div #help popover {
                h2 { "Queries" }
                p.dim { "A letter must match every term. Press / for this box, and j and k to move through a list." }
                dl.help { @for (example, meaning) in QUERY_HELP { dt { code { (example) } } dd { (meaning) } } }
            }
        }
    }
}

pub(super) fn next_page(path: &str, parameters: &[(&str, &str)], cursor: Option<&String>) -> Markup {
    let address = cursor.map(|cursor| link(path, &[parameters, &[("cursor", cursor)]].concat()));
    html! { @if let Some(address) = address { p.more { a.button rel="next" href=(address) { "Next page" } } } }
}

pub(super) fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, Markup)>) -> Markup {
    html! { dl.facts { @for (name, value) in facts { dt { (line(name, 100)) } dd { (value) } } } }
}

pub(super) fn tile(name: &str, value: &str, below: &Markup) -> Markup {
    toned_tile(name, (Tone::Neutral, value), below)
}

pub(super) fn toned_tile(name: &str, (tone, value): (Tone, &str), below: &Markup) -> Markup {
    html! { div.tile { div.dim { (name) } div class={ "figure " (tone) } { (value) } div.small { (below) } } }
}

/// An error's type in bold, and its message.
pub(super) fn error(r#type: Option<&str>, message: &str) -> Markup {
    html! {
        @if let Some(name) = r#type { b { (line(words::short_type(name), 100)) } " " (line(message, 240)) }
        @else { (line(&words::error(None, message), 240)) }
    }
}

/// To those of its letters that match the query.
pub(super) fn cause_link(cause: &Cause, query: &str) -> Markup {
    let message = cause.message.as_deref().unwrap_or("(various messages)");
    html! { a.row href=(link(&format!("causes/{}", cause.id), &[("q", query.trim())])) { (error(cause.r#type.as_deref(), message)) } }
}

/// A resolved cause is well only once none of its letters is open.
pub(super) fn cause_status(cause: &Cause) -> Markup {
    match cause.status {
        CauseStatus::Resolved if cause.open > 0 => toned(Tone::Warning, "resolved, with open letters"),
        status => badge(status),
    }
}

pub(super) fn letter_address(letter: &Letter) -> String {
    format!("letters/{}", letter.id.map(String::from).unwrap_or_default())
}

pub(super) fn letter_table(letters: &[Letter]) -> Markup {
    let row = |letter: &Letter| {
        [
            html! { a.row href=(letter_address(letter)) { (error(letter.failure.r#type.as_deref(), &letter.failure.message)) } },
            html! { span.mono { (line(&words::key(letter), 60)) } },
            html! { (line(&letter.consumer, 60)) },
            badge(letter.state),
            letter.failure.failed_at.map(ago).unwrap_or_default(),
        ]
    };
    table(
        "List of letters",
        &[Main("Error"), Short("Key"), Short("Consumer"), Plain("State"), Number("Failed")],
        letters.iter().map(row),
    )
}
