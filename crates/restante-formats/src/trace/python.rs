//! Python's tracebacks, which print the root first, and the innermost frame last.

use super::Thrown;

const SEPARATORS: [&str; 2] =
    ["The above exception was the direct cause", "During handling of the above exception"];

pub(super) fn is_python(trace: &str) -> bool {
    trace.contains("  File \"") && !trace.contains("\tat ") && trace.lines().any(|line| frame(line).is_some())
}

pub(super) fn parse(trace: &str) -> Vec<Thrown<'_>> {
    let mut errors = Vec::new();
    let mut current = Thrown::default();
    for line in trace.lines() {
        if SEPARATORS.iter().any(|separator| line.starts_with(separator)) {
            errors.push(std::mem::take(&mut current));
        } else if line.starts_with("Traceback (most recent call last)") {
            current.head.clear();
        } else if frame(line).is_some() {
            current.frames.push(line);
        } else if !current.head.is_empty() || line.starts_with(|c: char| !c.is_whitespace()) {
            current.head.push(line);
        }
    }
    errors.push(current);
    errors.reverse();
    errors.iter_mut().for_each(|thrown| thrown.frames.reverse());
    errors
}

/// `"path", line 3, in function`.
pub(super) fn frame(line: &str) -> Option<&str> {
    line.strip_prefix("  ")?
        .trim_start()
        .strip_prefix("File ")
        .filter(|rest| rest.starts_with('"') && rest.contains("\", line "))
}
