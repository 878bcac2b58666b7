//! A [`Detail`] as bytes. What differs from one letter to the next is taken out first. Neighbours then have the same rest,
//! which is encoded and decoded once.

use std::collections::HashMap;
use std::mem::swap;
use std::sync::Arc;

use jiff::Timestamp;
use restante_core::{Header, Letter, Origin};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use crate::content::{Content, Part};
use crate::detail::Detail;
use crate::{Error, Result};

/// Bounds the decoder's memory when every rest is different.
const MOST_REMEMBERED: usize = 1 << 20;

/// Stored without its fields' names, so a new one goes last.
#[derive(Default, Serialize, Deserialize)]
struct Varying {
    times: [Option<(i64, i32)>; 3],
    origin: (Option<i32>, Option<i64>),
    in_file: (Option<u64>, Option<u64>),
    found: (i32, i64),
    r#type: Option<String>,
    message: String,
    headers: Vec<Header>,
}

impl Varying {
    fn swap(&mut self, letter: &mut Letter) {
        let swap_time = |own: &mut Option<(i64, i32)>, time: &mut Option<Timestamp>| {
            let stored =
                std::mem::replace(own, time.map(|time| (time.as_second(), time.subsec_nanosecond())));
            *time = stored.and_then(|(second, nanosecond)| Timestamp::new(second, nanosecond).ok());
        };
        swap_time(&mut self.times[0], &mut letter.record.timestamp);
        swap_time(&mut self.times[1], &mut letter.failure.failed_at);
        if let Some(found) = &mut letter.found_at {
            swap_time(&mut self.times[2], &mut found.timestamp);
            swap(&mut self.found.0, &mut found.partition);
            swap(&mut self.found.1, &mut found.offset);
        }
        match &mut letter.origin {
            Some(Origin::Kafka(origin)) => {
                swap(&mut self.origin.0, &mut origin.partition);
                swap(&mut self.origin.1, &mut origin.offset);
            }
            Some(Origin::File(origin)) => {
                swap(&mut self.in_file.0, &mut origin.line);
                swap(&mut self.in_file.1, &mut origin.offset);
            }
            _ => {}
        }
        swap(&mut self.r#type, &mut letter.failure.r#type);
        swap(&mut self.message, &mut letter.failure.message);
        swap(&mut self.headers, &mut letter.record.headers);
    }
}

pub(crate) struct Encoded {
    varying: Vec<u8>,
    rest: Arc<[u8]>,
    diagnostics: Vec<u8>,
}

impl Encoded {
    pub(crate) fn parts(&self) -> [(Part, Option<&[u8]>); 3] {
        [
            (Part::Varying, Some(&self.varying)),
            (Part::Rest, Some(&self.rest)),
            (Part::Diagnostics, Some(&self.diagnostics)),
        ]
    }
}

#[derive(Default)]
pub(crate) struct Encoder {
    last: Option<(Letter, Arc<[u8]>)>,
    buffer: Vec<u8>,
}

impl Encoder {
    pub(crate) fn encode(&mut self, Detail(mut letter, diagnostics): Detail) -> Result<Encoded> {
        let mut varying = Varying::default();
        varying.swap(&mut letter);
        let rest = match &self.last {
            Some((last, rest)) if *last == letter => Arc::clone(rest),
            _ => {
                let rest = rmp_serde::to_vec_named(&letter).map_err(Error::packing)?.into();
                Arc::clone(&self.last.insert((letter, rest)).1)
            }
        };
        Ok(Encoded { varying: self.bytes(&varying)?, rest, diagnostics: self.bytes(&diagnostics)? })
    }

    fn bytes(&mut self, value: &impl Serialize) -> Result<Vec<u8>> {
        self.buffer.clear();
        rmp_serde::encode::write(&mut self.buffer, value).map_err(Error::packing)?;
        Ok(self.buffer.clone())
    }
}

#[derive(Default)]
pub(crate) struct Decoder {
    rests: HashMap<Vec<u8>, Letter, Xxh3DefaultBuilder>,
    bytes: usize,
}

impl Decoder {
    /// Without its diagnostics.
    pub(crate) fn letter(&mut self, content: &Content<'_>) -> Result<Letter> {
        let rest = content[Part::Rest].unwrap_or_default();
        let mut letter = match self.rests.get(rest) {
            Some(letter) => letter.clone(),
            None => {
                let letter: Letter = decode(content, Part::Rest)?;
                self.bytes += rest.len();
                self.rests.extend((self.bytes <= MOST_REMEMBERED).then(|| (rest.into(), letter.clone())));
                letter
            }
        };
        decode::<Varying>(content, Part::Varying)?.swap(&mut letter);
        Ok(letter)
    }

    /// `shared` is its dictionary's text.
    pub(crate) fn whole(&mut self, content: &Content<'_>, shared: &str) -> Result<Letter> {
        let detail = Detail(self.letter(content)?, decode(content, Part::Diagnostics)?);
        detail.mend(shared).ok_or_else(|| Error::packing("its dictionary does not fit it"))
    }
}

fn decode<T: serde::de::DeserializeOwned>(content: &Content<'_>, part: Part) -> Result<T> {
    rmp_serde::from_slice(content[part].unwrap_or_default()).map_err(Error::packing)
}

#[cfg(test)]
mod tests {
    use restante_core::{Failure, FoundAt, Record};

    use super::*;
    use crate::detail::MAX_SHARED;

    #[test]
    fn any_trace_and_time_come_back_whole_whatever_is_cut() {
        let mut random = fastrand::Rng::with_seed(11);
        let (mut encoder, mut decoder) = (Encoder::default(), Decoder::default());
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
            letter.found_at.insert(FoundAt::new("orders.DLT", random.i32(..), random.i64(..))).headers =
                headers[..random.usize(..=3)].into();
            letter.record.timestamp =
                random.choice([None, Some(Timestamp::MIN), Some(Timestamp::MAX)]).unwrap();
            letter.failure.failed_at = Timestamp::from_nanosecond(random.i64(..).into()).ok();
            letter.failure.trace = Some(trace);

            let mut shared = String::new();
            let encoded = encoder.encode(Detail::cut(letter.clone(), &runs, &mut shared)).unwrap();
            assert!(shared.len() <= MAX_SHARED);
            assert_eq!(decoder.whole(&Content::default().with(encoded.parts()), &shared).unwrap(), letter);
        }
    }
}
