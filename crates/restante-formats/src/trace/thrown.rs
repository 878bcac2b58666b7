//! One error of a trace, in any language.

use std::borrow::Cow;

use restante_core::Link;

use super::head;

#[derive(Debug, Default)]
pub(super) struct Thrown<'a> {
    /// With none, the head may begin with one.
    pub(super) r#type: Option<&'a str>,
    pub(super) head: Vec<&'a str>,
    /// From the innermost call outwards.
    pub(super) frames: Vec<Frame<'a>>,
    /// Its language gives errors no type in a trace.
    pub(super) is_plain: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Frame<'a> {
    /// Some of a nested trace. Most are never looked into.
    Lines(&'a str),
    Call(Call<'a>),
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Call<'a> {
    pub(super) function: &'a str,
    pub(super) path: Option<&'a str>,
    /// Whether functions are named without their module, so that the file belongs to the name.
    pub(super) needs_file: bool,
}

impl<'a> Thrown<'a> {
    pub(super) fn new(r#type: Option<&'a str>, head: &'a str) -> Self {
        Self { r#type, head: vec![head], ..Self::default() }
    }

    pub(super) fn plain(head: &'a str) -> Self {
        Self { is_plain: true, ..Self::new(None, head) }
    }

    pub(super) fn link(&self) -> Link {
        let text = if let [only] = self.head[..] { Cow::Borrowed(only) } else { self.head.join("\n").into() };
        let text = text.trim_end();
        match head::split(text).filter(|_| self.r#type.is_none() && !self.is_plain) {
            Some((name, message)) => Link::new(Some(name.into()), message),
            None => Link::new(self.r#type.map(String::from), text),
        }
    }
}

/// Each line with its end. On a trace's long lines, this is several times as fast as `str::lines`.
pub(super) fn whole_lines(text: &str) -> impl Iterator<Item = &str> {
    let (ends, mut start) = (memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1), 0);
    ends.chain([text.len()])
        .map(move |end| &text[std::mem::replace(&mut start, end)..end])
        .filter(|line| !line.is_empty())
}

pub(super) fn without_end(line: &str) -> &str {
    line.strip_suffix('\n').map_or(line, |line| line.strip_suffix('\r').unwrap_or(line))
}
