//! A stack trace, with the frames that are not the application's folded.

use maud::{Markup, html};
use restante_formats::trace::Frames;

use super::limits::Limits;
use super::parts::text;
use crate::words;

const LINES: usize = 500;
const LONGEST: usize = 500;
/// Fewer frames than this take no more room than their fold.
const FOLD: usize = 2;

pub(super) fn folded(trace: &str, frames: &Frames, limits: &Limits) -> Markup {
    let mut lines = trace.lines();
    let mut is_framework = false;
    let classed = lines.by_ref().take(limits.most(LINES)).map(|line| {
        // Python and Rust give a frame a second line, indented further.
        let goes_on =
            line.starts_with("    ") && !line.trim_start().starts_with("File ") && !line.contains('(');
        is_framework = frames.is_framework(line) || (is_framework && goes_on);
        (is_framework, text(line, limits.most(LONGEST)))
    });
    let (classed, more) = (Vec::from_iter(classed), lines.count());
    html! {
        div.trace {
            @for run in classed.chunk_by(|a, b| a.0 == b.0) {
                @let joined = Vec::from_iter(run.iter().map(|(_, line)| line.as_str())).join("\n");
                @if run[0].0 && run.len() >= FOLD {
                    details { summary { (words::count(run.len() as u64, "line")) " of framework frames" } pre.dim { (joined) } }
                } @else {
                    pre.dim[run[0].0] { (joined) }
                }
            }
            @if more > 0 { span.small { "… and " (words::count(more as u64, "line")) " more." } }
            (limits.link(more > 0 || trace.lines().any(|line| line.len() > LONGEST)))
        }
    }
}
