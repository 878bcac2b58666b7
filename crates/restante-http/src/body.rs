//! A request's body, which may be compressed.

use std::borrow::Cow;
use std::io::{self, Read};

use flate2::bufread::MultiGzDecoder;

pub enum Unreadable {
    TooLarge,
    Damaged(io::Error),
}

/// Goes by gzip's own first bytes, with which neither text nor an OTLP message begins.
pub fn unpacked(body: &[u8], most: usize) -> Result<Cow<'_, [u8]>, Unreadable> {
    if !body.starts_with(b"\x1f\x8b") {
        return Ok(body.into());
    }
    let mut plain = Vec::new();
    MultiGzDecoder::new(body).take(most as u64 + 1).read_to_end(&mut plain).map_err(Unreadable::Damaged)?;
    if plain.len() > most { Err(Unreadable::TooLarge) } else { Ok(plain.into()) }
}
