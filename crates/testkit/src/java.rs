//! Command lines for the JVM.

use std::ffi::OsStr;
use std::process::Command;

use crate::Process;
use crate::services::variable;

/// A class of Apache Kafka.
pub(crate) fn kafka() -> Command {
    java("TEST_KAFKA")
}

/// A class under `tests/interop`.
pub(crate) fn interop() -> Command {
    java("TEST_INTEROP")
}

/// Runs a tool to its end, which must be a success.
#[track_caller]
pub(crate) fn run(command: &mut Command) {
    let process = Process::spawn(command);
    let status = process.wait();
    assert!(status.success(), "a Java tool failed ({status})");
}

fn java(variables: &str) -> Command {
    let mut command = with_classpath(variable(&format!("{variables}_CLASSPATH")));
    command.arg(format!("-XX:SharedArchiveFile={}", variable(&format!("{variables}_ARCHIVE"))));
    command
}

pub(crate) fn with_classpath(classpath: impl AsRef<OsStr>) -> Command {
    let mut command = jvm();
    command.env("CLASSPATH", classpath);
    command
}

/// `java`, for a short life on few cores, where starting fast beats peak speed.
pub fn jvm() -> Command {
    let mut command = Command::new("java");
    command.args(["-Xmx384m", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Djava.net.preferIPv4Stack=true"]);
    command.args(["-XX:TieredStopAtLevel=1", "-XX:CompileThresholdScaling=5"]);
    command.args(["-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"]);
    command
}
