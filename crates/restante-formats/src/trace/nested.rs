//! Traces that print the outermost error first: those of the JVM, .NET and Node.js.

use super::code::describes_code;
use super::head;
use super::lines::{self, Lines};
use super::thrown::{Frame, Thrown, whole_lines, without_end};

pub(super) fn parse(trace: &str, is_java: bool) -> Vec<Thrown<'_>> {
    let (mut errors, mut current) = (Vec::new(), Thrown::default());
    let (mut in_head, mut suppressed) = (true, false);
    for lines in lines::of(from_first_error(trace)) {
        let line = match lines {
            Lines::Other(line) => without_end(line),
            Lines::Code(_) if suppressed => continue,
            Lines::Code(run) => {
                in_head = false;
                current.frames.push(Frame::Lines(run));
                continue;
            }
        };
        // In Java an indented one belongs to a suppressed error.
        let bare = if is_java { line } else { line.trim_start() };
        let cause = bare.strip_prefix("Caused by: ").or_else(|| bare.strip_prefix("[cause]: "));
        if let Some(head) = cause.filter(|head| !head.starts_with("[CIRCULAR")) {
            errors.push(std::mem::replace(&mut current, Thrown::new(None, head)));
            (in_head, suppressed) = (true, false);
        } else if suppressed || line.trim_start().starts_with("Suppressed: ") {
            suppressed = true;
        } else if in_head && !is_java {
            let mut heads = line.split(" ---> ");
            current.head.extend(heads.next());
            heads.for_each(|head| errors.push(std::mem::replace(&mut current, Thrown::new(None, head))));
        } else if in_head {
            current.head.push(line);
        }
    }
    errors.push(current);
    errors
}

/// Past log lines, and the source line that Node.js shows. Text with no frame could be anything, so it must begin with its error.
fn from_first_error(trace: &str) -> &str {
    let trace = trace.trim_start_matches(['\r', '\n']);
    let mut lines = whole_lines(trace).map(without_end);
    let first = lines.by_ref().take_while(|line| !describes_code(line)).find_map(head::of_line);
    let start = first.map_or(0, |line| line.as_ptr().addr() - trace.as_ptr().addr());
    if start == 0 || lines.any(describes_code) { &trace[start..] } else { trace }
}
