//! What the binary formats share: variable-length numbers, and the limits of one record.

use crate::schema::flaw::{Flaw, Result};

/// With a level or two for a map or a list, it stays within what jq takes.
const MAX_DEPTH: usize = 60;
/// A decoded form may be this large whatever its bytes, then grow with them, up to the last.
const FREE: usize = 64 << 10;
const GROWTH: usize = 256;
const LARGEST: usize = 16 << 20;
/// What a value counts for, beside its text.
const VALUE: usize = 8;

/// Bytes that are yet to be read.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a>(pub(crate) &'a [u8]);

impl<'a> Cursor<'a> {
    pub(crate) fn take(&mut self, length: u64) -> Result<&'a [u8]> {
        let parts = usize::try_from(length).ok().and_then(|length| self.0.split_at_checked(length));
        let (taken, rest) = parts.ok_or_else(|| {
            Flaw::new(format!("is cut short: it claims {length} bytes, and {} are left", self.0.len()))
        })?;
        self.0 = rest;
        Ok(taken)
    }

    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (taken, rest) = self.0.split_first_chunk().ok_or_else(|| Flaw::new("is cut short"))?;
        self.0 = rest;
        Ok(*taken)
    }

    pub(crate) fn varint(&mut self) -> Result<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let [byte] = self.array()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 && (shift < 63 || byte < 2) {
                return Ok(number);
            }
        }
        Err(Flaw::new("has a number of more than 64 bits"))
    }

    pub(crate) fn zigzag(&mut self) -> Result<i64> {
        self.varint().map(from_zigzag)
    }
}

pub(crate) fn from_zigzag(number: u64) -> i64 {
    (number >> 1).cast_signed() ^ -(number & 1).cast_signed()
}

pub(crate) fn put_varint(output: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        output.push(number as u8 | 0x80);
        number >>= 7;
    }
    output.push(number as u8);
}

pub(crate) fn put_zigzag(output: &mut Vec<u8>, number: i64) {
    put_varint(output, ((number << 1) ^ (number >> 63)).cast_unsigned());
}

/// The depth one level down.
pub(crate) fn deeper(depth: usize) -> Result<usize> {
    if depth < MAX_DEPTH { Ok(depth + 1) } else { Err(Flaw::new(format!("nests deeper than {MAX_DEPTH}"))) }
}

/// How much more a decoded form may hold. Values that take no bytes would otherwise have no end.
pub(crate) struct Room {
    left: usize,
    whole: usize,
}

impl Room {
    pub(crate) fn for_bytes(length: usize) -> Self {
        let whole = length.saturating_mul(GROWTH).saturating_add(FREE).min(LARGEST);
        Self { left: whole, whole }
    }

    /// Takes the room for one value with this much text.
    pub(crate) fn take(&mut self, text: usize) -> Result<()> {
        let full = || Flaw::new(format!("makes the decoded form larger than {} KiB", self.whole >> 10));
        self.left = self.left.checked_sub(text.saturating_add(VALUE)).ok_or_else(full)?;
        Ok(())
    }
}
