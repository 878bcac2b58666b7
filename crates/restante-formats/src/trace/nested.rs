//! Traces that print the outermost error first: Java, .NET, and Rust's backtraces.

use super::{Thrown, whole_lines, without_end};

pub(super) fn parse(trace: &str) -> Vec<Thrown<'_>> {
    let mut errors = Vec::new();
    let mut current = Thrown::default();
    let (mut in_head, mut suppressed) = (true, false);
    let dotnet = !trace.contains("\tat ");
    for line in whole_lines(trace.trim_start_matches(['\r', '\n'])).map(without_end) {
        if let Some(head) = line.strip_prefix("Caused by: ").filter(|head| !head.starts_with("[CIRCULAR")) {
            errors.push(std::mem::replace(&mut current, Thrown { head: vec![head], frames: Vec::new() }));
            (in_head, suppressed) = (true, false);
        } else if suppressed || line.trim_start().starts_with("Suppressed: ") {
            suppressed = true;
        } else if describes_code(line) {
            in_head = false;
            current.frames.push(line);
        } else if in_head && dotnet {
            let mut heads = line.split(" ---> ");
            current.head.extend(heads.next());
            for head in heads {
                errors.push(std::mem::replace(&mut current, Thrown { head: vec![head], frames: Vec::new() }));
            }
        } else if in_head {
            current.head.push(line);
        }
    }
    errors.push(current);
    errors
}

/// The function that a frame's line names.
pub(super) fn frame(line: &str) -> Option<&str> {
    let bare = line.strip_prefix([' ', '\t'])?.trim_start();
    if let Some(call) = bare.strip_prefix("at ") {
        // Jackson goes on with a message in a line that begins ` at [Source: `.
        let (function, _) = call.split_once('(').filter(|_| !call.starts_with('['))?;
        // Java names the class loader and the module first.
        let function = if function.contains("$$") { function } else { function.rsplit('/').next()? };
        return Some(function.trim_end()).filter(|function| !function.contains(' '));
    }
    let (number, symbol) = bare.split_once(": ")?;
    let is_symbol = symbol.starts_with('<') || !symbol.contains(' ');
    (number.bytes().all(|byte| byte.is_ascii_digit()) && symbol.contains("::") && is_symbol).then_some(symbol)
}

/// Whether the line is a frame, or stands between frames.
pub(super) fn describes_code(line: &str) -> bool {
    // A quick answer for a plain Java frame, which nearly every line is.
    if let [b'\t', b'a', b't', b' ', call @ ..] = line.as_bytes()
        && memchr::memchr3(b'(', b' ', b'[', call).is_some_and(|at| call[at] == b'(')
    {
        return true;
    }
    let bare = line.trim_start();
    let elision = bare.starts_with("... ") && (bare.ends_with(" more") || bare.ends_with(" omitted"));
    elision
        || bare.starts_with("--- End of ")
        || frame(line).is_some()
        || (bare.starts_with("at ") && bare.contains(".rs:"))
}

/// Whether this is one of Spring's wrapper messages, which depend on the listener alone.
pub(super) fn is_fixed_wrapper(head: &str) -> bool {
    let Some(rest) = head.strip_prefix("org.springframework.kafka.") else { return false };
    let message = rest.split_once(": ").map_or("", |(_, message)| message);
    ["Restored Stack Trace", "Listener failed", "failed to deserialize"].contains(&message)
        || (message.starts_with("Listener method '")
            && message.ends_with("' threw exception")
            && !message.contains(';'))
}
