//! Go's panics, and errors that are printed with their stack. A frame is two lines.

use super::thrown::{Call, Frame, Thrown};

pub(super) fn parse(trace: &str) -> Option<Vec<Thrown<'_>>> {
    let lines = Vec::from_iter(trace.contains(".go:").then(|| trace.lines())?);
    let first = lines.windows(2).position(|pair| frame(pair[0], pair[1]).is_some())?;
    let before = &lines[..first];
    let start = before
        .iter()
        .position(|line| line.starts_with("panic") || line.starts_with("fatal error: "))
        .unwrap_or(0);
    let is_over =
        |line: &&&str| ["goroutine ", "[signal ", "\tpanic: "].iter().any(|start| line.starts_with(start));
    let mut head = Vec::from_iter(before[start..].iter().take_while(|line| !is_over(line)).copied());
    head.first_mut().into_iter().for_each(|line| *line = message(line));
    // Other goroutines follow after an empty line.
    let stack = lines[first..].split(|line| line.is_empty()).next().unwrap_or_default();
    let calls = Vec::from_iter(stack.windows(2).filter_map(|pair| frame(pair[0], pair[1])));
    // What lies above the panic is the handler that recovered.
    let calls = calls.rsplit(|call| call.function == "panic").next().unwrap_or_default();
    Some(vec![Thrown { head, frames: calls.iter().copied().map(Frame::Call).collect(), ..Thrown::plain("") }])
}

fn message(line: &str) -> &str {
    let Some((_, rest)) =
        line.split_once(": ").filter(|(start, _)| start.starts_with("panic") || *start == "fatal error")
    else {
        return line;
    };
    let rest = [", stacktrace:", " [recovered"]
        .iter()
        .fold(rest, |rest, end| rest.split(end).next().unwrap_or(rest));
    rest.strip_prefix('"').and_then(|quoted| quoted.strip_suffix('"')).unwrap_or(rest)
}

fn frame<'a>(call: &'a str, place: &'a str) -> Option<Call<'a>> {
    let path = &place[1..place.strip_prefix('\t')?.find(".go:")? + 4];
    let function = call.strip_suffix(')').and_then(|call| Some(call.rsplit_once('(')?.0)).unwrap_or(call);
    (!function.contains(' ')).then_some(Call { function, path: Some(path), needs_file: false })
}
