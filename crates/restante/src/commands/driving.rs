//! Following a replay to its end, whether this process or a server sends its letters.

use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail, ensure};
use indicatif::ProgressBar;
use restante_api::requests::{JobDetail, PauseReplay, ShowReplay, Unsent};
use restante_engine::replay::Plan;
use restante_engine::{Engine, Stop};
use restante_ledger::{Job, JobStatus, Lease};

use super::show::section;
use crate::context::Context;
use crate::output::{self, clean_line, words};

const POLL: Duration = Duration::from_millis(150);

struct Progress<'a> {
    context: &'a Context,
    id: &'a str,
    plan: Plan,
    bar: ProgressBar,
}

/// Works on a job, and reports how it ended.
pub(super) fn drive(
    context: &Context,
    engine: &Engine,
    lease: &Lease,
    wait: bool,
    stop: &Stop,
) -> Result<()> {
    let job = engine.ledger.replays().get(&lease.job)?;
    let progress = Progress::begin(context, &job)?;
    let waited_out =
        restante_engine::run::watching(engine, &job, wait || progress.plan.canary.is_some(), || {
            engine.replayer().work(lease, stop, |job| progress.show(job))?;
            Ok(!wait || progress.wait_for_outcomes(stop)?)
        });
    progress.end(waited_out, wait)
}

/// The same for a job that the server works on.
pub(super) fn watch(context: &Context, job: &Job, wait: bool, stop: &Stop) -> Result<()> {
    let progress = Progress::begin(context, job)?;
    let follow = || {
        while progress.look()?.job.status == JobStatus::Running && !stop.wait(POLL) {}
        Ok(!wait || progress.wait_for_outcomes(stop)?)
    };
    let waited_out = follow();
    progress.end(waited_out, wait)
}

impl<'a> Progress<'a> {
    fn begin(context: &'a Context, job: &'a Job) -> Result<Self> {
        output::note(format_args!("\nReplay {} is sending; Ctrl-C pauses it.", job.id));
        let bar = output::progress("{spinner} {wide_bar} {human_pos}/{human_len} {msg}");
        Ok(Self { context, id: &job.id, plan: Plan::of(job)?, bar })
    }

    fn show(&self, job: &Job) {
        let canary = if self.plan.canary.is_some() && !job.canary_passed { "canary: " } else { "" };
        let [recovered, bounced] = [job.recovered, job.bounced].map(words::number);
        self.bar.set_length(job.total);
        self.bar.set_position(job.total - job.left());
        self.bar.set_message(format!("{canary}{recovered} recovered, {bounced} bounced"));
    }

    fn look(&self) -> Result<JobDetail> {
        self.context.ask(ShowReplay { id: self.id.into() }).inspect(|detail| self.show(&detail.job))
    }

    /// Returns whether every outcome that can be known is.
    fn wait_for_outcomes(&self, stop: &Stop) -> Result<bool> {
        let (mut awaited, mut changed) = (u64::MAX, Instant::now());
        loop {
            let JobDetail { job, awaits_outcomes, .. } = self.look()?;
            if job.status != JobStatus::Done || !awaits_outcomes {
                return Ok(true);
            }
            if std::mem::replace(&mut awaited, job.awaited()) != job.awaited() {
                changed = Instant::now();
            }
            if stop.wait(POLL) || changed.elapsed() > self.plan.outcome_timeout.0 {
                return Ok(false);
            }
        }
    }

    fn end(self, waited_out: Result<bool>, has_waited: bool) -> Result<()> {
        let (context, id) = (self.context, self.id);
        self.bar.finish_and_clear();
        let resume = format!("`restante replays resume {id}`");
        let waited_out =
            waited_out.with_context(|| format!("replay {id} was interrupted, and {resume} continues it"))?;
        let mut detail = self.look()?;
        if detail.job.status == JobStatus::Running {
            detail = context.ask(PauseReplay { id: id.into() })?;
        }
        let job = &detail.job;
        if context.json {
            output::json([job])?;
        } else {
            output::line(format_args!("Replay {id} is {}: {}.", job.status, words::progress(job)))?;
            failures(&detail)?;
        }
        let note = job.note.as_ref().map(|note| format!(": {note}")).unwrap_or_default();
        match job.status {
            JobStatus::Done => {
                ensure!(job.failed == 0, "{} could not be sent", words::count(job.failed, "letter"))
            }
            JobStatus::Paused => bail!(
                "the replay is paused{note}\n{resume} continues it; `restante replays cancel {id}` opens its letters again"
            ),
            status => {
                let others = detail.without_bounced.as_deref().and_then(|query| shlex::try_quote(query).ok());
                let others = others
                    .map(|query| format!("\nThe query for the other causes is {query}"))
                    .unwrap_or_default();
                bail!("the replay is {status}{note}. The letters that were not sent are as they were{others}")
            }
        }
        let undecided = words::count(job.awaited(), "letter");
        ensure!(
            waited_out,
            "there is no outcome yet for {undecided}; is the consumer running? {resume} with --wait waits on"
        );
        if has_waited {
            ensure!(
                job.bounced == 0,
                "{} came back; `restante causes replay:{id} state:bounced` says which",
                words::count(job.bounced, "letter")
            );
            let reset = words::count(job.reset, "letter");
            ensure!(
                job.reset == 0,
                "the group's offsets moved past {reset} while it had no member, so they may not have been handled; `restante restore replay:{id} state:replayed` opens them again"
            );
            ensure!(
                job.passed_over() == 0,
                "the consumer skipped {}, and passed {} with no receipt; `restante restore replay:{id} state:replayed` opens them again",
                words::count(job.skipped, "letter"),
                words::number(job.unconfirmed)
            );
        }
        Ok(())
    }
}

pub(crate) fn failures(detail: &JobDetail) -> Result<()> {
    let line = |Unsent { reason, count, letter }: &Unsent| {
        format!("{}, such as {letter}: {}", words::count(*count, "letter"), clean_line(reason))
    };
    section("Not sent", detail.failures.iter().map(line))
}
