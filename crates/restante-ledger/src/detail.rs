//! What has neither a column nor a part of its own. The frames are cut out of its trace, and the rest is MessagePack.

use std::mem::take;
use std::ops::Range;

use restante_core::{Bytes, Header, Letter, Link};
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::contents::Section;

/// Frames past this stay in the trace, and so are compressed with the letter and not searched.
pub(crate) const MAX_SHARED: usize = 64 * 1024;

/// Stored apart, so that a replay need read only the first.
pub(crate) struct Detail(pub(crate) Letter, pub(crate) Diagnostics);

/// What is taken out of the letter.
#[derive(Serialize, Deserialize)]
pub(crate) struct Diagnostics {
    pub(crate) chain: Vec<Link>,
    pub(crate) trace: Option<String>,
    pub(crate) cuts: Vec<Cut>,
    /// The dialect's.
    pub(crate) headers: Vec<Header>,
    /// Which of them had the trace as its value.
    pub(crate) trace_header: Option<usize>,
}

/// How much of a letter is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    Whole,
    /// Without its chain, its trace and its dialect's headers.
    ToSend,
}

impl Extent {
    pub(crate) fn sections(self) -> &'static [Section] {
        match self {
            Self::Whole => Section::VARIANTS,
            Self::ToSend => &[Section::Names, Section::Failures, Section::Details, Section::Payloads],
        }
    }
}

/// After so many lines, so many bytes are in the dictionary. Lines, since their number seldom differs among letters.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Cut(usize, usize);

impl Detail {
    /// Moves these runs of whole lines from the letter's trace to the end of `shared`.
    pub(crate) fn cut(mut letter: Letter, runs: &[Range<usize>], shared: &mut String) -> Self {
        let mut headers = letter.found_at.as_mut().map(|found| take(&mut found.headers)).unwrap_or_default();
        let chain = take(&mut letter.failure.chain);
        let Some(trace) = letter.failure.trace.take() else {
            return Self(
                letter,
                Diagnostics { chain, trace: None, cuts: Vec::new(), headers, trace_header: None },
            );
        };
        let trace_header =
            headers.iter_mut().position(|header| header.value.take_if(|value| *value == trace).is_some());
        let (mut kept, mut cuts, mut at, mut room) = (String::new(), Vec::new(), 0, MAX_SHARED);
        for run in runs {
            if room == 0 {
                break;
            }
            let (before, end) =
                (&trace[at..run.start], trace.floor_char_boundary(run.end.min(run.start + room)));
            kept.push_str(before);
            shared.push_str(&trace[run.start..end]);
            cuts.push(Cut(before.bytes().filter(|byte| *byte == b'\n').count(), end - run.start));
            (at, room) = (end, room.saturating_sub(run.len()));
        }
        Self(letter, Diagnostics { chain, trace: Some(kept + &trace[at..]), cuts, headers, trace_header })
    }

    /// Undoes [`Detail::cut`]. Gives nothing if the dictionary does not fit.
    pub(crate) fn mend(self, mut shared: &str) -> Option<Letter> {
        let Self(mut letter, Diagnostics { chain, trace, cuts, mut headers, trace_header }) = self;
        if let Some(kept) = trace {
            let (mut trace, mut lines) =
                (String::with_capacity(kept.len() + shared.len()), kept.split_inclusive('\n'));
            for Cut(before, length) in cuts {
                trace.extend(lines.by_ref().take(before));
                let (run, rest) = shared.split_at_checked(length)?;
                trace.push_str(run);
                shared = rest;
            }
            trace.extend(lines);
            if let Some(index) = trace_header {
                headers.get_mut(index)?.value = Some(Bytes::copy_from_slice(trace.as_bytes()));
            }
            letter.failure.trace = Some(trace);
        }
        letter.failure.chain = chain;
        if let Some(found) = &mut letter.found_at {
            found.headers = headers;
        }
        Some(letter)
    }
}
