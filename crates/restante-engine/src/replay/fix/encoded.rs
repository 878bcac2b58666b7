//! Fixing Avro, Protobuf and JSON Schema records: the fix is given JSON, and what it makes is encoded again.

use std::collections::{BTreeMap, HashMap};

use restante_core::{Bytes, Decoding, Letter, Record};
use restante_formats::schema::{Attempt, Frame, Part, Reading, Unread};

use super::Fix;
use crate::decode::Decoder;
use crate::replay::fix::spec::SchemaChoice;
use crate::words;

pub(super) struct Encoder<'a> {
    decoder: Decoder<'a>,
    fix: Fix,
    /// The id that the choice stands for, or why there is none, by cluster and subject.
    chosen: HashMap<String, Result<u32, String>>,
}

/// A key or value that was decoded for the fix.
pub(super) struct Opened {
    bytes: Bytes,
    about: Decoding,
    reading: Reading,
}

impl<'a> Encoder<'a> {
    pub(super) fn new(decoder: Decoder<'a>, fix: &Fix) -> Self {
        let chosen = fix.schema_ids.iter().map(|(subject, id)| (subject.clone(), Ok(*id))).collect();
        Self { decoder, fix: fix.clone(), chosen }
    }

    pub(super) fn schema_ids(&self) -> BTreeMap<String, u32> {
        self.chosen.iter().filter_map(|(subject, id)| Some((subject.clone(), *id.as_ref().ok()?))).collect()
    }

    /// Puts JSON in place of the key and the value, if the fix concerns them and a schema reads them.
    pub(super) fn open(&self, letter: &Letter, record: &mut Record) -> Result<[Option<Opened>; 2], String> {
        let Fix { value, key, exec, edited, schema, .. } = &self.fix;
        let takes_bytes = exec.is_some() || edited.is_some();
        let of_key = key.is_some().then(|| self.open_part(letter, &mut record.key, Part::Key, false));
        let of_value = (takes_bytes || value.is_some() || schema.is_some())
            .then(|| self.open_part(letter, &mut record.value, Part::Value, takes_bytes));
        Ok([of_key.transpose()?.flatten(), of_value.transpose()?.flatten()])
    }

    fn open_part(
        &self,
        letter: &Letter,
        slot: &mut Option<Bytes>,
        part: Part,
        takes_bytes: bool,
    ) -> Result<Option<Opened>, String> {
        let Some(bytes) = slot.clone() else { return Ok(None) };
        let (about, unread) = match self.decoder.read(letter, &bytes, part) {
            Some(Attempt { about, reading: Ok(reading), .. }) => {
                *slot = Some(reading.json.clone().into());
                return Ok(Some(Opened { bytes, about, reading }));
            }
            Some(Attempt { about, reading: Err(unread), .. }) => (Some(about), Some(unread)),
            None => (None, None),
        };
        let stored =
            letter.decoded.iter().flat_map(|all| if part == Part::Key { &all.key } else { &all.value });
        let shown = stored.into_iter().find(|stored| stored.json.is_some());
        match (unread, shown) {
            // Whoever has seen JSON expects that the fix gets it, and that it is encoded again.
            (None, Some(shown)) => {
                Err(format!("its {part} needs the schema {}, which is not configured", shown.schema))
            }
            (None, None) => Ok(None),
            // Text that does not fit the schema, or bytes that only a command can mend, are fixed as they are.
            (Some(Unread::Damaged(_) | Unread::NoSchema(_)), None)
                if takes_bytes || words::as_text(&bytes).is_some() =>
            {
                Ok(None)
            }
            (Some(unread), _) => {
                let schema = about.filter(|about| about.version.is_some() || about.schema_id.is_none());
                let by = schema.map(|about| format!(" by {}", about.schema)).unwrap_or_default();
                Err(format!("its {part} cannot be decoded{by}: {unread}"))
            }
        }
    }

    /// Encodes what was opened. What the fix left equal keeps its bytes.
    pub(super) fn close(
        &mut self,
        letter: &Letter,
        record: &mut Record,
        [key, value]: [Option<Opened>; 2],
    ) -> Result<(), String> {
        if let Some(key) = key {
            record.key = Some(key.close(Part::Key, record.key.as_deref())?);
        }
        match (self.fix.schema, value) {
            // A tombstone has no schema.
            (Some(choice), value) if record.value.is_some() => {
                let id = self.choose(
                    choice,
                    letter,
                    value.as_ref().and_then(|value| value.about.subject.as_deref()),
                )?;
                if Frame::of(&[], Part::Value, &record.headers).is_some() {
                    return Err("a header names its schema, so it cannot be written in another".into());
                }
                let schema = self.decoder.schema_for(letter, id)?;
                let written =
                    schema.write(json(record.value.as_deref())?, value.as_ref().map(|value| &value.reading));
                record.value =
                    Some(written.map_err(|flaw| format!("the value does not fit id{id}: {flaw}"))?);
            }
            (_, Some(value)) => record.value = Some(value.close(Part::Value, record.value.as_deref())?),
            (_, None) => {}
        }
        Ok(())
    }

    fn choose(
        &mut self,
        choice: SchemaChoice,
        letter: &Letter,
        subject: Option<&str>,
    ) -> Result<u32, String> {
        let version = match choice {
            SchemaChoice::Id(id) => return Ok(id),
            SchemaChoice::Version(version) => Some(version),
            SchemaChoice::Latest => None,
        };
        let subject = subject
            .map(String::from)
            .or_else(|| Some(format!("{}-value", letter.kafka_origin()?.topic.as_ref()?)));
        let subject = subject.ok_or("it has no subject and no origin topic, so name the schema by its id")?;
        let chosen = self.chosen.entry(format!("{}/{subject}", letter.cluster().unwrap_or_default()));
        chosen.or_insert_with(|| self.decoder.registry_of(letter)?.id_of(&subject, version)).clone()
    }
}

impl Opened {
    fn close(self, part: Part, fixed: Option<&[u8]>) -> Result<Bytes, String> {
        match json(fixed)? {
            same if same == self.reading.json => Ok(self.bytes),
            fixed => self
                .reading
                .rewrite(fixed)
                .map_err(|flaw| format!("the {part} does not fit {}: {flaw}", self.about.schema)),
        }
    }
}

fn json(bytes: Option<&[u8]>) -> Result<&str, String> {
    bytes.and_then(words::as_text).ok_or_else(|| "a schema takes only JSON, and this is not text".into())
}
