//! Compressing a letter's detail against what is stored of it anyway.

use restante_core::Letter;
use serde::Deserialize;
use zstd::zstd_safe::{self, CCtx, DCtx};

use crate::detail::{Detail, Diagnostics, Extent};
use crate::dictionary::Dictionary;
use crate::{Error, Result};

/// A detail of this size may hold the frames in another form, as an envelope does.
pub(crate) const LARGE: usize = 4096;

pub(crate) const LEVEL: i32 = 3;

/// What a detail is compressed against. These columns of a letter must never change.
pub(crate) struct Known<'a> {
    pub(crate) dictionary: &'a Dictionary,
    pub(crate) failure: &'a [u8],
    pub(crate) trace_id: Option<&'a str>,
}

impl Known<'_> {
    /// The frames come first, so that a writer can leave them out and a reader need not know.
    fn write(&self, prefix: &mut Vec<u8>, with_frames: bool) {
        let Dictionary { shared, skeleton, .. } = self.dictionary;
        // A column of text does not keep every character.
        let trace_id =
            self.trace_id.filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit())).unwrap_or_default();
        prefix.clear();
        for part in
            [if with_frames { shared } else { "" }.as_bytes(), skeleton, self.failure, trace_id.as_bytes()]
        {
            prefix.extend_from_slice(part);
        }
    }
}

#[derive(Default)]
pub(crate) struct Compressor {
    context: CCtx<'static>,
    prefix: Vec<u8>,
    plain: Vec<u8>,
    compressed: Vec<u8>,
}

impl Compressor {
    /// Returns the size that it has in memory too.
    pub(crate) fn compress(&mut self, detail: &Detail, known: &Known<'_>) -> Result<(Vec<u8>, usize)> {
        let Self { context, prefix, plain, compressed } = self;
        plain.clear();
        detail.write(plain)?;
        known.write(prefix, plain.len() >= LARGE);
        compressed.clear();
        compressed.reserve(zstd_safe::compress_bound(plain.len()));
        context.compress_using_dict(compressed, plain, prefix, LEVEL).map_err(fault)?;
        let traces = 1 + usize::from(detail.1.trace_header.is_some());
        Ok((compressed.clone(), plain.len() + traces * known.dictionary.shared.len()))
    }
}

#[derive(Default)]
pub(crate) struct Decompressor {
    context: DCtx<'static>,
    prefix: Vec<u8>,
    plain: Vec<u8>,
}

impl Decompressor {
    /// The letter, without what has columns of its own.
    pub(crate) fn decompress(
        &mut self,
        compressed: &[u8],
        known: &Known<'_>,
        extent: Extent,
    ) -> Result<Letter> {
        let Self { context, prefix, plain } = self;
        let size = zstd_safe::get_frame_content_size(compressed)
            .ok()
            .flatten()
            .and_then(|size| size.try_into().ok());
        plain.clear();
        plain.try_reserve(size.unwrap_or_default()).map_err(Error::packing)?;
        known.write(prefix, true);
        context.decompress_using_dict(plain, compressed, prefix).map_err(fault)?;
        let mut parts = rmp_serde::Deserializer::from_read_ref(plain);
        let letter = <Letter as Deserialize>::deserialize(&mut parts).map_err(Error::packing)?;
        if extent == Extent::ToSend {
            return Ok(letter);
        }
        let detail = Detail(letter, Diagnostics::deserialize(&mut parts).map_err(Error::packing)?);
        detail.mend(&known.dictionary.shared).ok_or_else(|| Error::packing("its dictionary does not fit it"))
    }
}

pub(crate) fn fault(code: zstd_safe::ErrorCode) -> Error {
    Error::packing(zstd_safe::get_error_name(code))
}

#[cfg(test)]
mod tests {
    use restante_core::{Failure, FoundAt, Header, Record};

    use super::*;
    use crate::detail::MAX_SHARED;

    #[test]
    fn any_trace_comes_back_whole_whatever_is_cut() {
        let mut random = fastrand::Rng::with_seed(11);
        let (mut compressor, mut decompressor) = (Compressor::default(), Decompressor::default());
        let long = "订".repeat(MAX_SHARED / 4);
        for _ in 0..500 {
            let (mut trace, mut runs) = (String::new(), Vec::new());
            for left in (0..random.usize(..8)).rev() {
                let start = trace.len();
                trace += random.choice(["", "\tat a.B.c(B.java:1)", "no\0", "\r", &long]).unwrap();
                trace += random.choice(&["\n", "\r\n", ""][..if left == 0 { 3 } else { 2 }]).unwrap();
                runs.extend(random.bool().then_some(start..trace.len()));
            }
            let mut letter =
                Letter::new("billing", Record::default().with_header("id", "0a"), Failure::new("no"));
            let headers = ["", "no", &trace].map(|value| Header::new("trace", value.to_owned()));
            letter.found_at.insert(FoundAt::new("orders.DLT", 0, 0)).headers =
                headers[..random.usize(..=3)].into();
            letter.failure.trace = Some(trace);

            let mut shared = String::new();
            let detail = Detail::cut(letter.clone(), &runs, &mut shared);
            assert!(shared.len() <= MAX_SHARED);
            let known = Known {
                dictionary: &Dictionary::new(&detail, &shared),
                failure: b"no",
                trace_id: Some("0a"),
            };
            let (compressed, _) = compressor.compress(&detail, &known).unwrap();
            assert_eq!(decompressor.decompress(&compressed, &known, Extent::Whole).unwrap(), letter);
        }
    }
}
