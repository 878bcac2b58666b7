//! Rust's panics, and errors that are printed with their sources.

use super::code;
use super::thrown::{Call, Frame, Thrown};

pub(super) fn parse(trace: &str) -> Option<Vec<Thrown<'_>>> {
    let mut errors = panic(trace).or_else(|| sources(trace))?;
    let calls = trace.lines().filter(|line| code::frame(line).is_some()).map(Frame::Lines);
    errors.last_mut()?.frames.splice(..0, calls);
    Some(errors)
}

fn is_over(line: &str) -> bool {
    line.starts_with("note: ") || line.to_ascii_lowercase().starts_with("stack backtrace:")
}

fn panic(trace: &str) -> Option<Vec<Thrown<'_>>> {
    let mut lines = trace.split_once(" panicked at ")?.1.lines();
    let (path, _) = lines.next()?.split_once(':').filter(|(path, _)| path.ends_with(".rs"))?;
    // Without a backtrace the file is all that is known.
    let frames = vec![Frame::Call(Call { function: "", path: Some(path), needs_file: true })];
    Some(vec![Thrown {
        head: lines.take_while(|line| !is_over(line)).collect(),
        frames,
        ..Thrown::plain("")
    }])
}

fn sources(trace: &str) -> Option<Vec<Thrown<'_>>> {
    let (outer, rest) = trace.split_once("\n\nCaused by:\n")?;
    let mut errors = vec![Thrown::plain(outer.rsplit_once("Error: ").map_or(outer, |(_, message)| message))];
    for line in rest.lines().take_while(|line| line.starts_with(' ')).map(str::trim_start) {
        match line.split_once(": ").filter(|(number, _)| number.parse::<u32>().is_ok()) {
            Some((_, message)) => errors.push(Thrown::plain(message)),
            None if errors.len() == 1 => errors.push(Thrown::plain(line)),
            None => errors.last_mut()?.head.push(line),
        }
    }
    Some(errors)
}
