//! The items of JSON arrays, and indented values, in bounded memory. Only their ends are found here; the stages check them.

use bytes::{Buf, Bytes, BytesMut};
use serde::de::IgnoredAny;

use super::Rest;
use crate::Encoding;
use crate::source::lines::{Line, Mark, head};

/// Deeper brackets are only counted.
const MOST_DEPTH: usize = 1024;

/// A comment or Markdown's fence, which becomes a letter of one line.
fn begins_remark(byte: u8) -> bool {
    matches!(byte, b'/' | b'#' | b'`')
}

/// Whether a file that begins so is no JSON Lines, if that can be told yet. Lines that each hold an array of numbers or
/// texts are records, and a log's `[INFO]` is no array.
pub(super) fn begins_document(encoding: Encoding, start: &[u8], limit: usize, rest: Rest) -> Option<bool> {
    // A line within the limit, its end, and the next line's first character.
    let limit = limit.saturating_add(8);
    let (is_long, start) = (start.len() > limit, &start[..start.len().min(limit)]);
    let (text, is_all) = (encoding.decode_lossy(start), is_long || rest == Rest::End);
    let mut text = text.trim_end_matches('\u{fffd}').trim_start_matches('\u{feff}').trim_ascii_start();
    while text.bytes().next().is_some_and(begins_remark) {
        text = text.split_once('\n').map_or("", |(_, later)| later.trim_ascii_start());
    }
    let (line, later) = text.split_once('\n').map_or((text, None), |(line, later)| (line, Some(later)));
    let mut tokens = line.bytes().filter(|byte| !byte.is_ascii_whitespace());
    match (tokens.next(), tokens.next(), later) {
        (Some(b'['), Some(b'{'), _) | (Some(b'[' | b'{'), None, Some(_)) => Some(true),
        (None | Some(b'[' | b'{'), None, _) => is_all.then_some(false),
        (Some(b'['), Some(b'"' | b'[' | b']' | b'-' | b'0'..=b'9'), later) => {
            let is_array = || serde_json::from_str::<IgnoredAny>(line).is_ok();
            match later {
                None if is_long => Some(true),
                None => is_all.then(is_array),
                Some(_) if line.trim_ascii_end().ends_with(',') => Some(true),
                Some(later) if !later.trim_ascii().is_empty() => Some(false),
                Some(_) if is_all => Some(is_array()),
                Some(_) => (rest == Rest::Idle).then_some(false),
            }
        }
        _ => Some(false),
    }
}

pub(super) struct Values {
    encoding: Encoding,
    limit: usize,
    /// The bytes of one code unit.
    width: usize,
    buffer: BytesMut,
    /// Of the open item; with none, of the buffer's start.
    pub(super) at: Mark,
    /// How many units of the current line were looked at.
    column: usize,
    /// After `[` or a comma, where a `[` begins an item and no new array.
    wants_item: bool,
    item: Option<Item>,
}

#[derive(Default)]
struct Item {
    column: usize,
    /// How much of the buffer was looked at, and from where a text has had no quote or escape.
    scanned: usize,
    plain_from: usize,
    /// The beginning of an item past the limit, and how many of its bytes have left the buffer.
    dropped: Option<(Bytes, u64)>,
    /// Without white space at its end.
    length: u64,
    line_feeds: u64,
    syntax: Syntax,
}

/// As much of JSON's grammar as it takes to find an item's end, or the next item after a broken one.
#[derive(Default)]
struct Syntax {
    first: u8,
    last: u8,
    brackets: Vec<u8>,
    depth: usize,
    is_in_text: bool,
    is_escaped: bool,
    is_broken: bool,
    is_at_line_start: bool,
}

enum Step {
    Inside,
    Last,
    Past,
}

impl Syntax {
    /// `is_outdented` if the byte stands no further right than the item's first.
    fn step(&mut self, byte: u8, is_outdented: bool) -> Step {
        if begins_remark(self.first) {
            return if byte == b'\n' { Step::Past } else { Step::Inside };
        }
        if self.is_in_text {
            (self.is_in_text, self.is_escaped) = match byte {
                b'\n' => (false, false),
                _ if self.is_escaped => (true, false),
                _ => (byte != b'"', byte == b'\\'),
            };
            if byte != b'\n' {
                return Step::Inside;
            }
            self.is_broken = true;
        }
        let begins_line = std::mem::replace(&mut self.is_at_line_start, byte == b'\n');
        match byte {
            b'\n' | b',' | b']' if self.depth == 0 && !self.is_container() => return Step::Past,
            b'{' if begins_line && is_outdented && (self.is_broken || !self.wants_value()) => {
                return Step::Past;
            }
            b' ' | b'\t' | b'\r' | b'\n' => {
                self.is_at_line_start |= begins_line;
                return Step::Inside;
            }
            b'"' => self.is_in_text = true,
            b'{' | b'[' => {
                self.brackets.extend((self.depth < MOST_DEPTH).then_some(byte));
                self.depth += 1;
            }
            b'}' | b']' if self.depth > MOST_DEPTH || self.brackets.last() == Some(&(byte - 2)) => {
                self.depth -= 1;
                self.brackets.truncate(self.depth);
                if self.depth == 0 && self.is_container() && !self.is_broken {
                    return Step::Last;
                }
            }
            b'}' | b']' => self.is_broken = true,
            _ => {}
        }
        self.last = byte;
        Step::Inside
    }

    fn is_container(&self) -> bool {
        matches!(self.first, b'{' | b'[')
    }

    fn wants_value(&self) -> bool {
        self.depth > MOST_DEPTH
            || matches!((self.brackets.last(), self.last), (Some(b'{'), b':') | (Some(b'['), b'[' | b','))
    }
}

impl Values {
    /// `tail` holds the last bytes before `at`.
    pub(super) fn new(encoding: Encoding, limit: usize, at: Mark, tail: &[u8]) -> Self {
        let tail = encoding.decode_lossy(tail);
        Self {
            encoding,
            limit,
            width: encoding.line_ends().0.len(),
            buffer: BytesMut::new(),
            at,
            column: tail.chars().rev().take_while(|c| *c != '\n').count(),
            wants_item: tail.trim_ascii_end().ends_with(['[', ',']),
            item: None,
        }
    }

    pub(super) fn feed(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    /// At the end of the input, what is left is an item too.
    pub(super) fn next(&mut self, is_end: bool) -> Option<Line> {
        let mut item = self.item.take().or_else(|| self.seek(is_end))?;
        let has_ended = self.scan(&mut item);
        if !has_ended && !is_end {
            if self.buffer.len() > self.limit.saturating_add(self.width) {
                item.dropped.get_or_insert_with(|| (head(&self.buffer, self.limit), 0)).1 +=
                    item.scanned as u64;
                self.buffer.advance(item.scanned);
                (item.scanned, item.plain_from) = (0, 0);
            }
            self.item = Some(item);
            return None;
        }
        let (mut bytes, at) = (
            self.buffer.split_to(if has_ended { item.scanned } else { self.buffer.len() }).freeze(),
            self.at,
        );
        let (kept, dropped) = item.dropped.map_or((None, 0), |(kept, dropped)| (Some(kept), dropped));
        let taken = dropped + bytes.len() as u64;
        // Half a code unit is no white space.
        let length = if bytes.len() > item.scanned { taken } else { item.length };
        self.at = Mark { offset: at.offset + taken, line: at.line + item.line_feeds };
        if let Some(kept) = kept.or_else(|| (taken > self.limit as u64).then(|| head(&bytes, self.limit))) {
            return Some(Line { at, bytes: kept, length: taken, end: b"" });
        }
        bytes.truncate(length as usize);
        Some(Line { at, bytes, length, end: b"" })
    }

    /// Passes over what lies between items.
    fn seek(&mut self, is_end: bool) -> Option<Item> {
        loop {
            let (mark, byte) = (self.encoding.own_mark(), self.encoding.ascii(&self.buffer));
            let mut taken = self.width;
            match byte {
                _ if self.buffer.is_empty() => return None,
                Some(b'[') if !self.wants_item => self.wants_item = true,
                Some(byte @ (b',' | b']')) => self.wants_item = byte == b',',
                Some(b' ' | b'\t' | b'\r' | b'\n') => {}
                // Files that were joined have one at each seam.
                _ if !mark.is_empty() && self.buffer.starts_with(mark) => taken = mark.len(),
                _ if !is_end && (byte.is_none() || mark.starts_with(&self.buffer)) => return None,
                _ => {
                    self.wants_item = false;
                    let syntax = Syntax { first: byte.unwrap_or_default(), ..Syntax::default() };
                    return Some(Item { column: self.column, syntax, ..Item::default() });
                }
            }
            self.buffer.advance(taken);
            self.at.offset += taken as u64;
            self.at.line += u64::from(byte == Some(b'\n'));
            self.column = if byte == Some(b'\n') { 0 } else { self.column + 1 };
        }
    }

    /// Returns whether the item has ended, before `scanned`.
    fn scan(&mut self, item: &mut Item) -> bool {
        let dropped = item.dropped.as_ref().map_or(0, |(_, dropped)| *dropped);
        loop {
            if item.syntax.is_in_text && !item.syntax.is_escaped && self.width == 1 {
                let rest = &self.buffer[item.scanned..];
                let plain = memchr::memchr3(b'"', b'\\', b'\n', rest).unwrap_or(rest.len());
                (item.scanned, self.column) = (item.scanned + plain, self.column + plain);
                item.length = dropped + item.scanned as u64;
            }
            let Some(mut byte) = self.encoding.ascii(&self.buffer[item.scanned..]) else { return false };
            if byte == b'\\'
                && !self
                    .encoding
                    .ends_with_backslash(&self.buffer[item.plain_from..item.scanned + self.width])
            {
                byte = 0;
            }
            let was_in_text = item.syntax.is_in_text;
            let step = item.syntax.step(byte, self.column <= item.column);
            if let Step::Past = step {
                return true;
            }
            item.scanned += self.width;
            if matches!(byte, 0 | b'"' | b'\\') {
                item.plain_from = item.scanned;
            }
            if was_in_text && byte != b'\n' || !byte.is_ascii_whitespace() {
                item.length = dropped + item.scanned as u64;
            }
            item.line_feeds += u64::from(byte == b'\n');
            self.column = if byte == b'\n' { 0 } else { self.column + 1 };
            if let Step::Last = step {
                return true;
            }
        }
    }
}
