//! jq has no limit of time or memory, so an operator's fix runs in a child of this binary. The two speak JSON
//! Lines. Once the child has said that it runs, it gets the fix, then one record at a time, each answered with a result.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use restante_core::{Bytes, Record};
use restante_formats::jq::Filter;
use rlimit::Resource;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Fault, Fix};
use crate::{Error, Result};

/// The hidden subcommand under which the binary must call [`serve`].
pub const SUBCOMMAND: &str = "fix-sandbox";
const TIMEOUT: Duration = Duration::from_secs(5);
/// A busy machine can be slow to start a process, which is no fault of the fix.
const START: Duration = Duration::from_secs(60);
const MEMORY: u64 = 1 << 30;

pub(super) struct Sandbox {
    fix: Fix,
    child: Child,
    requests: ChildStdin,
    answers: Receiver<String>,
}

impl Sandbox {
    pub(super) fn start(fix: &Fix) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        // In a group of its own, so that Ctrl-C pauses the replay and does not fail a letter.
        command.arg(SUBCOMMAND).env_clear().process_group(0);
        // The binary's allocator would otherwise reserve all of the limit at its start.
        command.env("MIMALLOC_ARENA_RESERVE", "32MiB");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (requests, output) =
            child.stdin.take().zip(child.stdout.take()).ok_or_else(|| io::Error::other("no pipes"))?;
        let (answer, answers) = channel();
        std::thread::spawn(move || {
            BufReader::new(output).lines().map_while(Result::ok).try_for_each(|line| answer.send(line))
        });
        let mut sandbox = Self { fix: fix.clone(), child, requests, answers };
        sandbox
            .answers
            .recv_timeout(START)
            .map_err(|_| io::Error::other("the fix's process did not start"))?;
        match sandbox.ask::<()>(fix) {
            Ok(()) => Ok(sandbox),
            Err(Fault::Failed(reason) | Fault::Overran(reason)) => {
                Err(Error::Usage(format!("the fix is not valid jq: {reason}")))
            }
        }
    }

    pub(super) fn apply(&mut self, record: &Record) -> Result<Result<Record, Fault>> {
        let answer = self.ask(record);
        if matches!(answer, Err(Fault::Overran(_))) {
            *self = Self::start(&self.fix)?;
        }
        Ok(answer)
    }

    fn ask<T: DeserializeOwned>(&mut self, request: &impl Serialize) -> Result<T, Fault> {
        let died =
            || Fault::Overran(format!("it needs more than {} MiB, or recurses without end", MEMORY >> 20));
        write_line(&mut self.requests, request).map_err(|_| died())?;
        match self.answers.recv_timeout(TIMEOUT) {
            Ok(line) => {
                serde_json::from_str::<Result<T, String>>(&line).map_err(|_| died())?.map_err(Fault::Failed)
            }
            Err(RecvTimeoutError::Timeout) => {
                Err(Fault::Overran(format!("it ran for more than {} s", TIMEOUT.as_secs())))
            }
            Err(RecvTimeoutError::Disconnected) => Err(died()),
        }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

fn write_line(output: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    output.write_all(&line)?;
    output.flush()
}

/// The child's side.
pub fn serve() -> io::Result<()> {
    Resource::AS.set(MEMORY, MEMORY)?;
    Resource::CORE.set(0, 0)?;
    // A parent that is killed cannot end a fix that loops.
    let parent = std::os::unix::process::parent_id();
    std::thread::spawn(move || {
        while std::os::unix::process::parent_id() == parent {
            std::thread::sleep(Duration::from_secs(1));
        }
        std::process::exit(1);
    });
    let (mut lines, mut output) = (io::stdin().lines(), io::stdout());
    write_line(&mut output, &())?;
    let fix: Fix = serde_json::from_str(&lines.next().transpose()?.unwrap_or_default())?;
    let filters = Filters::compile(&fix);
    write_line(&mut output, &filters.as_ref().map(drop))?;
    let Ok(filters) = filters else { return Ok(()) };
    lines.try_for_each(|line| write_line(&mut output, &filters.apply(serde_json::from_str(&line?)?)))
}

struct Filters {
    value: Option<Filter>,
    key: Option<Filter>,
    headers: Option<Filter>,
}

impl Filters {
    fn compile(fix: &Fix) -> Result<Self, String> {
        let compile = |code: &Option<String>| code.as_deref().map(Filter::compile).transpose();
        Ok(Self { value: compile(&fix.value)?, key: compile(&fix.key)?, headers: compile(&fix.headers)? })
    }

    fn apply(&self, mut record: Record) -> Result<Record, String> {
        if let Some(filter) = &self.value {
            record.value = filter.apply(record.value.as_deref())?.map(Bytes::from);
        }
        if let Some(filter) = &self.key {
            record.key = filter.apply_to_key(record.key.as_deref())?.map(Bytes::from);
        }
        if let Some(filter) = &self.headers {
            let json = serde_json::to_vec(&record.headers).map_err(|error| error.to_string())?;
            record.headers = serde_json::from_slice(&filter.apply(Some(&json))?.unwrap_or_default())
                .map_err(|error| format!("headers must be an array of {{name, value}}: {error}"))?;
        }
        Ok(record)
    }
}
