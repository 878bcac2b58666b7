use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use restante_core::{FileOrigin, Origin};
use restante_engine::Stop;
use restante_pipeline::{Cause, Extent, Pipeline, Place, Sink, Source, Summary};

use crate::context::{Context, stop_on_signal};
use crate::output::{self, clean_line, words};
use crate::pipelines::{Pipelines, Run};

pub(super) fn run(context: &Context, arguments: &Run) -> Result<()> {
    context.refuse_server("`run`, whose --letters can name a server,")?;
    let pipelines = Pipelines::chosen(&context.config, arguments)?;
    let prints = pipelines.all.iter().any(|pipeline| pipeline.settings().to == Sink::Stdout);
    if prints {
        output::leave_stdout_to_records();
    }
    let (stop, began) = (stop_on_signal()?, Instant::now());
    let show_progress = |done: &Stop| {
        if !(prints && io::stdout().is_terminal()) {
            progress(&pipelines.all, done);
        }
    };
    let extent = Extent { follow: arguments.follow, from_start: arguments.from_start };
    let run = || Stop::beside(show_progress, || pipelines.run(extent, &stop));
    let ended = super::watching::run(context, &pipelines, arguments.metrics, run)?;
    let mut result = Ok(());
    for (pipeline, ended) in pipelines.all.iter().zip(ended) {
        let summary = pipeline.summary();
        if ended.is_ok() || summary.read > 0 {
            context.report(serde_json::to_value(&summary)?, in_words(pipeline, &summary, began.elapsed()))?;
        }
        let ended = if pipelines.all.len() > 1 {
            ended.with_context(|| format!("pipeline {}", pipeline.name()))
        } else {
            ended
        };
        match (&result, ended) {
            (Err(_), Err(error)) => output::note(format_args!("error: {error:#}")),
            (Ok(()), ended) => result = ended,
            _ => {}
        }
    }
    result?;
    let has_no_end =
        extent.follow || pipelines.all.iter().all(|pipeline| pipeline.settings().listens().is_some());
    ensure!(has_no_end || !stop.is_set(), "stopped before the end");
    Ok(())
}

fn progress(pipelines: &[Pipeline], done: &Stop) {
    let bar = output::progress("{spinner} {human_pos} read, {wide_msg}");
    while !done.wait(Duration::from_millis(100)) {
        let summaries: Vec<_> = pipelines.iter().map(Pipeline::summary).collect();
        let total = |part: fn(&Summary) -> u64| summaries.iter().map(part).sum();
        let problem = pipelines.iter().find_map(|pipeline| pipeline.health().problems().pop());
        let problem = problem.map(|problem| format!("; {}", clean_line(&problem.reason))).unwrap_or_default();
        let [delivered, dead] = [total(|one| one.delivered), total(|one| one.dead)].map(words::number);
        bar.set_position(total(|one| one.read));
        bar.set_message(format!("{delivered} delivered, {dead} dead{problem}"));
    }
}

fn in_words(pipeline: &Pipeline, summary: &Summary, time: Duration) -> String {
    let Summary { pipeline: name, read, delivered, filtered, dead, causes } = summary;
    let unfinished = read.saturating_sub(delivered + filtered + dead);
    let [all, delivered, filtered, letters] = [*read, *delivered, *filtered, *dead].map(words::number);
    let rest =
        if unfinished > 0 { format!(", {} unfinished", words::number(unfinished)) } else { String::new() };
    let mut lines = vec![format!(
        "{name}: {all} read, {delivered} delivered, {filtered} filtered, {letters} dead{rest}, in {:.1} s.",
        time.as_secs_f64()
    )];
    lines.extend(causes.iter().map(cause));
    let settings = pipeline.settings();
    if *dead > 0 && (settings.places().first() == Some(&Place::Ledger) || settings.copies_letters()) {
        lines.push(format!("`restante letters consumer:{name}` lists the letters."));
    } else if *read == 0 && matches!(settings.source.first(), Some(Source::Files(_) | Source::Kafka(_))) {
        lines.push("Nothing is new; --from-start reads all again.".into());
    }
    lines.join("\n")
}

fn cause(Cause { count, stage, r#type, message, origin }: &Cause) -> String {
    let first = match origin {
        Some(Origin::File(FileOrigin { path, line: Some(line), .. })) => Some(format!("{path}:{line}")),
        Some(Origin::Kafka(origin)) => {
            origin.position().map(|(topic, partition, offset)| format!("{topic}[{partition}]@{offset}"))
        }
        Some(Origin::Mqtt(origin)) => Some(origin.topic.clone()),
        _ => None,
    };
    let first = first.map(|first| format!(" (first at {first})")).unwrap_or_default();
    let (count, stage) = (words::number(*count), stage.as_deref().unwrap_or_default());
    clean_line(&format!("{count:>9}  {stage:9}  {}{first}", words::error(r#type.as_deref(), message)))
}
