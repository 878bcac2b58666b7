//! Letters as JSON Lines.

use std::io::{self, BufRead, Read};

use restante_core::Letter;

pub const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
const MAX_LINE: u64 = 128 << 20;

/// Gives the number of each line that is not blank, with its letter or why it is none.
pub struct LetterLines<R> {
    input: R,
    number: u64,
    line: Vec<u8>,
}

impl<R: BufRead> LetterLines<R> {
    pub fn new(input: R) -> Self {
        Self { input, number: 0, line: Vec::new() }
    }

    pub fn read(&mut self) -> io::Result<Option<(u64, Result<Letter, String>)>> {
        loop {
            self.line.clear();
            self.number += 1;
            if self.input.by_ref().take(MAX_LINE).read_until(b'\n', &mut self.line)? == 0 {
                return Ok(None);
            }
            if self.number == 1 && (self.line.starts_with(b"\xff\xfe") || self.line.starts_with(b"\xfe\xff"))
            {
                return Err(io::Error::other("it is UTF-16; save it as UTF-8"));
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
    serde_json::from_str(line)
        .map(Some)
        .map_err(|error| error.to_string().replace(" at line 1 column ", " at column "))
}
