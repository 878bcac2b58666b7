//! A letter's decoded form, as parts of its content.

use std::borrow::Cow;

use restante_core::{Decoded, Decoding, Letter};
use restante_sql::Column::Int;
use restante_sql::{Sql, Tx, sql};

use crate::Result;
use crate::contents::{Content, Part};

#[derive(Default)]
pub(crate) struct DecodedParts {
    key: Option<String>,
    value: Option<String>,
    rest: Option<String>,
    pub(crate) awaits: Option<i64>,
}

impl DecodedParts {
    pub(crate) fn of(decoded: Option<Box<Decoded>>) -> Self {
        let Some(mut decoded) = decoded else { return Self::default() };
        let waiting = decoded.value.iter().chain(&decoded.key).find(|part| part.waiting);
        Self {
            // Zero stands for a schema that has no id.
            awaits: waiting.map(|part| part.schema_id.unwrap_or(0).into()),
            key: decoded.key.as_ref().and_then(Decoding::text).map(Cow::into_owned),
            value: decoded.value.as_mut().and_then(|value| value.json.take()),
            rest: serde_json::to_string(&decoded).ok(),
        }
    }

    pub(crate) fn parts(&self) -> [(Part, Option<&[u8]>); 3] {
        [(Part::DecodedKey, &self.key), (Part::DecodedValue, &self.value), (Part::Decoded, &self.rest)]
            .map(|(part, text)| (part, text.as_ref().map(String::as_bytes)))
    }
}

/// Notes the schemas that these new letters wait for.
pub(crate) fn note_awaited(tx: &mut Tx, letters: impl Iterator<Item = (i64, Option<i64>)>) -> Result<()> {
    let rows = letters.filter_map(|(seq, schema)| Some([seq.into(), schema?.into()]));
    Ok(tx.insert("awaiting", [Int("seq"), Int("schema")], "", rows)?)
}

/// The same for stored ones, in the order of their seqs.
pub(crate) fn replace_awaited(tx: &mut Tx, letters: Vec<(i64, Option<i64>)>) -> Result<()> {
    tx.execute(&sql!(
        "DELETE FROM awaiting WHERE ?",
        Sql::among("seq", &Vec::from_iter(letters.iter().map(|(seq, _)| *seq)))
    ))?;
    note_awaited(tx, letters.into_iter())
}

pub(crate) fn restore(letter: &mut Letter, content: &Content<'_>) {
    letter.decoded = content[Part::Decoded].and_then(|rest| serde_json::from_slice(rest).ok());
    if let Some(decoding) = letter.decoded.as_mut().and_then(|decoded| decoded.value.as_mut()) {
        decoding.json = content.text(Part::DecodedValue).map(String::from);
        letter.schema = Some(decoding.schema.clone());
    }
}
