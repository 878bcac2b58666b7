//! Text as people see it: with JSON's escapes read, at any depth of quoting, and in any letter case.

use std::ops::Range;

use memchr::memmem;

/// The text of a file that a person has saved: UTF-8, or what its byte-order mark names.
pub fn read(bytes: &[u8]) -> std::io::Result<String> {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    // UTF-16 with no mark is mostly valid UTF-8.
    match is_damaged || text.contains('\0') {
        true => Err(std::io::Error::new(
            std::io::ErrorKind::InvalidData,
            "it is not UTF-8 text; save it as UTF-8",
        )),
        false => Ok(text.into()),
    }
}

/// Bytes that were made of others, and where each came from.
pub struct Plain {
    pub bytes: Vec<u8>,
    /// Places in `bytes` and in the source, after each piece whose length has changed.
    marks: Vec<(usize, usize)>,
}

impl Plain {
    pub fn unescaped(raw: &[u8]) -> Self {
        Self::new(raw, true, false)
    }

    pub fn folded(raw: &[u8]) -> Self {
        Self::new(raw, true, true)
    }

    fn new(raw: &[u8], unescapes: bool, folds: bool) -> Self {
        let (mut plain, mut at) = (Self { bytes: Vec::with_capacity(raw.len()), marks: Vec::new() }, 0);
        while at < raw.len() {
            let is_special = |byte: &u8| unescapes && *byte == b'\\' || folds && !byte.is_ascii();
            let (run, before) =
                (raw[at..].iter().position(is_special).unwrap_or(raw.len() - at), plain.bytes.len());
            plain.bytes.extend_from_slice(&raw[at..at + run]);
            if folds {
                plain.bytes[before..].make_ascii_lowercase();
            }
            at += run;
            let Some(rest @ [first, ..]) = raw.get(at..) else { break };
            let before = plain.bytes.len();
            let (length, read) = if *first == b'\\' {
                escape(rest, &mut plain.bytes)
            } else {
                first_char(rest).map_or((0, None), |c| (c.len_utf8(), Some(c)))
            };
            match read {
                Some(c) if folds => fold_char(c, &mut plain.bytes),
                Some(c) => plain.bytes.extend(c.encode_utf8(&mut [0; 4]).bytes()),
                None if length == 0 => plain.bytes.push(*first),
                None => {}
            }
            at += length.max(1);
            if plain.bytes.len() - before != length.max(1) {
                plain.marks.push((plain.bytes.len(), at));
            }
        }
        plain
    }

    /// Where these of its bytes are in the source.
    pub fn source(&self, range: Range<usize>) -> Range<usize> {
        let place = |at: usize| {
            let mark = self.marks[..self.marks.partition_point(|(plain, _)| *plain <= at)].last();
            mark.map_or(at, |(plain, raw)| raw + (at - plain))
        };
        place(range.start)..place(range.end)
    }

    /// Whether no word goes on across this place. Scripts with no spaces have a boundary everywhere.
    pub fn is_boundary(&self, at: usize) -> bool {
        let is_word = |c: char| {
            (c.is_alphanumeric() || c == '_')
                && !matches!(c, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{2e80}'..='\u{d7af}' | '\u{f900}'..)
        };
        let (before, after) = self.bytes.split_at(at);
        let last =
            before[at.saturating_sub(4)..].utf8_chunks().last().filter(|chunk| chunk.invalid().is_empty());
        let is_joined = last.and_then(|chunk| chunk.valid().chars().next_back()).is_some_and(is_word)
            && first_char(after).is_some_and(is_word);
        // A line break of JSON that is held in a string.
        !is_joined || matches!(before, [.., b'\\', b'n' | b'r' | b't'])
    }
}

fn first_char(bytes: &[u8]) -> Option<char> {
    bytes[..bytes.len().min(4)].utf8_chunks().next()?.valid().chars().next()
}

/// Reads the run of backslashes that `text` begins with. Returns its length with what it escapes, and that character.
fn escape(text: &[u8], into: &mut Vec<u8>) -> (usize, Option<char>) {
    let run = |text: &[u8]| text.iter().take_while(|byte| **byte == b'\\').count();
    let unit = |text: &[u8]| {
        let (run, rest) = (run(text), &text[run(text)..]);
        let digits = str::from_utf8(rest.strip_prefix(b"u")?.get(..4)?)
            .ok()
            .filter(|digits| !digits.starts_with('+'))?;
        Some((run + 5, u16::from_str_radix(digits, 16).ok().filter(|_| run > 0)?))
    };
    if let Some((length, first)) = unit(text) {
        let second = unit(&text[length..]).filter(|_| (0xd800..0xdc00).contains(&first));
        if let Some(Ok(c)) =
            char::decode_utf16([first].into_iter().chain(second.map(|(_, second)| second))).next()
        {
            return (length + second.map_or(0, |(length, _)| length), Some(c));
        }
    }
    let run = run(text);
    let control = match text.get(run) {
        Some(byte @ (b'"' | b'/')) => return (run + 1, Some(char::from(*byte))),
        Some(b'n') => Some('\n'),
        Some(b'r') => Some('\r'),
        Some(b't') => Some('\t'),
        _ => None,
    };
    let control = control.filter(|_| run % 2 == 1);
    into.extend(std::iter::repeat_n(b'\\', if control.is_some() { run / 2 } else { run.div_ceil(2) }));
    (run + usize::from(control.is_some()), control)
}

/// Of the letters beyond ASCII, only `ß`, `İ` and `ı` fold to ASCII, which [`Needle::hint`] relies on.
fn fold_char(c: char, into: &mut Vec<u8>) {
    match c {
        'ß' | 'ẞ' => into.extend(b"ss"),
        'İ' | 'ı' => into.push(b'i'),
        _ => {
            let folded = c.to_uppercase().flat_map(char::to_lowercase);
            let keeps_itself = !c.is_ascii() && folded.clone().any(|folded| folded.is_ascii());
            let mut push = |c: char| into.extend(c.encode_utf8(&mut [0; 4]).bytes());
            if keeps_itself { push(c) } else { folded.for_each(push) }
        }
    }
}

/// In lower case, with its backslashes as they are.
pub fn fold(text: &[u8]) -> Vec<u8> {
    Plain::new(text, false, true).bytes
}

/// Text to look for.
#[derive(Clone, Debug)]
pub struct Needle {
    pub text: String,
    folded: Vec<u8>,
    /// Whether its start, and its end, must be those of a word.
    whole: [bool; 2],
}

impl Needle {
    pub fn new(text: &str, whole: [bool; 2]) -> Self {
        Self { text: text.into(), folded: fold(text.as_bytes()), whole }
    }

    /// Its places in the bytes, in order.
    pub fn find(&self, raw: &[u8]) -> Vec<Range<usize>> {
        let places = |plain: Plain| {
            let found = memmem::find_iter(&plain.bytes, &self.folded).map(|at| at..at + self.folded.len());
            let is_whole = |found: &Range<usize>| {
                self.whole
                    .into_iter()
                    .zip([found.start, found.end])
                    .all(|(whole, at)| !whole || plain.is_boundary(at))
            };
            Vec::from_iter(
                found.filter(|found| !found.is_empty() && is_whole(found)).map(|found| plain.source(found)),
            )
        };
        let found = places(Plain::folded(raw));
        // It may be written as the bytes have it, or the bytes may be no JSON.
        let may_be_raw = found.is_empty()
            && raw.contains(&b'\\')
            && (self.whole == [false; 2] || self.folded.contains(&b'\\'));
        if may_be_raw { places(Plain::new(raw, false, true)) } else { found }
    }

    pub fn is_in(&self, raw: &[u8]) -> bool {
        !self.find(raw).is_empty()
    }

    /// Bytes that have it hold this, in either case of its ASCII letters, or else they hold `\u`. It may be empty.
    fn hint(&self) -> &str {
        let may_differ =
            |c: char| "is/\\\"".contains(c) || c.is_control() || !c.is_ascii() && !c.to_uppercase().eq([c]);
        str::from_utf8(&self.folded)
            .unwrap_or_default()
            .split(may_differ)
            .max_by_key(|run| run.len())
            .unwrap_or_default()
    }

    /// The text with `by` in each of its places, if it has any.
    pub fn replace(&self, text: &str, by: &str) -> Option<String> {
        let (mut replaced, mut done, places) = (Vec::new(), 0, self.find(text.as_bytes()));
        for place in &places {
            replaced.extend([text.as_bytes().get(done..place.start)?, by.as_bytes()].concat());
            done = place.end;
        }
        replaced.extend(&text.as_bytes()[done..]);
        (!places.is_empty()).then(|| String::from_utf8_lossy(&replaced).into())
    }
}

/// A quick test that all bytes pass which have one of some needles.
pub struct Hint(Option<regex::bytes::Regex>);

impl Hint {
    pub fn of(needles: &[Needle]) -> Self {
        let literal = |hint: &str| String::from_iter(hint.bytes().map(|byte| format!(r"\x{byte:02x}")));
        let pattern = Vec::from_iter(needles.iter().map(|needle| literal(needle.hint()))).join("|");
        Self(regex::bytes::RegexBuilder::new(&pattern).unicode(false).case_insensitive(true).build().ok())
    }

    pub fn passes(&self, bytes: &[u8]) -> bool {
        self.0.as_ref().is_none_or(|hints| hints.is_match(bytes))
            || memchr::memchr_iter(b'\\', bytes).any(|at| bytes.get(at + 1) == Some(&b'u'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SPELLINGS: [(&str, &str); 10] = [
        (r"M\u00fc\u00dfig", "MÜSSIG"),
        ("Müßig", "müssig"),
        (r"\u676d\u5dde", "杭州"),
        (r"\\u676D\\u5DDE", "杭州"),
        (r"https:\/\/shop.example\/cart", "HTTPS://shop.example/cart"),
        (r"\u002B4915550100", "+4915550100"),
        (r"ann\u0040shop.example", "Ann@Shop.example"),
        (r"\ud83d\ude00", "😀"),
        ("Yılmaz", "YILMAZ"),
        (r"C:\\new", r"c:\new"),
    ];

    #[test]
    fn each_spelling_is_found_in_its_place_and_passes_the_hint() {
        for (written, typed) in SPELLINGS {
            let (needle, text) = (Needle::new(typed, [true; 2]), format!(r#"{{"é\n":"{written}", "x": 1}}"#));
            assert_eq!(needle.replace(&text, "X").unwrap(), r#"{"é\n":"X", "x": 1}"#, "{written}");
            assert!(Hint::of(std::slice::from_ref(&needle)).passes(text.as_bytes()), "{written}");
        }
    }

    #[test]
    fn a_whole_word_ends_where_its_script_has_a_boundary() {
        let has = |word: &str, text: &str| Needle::new(word, [true; 2]).is_in(text.as_bytes());
        assert!(
            has("c-7", r#""c-7""#)
                && has("ann", r"to\nAnn.")
                && has("ann", r"to\\nAnn")
                && has("杭州", "浙江省杭州市")
                && has("c-7", "客户c-7的")
        );
        assert!(
            !has("c-7", "c-70")
                && !has("c-7", "abc-7")
                && !has("ller", r"M\u00fcller")
                && !has("ann", "éann")
        );
    }

    #[test]
    fn any_bytes_map_back_to_places_in_order() {
        let mut random = fastrand::Rng::with_seed(3);
        let pieces: [&[u8]; 9] =
            [b"\\", b"u", b"00df", b"d83d", "İ".as_bytes(), b"\xff", b"n", b"\"", "ΐ".as_bytes()];
        for _ in 0..5000 {
            let raw =
                Vec::from_iter((0..random.usize(..12)).flat_map(|_| pieces[random.usize(..9)]).copied());
            let plain = Plain::folded(&raw);
            assert_eq!(plain.source(0..plain.bytes.len()), 0..raw.len(), "{raw:?}");
        }
    }
}
