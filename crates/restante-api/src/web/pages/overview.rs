//! What is wrong, and since when.

use maud::{Markup, html};
use restante_engine::Result;
use restante_engine::sources::Condition;
use restante_ledger::{Cause, CauseStatus, Series};
use serde::Deserialize;

use super::chart::{Span, chart, sparkline};
use super::parts::{self, Tone, ago, letters_link, line, number, tile};
use super::table::Column::{Main, Number, Plain};
use super::table::{Row, table};
use super::view::{Answer, Section};
use super::{no_match, sources};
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
        (content)
    };
    Ok(Section::Overview.show_as(status, "Overview", page).live(Some(5)))
}

fn content(api: &Api<'_>, Form { q, span, cursor }: &Form) -> Result<Markup> {
    let (mut backlog, sources) = (api.ask(GetBacklog { q: q.clone() })?, api.ask(ListSources::default())?);
    let troubles = sources::troubles(&sources);
    if backlog.total == 0 {
        let no_match =
            html! { @if !q.trim().is_empty() { section.card.flush { (no_match::explain(api, "./", q)) } } };
        return Ok(
            html! { (sources::banner(&troubles)) (no_match) @if q.trim().is_empty() { (first_visit(&sources)) } },
        );
    }
    let causes = api.ask(ListCauses { q: q.clone(), cursor: cursor.clone(), limit: None })?;
    // Letters arrive between the two counts, and the page must agree with itself.
    if cursor.is_none() && causes.next.is_none() {
        backlog.open = causes.items.iter().map(|cause| cause.open).sum();
    }
    let span = span.unwrap_or_else(|| Span::reaching(backlog.oldest_open));
    let series = span.series(api, q)?;
    Ok(html! {
        (sources::banner(&troubles))
        @if !q.trim().is_empty() { p.small { "These numbers count only letters that match the query." } }
        div.tiles { (tiles(&backlog, q)) (health(&sources, troubles.len())) }
        section.card {
            header { h2 { "Failures" } (span.choice("./", q)) }
            (chart(&series, q))
        }
        section.card.flush {
            header { h2 { "Causes" } span.small { "most open letters first" } }
            (list(&causes.items, &series, (q, span)))
        }
        (parts::next_page("./", &[("q", q), ("span", span.name())], causes.next.as_ref()))
    })
}

fn tiles(backlog: &Backlog, query: &str) -> Markup {
    let in_state = |count: u64, state: &str| {
        html! { a href=(letters_link(&format!("{query} state:{state}"))) { (words::number(count)) " " (state) } }
    };
    let others = html! {
        "besides "
        @if backlog.parked > 0 { (in_state(backlog.parked, "parked")) " and " }
        (in_state(backlog.recovered, "recovered"))
    };
    let rate = html! { "letters, " (format!("{:.1}", backlog.last_hour as f64 / 60.0)) " a minute" };
    let since = html! { @if let Some(time) = backlog.oldest_open { "failed " (words::time(time)) } @else { "none is open" } };
    html! {
        (tile("Open letters", &words::number(backlog.open), &others))
        (tile("Failed in the last hour", &words::number(backlog.last_hour), &rate))
        (tile("Oldest open letter", &backlog.oldest_open.map_or_else(|| "–".into(), words::age), &since))
    }
}

fn health(sources: &Sources, troubles: usize) -> Markup {
    let conditions = sources
        .topics
        .iter()
        .map(|topic| topic.condition)
        .chain(sources.pipelines.iter().map(|one| one.condition));
    let of = |wanted: &[Condition]| {
        conditions.clone().filter(|condition| wanted.contains(condition)).count() as u64
    };
    let (working, idle) = (of(&[Condition::Working, Condition::SomeFail]), of(&[Condition::Idle]));
    let (figure, detail) = match troubles {
        1.. => ((Tone::Bad, "Failing"), words::count(troubles as u64, "problem")),
        0 if sources.cluster_states.iter().any(|cluster| cluster.condition == Condition::Connecting) => {
            ((Tone::Warning, "Connecting"), "a cluster has not answered yet".into())
        }
        0 if working > 0 => ((Tone::Good, "Healthy"), format!("{} running", words::count(working, "source"))),
        0 if idle > 0 => ((Tone::Neutral, "Idle"), "no record has come yet".into()),
        0 => ((Tone::Neutral, "Off"), "no source is followed".into()),
    };
    parts::toned_tile("Collecting", figure, &html! { a href="sources" { (detail) } })
}

fn list(causes: &[Cause], series: &Series, (query, span): (&str, Span)) -> Markup {
    let row = |cause: &Cause| {
        let title = html! {
            (parts::cause_link(cause, query))
            div.small {
                @if cause.status != CauseStatus::Ongoing { (parts::cause_status(cause)) " " }
                (line(&cause.consumer, 80))
                @for part in cause.topic.iter().chain(&cause.stage) { " · " (line(part, 80)) }
            }
        };
        let trend = sparkline(series.causes.get(&cause.id).map_or(&[], Vec::as_slice));
        let cells = [
            title,
            trend,
            html! { b { (number(cause.open)) } },
            number(cause.total),
            ago(cause.failing_since),
            ago(cause.last_seen),
        ];
        Row { is_over: cause.open == 0, ..cells.into() }
    };
    let trend = format!("Last {}", span.name());
    let columns = [
        Main("Cause"),
        Plain(&trend),
        Number("Open"),
        Number("All letters"),
        Number("Failing since"),
        Number("Last failed"),
    ];
    table("List of causes", &columns, causes.iter().map(row))
}

fn first_visit(sources: &Sources) -> Markup {
    let topics = sources
        .topics
        .iter()
        .filter(|topic| topic.condition == Condition::Working)
        .map(|source| &source.topic);
    let pipelines = sources.pipelines.iter().filter(|pipeline| pipeline.condition != Condition::Failing);
    let watched = Vec::from_iter(topics.chain(pipelines.map(|pipeline| &pipeline.name)));
    let clusters = |condition| {
        let names = sources.cluster_states.iter().filter(|cluster| cluster.condition == condition);
        Some(line(&Vec::from_iter(names.map(|cluster| cluster.name.as_str())).join(", "), 200))
            .filter(|names| !names.is_empty())
    };
    html! {
        section.card.narrow {
            h2 { "No dead letters yet" }
            @if let Some(names) = clusters(Condition::Failing) {
                p {
                    "Nothing can be collected from " (names) ". Check its address in " code { "--brokers" } " or " code { "restante.toml" }
                    ", and give credentials with " code { "-F client.properties" } ". " code { "restante check" } " tests each step. This page updates once it answers."
                }
            }
            @if let Some(names) = clusters(Condition::Connecting) { p { "Restante is connecting to " (names) ". If that fails, the reason shows here." } }
            @if !watched.is_empty() {
                p { "Restante is watching these. A record that fails there shows here within seconds." }
                p.chips { @for name in watched.iter().take(30) { a.chip href="sources" { (line(name, 100)) } } }
            } @else if sources.clusters.is_empty() {
                p { "No broker is named. Start it again as " code { "restante serve --brokers HOST:PORT" } " for Kafka, or with " code { "--rabbitmq URL" } " or " code { "--redis URL" } ", and it finds the dead-letter topics by itself." }
            } @else if let Some(names) = clusters(Condition::Working) {
                p {
                    "Restante has reached " (names) ", and found no dead-letter topic. "
                    "It knows names such as " code { "orders.DLT" } " and " code { "orders-dlq" } "; " code { "--topics REGEX" } " takes others."
                }
            }
            p.dim {
                "Any program can also post letters to " code { "/api/v1/letters" } ", and " code { "restante import" }
                " reads them from a file. To try the console, run " code { "restante demo" } "."
            }
        }
    }
}
