//! A document's fields as cells and marks.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use mongodb::bson::oid::ObjectId;
use mongodb::bson::{Bson, DateTime, RawBsonRef, RawDocument};
use restante_formats::dialect::row::Cell;

use crate::table::order::{Mark, Order};

/// The server nests no deeper.
const DEEPEST: usize = 200;

pub(super) fn order_of(value: RawBsonRef<'_>) -> Option<(Order, Mark)> {
    Some(match value {
        RawBsonRef::Int32(number) => (Order::Number, number.into()),
        RawBsonRef::Int64(number) => (Order::Number, number.into()),
        RawBsonRef::Double(number) => (Order::Number, number.floor() as Mark),
        RawBsonRef::Decimal128(number) => (Order::Number, Order::Number.mark(&number.to_string())?),
        RawBsonRef::DateTime(time) => (Order::Time, Mark::from(time.timestamp_millis()) * 1000),
        RawBsonRef::ObjectId(id) => {
            (Order::ObjectId, id.bytes().into_iter().fold(0, |mark, byte| mark << 8 | Mark::from(byte)))
        }
        _ => return None,
    })
}

/// The least value that is not below the mark.
pub(super) fn bound(order: Order, mark: Mark) -> Bson {
    let long = |number: Mark| i64::try_from(number).unwrap_or(i64::MAX);
    match order {
        Order::Number => long(mark).into(),
        Order::Time => DateTime::from_millis(long((mark + 999).div_euclid(1000))).into(),
        Order::ObjectId => {
            ObjectId::from_bytes(std::array::from_fn(|index| mark.to_be_bytes()[4 + index])).into()
        }
    }
}

/// Only the element that is asked for is read, so text that is not UTF-8 elsewhere does no harm.
fn member<'a>(document: &'a RawDocument, name: &str) -> Option<Member<'a>> {
    let element =
        document.iter_elements().map_while(Result::ok).find(|element| element.key().as_str() == name)?;
    Some(element.value().map_or_else(|_| Member::Lossy(element.value_utf8_lossy().ok()), Member::Whole))
}

enum Member<'a> {
    Whole(RawBsonRef<'a>),
    Lossy(Option<mongodb::bson::RawBson>),
}

/// The value at a path, as far as that leads through documents and arrays, and the rest of the path.
fn descend<'a, 'p>(mut document: &'a RawDocument, mut path: &'p str) -> Option<(Member<'a>, &'p str)> {
    loop {
        let (name, rest) = path.split_once('.').unwrap_or((path, ""));
        (document, path) = match member(document, name)? {
            Member::Whole(RawBsonRef::Document(inner)) if !rest.is_empty() => (inner, rest),
            Member::Whole(RawBsonRef::Array(items)) if !rest.is_empty() => {
                (RawDocument::from_bytes(items.as_bytes()).ok()?, rest)
            }
            last => return Some((last, rest)),
        };
    }
}

pub(super) fn at<'a>(document: &'a RawDocument, path: &str) -> Option<RawBsonRef<'a>> {
    if let (Member::Whole(value), "") = descend(document, path)? { Some(value) } else { None }
}

pub(super) fn cell(document: &RawDocument, path: &str) -> Cell {
    let Some((member, rest)) = descend(document, path) else { return Cell::Absent(None) };
    let value = match &member {
        Member::Whole(value) => *value,
        Member::Lossy(Some(value)) => value.as_raw_bson_ref(),
        Member::Lossy(None) => return Cell::Absent(None),
    };
    let bytes = match value {
        RawBsonRef::Null | RawBsonRef::Undefined => None,
        RawBsonRef::Binary(binary) => Some(binary.bytes.to_vec()),
        other => Some(text(other).unwrap_or_else(|| json(other, 0)).into_bytes()),
    };
    // A string may hold JSON.
    Cell::from(bytes).at(&Vec::from_iter(rest.split('.').filter(|step| !step.is_empty()).map(String::from)))
}

/// Of what JSON has as a string.
fn text(value: RawBsonRef<'_>) -> Option<String> {
    Some(match value {
        RawBsonRef::String(text) | RawBsonRef::Symbol(text) | RawBsonRef::JavaScriptCode(text) => text.into(),
        RawBsonRef::ObjectId(id) => id.to_hex(),
        RawBsonRef::DateTime(time) => Timestamp::from_millisecond(time.timestamp_millis()).ok()?.to_string(),
        RawBsonRef::Timestamp(time) => Timestamp::from_second(time.time.into()).ok()?.to_string(),
        RawBsonRef::Binary(binary) => STANDARD.encode(binary.bytes),
        RawBsonRef::RegularExpression(regex) => regex.pattern.as_str().into(),
        _ => return None,
    })
}

/// Plain JSON, with members in their order: what the application had before its driver stored it.
fn json(value: RawBsonRef<'_>, depth: usize) -> String {
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let members = |bytes: &[u8], has_names: bool| {
        let elements = RawDocument::from_bytes(bytes).into_iter().flat_map(RawDocument::iter_elements);
        let written = elements.map_while(Result::ok).map(|element| {
            let lossy = || Some(json(element.value_utf8_lossy().ok()?.as_raw_bson_ref(), depth + 1));
            let value = element.value().ok().map(|value| json(value, depth + 1)).or_else(lossy);
            let value = value.unwrap_or_else(|| "null".into());
            if has_names { format!("{}:{value}", quoted(element.key().as_str())) } else { value }
        });
        Vec::from_iter(written).join(",")
    };
    match value {
        RawBsonRef::Document(document) if depth < DEEPEST => {
            format!("{{{}}}", members(document.as_bytes(), true))
        }
        RawBsonRef::Array(items) if depth < DEEPEST => format!("[{}]", members(items.as_bytes(), false)),
        RawBsonRef::Boolean(truth) => truth.to_string(),
        RawBsonRef::Int32(number) => number.to_string(),
        RawBsonRef::Int64(number) => number.to_string(),
        // JavaScript writes whole numbers so too.
        RawBsonRef::Double(number) if number.is_finite() => number.to_string(),
        RawBsonRef::Decimal128(number) if number.to_string().ends_with(|c: char| c.is_ascii_digit()) => {
            number.to_string()
        }
        other => text(other).map_or_else(|| "null".into(), |text| quoted(&text)),
    }
}
