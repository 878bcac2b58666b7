//! Python's tracebacks, which print the root first, and the innermost frame last.

use super::thrown::{Call, Frame, Thrown};

pub(super) fn parse(trace: &str) -> Option<Vec<Thrown<'_>>> {
    if !trace.contains("  File \"") || !trace.lines().any(|line| frame(without_margin(line)).is_some()) {
        return None;
    }
    // The groups that the root is in, the outermost first; and the errors of its chain, the root first.
    let (mut groups, mut errors, mut current) = (Vec::new(), Vec::new(), Thrown::default());
    // Of a group's errors only the first is read.
    let mut has_ended = false;
    for whole in trace.lines() {
        let line = without_margin(whole);
        let is_rule = line.trim_start().starts_with("+-") && line.ends_with("---");
        if line.starts_with("During handling of the above exception") && (!has_ended || line == whole) {
            // The earlier one was caught, and is only the context.
            groups.retain(|_| line != whole);
            (errors, current, has_ended) = (Vec::new(), Thrown::default(), false);
        } else if has_ended {
        } else if is_rule && line.contains("- 1 -") {
            groups.push(std::mem::take(&mut current));
            errors.clear();
        } else if is_rule {
            has_ended = true;
        } else if line.starts_with("The above exception was the direct cause") {
            errors.push(std::mem::take(&mut current));
        } else if line.ends_with("Traceback (most recent call last):") {
            current = Thrown::default();
        } else if let Some(call) = frame(line) {
            current.frames.push(Frame::Call(call));
            (current.r#type, current.head) = (None, Vec::new());
        } else if !current.head.is_empty() {
            current.head.push(line);
        } else if line.starts_with(|c: char| !c.is_whitespace()) {
            let (name, message) = line.split_once(": ").unwrap_or((line.trim_end_matches(':'), ""));
            let is_type = name.chars().all(|c| c.is_alphanumeric() || "_.<>".contains(c));
            current.r#type = is_type.then_some(name);
            current.head.push(if is_type { message } else { line });
        }
    }
    groups.extend(errors.into_iter().chain([current]).rev());
    groups.iter_mut().for_each(|thrown| thrown.frames.reverse());
    Some(groups)
}

/// An exception group draws one.
fn without_margin(line: &str) -> &str {
    match line.strip_prefix("  ").map(str::trim_start) {
        Some("|") => "",
        bare => bare.and_then(|bare| bare.strip_prefix("| ")).unwrap_or(line),
    }
}

/// `File "path", line 3, in function`.
pub(super) fn frame(line: &str) -> Option<Call<'_>> {
    let (path, rest) =
        line.strip_prefix("  ")?.trim_start().strip_prefix("File \"")?.split_once("\", line ")?;
    Some(Call {
        function: rest.split_once(", in ").map_or("", |(_, function)| function),
        path: Some(path),
        needs_file: true,
    })
}
