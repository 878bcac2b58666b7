//! A fix by a command: run once for each letter, with no shell.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use restante_core::Bytes;
use wait_timeout::ChildExt;

use super::{Fault, without_added_newline};
use crate::{Error, Result};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_OUTPUT: u64 = 64 << 20;

pub(super) fn run(command: &[String], value: &[u8]) -> Result<Result<Bytes, Fault>> {
    // Files, because a pipe blocks when the command does not read or write as expected.
    let (mut input, mut output, mut errors) =
        (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
    input.write_all(value)?;
    input.rewind()?;
    let mut process = Command::new(&command[0]);
    // In a group of its own, so that Ctrl-C pauses the replay and does not fail this letter.
    process
        .args(&command[1..])
        .stdin(input)
        .stdout(output.try_clone()?)
        .stderr(errors.try_clone()?)
        .process_group(0);
    let mut child =
        process.spawn().map_err(|error| Error::Usage(format!("cannot run `{}`: {error}", command[0])))?;
    let Some(status) = child.wait_timeout(TIMEOUT)? else {
        child.kill()?;
        child.wait()?;
        return Ok(Err(Fault::Overran(format!("it ran for more than {} s", TIMEOUT.as_secs()))));
    };
    if !status.success() {
        let errors = String::from_utf8_lossy(&contents(&mut errors)?).into_owned();
        return Ok(Err(Fault::Failed(format!(
            "{status}: {}",
            errors.trim().lines().last().unwrap_or_default()
        ))));
    }
    Ok(match contents(&mut output)? {
        fixed if fixed.is_empty() => Err(Fault::Failed("it printed nothing".into())),
        fixed if fixed.len() as u64 == MAX_OUTPUT => {
            Err(Fault::Failed(format!("it printed {} MiB or more", MAX_OUTPUT >> 20)))
        }
        fixed => Ok(without_added_newline(fixed, value)),
    })
}

fn contents(file: &mut File) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(MAX_OUTPUT).read_to_end(&mut bytes)?;
    Ok(bytes)
}
