use maud::{Markup, html};
use restante_engine::Result;
use restante_ledger::{Cause, CauseStatus, Series};
use serde::Deserialize;

use super::Answer;
use super::chart::{Span, chart, sparkline};
use super::layout::Section;
use super::parts::{self, badge, letters_link, line, tile};
use crate::requests::{Api, Backlog, GetBacklog, ListCauses, ListSources, Sources};
use crate::words;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Form {
    q: String,
    span: Option<Span>,
    cursor: Option<String>,
}

pub(super) fn page(api: &Api<'_>, form: Form) -> Result<Answer> {
    let (status, content) = parts::or_mistake(content(api, &form))?;
    let span =
        html! { @if let Some(span) = form.span { input type="hidden" name="span" value=(span.name()); } };
    let page = html! {
        h1.unseen { "Overview" }
        (parts::search("./", &form.q, &span))
        div #live data-live=[status.is_success().then_some(5)] { (content) }
    };
    Ok(Section::Overview.show_as(status, "Overview", page))
}

fn content(api: &Api<'_>, Form { q, span, cursor }: &Form) -> Result<Markup> {
    let (backlog, sources) = (api.ask(GetBacklog { q: q.clone() })?, api.ask(ListSources::default())?);
    if backlog.total == 0 && q.is_empty() {
        return Ok(empty(&sources));
    }
    let causes = api.ask(ListCauses { q: q.clone(), cursor: cursor.clone(), limit: None })?;
    let span = span.unwrap_or_else(|| Span::reaching(backlog.oldest_open));
    let series = span.series(api, q)?;
    Ok(html! {
        (tiles(&backlog, &sources, q))
        section.card {
            header { h2 { "Failures" } (span.choice("./", q)) }
            (chart(&series, q))
        }
        section.card.flush {
            header { h2 { "Causes" } span.small { "most open letters first" } }
            @if causes.items.is_empty() { p.empty { "No letter matches." } }
            @else { (table(&causes.items, &series)) }
        }
        (parts::next_page("./", &[("q", q), ("span", span.name())], causes.next.as_ref()))
    })
}

fn tiles(backlog: &Backlog, sources: &Sources, query: &str) -> Markup {
    let in_state = |count: u64, state: &str| {
        html! { a href=(letters_link(&format!("{query} state:{state}"))) { (words::number(count)) " " (state) } }
    };
    let others = html! {
        @if backlog.parked > 0 { (in_state(backlog.parked, "parked")) ", " }
        (in_state(backlog.recovered, "recovered"))
    };
    let rate = html! { (format!("{:.1}", backlog.last_hour as f64 / 60.0)) " a minute" };
    let since =
        html! { @if let Some(time) = backlog.oldest_open { (words::time(time)) } @else { "none is open" } };
    let idle = sources.topics.iter().filter(|topic| !topic.collected).count();
    let troubled = sources.pipelines.iter().filter(|pipeline| !pipeline.problems.is_empty()).count();
    let all = sources.topics.len() + sources.pipelines.len();
    let (class, health, detail) = match idle + troubled {
        _ if all == 0 => ("", "Idle", "no source yet".into()),
        0 => ("good", "Healthy", words::count(all as u64, "source")),
        unwell => {
            ("bad", "Not all", format!("{unwell} of {} not working", words::count(all as u64, "source")))
        }
    };
    html! {
        div.tiles {
            (tile("Open letters", &words::number(backlog.open), &others))
            (tile("Failed in the last hour", &words::number(backlog.last_hour), &rate))
            (tile("Oldest open letter", &backlog.oldest_open.map_or_else(|| "–".into(), words::age), &since))
            div.tile {
                div.dim { "Collecting" }
                div class={ "figure " (class) } { (health) }
                div.small { a href="sources" { (detail) } }
            }
        }
    }
}

fn table(causes: &[Cause], series: &Series) -> Markup {
    let heading = html! {
        th { "Cause" } th.wide { "Trend" } th.number { "Open" } th.number.wide { "Total" } th.number.wide { "Last seen" }
    };
    let rows = html! {
        @for cause in causes {
            tr.done[cause.open == 0] {
                td.main {
                    (parts::cause_link(cause))
                    div.small {
                        @if cause.status != CauseStatus::Ongoing { (badge(cause.status)) " " }
                        (line(&cause.consumer, 80))
                        @for part in cause.topic.iter().chain(&cause.stage) { " · " (line(part, 80)) }
                    }
                }
                td.wide { (sparkline(series.causes.get(&cause.id).map_or(&[], Vec::as_slice))) }
                td.number { b { (words::number(cause.open)) } }
                td.number.wide.dim { (words::number(cause.total)) }
                td.number.wide.dim { (parts::ago(cause.last_seen)) }
            }
        }
    };
    parts::table("List of causes", &heading, &rows)
}

fn empty(sources: &Sources) -> Markup {
    let topics = sources.topics.iter().map(|source| &source.topic);
    let watched: Vec<_> = topics.chain(sources.pipelines.iter().map(|pipeline| &pipeline.name)).collect();
    html! {
        section.card.narrow {
            h2 { "No dead letters yet" }
            @if !watched.is_empty() {
                p { "Restante is watching these. A record that fails there shows here within seconds." }
                p.chips { @for name in watched.iter().take(30) { a.chip href="sources" { (line(name, 100)) } } }
            } @else if sources.clusters.is_empty() {
                p { "No Kafka is named. Start it again as " code { "restante serve --brokers HOST:PORT" } ", and it finds the dead-letter topics by itself." }
            } @else {
                p {
                    "Restante is looking for dead-letter topics in " (line(&sources.clusters.join(", "), 200)) ", and has found none. "
                    "It knows names such as " code { "orders.DLT" } " and " code { "orders-dlq" } "; " code { "--topics REGEX" } " takes others. "
                    code { "restante check" } " tests the connection."
                }
            }
            p.dim {
                "Any program can also post letters to " code { "/api/v1/letters" } ", and " code { "restante import" }
                " reads them from a file. To see the console at work, run " code { "restante demo" } "."
            }
        }
    }
}
