//! An entry of a Redis stream, as a record and back. Its fields are the headers, and one of them may hold the value.

use restante_core::{Header, HeaderType, Record};

/// Where a value goes that came from no field.
const PAYLOAD: &str = "payload";
/// The likeliest first.
const PAYLOADS: [&str; 7] = [PAYLOAD, "data", "body", "value", "envelope", "event", "message"];
const SEQUENCE_BITS: u32 = 20;

/// Nothing for an id that Redis would not have made, such as one of nanoseconds.
pub fn offset(id: &str) -> Option<i64> {
    let (millis, sequence) = id.split_once('-')?;
    let (millis, sequence) = (millis.parse::<i64>().ok()?, sequence.parse::<i64>().ok()?);
    ((0..1 << 42).contains(&millis) && (0..1 << SEQUENCE_BITS).contains(&sequence))
        .then_some(millis << SEQUENCE_BITS | sequence)
}

pub fn id(offset: i64) -> String {
    format!("{}-{}", millis(offset), offset & ((1 << SEQUENCE_BITS) - 1))
}

pub fn millis(offset: i64) -> i64 {
    offset >> SEQUENCE_BITS
}

/// Makes the field of this name the value; with none given, the likeliest. The record has all its fields as headers.
pub fn split(record: &mut Record, field: Option<&str>) {
    let index = |name: &str| record.headers.iter().position(|header| header.name == name);
    if let Some(index) = field.map_or_else(|| PAYLOADS.into_iter().find_map(index), index) {
        let header = &mut record.headers[index];
        (record.value, header.r#type) = (header.value.take(), Some(HeaderType::Payload));
    }
}

/// Undoes [`split`].
pub fn join(record: &mut Record) {
    match (
        record.headers.iter_mut().find(|header| header.r#type == Some(HeaderType::Payload)),
        record.value.take(),
    ) {
        (Some(header), value) => (header.value, header.r#type) = (value, None),
        (None, Some(value)) => record.headers.insert(0, Header::new(PAYLOAD, value)),
        (None, None) => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_keep_their_order_and_foreign_ones_are_refused() {
        let ids = ["0-1", "5-0", "5-1048575", "1798574315000-7"];
        assert!(ids.map(offset).is_sorted());
        assert_eq!(ids.map(|text| id(offset(text).unwrap())), ids);
        assert_eq!(["5-1048576", "1798574315000000000-0", "5"].map(offset), [None; 3]);
    }

    #[test]
    fn the_value_goes_back_where_its_field_stood() {
        let fields =
            Record::default().with_header("message", "no").with_header("data", "{}").with_header("data", "2");
        let mut record = fields.clone();
        split(&mut record, None);
        assert_eq!(record.value.as_deref(), Some(&b"{}"[..]));
        join(&mut record);
        assert_eq!(record, fields);
    }
}
