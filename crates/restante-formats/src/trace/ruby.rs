//! Ruby's backtraces: after a line `Type: message`, or as `full_message` gives them, with the causes below.

use super::head;
use super::thrown::{Call, Frame, Thrown};

pub(super) fn parse(trace: &str) -> Option<Vec<Thrown<'_>>> {
    trace.contains(":in ").then(|| trace.lines().find_map(frame))??;
    let mut errors: Vec<Thrown<'_>> = Vec::new();
    for line in trace.lines() {
        let call = frame(line);
        let said = call.and_then(|(_, rest)| rest.strip_prefix(": "));
        if let Some(said) = said {
            let typed = said.strip_suffix(')').and_then(|said| said.rsplit_once(" ("));
            // A log line before it is no error.
            errors.retain(|earlier| !earlier.frames.is_empty());
            errors.push(
                typed.map_or(Thrown::new(Some(said), ""), |(message, name)| Thrown::new(Some(name), message)),
            );
        } else if errors.is_empty() {
            errors.extend(if call.is_some() {
                Some(Thrown::default())
            } else {
                head::of_line(line).map(|head| Thrown::new(None, head))
            });
        } else if let Some(last) = errors
            .last_mut()
            .filter(|last| call.is_none() && last.frames.len() <= usize::from(last.r#type.is_some()))
        {
            last.head.push(line);
        }
        errors
            .last_mut()
            .into_iter()
            .for_each(|last| last.frames.extend(call.map(|(call, _)| Frame::Call(call))));
    }
    // Ruby shows the source line and a hint after an empty line.
    errors.iter_mut().for_each(|thrown| {
        thrown.head.truncate(
            1 + thrown
                .head
                .iter()
                .skip(1)
                .take_while(|line| !line.is_empty() && !line.starts_with("Did you mean?"))
                .count(),
        )
    });
    Some(errors)
}

/// ``path:14:in `method'``, and what follows it.
pub(super) fn frame(line: &str) -> Option<(Call<'_>, &str)> {
    let line = line.trim_start();
    let (place, rest) = line.strip_prefix("from ").unwrap_or(line).split_once(":in ")?;
    let (path, _) = place.rsplit_once(':').filter(|(_, number)| number.parse::<u32>().is_ok())?;
    let (function, rest) = rest.strip_prefix(['`', '\''])?.split_once('\'')?;
    // Only newer versions name the class.
    let function =
        function.rsplit([' ', '#', '.']).next().filter(|_| !function.starts_with('<')).unwrap_or(function);
    Some((Call { function, path: Some(path), needs_file: true }, rest))
}
