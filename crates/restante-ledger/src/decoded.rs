//! A letter's decoded form, as columns.

use std::borrow::Cow;
use std::collections::BTreeMap;

use restante_core::{Decoded, Decoding, Letter};
use restante_sql::Column::{Bytes, Int, Text};
use restante_sql::{Sql, Tx, sql};

use crate::Result;

/// A letter's decoded form, as its columns of `contents`.
#[derive(Default)]
pub(crate) struct Columns {
    /// As text, for searches and `key:`.
    pub(crate) key: Option<Vec<u8>>,
    /// The JSON.
    pub(crate) value: Option<Vec<u8>>,
    /// The rest, as JSON.
    pub(crate) rest: Option<String>,
    pub(crate) awaits: Option<i64>,
}

impl Columns {
    pub(crate) fn of(decoded: Option<Box<Decoded>>) -> Self {
        let Some(mut decoded) = decoded else { return Self::default() };
        let waiting = decoded.value.iter().chain(&decoded.key).find(|part| part.waiting);
        Self {
            awaits: waiting.and_then(|part| part.schema_id).map(i64::from),
            key: decoded.key.as_ref().and_then(Decoding::text).map(Cow::into_owned).map(String::into_bytes),
            value: decoded.value.as_mut().and_then(|value| value.json.take()).map(String::into_bytes),
            rest: serde_json::to_string(&decoded).ok(),
        }
    }

    pub(crate) fn size(&self) -> usize {
        self.key.iter().chain(&self.value).map(Vec::len).chain(self.rest.iter().map(String::len)).sum()
    }
}

/// Gives stored letters, by their seq, another decoded form.
pub(crate) fn replace(tx: &mut Tx, decoded: &BTreeMap<i64, Columns>) -> Result<()> {
    if decoded.is_empty() {
        return Ok(());
    }
    let resize = |sign: i64| {
        sql!(
            "UPDATE letters SET size = size + ? * (
               SELECT COALESCE(octet_length(c.decoded_key), 0) + COALESCE(octet_length(c.decoded_value), 0)
                    + COALESCE(octet_length(c.decoded), 0) FROM contents c WHERE c.seq = letters.seq)
             WHERE seq IN ?",
            sign,
            Sql::list(decoded.keys().copied())
        )
    };
    let columns = [Int("seq"), Bytes("decoded_key"), Bytes("decoded_value"), Text("decoded"), Int("awaits")];
    let rows = decoded.iter().map(|(seq, Columns { key, value, rest, awaits })| {
        [
            (*seq).into(),
            key.as_deref().into(),
            value.as_deref().into(),
            rest.as_ref().into(),
            (*awaits).into(),
        ]
    });
    tx.execute(&resize(-1))?;
    tx.update("contents", 1, columns, rows)?;
    Ok(tx.execute(&resize(1)).map(drop)?)
}

/// Gives a letter what these columns hold.
pub(crate) fn restore(letter: &mut Letter, rest: Option<String>, value: Option<Vec<u8>>) {
    letter.decoded = rest.and_then(|rest| serde_json::from_str(&rest).ok());
    if let Some(decoding) = letter.decoded.as_mut().and_then(|decoded| decoded.value.as_mut()) {
        decoding.json = value.and_then(|value| String::from_utf8(value).ok());
        letter.schema = Some(decoding.schema.clone());
    }
}
