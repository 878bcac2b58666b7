//! Many rows in one statement.

use bytes::{BufMut, Bytes, BytesMut};
use futures_util::SinkExt;
use tokio_postgres::types::{ToSql, Type};

use super::{Client, Parameter};
use crate::{Column, Result, Value};

/// A table of the parameters of [`with_arrays`], whose columns are `c1`, `c2` and so on.
pub(crate) fn unnest(width: usize) -> String {
    let list =
        |prefix: &str| (1..=width).map(|number| format!("{prefix}{number}")).collect::<Vec<_>>().join(", ");
    format!("unnest({}) AS given ({})", list("$"), list("c"))
}

/// Runs a statement once, with an array for each column. `cells` are the rows, one after the other.
pub(crate) fn with_arrays(
    client: &Client,
    text: &str,
    columns: &[Column<'_>],
    cells: &[Value<'_>],
) -> Result<()> {
    let array = |(index, column): (usize, &Column<'_>)| -> (Box<dyn ToSql + Sync + '_>, Type) {
        let cells = cells.iter().skip(index).step_by(columns.len());
        match column {
            Column::Int(_) | Column::Small(_) => {
                let numbers =
                    cells.map(|cell| if let Value::Int(number) = cell { Some(*number) } else { None });
                (Box::new(Vec::from_iter(numbers)), Type::INT8_ARRAY)
            }
            Column::Text(_) => {
                let texts = cells.map(|cell| if let Value::Text(text) = cell { Some(&**text) } else { None });
                (Box::new(Vec::from_iter(texts)), Type::TEXT_ARRAY)
            }
            Column::Bytes(_) => (Box::new(Vec::from_iter(cells.map(Value::as_bytes))), Type::BYTEA_ARRAY),
        }
    };
    let arrays = Vec::from_iter(columns.iter().enumerate().map(array));
    let parameters =
        Vec::from_iter(arrays.iter().map(|(array, kind)| -> Parameter<'_> { (&**array, kind.clone()) }));
    let bytes = cells.iter().map(Value::size).sum();
    client.wait(bytes, client.driver()?.execute_typed(&client.marked(text), &parameters)).map(drop)
}

/// Runs a `COPY … FROM STDIN BINARY`.
pub(crate) fn copy(client: &Client, text: &str, columns: &[Column<'_>], cells: &[Value<'_>]) -> Result<()> {
    let (driver, text) = (client.driver()?, client.marked(text));
    let send = async {
        let mut sink = std::pin::pin!(driver.copy_in::<_, Bytes>(&text).await?);
        let mut data = BytesMut::from(&b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0"[..]);
        for row in cells.chunks(columns.len()) {
            data.put_i16(row.len() as i16);
            row.iter().zip(columns).for_each(|(cell, column)| put(&mut data, cell, *column));
            if data.len() >= 1 << 16 {
                sink.send(data.split().freeze()).await?;
            }
        }
        data.put_i16(-1);
        sink.send(data.freeze()).await?;
        sink.finish().await
    };
    client.wait(cells.iter().map(Value::size).sum(), send).map(drop)
}

/// A number that is too large for its column goes whole, so that the server refuses it.
fn put(data: &mut BytesMut, cell: &Value<'_>, column: Column<'_>) {
    let mut put = |bytes: &[u8]| {
        data.put_i32(bytes.len().try_into().unwrap_or(i32::MAX));
        data.put_slice(bytes);
    };
    match (cell, column) {
        (Value::Null, _) => data.put_i32(-1),
        (Value::Int(number), Column::Small(_)) if let Ok(small) = i32::try_from(*number) => {
            put(&small.to_be_bytes())
        }
        (Value::Int(number), _) => put(&number.to_be_bytes()),
        (Value::Text(text), _) => put(text.as_bytes()),
        (Value::Bytes(bytes), _) => put(bytes),
    }
}
