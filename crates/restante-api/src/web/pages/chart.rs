//! Charts, as SVG that stretches; their labels are HTML, so that text keeps its shape.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};
use restante_engine::Result;
use restante_engine::settings::Wait;
use restante_ledger::{Series, Word, zone};
use serde::Deserialize;

use super::parts::{letters_link, link};
use crate::requests::{Api, GetSeries};
use crate::words;

const HOUR: u64 = 3600;
const DAY: u64 = 24 * HOUR;
const SPANS: [(&str, u64); 6] = [
    ("1h", HOUR),
    ("24h", DAY),
    ("7d", 7 * DAY),
    ("30d", 30 * DAY),
    ("1y", 365 * DAY),
    ("5y", 5 * 365 * DAY),
];

/// How far back a chart goes: one of [`SPANS`].
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Span(usize);

impl TryFrom<String> for Span {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        SPANS
            .iter()
            .position(|(name, _)| *name == text)
            .map(Self)
            .ok_or("span is one of 1h, 24h, 7d, 30d, 1y and 5y")
    }
}

impl Span {
    /// The shortest that reaches back to this time.
    pub(super) fn reaching(time: Option<Timestamp>) -> Self {
        let age =
            time.map_or(HOUR, |time| Timestamp::now().duration_since(time).as_secs().max(0).cast_unsigned());
        Self(SPANS.iter().position(|(_, seconds)| age < *seconds).unwrap_or(SPANS.len() - 1))
    }

    pub(super) fn name(self) -> &'static str {
        SPANS[self.0].0
    }

    pub(super) fn series(self, api: &Api<'_>, query: &str) -> Result<Series> {
        api.ask(GetSeries { q: query.into(), span: Some(Wait(Duration::from_secs(SPANS[self.0].1))) })
    }

    /// Links to this page with each span, in place of the query's own terms of time.
    pub(super) fn choice(self, path: &str, query: &str) -> Markup {
        let query = &Word::without(query, Word::is_time);
        html! {
            nav.choice aria-label="Span of the chart" {
                @for (name, _) in SPANS {
                    a href=(link(path, &[("q", query), ("span", name)])) aria-current=[(name == self.name()).then_some("true")] { (name) }
                }
            }
        }
    }
}

/// Out of 100. Even one letter among many shows.
fn bar(index: usize, count: u64, most: u64, least: f64) -> Markup {
    let height = if count == 0 { 0.0 } else { (count as f64 * 100.0 / most as f64).max(least) };
    html! { rect.bar x=(index * 10 + 1) width="8" y=(format!("{:.1}", 100.0 - height)) height=(format!("{height:.1}")) {} }
}

/// Each bar leads to its letters.
pub(super) fn chart(series: &Series, query: &str) -> Markup {
    let (most, steps) = (series.counts.iter().copied().max().unwrap_or(0), series.counts.len());
    let at = |index: usize| series.start + SignedDuration::from_secs(series.step_seconds * index as i64);
    let label = |index| {
        // Before a change of the clocks, a step of days begins an hour off midnight.
        zone::local(at(index) + SignedDuration::from_hours(i64::from(series.step_seconds > 3600)))
            .strftime(match series.step_seconds {
                ..=3600 => "%H:%M",
                3601..=86_400 => "%b %-d",
                _ => "%b %Y",
            })
            .to_string()
    };
    let step = match series.step_seconds.cast_unsigned() {
        seconds @ DAY.. => words::count(seconds / DAY, "day"),
        _ => format!("{:#}", SignedDuration::from_secs(series.step_seconds)),
    };
    html! {
        figure.chart {
            svg viewBox={ "0 0 " (steps * 10) " 100" } preserveAspectRatio="none" aria-hidden="true" {
                @for (index, count) in series.counts.iter().enumerate().filter(|(_, count)| **count > 0) {
                    a href=(letters_link(&format!("{query} since:{} until:{}", at(index), at(index + 1)))) tabindex="-1" {
                        title { (words::count(*count, "letter")) " from " (words::time(at(index))) }
                        rect.slot x=(index * 10) width="10" height="100" {}
                        (bar(index, *count, most, 1.5))
                    }
                }
            }
            div.axis aria-hidden="true" {
                @for quarter in 0..4 { span { (label(steps * quarter / 4)) } }
                span { "now" }
            }
            figcaption.small {
                (words::count(series.counts.iter().sum(), "letter")) " failed since " (zone::local(series.start).strftime("%F %R"))
                @if most > 0 { ", at most " (words::number(most)) " within " (step) }
                ". Times are in " (zone::local(Timestamp::now()).strftime("%:Q")) "."
            }
        }
    }
}

pub(super) fn sparkline(counts: &[u64]) -> Markup {
    let counts: Vec<u64> =
        counts.chunks(counts.len().div_ceil(30).max(1)).map(|chunk| chunk.iter().sum()).collect();
    let most = counts.iter().copied().max().unwrap_or(0);
    html! {
        svg.spark viewBox={ "0 0 " (counts.len().max(1) * 10) " 100" } preserveAspectRatio="none" role="img"
            aria-label={ (words::count(counts.iter().sum(), "letter")) " in the chart's span" } {
            @for (index, count) in counts.iter().enumerate().filter(|(_, count)| **count > 0) { (bar(index, *count, most, 10.0)) }
        }
    }
}

/// A bar in parts, each with its class.
pub(super) fn shares(parts: &[(&str, u64)], of: u64) -> Markup {
    let percent = |count: u64| format!("{:.2}%", count as f64 * 100.0 / of.max(1) as f64);
    html! {
        svg.shares aria-hidden="true" {
            @for (index, (class, count)) in parts.iter().enumerate() {
                @let before = parts[..index].iter().map(|(_, count)| count).sum();
                rect class=(class) x=(percent(before)) width=(percent(*count)) height="100%" {}
            }
        }
    }
}
