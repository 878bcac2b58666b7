//! A kept original as columns. Its key and value stay plain, so that a search and a purge see them.

use restante_core::{Bytes, Record};
use restante_sql::{FromRow, Row, Value};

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

    pub(crate) fn unpack(self) -> Result<Option<Box<Record>>> {
        let Some(rest) = self.rest else { return Ok(None) };
        let mut record: Record = rmp_serde::from_slice(&rest).map_err(Error::packing)?;
        (record.key, record.value) = (self.key.map(Bytes::from), self.value.map(Bytes::from));
        Ok(Some(record.into()))
    }

    /// `original`, `original_key` and `original_value`.
    pub(crate) fn columns(&self) -> [Value<'_>; 3] {
        [&self.rest, &self.key, &self.value].map(|bytes| bytes.as_deref().into())
    }

    pub(crate) fn size(&self) -> usize {
        [&self.rest, &self.key, &self.value].into_iter().flatten().map(Vec::len).sum()
    }
}

impl FromRow for Original {
    fn from_row(row: &mut Row) -> restante_sql::Result<Self> {
        Ok(Self { rest: row.take()?, key: row.take()?, value: row.take()? })
    }
}
