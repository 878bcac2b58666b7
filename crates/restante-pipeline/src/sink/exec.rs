//! A command, run once for each record or batch, with no shell.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use restante_adapters::{Fault, Statuses, Verdict};
use restante_core::{Kind, Origin};
use restante_formats::trace::Trace;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, Command};
use tokio::time::timeout;

use super::{Item, facts, idempotency_key, lines};
use crate::Settings;

/// How much of the end of standard error is kept.
const LONGEST_TRACE: usize = 32 << 10;
const LONGEST_MESSAGE: usize = 500;
/// A process that the command has left behind can keep standard error open.
const LAST_WORDS: Duration = Duration::from_millis(200);

pub(crate) struct Exec {
    pipeline: String,
    words: Vec<String>,
    timeout: Duration,
    statuses: Statuses,
    is_batch: bool,
    is_parsed: bool,
}

/// Ends the command and all that it has started, if it has not ended by itself.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(group) = self.0.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            kill_process_group(group, Signal::KILL).ok();
        }
    }
}

impl Exec {
    pub(super) fn new(pipeline: &str, words: &[String], settings: &Settings) -> Self {
        Self {
            pipeline: pipeline.into(),
            words: words.into(),
            timeout: settings.timeout(),
            statuses: settings.status.clone(),
            is_batch: settings.takes_lines(),
            is_parsed: settings.format().is_some(),
        }
    }

    pub(super) async fn run(&self, items: &[Item<'_>]) -> Result<(), Fault> {
        let input = match items {
            [item]
                if !self.is_batch
                    && !self.is_parsed
                    && matches!(item.message.origin(), Some(Origin::Kafka(_))) =>
            {
                item.value.as_deref().unwrap_or_default().into()
            }
            _ => lines(items),
        };
        let unable = |error| {
            Fault::new(Kind::Unavailable, "NotStarted", format_args!("cannot run {}: {error}", self.words[0]))
        };
        let mut running = Running(self.command(items).spawn().map_err(unable)?);
        let (stdin, mut stderr, mut errors) = (running.0.stdin.take(), running.0.stderr.take(), Vec::new());
        let talk = async {
            // A command need not read its input.
            let feed = async { stdin?.write_all(&input).await.ok() };
            tokio::join!(feed, listen(&mut stderr, &mut errors));
            std::future::pending().await
        };
        let ended = async {
            tokio::select! {
                status = running.0.wait() => status,
                never = talk => never,
            }
        };
        let status = timeout(self.timeout, ended).await.ok().transpose().map_err(unable)?;
        drop(running);
        let Verdict::Failed(kind) = self.verdict(status) else { return Ok(()) };
        timeout(LAST_WORDS, listen(&mut stderr, &mut errors)).await.ok();
        Err(self.fault(kind, status, &String::from_utf8_lossy(&errors)))
    }

    fn command(&self, items: &[Item<'_>]) -> Command {
        let mut command = Command::new(&self.words[0]);
        // In a group of its own, so that Ctrl-C lets the record finish.
        command.args(&self.words[1..]).stdin(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        for (name, value) in facts(&self.pipeline, items, self.is_batch) {
            command.env(name.to_uppercase().replace('-', "_"), OsString::from_vec(value));
        }
        command.env("RESTANTE_IDEMPOTENCY_KEY", idempotency_key(&self.pipeline, items));
        command
    }

    /// The statuses are those of `sysexits.h`.
    fn verdict(&self, status: Option<ExitStatus>) -> Verdict {
        let code = status.and_then(|status| u16::try_from(status.code()?).ok());
        code.and_then(|code| self.statuses.get(code)).unwrap_or(match code {
            Some(0) => Verdict::Delivered,
            Some(65) => Verdict::Failed(Kind::Permanent),
            Some(69) => Verdict::Failed(Kind::Unavailable),
            _ => Verdict::Failed(Kind::Transient),
        })
    }

    fn fault(&self, kind: Kind, status: Option<ExitStatus>, errors: &str) -> Fault {
        let mut fault = match status.map(|status| (status, status.code())) {
            None => {
                Fault::new(kind, "Timeout", format_args!("the command ran for more than {:?}", self.timeout))
            }
            Some((status, None)) => {
                Fault::new(kind, "Crash", format_args!("the command ended with {status}"))
            }
            Some((_, Some(code))) => {
                let last = errors.trim().lines().last().unwrap_or("the command failed and said nothing");
                let mut fault = Fault::new(
                    kind,
                    format!("Exit{code}"),
                    &last[..last.floor_char_boundary(LONGEST_MESSAGE)],
                );
                let chain = Trace::parse(errors).chain();
                if !chain.is_empty() {
                    fault.failure.set_chain(chain);
                }
                fault
            }
        };
        fault.failure.trace = (!errors.trim().is_empty()).then(|| errors.into());
        fault
    }
}

async fn listen(stderr: &mut Option<ChildStderr>, errors: &mut Vec<u8>) {
    while let Some(stderr) = stderr
        && stderr.read_buf(errors).await.is_ok_and(|read| read > 0)
    {
        errors.drain(..errors.len().saturating_sub(LONGEST_TRACE));
        errors.reserve(8 << 10);
    }
}
