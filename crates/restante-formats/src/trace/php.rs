//! PHP's traces, which print the root first. A frame's line has a function, and the place that it was called from.

use super::thrown::{Call, Frame, Thrown};

pub(super) fn parse(trace: &str) -> Option<Vec<Thrown<'_>>> {
    if !trace.starts_with("#0 ") && !trace.contains("\n#0 ") {
        return None;
    }
    let mut errors = Vec::from_iter(trace.split("\nNext ").map(error));
    errors.reverse();
    Some(errors)
}

fn error(text: &str) -> Thrown<'_> {
    let (said, stack) = text.split_once("Stack trace:").unwrap_or(("", text));
    let said = said.split_once("Uncaught ").map_or(said, |(_, said)| said).trim();
    let (said, place) = said.rsplit_once(" in ").unwrap_or((said, ""));
    let (name, message) = said.split_once(": ").unwrap_or((said, ""));
    let mut thrown = if name.is_empty() || name.contains(char::is_whitespace) {
        Thrown::default()
    } else {
        Thrown::new(Some(name), message)
    };
    let mut path = place.rsplit_once(':').map(|(path, _)| path);
    for (place, call) in
        stack.lines().filter_map(|line| line.strip_prefix('#')?.split_once(' ')?.1.split_once(": "))
    {
        let function = call.split('(').next().unwrap_or(call);
        let function = if function.contains("{closure") { "{closure}" } else { function };
        thrown.frames.push(Frame::Call(Call { function, path, needs_file: false }));
        path = Some(place.rsplit_once('(').map_or("<internal", |(path, _)| path));
    }
    thrown
}
