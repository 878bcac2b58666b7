//! Letters counted by fields.

use maud::{Markup, html};
use restante_engine::Result;
use restante_ledger::{Count, Query};
use serde::Deserialize;
use serde_json::Value;

use super::no_match;
use super::parts::{self, letters_link, line};
use super::table::{Column, Row, table};
use super::view::{Answer, Section};
use crate::requests::{Api, CountBy};
use crate::words;

const MOST: u64 = 200;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Form {
    q: String,
    by: String,
}

pub(super) fn page(api: &Api<'_>, Form { q, by }: Form) -> Result<Answer> {
    let by = if by.trim().is_empty() { "consumer".into() } else { by };
    let counts = api.ask(CountBy { q: q.clone(), by: by.clone(), limit: Some(MOST) });
    let (status, content) = parts::or_mistake(counts.map(|counts| list(api, &counts.items, &q, &by)))?;
    let field =
        html! { input name="by" value=(by) aria-label="Count by" autocomplete="off" spellcheck="false"; };
    let page =
        html! { h1 { "Letters by " (line(&by, 200)) } (parts::search("counts", &q, &field)) (content) };
    Ok(Section::Letters.show_as(status, "Counts", page))
}

fn list(api: &Api<'_>, counts: &[Count], query: &str, by: &str) -> Markup {
    let names = Vec::from_iter(by.split(',').map(str::trim));
    let headings = Vec::from_iter(names.iter().map(|name| line(name, 100)));
    let has_replays = counts.iter().any(|count| count.replays.is_some());
    let apart =
        [Column::Number("Failures"), Column::Number("Failed replays")].into_iter().filter(|_| has_replays);
    let columns = Vec::from_iter(
        headings.iter().map(|name| Column::Plain(name)).chain(apart).chain([Column::Number("Letters")]),
    );
    let row = |one @ Count { value, count, replays }: &Count| {
        let apart = [one.failures(), replays.unwrap_or_default()]
            .into_iter()
            .filter(|_| has_replays)
            .map(parts::number);
        let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let terms = names.iter().zip(values).map(|(name, value): (_, &Value)| match value {
            Value::Null => format!(" not:{}*", Query::term(name, "x").trim_end_matches('x')),
            _ => format!(" {}", Query::term(name, &words::counted(value))),
        });
        let count = html! { a href=(letters_link(&format!("{query}{}", String::from_iter(terms)))) { (words::number(*count)) } };
        let cells = values.iter().map(|value| html! { span.mono { (line(&words::counted(value), 200)) } });
        Row { cells: cells.chain(apart).chain([count]).collect(), is_over: false }
    };
    html! {
        section.card.flush {
            @if counts.is_empty() { (no_match::explain(api, "letters", query)) } @else { (table("Counts", &columns, counts.iter().map(row))) }
        }
        @if counts.len() as u64 == MOST { p.small { "These are the " (MOST) " most frequent." } }
    }
}
