use jiff::Timestamp;
use maud::{Markup, html};
use restante_engine::Result;
use restante_engine::sources::Condition;
use restante_engine::supervisor::{FailedPart, LastError};
use restante_ledger::{Query, ReceiptResult};

use super::parts::{self, Tone, ago, letters_link, line, number, toned};
use super::table::Column::{Long, Number, Plain};
use super::table::{Row, table};
use super::view::{Answer, Section};
use crate::requests::{Api, ClusterState, ListSources, PipelineState, Source, Sources, WaitingPart};
use crate::words;

const IN_BANNER: usize = 3;

pub(super) fn page(api: &Api<'_>, _: ListSources) -> Result<Answer> {
    let sources = api.ask(ListSources { lag: true })?;
    let card =
        |name: &str, content: Markup| html! { section.card.flush { header { h2 { (name) } } (content) } };
    let content = html! {
        h1 { "Sources" }
        @if sources.clusters.is_empty() { (card("Clusters", html! { p.empty { "No broker is named; " code { "restante serve --brokers HOST:PORT" } " names Kafka, and " code { "--rabbitmq URL" } " and " code { "--redis URL" } " name the others." } })) }
        @else { (card("Clusters", table("List of clusters", &[Long("Cluster"), Plain("State")], sources.cluster_states.iter().map(cluster)))) }
        @if !sources.topics.is_empty() {
            @let columns = [Long("Topic"), Plain("State"), Number("To collect"), Number("Open letters"), Number("All letters")];
            (card("Dead-letter topics", table("List of topics", &columns, sources.topics.iter().map(topic))))
        } @else if sources.cluster_states.iter().any(|cluster| cluster.condition == Condition::Working) {
            (card("Dead-letter topics", html! { p.empty { "None has been found yet; " code { "--topics REGEX" } " takes other names than the usual ones." } }))
        }
        @if !sources.pipelines.is_empty() {
            @let columns = [Long("Pipeline"), Plain("State"), Number("Failed in 15 min"), Number("Open letters"), Number("All letters")];
            (card("Pipelines", table("List of pipelines", &columns, sources.pipelines.iter().map(pipeline))))
        }
        @if !sources.failed_parts.is_empty() || !sources.waiting_parts.is_empty() {
            @let rows = sources.waiting_parts.iter().map(waiting_part).chain(sources.failed_parts.iter().map(failed_part));
            (card("Parts of this server that have had errors", table("List of parts", &[Long("Part"), Plain("State")], rows)))
        }
        @if !sources.receipts.is_empty() {
            section.card {
                h2 { "Receipts read" }
                (parts::facts(sources.receipts.iter().map(|(result, count)| (receipts(*result), number(*count)))))
            }
        }
    };
    Ok(Section::Sources.show("Sources", content).live(Some(5)))
}

/// One sentence for each thing that is wrong now. A cluster's stands for its topics.
pub(super) fn troubles(sources: &Sources) -> Vec<String> {
    let lasting = |error: &Option<LastError>| {
        error.as_ref().filter(|error| error.since.is_some()).map(|error| error.reason.clone())
    };
    let clusters = sources
        .cluster_states
        .iter()
        .filter_map(|one| Some(format!("Cluster {}: {}", one.name, lasting(&one.last_error)?)));
    let topics = sources
        .topics
        .iter()
        .filter_map(|one| Some(format!("Topic {} cannot be read: {}", one.topic, lasting(&one.last_error)?)));
    let pipelines = sources.pipelines.iter().filter(|one| one.condition == Condition::Failing);
    let pipelines = pipelines.map(|one| {
        format!("Pipeline {}: {}", one.name, lasting(&one.last_error).unwrap_or_else(|| none_passes(one)))
    });
    // The failure of a cluster's or a pipeline's part is its own last error.
    let down = sources.failed_parts.iter().filter(|part| {
        part.is_down(Timestamp::now())
            && !part.name.starts_with("pipeline ")
            && !part.name.ends_with(": collecting")
    });
    let parts = down
        .map(|part| (&part.name, &part.reason))
        .chain(sources.waiting_parts.iter().map(|part| (&part.name, &part.error.reason)));
    clusters
        .chain(topics)
        .chain(pipelines)
        .chain(parts.map(|(name, reason)| format!("{name}: {reason}")))
        .collect()
}

pub(super) fn banner(troubles: &[String]) -> Markup {
    html! {
        @if !troubles.is_empty() {
            div.notice.bad {
                @for trouble in troubles.iter().take(IN_BANNER) { div { (line(trouble, 500)) } }
                a href="sources" { @if troubles.len() > IN_BANNER { "See all " (troubles.len()) " problems" } @else { "See the sources" } }
            }
        }
    }
}

fn none_passes(pipeline: &PipelineState) -> String {
    format!(
        "{} failed in the last 15 minutes, and none has passed",
        words::count(pipeline.failed_lately, "record")
    )
}

fn state(condition: Condition) -> Markup {
    let tone = match condition {
        Condition::Working => Tone::Good,
        Condition::Connecting | Condition::SomeFail => Tone::Warning,
        Condition::Failing => Tone::Bad,
        Condition::Idle | Condition::Deleted | Condition::NotFollowed => Tone::Neutral,
    };
    toned(tone, condition)
}

fn last_error(error: Option<&LastError>) -> Markup {
    html! {
        @match error {
            Some(LastError { reason, since: Some(since), .. }) => div.small.bad { (line(reason, 1000)) " (since " (ago(*since)) ")" },
            Some(LastError { reason, at, .. }) => div.small { "Its last error, " (ago(*at)) ", is over: " (line(reason, 1000)) },
            None => {},
        }
    }
}

fn cluster(ClusterState { name, condition, last_error: error }: &ClusterState) -> [Markup; 2] {
    [html! { b { (line(name, 100)) } (last_error(error.as_ref())) }, state(*condition)]
}

fn topic(source: &Source) -> Row {
    let name = html! {
        a.row href=(letters_link(&Query::term("dlt", &source.topic))) { b { (line(&source.topic, 250)) } }
        div.small { (line(&source.cluster, 100)) @if source.partitions > 0 { " · " (words::count(source.partitions, "partition")) } }
        (last_error(source.last_error.as_ref()))
        @if let Some(error) = &source.error { div.small.bad { (line(error, 400)) } }
    };
    let cells = [
        name,
        state(source.condition),
        source.lag.map_or_else(|| html! { "–" }, number),
        number(source.open),
        number(source.total),
    ];
    Row { is_over: source.condition == Condition::Deleted, ..cells.into() }
}

fn pipeline(pipeline: &PipelineState) -> [Markup; 5] {
    let name = html! {
        a.row href=(letters_link(&Query::term("consumer", &pipeline.name))) { b { (line(&pipeline.name, 250)) } }
        @if pipeline.problems.len() > 1 { @for problem in &pipeline.problems { div.small.bad { (line(problem, 400)) } } }
        @else { (last_error(pipeline.last_error.as_ref())) }
        @match pipeline.condition {
            Condition::Idle => div.small { "No record has come since it started." },
            Condition::Failing if pipeline.problems.is_empty() && pipeline.failed_lately > 0 => div.small.bad { (none_passes(pipeline)) },
            _ => {},
        }
    };
    [
        name,
        state(pipeline.condition),
        number(pipeline.failed_lately),
        number(pipeline.open),
        number(pipeline.total),
    ]
}

fn waiting_part(WaitingPart { name, error }: &WaitingPart) -> [Markup; 2] {
    [html! { b { (line(name, 250)) } (last_error(Some(error))) }, state(Condition::Failing)]
}

fn failed_part(part: &FailedPart) -> [Markup; 2] {
    let since = part.is_down(Timestamp::now()).then_some(part.failed_at);
    let error = LastError { reason: part.reason.clone(), at: part.failed_at, since };
    let name = html! { b { (line(&part.name, 250)) } " " span.small { (words::count(part.failures, "failure")) } (last_error(Some(&error))) };
    [
        name,
        if since.is_some() { toned(Tone::Bad, "restarting") } else { toned(Tone::Neutral, "running again") },
    ]
}

fn receipts(result: ReceiptResult) -> &'static str {
    match result {
        ReceiptResult::Handled => "Handled",
        ReceiptResult::Skipped => "Skipped by their consumer",
        ReceiptResult::Filtered => "Skipped by another group",
        ReceiptResult::OtherGroup => "Handled by another group",
        ReceiptResult::UnknownReplay => "Of an unknown replay",
        ReceiptResult::Malformed => "Malformed",
    }
}
