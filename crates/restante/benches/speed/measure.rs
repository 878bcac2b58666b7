//! One run of one program.

use std::fs::File;
use std::io::{Seek, read_to_string};
use std::process::Command;
use std::time::{Duration, Instant};

use crate::support::peak_memory;

const TICKS_A_SECOND: f64 = 100.0;

#[derive(Clone, Copy)]
pub(crate) struct Run {
    /// Records a second.
    pub(crate) rate: f64,
    /// Microseconds for each record, with start-up and warm-up. The broker's and the database's are not in it.
    pub(crate) cpu: f64,
    pub(crate) peak_mb: u64,
}

/// Seconds of CPU time of the children that have ended.
fn childrens_cpu() -> f64 {
    let stat = std::fs::read_to_string("/proc/self/stat").unwrap();
    let fields = stat.rsplit_once(')').unwrap().1.split_whitespace();
    fields.skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_A_SECOND
}

/// Times a program from its start to its end. Returns what it printed too.
pub(crate) fn whole(command: &mut Command, records: u64) -> (Run, File) {
    beside(command, records, |_| {})
}

/// The same while `client` runs, which is given the program's process id.
pub(crate) fn beside(command: &mut Command, records: u64, client: impl FnOnce(u32) + Send) -> (Run, File) {
    let [mut printed, mut logged] = [(); 2].map(|()| tempfile::tempfile().unwrap());
    command.stdout(printed.try_clone().unwrap()).stderr(logged.try_clone().unwrap());
    let (began, cpu, mut peak) = (Instant::now(), childrens_cpu(), 0);
    let mut child = command.spawn().unwrap();
    std::thread::scope(|scope| {
        let process = child.id();
        scope.spawn(move || client(process));
        while child.try_wait().unwrap().is_none() {
            peak = peak_memory(process).unwrap_or(peak);
            std::thread::sleep(Duration::from_millis(10));
        }
    });
    let rate = records as f64 / began.elapsed().as_secs_f64();
    printed.rewind().and(logged.rewind()).unwrap();
    assert!(child.wait().unwrap().success(), "{command:?}\n{}", read_to_string(logged).unwrap());
    (Run { rate, cpu: (childrens_cpu() - cpu) * 1e6 / records as f64, peak_mb: peak / 1_000_000 }, printed)
}

/// Runs a program that prints how many seconds its `timed` records took, and how many of all failed.
pub(crate) fn self_timed(command: &mut Command, warm_up: u64, timed: u64) -> (Run, u64) {
    let (run, printed) = whole(command, warm_up + timed);
    let printed = read_to_string(printed).unwrap();
    let (seconds, failed) = printed.trim().split_once(' ').unwrap();
    (Run { rate: timed as f64 / seconds.parse::<f64>().unwrap(), ..run }, failed.parse().unwrap())
}

/// Runs a class of `com.shop.bench`, on a JVM with its defaults. It warms up on as many records as are timed.
pub(crate) fn java(class: &str, timed: u64, arguments: &[&str]) -> (Run, u64) {
    let mut command = Command::new("java");
    let first = if class == "Parallel" {
        std::env::var("BENCH_PARALLEL_CLIENT").unwrap() + ":"
    } else {
        String::new()
    };
    command.env("CLASSPATH", first + &std::env::var("TEST_INTEROP_CLASSPATH").unwrap());
    command.arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=off").arg(format!("com.shop.bench.{class}"));
    self_timed(command.args([timed.to_string(), timed.to_string()]).args(arguments), timed, timed)
}
