//! A message without what varies from one letter of a fault to the next. Fingerprints are made of it, so a change here
//! gives old faults new causes.

use std::cell::LazyCell;
use std::collections::HashSet;

use restante_core::Letter;

use super::flatten::{flatten, is_cut_short};
use super::repeats::{Repeat, Values};
use super::words;

pub(super) const VARIABLE: &str = "<*>";
pub(super) const QUOTES: [(char, char); 8] =
    [('"', '"'), ('\'', '\''), ('`', '`'), ('“', '”'), ('‘', '’'), ('「', '」'), ('„', '“'), ('«', '»')];
const LONGEST_MESSAGE: usize = 64 << 10;
/// The rest of a longer one is kept as a hash.
const LONGEST_PATTERN: usize = 2000;
const LONGEST_TITLE: usize = 300;
const LONGEST_QUOTATION: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern {
    /// With `<*>` for each part that varies.
    pub text: String,
    /// Its beginning, with the names of the fields that the parts repeat: `no stock for <items.*.sku>`.
    pub title: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Piece<'a> {
    Text(&'a str),
    Variable(Option<&'a str>),
}

impl Pattern {
    pub fn of(letter: &Letter) -> Self {
        let (failure, record) = (&letter.failure, letter.readable());
        let values = Values::of(&record);
        let message = flatten(
            failure.message[..failure.message.floor_char_boundary(LONGEST_MESSAGE)].trim(),
            &|text| values.has(text),
        );
        let message = message.trim();
        let is_http = LazyCell::new(|| {
            let all = [message, failure.r#type.as_deref().unwrap_or_default()].concat().to_ascii_lowercase();
            ["http", "status", "response"].iter().any(|word| all.contains(word))
        });
        let pieces = Reader {
            message,
            values: &values,
            repeats: values.repeats(message).into(),
            pieces: Vec::with_capacity(32),
            groups: Vec::new(),
        }
        .read(&|| *is_http);
        let mut pattern = Self::write(&pieces);
        // A parser words that differently wherever the cut falls.
        if letter.incomplete.is_none() && record.value.as_deref().is_some_and(is_cut_short) {
            pattern.text = "(JSON that is cut short)".into();
        }
        pattern
    }

    /// A line, or a part between semicolons, counts once however often it comes.
    fn write(pieces: &[Piece<'_>]) -> Self {
        let (mut text, mut title, mut seen) =
            (String::with_capacity(128), String::with_capacity(128), HashSet::new());
        let is_end = |piece: &Piece<'_>| matches!(piece, Piece::Text("\n" | ";"));
        let has_parts = pieces.iter().any(is_end);
        let mut before = "";
        for part in pieces.split_inclusive(is_end) {
            let (start, title_start) = (text.len(), title.len());
            let (end, part) = part
                .split_last()
                .filter(|(last, _)| is_end(last))
                .map_or((None, part), |(last, rest)| (Some(last), rest));
            let part = part.strip_prefix(&[Piece::Text(" ")]).unwrap_or(part);
            [&mut text, &mut title].into_iter().for_each(|both| both.push_str(before));
            for piece in part.strip_suffix(&[Piece::Text(" ")]).unwrap_or(part) {
                match *piece {
                    Piece::Text(own) => {
                        [&mut text, &mut title].into_iter().for_each(|both| both.push_str(own))
                    }
                    Piece::Variable(name) => {
                        text.push_str(VARIABLE);
                        title.extend([
                            "<",
                            name.filter(|name| name.len() <= 60 && !name.contains([' ', '<', '>']))
                                .unwrap_or("*"),
                            ">",
                        ]);
                    }
                }
            }
            let own = &text[start + before.len()..];
            if has_parts && (own.is_empty() || !seen.insert(xxhash_rust::xxh3::xxh3_64(own.as_bytes()))) {
                text.truncate(start);
                title.truncate(title_start);
            }
            before = if text.is_empty() {
                ""
            } else if end == Some(&Piece::Text(";")) {
                "; "
            } else {
                " "
            };
        }
        if text.len() > LONGEST_PATTERN {
            let rest = text.split_off(text.floor_char_boundary(LONGEST_PATTERN));
            text = format!("{text} {:x}", xxhash_rust::xxh3::xxh3_64(rest.as_bytes()));
        }
        title.truncate(title.floor_char_boundary(LONGEST_TITLE));
        Self { text, title }
    }
}

struct Reader<'a> {
    message: &'a str,
    values: &'a Values<'a>,
    repeats: std::collections::VecDeque<Repeat<'a>>,
    pieces: Vec<Piece<'a>>,
    /// The brackets that are open.
    groups: Vec<Group>,
}

#[derive(Default)]
struct Group {
    /// The index of its first piece.
    start: usize,
    is_brace: bool,
    is_assigned: bool,
    commas: usize,
    variables: usize,
}

/// The length of the quotation that the text begins with, with its quotes.
pub(super) fn quotation(text: &str) -> Option<usize> {
    let (open, close) = QUOTES.into_iter().find(|(open, _)| text.starts_with(*open))?;
    let inner = &text[open.len_utf8()..text.floor_char_boundary(LONGEST_QUOTATION)];
    let is_end = |(at, quote): &(usize, &str)| {
        !inner[..*at].ends_with('\\')
            && !inner[at + quote.len()..].starts_with(|c: char| c.is_ascii_alphanumeric())
    };
    inner.match_indices(close).find(is_end).map(|(at, quote)| open.len_utf8() + at + quote.len())
}

impl<'a> Reader<'a> {
    fn read(mut self, is_http: &dyn Fn() -> bool) -> Vec<Piece<'a>> {
        let (message, mut at, mut quoted_to) = (self.message, 0, 0);
        while let Some(first) = message[at..].chars().next() {
            let (before, rest) = message.split_at(at);
            while self.repeats.pop_front_if(|repeat| repeat.at.end <= at).is_some() {}
            let word = words::first(rest);
            let word = if at < quoted_to { &word[..word.floor_char_boundary(quoted_to - at)] } else { word };
            let repeat = self.repeats.front().filter(|repeat| repeat.at.start < at + word.len().max(1));
            let repeat =
                repeat.map(|repeat| (repeat.at.start.saturating_sub(at), repeat.at.end - at, repeat.name));
            let is_unit = || self.last_variable().is_some() && words::is_unit(word);
            let varies = !word.is_empty() && (words::varies(word) || is_unit());
            at += match repeat {
                Some((start, end, name)) if varies || start == 0 => {
                    let length = if varies { end.max(word.len()) } else { end };
                    self.vary((start == 0 && length == end).then_some(name), length)
                }
                Some((start, ..)) => self.keep(&rest[..start]),
                None if varies && words::is_code(before, word, &rest[word.len()..], is_http) => {
                    self.keep(word)
                }
                None if varies && self.values.is_path(word) => self.path(word),
                None if varies => self.vary(self.values.number(word), word.len()),
                None if !word.is_empty() => self.keep(word),
                None => match (at >= quoted_to && !before.ends_with(words::is_letter))
                    .then(|| quotation(rest))
                    .flatten()
                {
                    Some(length) => {
                        quoted_to = at + length;
                        self.quote(&rest[..length])
                    }
                    None => self.sign(before, &rest[..first.len_utf8()]),
                },
            };
        }
        while !self.groups.is_empty() {
            self.close();
        }
        self.pieces
    }

    /// Takes all of a quotation, or only its opening quote if it is to be read word by word.
    fn quote(&mut self, quotation: &'a str) -> usize {
        let mut chars = quotation.chars();
        let (open, close) =
            (chars.next().map_or(0, char::len_utf8), chars.next_back().map_or(0, char::len_utf8));
        let (inner, start) = (chars.as_str(), quotation.as_ptr().addr() - self.message.as_ptr().addr());
        let at = start + open..start + open + inner.len();
        let name = self.values.quoted(inner).filter(|_| !self.values.is_listed(self.message, &at));
        self.keep(&quotation[..open]);
        match name {
            Some(name) => _ = self.vary(Some(name), 0),
            None if words::is_identifier(inner)
                && (inner.len() > 3 || !words::varies(inner))
                && !words::varies(&inner.replace(|c: char| c.is_ascii_digit(), "")) =>
            {
                _ = self.keep(inner)
            }
            None => return open,
        }
        self.keep(&quotation[quotation.len() - close..]);
        quotation.len()
    }

    /// Only its indexes vary.
    fn path(&mut self, path: &'a str) -> usize {
        for step in path.split_inclusive(['.', '/']) {
            let rest = step.trim_start_matches(|c: char| c.is_ascii_digit());
            self.pieces.extend((rest.len() < step.len()).then_some(Piece::Variable(None)));
            self.keep(rest);
        }
        path.len()
    }

    fn keep(&mut self, text: &'a str) -> usize {
        self.pieces.push(Piece::Text(text));
        text.len()
    }

    /// The index of the last variable, if only separators follow it.
    fn last_variable(&self) -> Option<usize> {
        self.pieces
            .iter()
            .rposition(|piece| !matches!(piece, Piece::Text(" " | "," | "-")))
            .filter(|at| matches!(self.pieces[*at], Piece::Variable(_)))
    }

    /// Values in a row are one, however many they are.
    fn vary(&mut self, name: Option<&'a str>, length: usize) -> usize {
        self.groups.last_mut().into_iter().for_each(|group| group.variables += 1);
        let earlier = self.last_variable().and_then(|at| self.pieces.drain(at..).next());
        self.pieces.push(Piece::Variable(
            name.filter(|_| earlier.is_none_or(|earlier| earlier == Piece::Variable(name))),
        ));
        length
    }

    fn sign(&mut self, before: &str, sign: &'a str) -> usize {
        match sign {
            "(" | "[" | "{" => {
                self.keep(sign);
                self.groups.push(Group {
                    start: self.pieces.len(),
                    is_brace: sign == "{",
                    is_assigned: sign == "(" && before.ends_with('='),
                    ..Group::default()
                });
            }
            ")" | "]" | "}" => {
                self.close();
                self.keep(sign);
            }
            "," => {
                self.groups.last_mut().into_iter().for_each(|group| group.commas += 1);
                self.keep(sign);
            }
            _ if sign != "\n" && sign.starts_with(|c: char| c.is_whitespace() || c.is_control()) => {
                self.pieces.pop_if(|last| *last == Piece::Text(" "));
                self.keep(" ");
            }
            _ => _ = self.keep(sign),
        }
        sign.len()
    }

    /// A row or an object with data in it varies whole, since its other members are data too.
    fn close(&mut self) {
        let Some(Group { start, is_brace, is_assigned, commas, variables }) = self.groups.pop() else {
            return;
        };
        if is_assigned && self.pieces.len() > start + 1
            || is_brace && variables > 0
            || commas >= 3 && variables >= 3
        {
            self.pieces.truncate(start);
            self.vary(None, 0);
        }
    }
}
