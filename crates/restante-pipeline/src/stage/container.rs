//! The logs of containerd and CRI-O, and Docker's JSON files. Both write a long line in parts.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::object::Object;

pub(crate) const PARTIAL: &str = "it is only a part of a line, whose other parts did not come with it";

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::EnumString, strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Stream {
    Stdout,
    Stderr,
}

#[derive(Deserialize)]
pub(crate) struct Part<'a> {
    time: &'a str,
    pub(crate) stream: Stream,
    #[serde(borrow)]
    pub(crate) log: Cow<'a, str>,
    #[serde(skip)]
    pub(crate) is_partial: bool,
}

pub(crate) fn part(line: &str) -> Option<Part<'_>> {
    if line.starts_with('{') {
        let part: Part<'_> = serde_json::from_str(line).ok()?;
        let whole = part.log.strip_suffix('\n').map(|log| log.strip_suffix('\r').unwrap_or(log).to_owned());
        return Some(Part { is_partial: whole.is_none(), log: whole.map_or(part.log, Cow::Owned), ..part });
    }
    let mut words = line.splitn(4, ' ');
    let time = words.next().filter(|time| time.parse::<jiff::Timestamp>().is_ok())?;
    let stream = words.next()?.parse().ok()?;
    let tag = words.next()?.split(':').next().filter(|tag| ["P", "F"].contains(tag))?;
    Some(Part { time, stream, log: words.next().unwrap_or_default().into(), is_partial: tag == "P" })
}

pub(super) fn parse(text: &str, object: &mut Object<'_>) -> Result<(), String> {
    let parts = text.lines().map(part).collect::<Option<Vec<_>>>().unwrap_or_default();
    let first = parts.first().ok_or("it is a line of neither a CRI log nor a Docker JSON log")?;
    if parts.last().is_some_and(|last| last.is_partial) {
        return Err(PARTIAL.into());
    }
    object.text("time", first.time);
    object.text("stream", first.stream.into());
    let pieces = parts.iter().flat_map(|part| [&*part.log, if part.is_partial { "" } else { "\n" }]);
    object.text("message", &pieces.take(2 * parts.len() - 1).collect::<String>());
    Ok(())
}

/// The same lines, with the parts of each as one. CRI cuts by bytes, so a part need not be text by itself.
pub(super) fn without_cuts(lines: &[u8]) -> Vec<u8> {
    let (mut joined, mut tag_at) = (Vec::with_capacity(lines.len()), None);
    for line in lines.split(|byte| *byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line)) {
        match (tag_at, &Vec::from_iter(line.splitn(4, |byte| *byte == b' '))[..]) {
            (Some(at), [_, _, [tag, ..], log @ ..]) => {
                joined[at] = *tag;
                joined.extend(log.concat());
            }
            (_, words) => {
                joined.extend((!joined.is_empty()).then_some(b'\n'));
                tag_at =
                    words.first_chunk().map(|[time, stream]| joined.len() + time.len() + stream.len() + 2);
                joined.extend(line);
            }
        }
        tag_at = tag_at.filter(|at| joined.get(*at) == Some(&b'P'));
    }
    joined
}
