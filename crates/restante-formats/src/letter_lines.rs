//! Letters as JSON Lines.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use restante_core::Letter;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

pub const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
const MAX_LINE: u64 = 128 << 20;

/// Gives the number of each line that is not blank, with its letter or why it is none.
pub struct LetterLines<R> {
    input: BufReader<DecodeReaderBytes<R, Vec<u8>>>,
    number: u64,
    line: Vec<u8>,
}

impl<R: Read> LetterLines<R> {
    pub fn new(input: R) -> Self {
        let input = BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).build(input));
        Self { input, number: 0, line: Vec::new() }
    }

    pub fn read(&mut self) -> io::Result<Option<(u64, Result<Letter, String>)>> {
        loop {
            self.line.clear();
            self.number += 1;
            if self.input.by_ref().take(MAX_LINE).read_until(b'\n', &mut self.line)? == 0 {
                return Ok(None);
            }
            let parsed = if self.line.len() as u64 == MAX_LINE && !self.line.ends_with(b"\n") {
                self.input.skip_until(b'\n')?;
                Err(format!("it is longer than {} MiB", MAX_LINE >> 20))
            } else {
                parse(self.line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.line))
            };
            if let Some(parsed) = parsed.transpose() {
                return Ok(Some((self.number, parsed)));
            }
        }
    }

    /// Of the last line, in bytes.
    pub fn length(&self) -> usize {
        self.line.len()
    }
}

fn parse(line: &[u8]) -> Result<Option<Letter>, String> {
    let line = str::from_utf8(line).map_err(|_| "it is not UTF-8")?.trim();
    if line.is_empty() {
        return Ok(None);
    }
    if !line.starts_with('{') || !line.ends_with('}') {
        return Err("it is not one whole JSON object; the file must have one letter on each line".into());
    }
    letter(line).map(Some).map_err(|error| error.to_string().replace(" at line 1 column ", " at column "))
}

/// Reads a letter as a program writes it, which may put JSON as the record's value. That keeps its bytes.
pub fn letter(json: &str) -> serde_json::Result<Letter> {
    #[derive(Deserialize)]
    struct Outer<'a> {
        #[serde(borrow)]
        record: Inner<'a>,
    }
    #[derive(Deserialize)]
    struct Inner<'a> {
        #[serde(borrow)]
        value: &'a RawValue,
    }
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Binary {
        #[serde(rename = "base64")]
        _text: IgnoredAny,
    }
    serde_json::from_str(json).or_else(|error| {
        let Ok(Outer { record: Inner { value } }) = serde_json::from_str(json) else { return Err(error) };
        let value = value.get();
        if value.starts_with(['"', 'n'])
            || value.starts_with('{') && serde_json::from_str::<Binary>(value).is_ok()
        {
            return Err(error);
        }
        let (before, rest) = json.split_at(value.as_ptr().addr() - json.as_ptr().addr());
        serde_json::from_str(&[before, &serde_json::to_string(value)?, &rest[value.len()..]].concat())
    })
}
