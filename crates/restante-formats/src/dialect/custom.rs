use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use restante_core::{FileOrigin, HeaderType, Origin, Record, Timestamp};
use serde::Deserialize;

use super::headers::{binary, decimal, from_millis};
use super::{Found, Reading};
use crate::{Glob, Selector};

/// A `[dialect.NAME]` table: where a writer puts each fact, in headers or in a JSON envelope.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Custom {
    /// The parts that a record must have to be of this dialect.
    detect: Vec<Selector>,
    /// The parts that it must not have.
    #[serde(default)]
    without: Vec<Selector>,
    /// The dead-letter topics that it is looked for in.
    dlt: Option<Glob>,
    #[serde(default)]
    numbers: Numbers,
    /// The writer's headers, beside those that are named below.
    #[serde(default)]
    strip: Vec<Glob>,
    /// Whether the dead letter keeps the source's timestamp.
    #[serde(default)]
    source_timestamp: bool,

    value: Option<Selector>,
    key: Option<Selector>,
    topic: Option<Selector>,
    partition: Option<Selector>,
    offset: Option<Selector>,
    group: Option<Selector>,
    consumer: Option<Selector>,
    file: Option<Selector>,
    line: Option<Selector>,
    inode: Option<Selector>,
    r#type: Option<Selector>,
    message: Option<Selector>,
    trace: Option<Selector>,
    stage: Option<Selector>,
    attempts: Option<Selector>,
    retries: Option<Selector>,
    failed_at: Option<Selector>,
    version: Option<Selector>,
    host: Option<Selector>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Numbers {
    #[default]
    Decimal,
    Binary,
}

impl Custom {
    pub(super) fn read(&self, name: &str, found: &Found<'_>) -> Option<Reading> {
        let record = found.record;
        let present = |part: &Selector| match part {
            Selector::Header(name) => found.headers.index(name.as_str()).is_some(),
            part => part.select(record).is_some(),
        };
        if !self.dlt.as_ref().is_none_or(|dlt| dlt.matches(found.topic))
            || !self.detect.iter().all(present)
            || self.without.iter().any(present)
        {
            return None;
        }
        let text = |part: &Option<Selector>| part.as_ref()?.text(record);
        let bytes = |part: &Option<Selector>| Some(part.as_ref()?.select(record)?.into_owned().into());
        let own = self.own_headers(record);
        let mut reading = Reading::new(name, own.last().copied().unwrap_or_default());
        reading.own = own;
        reading.value = bytes(&self.value);
        reading.key = bytes(&self.key);
        reading.timestamp = record.timestamp.filter(|_| self.source_timestamp);
        reading.origin.topic = text(&self.topic);
        reading.origin.partition = self.number(&self.partition, record);
        reading.origin.offset = self.number(&self.offset, record);
        reading.origin.group = text(&self.group);
        reading.set_error(text(&self.r#type), text(&self.message));

        let letter = &mut reading.letter;
        letter.origin = text(&self.file).map(|path| {
            let mut file = FileOrigin::new(path);
            file.line = self.number(&self.line, record);
            file.offset = self.number(&self.offset, record);
            file.inode = self.number(&self.inode, record);
            file.host = text(&self.host);
            Origin::File(file)
        });
        letter.consumer = text(&self.consumer).unwrap_or_default();
        letter.processor.version = text(&self.version);
        letter.processor.host = text(&self.host);
        letter.failure.trace = text(&self.trace);
        letter.failure.stage = text(&self.stage);
        let retried = || self.number::<u32>(&self.retries, record)?.checked_add(1);
        letter.failure.attempts = self.number(&self.attempts, record).or_else(retried);
        let written = record.timestamp.filter(|_| !self.source_timestamp);
        letter.failure.failed_at = text(&self.failed_at).and_then(|text| time(&text)).or(written);
        Some(reading)
    }

    /// The field of a stream's entry that it takes for the value, if the entry is of this dialect.
    pub(super) fn payload_field(&self, found: &Found<'_>) -> Option<&str> {
        match &self.value {
            Some(Selector::Header(name)) => self.read("", found).map(|_| name.as_str()),
            _ => None,
        }
    }

    fn number<T: TryFrom<u64>>(&self, part: &Option<Selector>, record: &Record) -> Option<T> {
        let bytes = part.as_ref()?.select(record)?;
        match self.numbers {
            Numbers::Decimal => decimal(&bytes),
            Numbers::Binary => binary(&bytes),
        }
    }

    /// The indexes of the headers that this dialect names.
    fn own_headers(&self, record: &Record) -> Vec<usize> {
        #[rustfmt::skip]
        let parts = [
            &self.key, &self.value, &self.topic, &self.partition, &self.offset, &self.group, &self.consumer, &self.file, &self.line,
            &self.inode, &self.r#type, &self.message, &self.trace, &self.stage, &self.attempts, &self.retries,
            &self.failed_at, &self.version, &self.host,
        ];
        let is_own = |name: &[u8]| {
            self.strip.iter().any(|glob| glob.matches(name))
                || parts
                    .iter()
                    .any(|part| matches!(part, Some(Selector::Header(own)) if own.as_bytes() == name))
        };
        record
            .headers
            .iter()
            .enumerate()
            .filter(|(_, header)| is_own(&header.name) && header.r#type != Some(HeaderType::Payload))
            .map(|(index, _)| index)
            .collect()
    }
}

/// RFC 3339, the same without an offset (as UTC), or seconds or milliseconds since the epoch.
pub(super) fn time(text: &str) -> Option<Timestamp> {
    // As seconds this would be in the year 5138, and as milliseconds it is in 1973.
    const MILLIS_FROM: f64 = 1e11;
    if let Ok(number) = text.parse::<f64>() {
        return from_millis(if number < MILLIS_FROM { number * 1000.0 } else { number } as i64);
    }
    text.parse().ok().or_else(|| TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok())
}
