use anyhow::{Context as _, Result, bail};
use restante_api::requests::{CancelReplay, JobDetail, ListReplays, PauseReplay, ResumeReplay, ShowReplay};
use restante_engine::replay::Plan;
use restante_ledger::{Job, JobStatus};

use super::driving;
use super::show::fact;
use crate::Usage;
use crate::cli::{Limit, Replays};
use crate::commands::driving::failures;
use crate::context::{Context, stop_on_signal};
use crate::output::table::Column::{Main, Number, Text, Whole};
use crate::output::table::Table;
use crate::output::{self, words};

pub(super) fn run(context: &Context, action: Option<Replays>) -> Result<()> {
    match action.unwrap_or(Replays::List(Limit::default())) {
        Replays::List(limit) => list(context, limit.get()),
        Replays::Show { id } => show(context, &context.ask(ShowReplay { id })?),
        Replays::Pause { id } => show(context, &context.ask(PauseReplay { id })?),
        Replays::Cancel { id } => cancel(context, id),
        Replays::Resume { id, wait, .. } if context.server.is_some() => {
            let mut job = context.ask(ShowReplay { id: id.clone() })?.job;
            if job.status != JobStatus::Done {
                job = context.ask(ResumeReplay { id })?.job;
            }
            driving::watch(context, &job, wait, &stop_on_signal()?)
        }
        Replays::Resume { id, wait, fix_exec } => resume(context, id, wait, fix_exec.as_ref()),
    }
}

fn cancel(context: &Context, id: String) -> Result<()> {
    let job = context.ask(CancelReplay { id: id.clone() })?.job;
    // A batch is under way. If its process has died, nobody else may be there to settle it.
    if job.left() > 0 && context.server.is_none() {
        let (engine, stop) = (context.engine()?, stop_on_signal()?);
        engine
            .replayer()
            .take_over(&id, &stop)?
            .map(|lease| engine.replayer().work(&lease, &stop, |_| {}))
            .transpose()?;
    }
    show(context, &context.ask(ShowReplay { id })?)
}

fn resume(context: &Context, id: String, wait: bool, fix_exec: Option<&String>) -> Result<()> {
    let engine = context.engine()?;
    let job = engine.ledger.replays().get(&id)?;
    if let Some(command) = Plan::of(&job)?.fix.exec.filter(|command| Some(command) != fix_exec) {
        bail!(Usage(format!(
            "this replay runs the command `{command}`; if you trust it, give it again with --fix-exec"
        )));
    }
    Plan::of(&job)?.check_pipeline(&engine.settings.pipelines).with_context(|| {
        format!("it cannot continue here; `restante replays cancel {id}` opens its letters again")
    })?;
    if job.status != JobStatus::Done {
        engine.ledger.replays().set_status(&id, JobStatus::Running, &context.actor, None)?;
    }
    let stop = stop_on_signal()?;
    let mut lease = engine.replayer().take_over(&id, &stop)?;
    if lease.is_none() {
        output::note("Another process is running this replay; this one takes over only if that one dies.");
    }
    while lease.is_none() && !stop.is_set() {
        lease = engine.replayer().take_over(&id, &stop)?;
    }
    match lease {
        Some(lease) => driving::drive(context, &engine, &lease, wait, &stop),
        None => show(context, &context.ask(ShowReplay { id })?),
    }
}

fn show(context: &Context, detail: &JobDetail) -> Result<()> {
    let job = &detail.job;
    if context.json {
        return Ok(output::json([job])?);
    }
    fact("Replay", Some(&job.id))?;
    fact("Status", Some(job.status))?;
    fact("Why", job.note.as_ref())?;
    fact("Held up", job.trouble.as_ref())?;
    fact("Query", Some(&job.query))?;
    fact("Plan", Some(Plan::of(job)?.in_words().join("; ")).filter(|plan| !plan.is_empty()))?;
    fact("Started", Some(format!("{} by {}", words::time(job.created_at), job.actor)))?;
    fact("Reason", job.reason.as_ref())?;
    fact("Ended", job.ended_at.map(words::time))?;
    fact("Letters", Some(words::progress(job)))?;
    failures(detail)
}

fn list(context: &Context, limit: Option<u64>) -> Result<()> {
    let mut jobs: Vec<Job> = Vec::new();
    context.list(
        limit,
        |cursor, limit| ListReplays { cursor, limit },
        |page| {
            jobs.extend(page);
            Ok(())
        },
    )?;
    if context.json {
        return Ok(output::json(jobs)?);
    }
    #[rustfmt::skip]
    let columns = [
        Whole("REPLAY"), Whole("STATUS"), Number("STARTED"), Number("LETTERS"), Number("SENT"), Number("RECOVERED"),
        Number("BOUNCED"), Text("BY"), Main("QUERY"),
    ];
    Ok(Table::new(columns).print(jobs.iter().map(|job| {
        let [total, sent, recovered, bounced] =
            [job.total, job.sent, job.recovered, job.bounced].map(words::number);
        [
            job.id.clone(),
            job.status.to_string(),
            words::ago(job.created_at),
            total,
            sent,
            recovered,
            bounced,
            job.actor.clone(),
            job.query.clone(),
        ]
    }))?)
}
