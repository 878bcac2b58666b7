use maud::{Markup, html};
use restante_engine::Result;
use restante_engine::supervisor::FailedPart;
use restante_ledger::{Query, ReceiptResult};

use super::Answer;
use super::layout::Section;
use super::parts::{self, letters_link, line};
use crate::requests::{Api, ListSources, PipelineState, Source};
use crate::words;

pub(super) fn page(api: &Api<'_>, _: ListSources) -> Result<Answer> {
    let sources = api.ask(ListSources { lag: true })?;
    let content = html! {
        h1 { "Sources" }
        div #live data-live="5" {
            @if !sources.failed_parts.is_empty() {
                section.card.flush { header { h2 { "Parts that have failed" } } (failed_parts(&sources.failed_parts)) }
            }
            section.card.flush {
                header { h2 { "Dead-letter topics" } }
                @if sources.clusters.is_empty() && sources.topics.is_empty() { p.empty { "No Kafka is configured." } }
                @else if sources.topics.is_empty() { p.empty { "None has been found in " (line(&sources.clusters.join(", "), 200)) " yet." } }
                @else { (topics(&sources.topics)) }
            }
            @if !sources.receipts.is_empty() {
                section.card {
                    h2 { "Receipts read" }
                    (parts::facts(sources.receipts.iter().map(|(result, count)| (receipts(*result), html! { (words::number(*count)) }))))
                }
            }
            @if !sources.pipelines.is_empty() {
                section.card.flush { header { h2 { "Pipelines" } } (pipelines(&sources.pipelines)) }
            }
        }
    };
    Ok(Section::Sources.show("Sources", content))
}

fn failed_parts(failed: &[FailedPart]) -> Markup {
    let heading = html! { th { "Part" } th { "State" } th.number { "Failures" } th.wide { "Last" } };
    let rows = html! {
        @for part in failed {
            tr {
                td.long { b { (line(&part.name, 250)) } div.small.bad { (line(&part.reason, 400)) } }
                td {
                    @if part.is_down(jiff::Timestamp::now()) { span.badge.bounced { "restarting" } }
                    @else { span.badge.recovered { "running" } }
                }
                td.number { (words::number(part.failures)) }
                td.wide.dim { (words::ago(part.failed_at)) }
            }
        }
    };
    parts::table("List of failed parts", &heading, &rows)
}

fn topics(topics: &[Source]) -> Markup {
    let heading = html! { th { "Topic" } th { "State" } th.number { "Lag" } th.number { "Open" } th.number.wide { "Total" } };
    let rows = html! {
        @for source in topics {
            tr {
                td.long {
                    a.row href=(letters_link(&Query::term("dlt", &source.topic))) { b { (line(&source.topic, 250)) } }
                    div.small { (line(&source.cluster, 100)) " · " (words::count(source.partitions, "partition")) }
                    @if let Some(error) = &source.error { div.small.bad { (line(error, 400)) } }
                }
                td {
                    @if source.collected { span.badge.recovered { "collected" } }
                    @else if source.lag.is_none() && source.error.is_none() { span.badge { "deleted" } }
                    @else { span.badge.bounced { "not collected" } }
                }
                td.number { (source.lag.map_or_else(|| "–".into(), words::number)) }
                td.number { (words::number(source.open)) }
                td.number.wide.dim { (words::number(source.total)) }
            }
        }
    };
    parts::table("List of topics", &heading, &rows)
}

fn pipelines(pipelines: &[PipelineState]) -> Markup {
    let heading = html! { th { "Pipeline" } th { "State" } th.number { "Open" } th.number.wide { "Total" } };
    let rows = html! {
        @for pipeline in pipelines {
            tr {
                td.long {
                    a.row href=(letters_link(&Query::term("consumer", &pipeline.name))) { b { (line(&pipeline.name, 250)) } }
                    @for problem in &pipeline.problems { div.small.bad { (line(problem, 400)) } }
                }
                td { @if pipeline.problems.is_empty() { span.badge.recovered { "running" } } @else { span.badge.bounced { "in trouble" } } }
                td.number { (words::number(pipeline.open)) }
                td.number.wide.dim { (words::number(pipeline.total)) }
            }
        }
    };
    parts::table("List of pipelines", &heading, &rows)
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
