//! Files that are written, rotated and truncated while the pipeline follows them, or is down.

use std::fs;
use std::time::Duration;

use restante_testkit::Process;

use super::{gzip, numbered};
use crate::support::Desk;

const FOLLOW: &str = "run app.log --parse json --to out.jsonl --follow";

impl Desk {
    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    fn copy_and_truncate(&self, from: &str, to: &str) {
        fs::copy(self.path(from), self.path(to)).unwrap();
        self.write(from, "");
    }
}

#[test]
fn a_half_written_line_waits_through_a_restart() {
    let desk = Desk::sqlite();
    desk.write("app.log", "{\"n\":0}\n{\"n\":");
    let process = desk.spawn(FOLLOW);
    desk.wait_for_lines(&process, &numbered([0]));
    desk.fails(1, FOLLOW, "is running already");
    assert!(process.terminate().success());
    desk.append("app.log", "1}\n");
    desk.wait_for_lines(&desk.spawn(FOLLOW), &numbered(0..2));
    assert_eq!(desk.count(""), 0);
}

#[test]
fn every_line_comes_once_through_each_kind_of_rotation() {
    let desk = Desk::sqlite();
    let process = desk.spawn(FOLLOW);
    desk.write("app.log", numbered(0..10));
    desk.wait_for_lines(&process, &numbered(0..10));
    desk.write("app.log", numbered(10..110));
    desk.wait_for_lines(&process, &numbered(0..110));

    desk.rename("app.log", "app.log.1");
    desk.write("app.log", numbered([110]));
    desk.wait_for_lines(&process, &numbered(0..111));
    // Its writer has not reopened the file yet.
    desk.append("app.log.1", &numbered([111]));
    desk.wait_for_lines(&process, &numbered(0..112));

    process.kill();
    desk.append("app.log", &numbered([112]));
    desk.copy_and_truncate("app.log", "app.log.2");
    desk.append("app.log", &numbered(113..120));
    let process = desk.spawn(FOLLOW);
    desk.wait_for_lines(&process, &numbered(0..120));

    // Most file systems give the new file the inode of the old.
    process.terminate();
    fs::remove_file(desk.path("app.log")).unwrap();
    desk.write("app.log", numbered(120..130));
    desk.wait_for_lines(&desk.spawn(FOLLOW), &numbered(0..130));
}

#[test]
fn a_stack_trace_is_delivered_without_waiting_for_the_next_record() {
    let desk = Desk::sqlite();
    desk.write("app.log", "12:00 ERROR boom\n\tat a.B\n");
    let process = desk.spawn(r"run app.log --multiline '^\d' --to out.jsonl --follow");
    desk.wait_for_lines(&process, "{\"message\":\"12:00 ERROR boom\\n\\tat a.B\"}\n");
}

#[test]
fn a_kill_in_the_middle_of_a_file_doubles_no_line() {
    let desk = Desk::sqlite();
    // Lines repeat, so their text alone cannot tell which were written.
    let lines = numbered((0..30_000).map(|n| n % 1000));
    desk.write("app.log", &lines);
    for point in ["pipeline.delivered:2", "pipeline.delivered:4", "pipeline.delivered:1"] {
        desk.crash(point, FOLLOW);
        assert!((1..lines.len()).contains(&desk.text_of("out.jsonl").len()));
    }
    desk.pipe("app.log --parse json --to out.jsonl");
    assert!(desk.text_of("out.jsonl") == lines);
}

/// What the random writer has written: every seventh record is bad, and of the others every fifth is filtered.
#[derive(Default)]
struct Writer {
    records: u64,
    /// The end of a line that is half written.
    rest: String,
}

impl Writer {
    fn write(&mut self, desk: &Desk, random: &mut fastrand::Rng) {
        let numbers = self.records..self.records + random.u64(1..200);
        self.records = numbers.end;
        let lines: String =
            numbers.map(|n| if n % 7 == 0 { format!("bad {n}\n") } else { numbered([n]) }).collect();
        let (now, later) = lines.split_at(lines.len() - random.usize(..5));
        desk.append("app.log", &(std::mem::replace(&mut self.rest, later.into()) + now));
    }

    fn end_line(&mut self, desk: &Desk) {
        desk.append("app.log", &std::mem::take(&mut self.rest));
    }
}

fn survives(seed: u64) {
    const RUN: &str = "app.log* --jq 'select(.n % 5 != 0)' --to out.jsonl";
    let (desk, mut random, mut writer) = (Desk::sqlite(), fastrand::Rng::with_seed(seed), Writer::default());
    let start = || desk.spawn(&format!("run {RUN} --follow"));
    let mut process: Option<Process> = Some(start());
    for step in 0..40 {
        writer.write(&desk, &mut random);
        // Not a wait for anything: it varies how far the pipeline has come at the next step.
        std::thread::sleep(Duration::from_millis(random.u64(..200)));
        let (action, rotated) = (random.u8(..10), format!("app.log.{step}"));
        if action < 4 {
            writer.end_line(&desk);
        }
        match action {
            0 => desk.rename("app.log", &rotated),
            1 | 2 => desk.copy_and_truncate("app.log", &rotated),
            3 => {
                desk.rename("app.log", &rotated);
                desk.write(&format!("{rotated}.gz"), gzip(desk.text_of(&rotated)));
                fs::remove_file(desk.path(&rotated)).unwrap();
            }
            4 | 5 => assert!(process.take().is_none_or(|process| process.kill().code().is_none())),
            _ => drop(process.get_or_insert_with(start)),
        }
    }
    writer.end_line(&desk);
    drop(process);
    desk.pipe(RUN);

    let mut delivered: Vec<u64> =
        desk.text_of("out.jsonl").lines().map(|line| line[5..line.len() - 1].parse().unwrap()).collect();
    delivered.sort_unstable();
    let expected = Vec::from_iter((0..writer.records).filter(|n| n % 7 != 0 && n % 5 != 0));
    assert!(delivered == expected, "seed {seed}: {} delivered, not {}", delivered.len(), expected.len());
    let dead = writer.records.div_ceil(7);
    assert_eq!([desk.count(""), desk.count("bad")], [dead; 2], "seed {seed}");
    assert_eq!(desk.pipe(&format!("{RUN} --from-start")).iter().sum::<u64>(), writer.records, "seed {seed}");
}

#[test]
fn random_writes_rotations_and_kills_lose_and_double_nothing() {
    let first = std::env::var("TEST_SEED").map_or(0, |seed| seed.parse().unwrap());
    std::thread::scope(|scope| (first..first + 4).for_each(|seed| drop(scope.spawn(move || survives(seed)))));
}

#[test]
fn a_shorter_file_that_begins_like_a_deleted_one_is_no_copy_of_it() {
    let desk = Desk::sqlite();
    desk.write("stock.1.log", numbered(0..500));
    assert_eq!(desk.pipe("stock.*.log --to out.jsonl"), [500, 0, 0]);
    desk.write("stock.2.log", numbered((0..300).chain(700..800)));
    fs::remove_file(desk.path("stock.1.log")).unwrap();
    assert_eq!(desk.pipe("stock.*.log --to out.jsonl"), [400, 0, 0]);

    desk.write("new", numbered(0..600));
    desk.rename("new", "stock.2.log");
    desk.fails(0, "run stock.*.log --to out.jsonl", "stock.2.log is replaced");
}

#[test]
fn a_linked_file_is_followed_through_a_rotation_in_its_own_folder() {
    let desk = Desk::sqlite();
    fs::create_dir(desk.path("pods")).unwrap();
    std::os::unix::fs::symlink("pods/0.log", desk.path("app.log")).unwrap();
    desk.write("pods/0.log", numbered([0]));
    for (n, is_packed) in [(1, false), (3, true)] {
        desk.pipe("app.log --to out.jsonl");
        desk.append("pods/0.log", &numbered([n]));
        desk.rename("pods/0.log", &format!("pods/0.log.{n}"));
        desk.write("pods/0.log", numbered([n + 1]));
        if is_packed {
            desk.write("pods/0.log.3.gz", gzip(desk.text_of("pods/0.log.3")));
            fs::remove_file(desk.path("pods/0.log.3")).unwrap();
        }
    }
    desk.pipe("app.log --to out.jsonl");
    assert_eq!(desk.text_of("out.jsonl"), numbered(0..5));
}

#[test]
fn an_empty_folder_is_no_stall_but_a_missing_one_is() {
    let desk = Desk::sqlite();
    fs::create_dir(desk.path("in")).unwrap();
    let process = desk.spawn("run in/*.log typo/*.log --to out.jsonl --follow");
    process.wait_for_output("(source): no file matches typo/*.log");
    assert!(!process.stderr().contains("(source): no file matches in/"));
}

#[test]
fn a_longer_copy_in_a_files_place_goes_on_where_that_ended() {
    let desk = Desk::sqlite();
    let replace = |lines| {
        desk.write(".app.log.new", numbered(0..lines));
        desk.rename(".app.log.new", "app.log");
    };
    for (lines, new) in [(100, 100), (110, 10), (110, 0), (120, 10)] {
        replace(lines);
        assert_eq!(desk.pipe("app.log --parse json --to out.jsonl"), [new, 0, 0]);
    }
    let process = desk.spawn(FOLLOW);
    for lines in [130, 140, 150] {
        replace(lines);
        desk.wait_for_lines(&process, &numbered(0..lines));
    }
}
