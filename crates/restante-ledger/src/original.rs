//! A kept original, as parts of its letter's content.

use restante_core::{Bytes, Record};

use crate::contents::{Content, Part};
use crate::{Error, Result};

#[derive(Default)]
pub(crate) struct Original {
    rest: Option<Vec<u8>>,
    key: Option<Vec<u8>>,
    value: Option<Vec<u8>>,
}

impl Original {
    pub(crate) fn pack(record: Option<Record>) -> Result<Self> {
        let Some(mut record) = record else { return Ok(Self::default()) };
        let (key, value) = (record.key.take().map(Vec::from), record.value.take().map(Vec::from));
        Ok(Self { rest: Some(rmp_serde::to_vec_named(&record).map_err(Error::packing)?), key, value })
    }

    pub(crate) fn unpack(content: &Content<'_>) -> Result<Option<Box<Record>>> {
        let Some(rest) = content[Part::Original] else { return Ok(None) };
        let mut record: Record = rmp_serde::from_slice(rest).map_err(Error::packing)?;
        [record.key, record.value] =
            [Part::OriginalKey, Part::OriginalValue].map(|part| content[part].map(Bytes::copy_from_slice));
        Ok(Some(record.into()))
    }

    pub(crate) fn parts(&self) -> [(Part, Option<&[u8]>); 3] {
        [
            (Part::Original, self.rest.as_deref()),
            (Part::OriginalKey, self.key.as_deref()),
            (Part::OriginalValue, self.value.as_deref()),
        ]
    }
}
