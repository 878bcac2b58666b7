//! A trace's lines, with its frames in runs. Letters of one fault have the same runs, so those are remembered, and are then
//! passed over by one comparison.

use std::cell::RefCell;
use std::collections::HashMap;

use xxhash_rust::xxh3::{Xxh3DefaultBuilder, xxh3_64};

use super::code::describes_code;
use super::thrown::{whole_lines, without_end};

const MOST_REMEMBERED: usize = 1 << 20;
/// Of the runs that begin with one line.
const MOST_ALIKE: usize = 4;

/// With their ends.
pub(super) enum Lines<'a> {
    Code(&'a str),
    Other(&'a str),
}

#[derive(Default)]
struct Runs {
    /// By a hash of their first line. Each ends with its last line's end.
    all: HashMap<u64, Vec<Box<str>>, Xxh3DefaultBuilder>,
    bytes: usize,
}

thread_local! {
    static RUNS: RefCell<Runs> = RefCell::default();
}

impl Runs {
    /// The length of the run that `text` begins with, or of a beginning of it.
    fn length(&mut self, first: &str, text: &str) -> usize {
        let key = xxh3_64(first.as_bytes());
        if let Some(known) =
            self.all.get(&key).and_then(|runs| runs.iter().find(|run| text.starts_with(&***run)))
        {
            return known.len();
        }
        let run = &text
            [..whole_lines(text).take_while(|line| describes_code(without_end(line))).map(str::len).sum()];
        if self.bytes > MOST_REMEMBERED {
            *self = Self::default();
        }
        if run.ends_with('\n')
            && run.len() < MOST_REMEMBERED
            && self.all.get(&key).is_none_or(|alike| alike.len() < MOST_ALIKE)
        {
            self.all.entry(key).or_default().push(run.into());
            self.bytes += run.len();
        }
        run.len()
    }
}

pub(super) fn of(mut text: &str) -> impl Iterator<Item = Lines<'_>> {
    std::iter::from_fn(move || {
        let (first, lines) = (whole_lines(text).next()?, text);
        let is_code = describes_code(without_end(first));
        let length =
            if is_code { RUNS.with_borrow_mut(|runs| runs.length(first, text)) } else { first.len() };
        text = &text[length..];
        Some(if is_code { Lines::Code(&lines[..length]) } else { Lines::Other(first) })
    })
}
