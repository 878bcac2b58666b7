//! A child process that cannot outlive its test.

use std::io::{self, Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use rustix::process::{Pid, Signal, kill_process};

use crate::wait_until;

/// A child with captured output. Dropping it kills it, and in a failing test prints its last lines.
#[derive(Debug)]
pub struct Process {
    name: String,
    child: Mutex<Child>,
    stdout: Capture,
    stderr: Capture,
}

impl Process {
    /// Starts `command` with pipes for all three standard streams.
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        let name = format!("{:?} {:?}", command.get_program(), command.get_args().collect::<Vec<_>>());
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.unwrap_or_else(|error| panic!("cannot start {name}: {error}"));
        let stdout = Capture::of(child.stdout.take().expect("stdout is piped"));
        let stderr = Capture::of(child.stderr.take().expect("stderr is piped"));
        Self { name, child: Mutex::new(child), stdout, stderr }
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        lock(&self.child).id()
    }

    /// What it has written to stdout so far.
    pub fn stdout(&self) -> String {
        self.stdout.text()
    }

    /// What it has written to stderr so far.
    pub fn stderr(&self) -> String {
        self.stderr.text()
    }

    /// Writes a line to its stdin.
    #[track_caller]
    pub fn send_line(&self, line: &str) {
        let mut child = lock(&self.child);
        writeln!(child.stdin.as_mut().expect("stdin is open"), "{line}").expect("write to the child");
    }

    /// Closes its stdin.
    pub fn close_stdin(&self) {
        lock(&self.child).stdin = None;
    }

    /// Whether it has yet to exit.
    pub fn is_running(&self) -> bool {
        self.status().is_none()
    }

    /// Like [`wait_until`], but fails at once if the process exits without `probe` being met.
    #[track_caller]
    pub fn wait_for<T>(&self, what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
        let outcome = wait_until(what, || {
            // Read first, so that the probe sees everything a finished process wrote.
            let finished = self.finished();
            probe().map(Ok).or(finished.map(Err))
        });
        match outcome {
            Ok(value) => value,
            Err(status) => panic!("{} ended ({status}) while waiting for: {what}", self.name),
        }
    }

    /// Waits until `text` appears on stdout or stderr.
    #[track_caller]
    pub fn wait_for_output(&self, text: &str) {
        self.wait_for(&format!("the output {text:?}"), || {
            (self.stdout().contains(text) || self.stderr().contains(text)).then_some(())
        });
    }

    /// Waits until it has exited and all its output is captured.
    #[track_caller]
    pub fn wait(&self) -> ExitStatus {
        wait_until(&format!("the end of {}", self.name), || self.finished())
    }

    /// Sends SIGTERM and waits for the exit.
    #[track_caller]
    pub fn terminate(&self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.wait()
    }

    /// Sends SIGKILL, as `kill -9` does, and waits for the exit.
    #[track_caller]
    pub fn kill(&self) -> ExitStatus {
        self.signal(Signal::KILL);
        self.wait()
    }

    /// Sends SIGHUP.
    pub fn hang_up(&self) {
        self.signal(Signal::HUP);
    }

    fn signal(&self, signal: Signal) {
        let mut child = lock(&self.child);
        // Once the child is reaped, its id may belong to another process.
        if matches!(child.try_wait(), Ok(None)) {
            kill_process(Pid::from_child(&child), signal).expect("signal the child");
        }
    }

    fn status(&self) -> Option<ExitStatus> {
        lock(&self.child).try_wait().expect("ask for the child's status")
    }

    fn finished(&self) -> Option<ExitStatus> {
        self.status().filter(|_| self.stdout.reader.is_finished() && self.stderr.reader.is_finished())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let mut child = lock(&self.child);
        let _ = child.kill();
        let _ = child.wait();
        if thread::panicking() {
            eprintln!(
                "--- {}\n{}\n--- its stderr\n{}",
                self.name,
                self.stdout.tail(20),
                self.stderr.tail(60)
            );
        }
    }
}

/// Drains a pipe on a thread, so that the child never blocks on a full one.
#[derive(Debug)]
struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn of(mut pipe: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&bytes);
        let reader = thread::spawn(move || {
            let mut chunk = [0; 16 * 1024];
            loop {
                match pipe.read(&mut chunk) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    Ok(0) | Err(_) => return,
                    Ok(length) => lock(&sink).extend_from_slice(&chunk[..length]),
                }
            }
        });
        Self { bytes, reader }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&lock(&self.bytes)).into_owned()
    }

    fn tail(&self, count: usize) -> String {
        let text = self.text();
        let lines: Vec<_> = text.lines().collect();
        lines[lines.len().saturating_sub(count)..].join("\n")
    }
}

/// Clean-up must go on after a panic, so poisoning is ignored.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::path::Path;

    use super::*;

    fn shell(script: &str) -> Process {
        Process::spawn(Command::new("sh").args(["-c", script]))
    }

    #[test]
    fn captures_more_output_than_a_pipe_holds() {
        let process = shell("read word; echo $word >&2; seq 100000; exit 3");
        process.send_line("hello");
        assert_eq!(process.wait().code(), Some(3));
        assert_eq!(process.stdout().lines().count(), 100_000);
        assert_eq!(process.stderr(), "hello\n");
    }

    #[test]
    fn terminate_and_kill_send_their_signals() {
        assert_eq!(shell("read never").terminate().signal(), Some(15));
        assert_eq!(shell("read never").kill().signal(), Some(9));
    }

    #[test]
    fn dropping_ends_the_process() {
        let process = shell("exec sleep 600");
        let entry = format!("/proc/{}", process.id());
        assert!(Path::new(&entry).exists());
        drop(process);
        assert!(!Path::new(&entry).exists());
    }

    #[test]
    #[should_panic(expected = "ended (exit status: 1) while waiting for")]
    fn waiting_on_a_dead_process_fails_at_once() {
        shell("exit 1").wait_for_output("ready");
    }
}
