use std::collections::BTreeMap;

use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};
use restante_core::Bytes;

use super::known::Known;
use super::{DELIMITED, FIXED32, FIXED64, GROUP, GROUP_END, VARINT, wire_type};
use crate::schema::flaw::{Flaw, Result};
use crate::schema::json::{Json, Note};
use crate::schema::wire::{Cursor, Room, deeper, from_zigzag};

/// One value as it is written: a number or bytes. The default is the default of every type.
#[derive(Clone, Copy, Default)]
struct Raw<'a> {
    number: u64,
    bytes: &'a [u8],
}

/// A message, taken apart.
#[derive(Default)]
struct Parts<'a> {
    known: BTreeMap<u32, Vec<Raw<'a>>>,
    unknown: Vec<(u32, Bytes)>,
}

struct Reader<'a> {
    whole: &'a Bytes,
    room: Room,
}

pub(crate) fn read(message: &MessageDescriptor, bytes: &Bytes) -> Result<Json> {
    let mut reader = Reader { whole: bytes, room: Room::for_bytes(bytes.len()) };
    reader.message(message, &[Raw { number: 0, bytes }], 0)
}

impl<'a> Reader<'a> {
    /// A message that is written in several pieces is all of them, merged.
    fn message(&mut self, message: &MessageDescriptor, pieces: &[Raw<'a>], depth: usize) -> Result<Json> {
        let depth = deeper(depth)?;
        let Parts { mut known, unknown } = self.parts(message, pieces, depth)?;
        let mut members = Vec::new();
        for field in message.fields() {
            let values = known.remove(&field.number()).unwrap_or_default();
            // A zero or an empty string is not written, yet it is the field's value, and often why a record failed.
            if !values.is_empty() || !field.supports_presence() {
                self.room.take(field.name().len())?;
                let value = self.field(&field, &values, depth).map_err(|flaw| flaw.in_field(field.name()))?;
                members.push((field.name().to_owned(), value));
            }
        }
        if let Some(known) = Known::named(message.full_name()) {
            let shown = known.show(members);
            self.room.take(if let Json::Number(digits) = &shown { digits.len() } else { 0 })?;
            let pieces = pieces.iter().map(|piece| self.whole.slice_ref(piece.bytes)).collect();
            return Ok(shown.noted(Note::Exact(message.full_name().into(), pieces)));
        }
        let object = Json::Object(members);
        Ok(if unknown.is_empty() { object } else { object.noted(Note::Unknown(unknown)) })
    }

    fn parts(&mut self, message: &MessageDescriptor, pieces: &[Raw<'a>], depth: usize) -> Result<Parts<'a>> {
        let mut parts = Parts::default();
        for piece in pieces {
            let mut input = Cursor(piece.bytes);
            while !input.0.is_empty() {
                self.room.take(0)?;
                let start = input.0;
                let (number, wire) = tag(&mut input)?;
                let field = message.get_field(number);
                let named = |flaw: Flaw| field.iter().fold(flaw, |flaw, field| flaw.in_field(field.name()));
                let raw = raw(&mut input, number, wire, depth).map_err(named)?;
                match &field {
                    Some(field) if wire == wire_type(field) => {
                        for other in field.containing_oneof().iter().flat_map(|oneof| oneof.fields()) {
                            if other != *field
                                && let Some(replaced) = parts.known.remove(&other.number())
                            {
                                // Other readers fail on damage in it.
                                self.field(&other, &replaced, depth)
                                    .map_err(|flaw| flaw.in_field(other.name()))?;
                            }
                        }
                        parts.known.entry(number).or_default().push(raw);
                    }
                    Some(field) if wire == DELIMITED && field.is_list() && !field.is_group() => {
                        self.unpack(field, raw.bytes, parts.known.entry(number).or_default())
                            .map_err(named)?;
                    }
                    // So is a field that is written as another type, to every reader.
                    _ => {
                        let bytes = self.whole.slice_ref(&start[..start.len() - input.0.len()]);
                        parts.unknown.push((number, bytes));
                    }
                }
            }
        }
        Ok(parts)
    }

    fn unpack(&mut self, field: &FieldDescriptor, packed: &'a [u8], values: &mut Vec<Raw<'a>>) -> Result<()> {
        let (mut input, wire) = (Cursor(packed), wire_type(field));
        while !input.0.is_empty() {
            self.room.take(0)?;
            values.push(raw(&mut input, field.number(), wire, 0)?);
        }
        Ok(())
    }

    fn field(&mut self, field: &FieldDescriptor, values: &[Raw<'a>], depth: usize) -> Result<Json> {
        match field.kind() {
            Kind::Message(entry) if field.is_map() => self.map(&entry, values, depth),
            kind if field.is_list() => {
                let item = |(index, raw): (usize, &Raw<'a>)| {
                    self.value(&kind, &[*raw], depth).map_err(|flaw| flaw.in_item(index))
                };
                values.iter().enumerate().map(item).collect::<Result<_>>().map(Json::Array)
            }
            kind => self.value(&kind, values, depth),
        }
    }

    fn map(&mut self, entry: &MessageDescriptor, entries: &[Raw<'a>], depth: usize) -> Result<Json> {
        let mut members = Vec::new();
        for (index, raw) in entries.iter().enumerate() {
            let mut parts = self.parts(entry, &[*raw], depth).map_err(|flaw| flaw.in_item(index))?.known;
            let mut part = |number| {
                let field = entry.get_field(number).ok_or_else(|| Flaw::new("is no proper map"))?;
                let values = parts.remove(&number).unwrap_or_default();
                self.value(&field.kind(), &values, depth).map_err(|flaw| flaw.in_item(index))
            };
            let key = match part(1)? {
                Json::Text(text) => text,
                other => other.to_string(),
            };
            members.push((key, part(2)?));
        }
        Ok(Json::map(members))
    }

    fn value(&mut self, kind: &Kind, values: &[Raw<'a>], depth: usize) -> Result<Json> {
        let Raw { number, bytes } = values.last().copied().unwrap_or_default();
        Ok(match kind {
            Kind::Message(message) => self.message(message, values, depth)?,
            Kind::String => {
                self.room.take(bytes.len())?;
                // The last counts, and other readers fail on damage in any.
                values.iter().try_fold(Json::Text(String::new()), |_, raw| Json::utf8(raw.bytes))?
            }
            Kind::Bytes => self.room.take(bytes.len()).map(|()| Json::bytes(bytes))?,
            Kind::Enum(r#enum) => match r#enum.get_value(number as i32) {
                Some(value) => {
                    self.room.take(value.name().len()).map(|()| Json::Text(value.name().into()))?
                }
                None => Json::number(number as i32),
            },
            Kind::Bool => Json::Bool(number != 0),
            Kind::Double => Json::float(f64::from_bits(number)),
            Kind::Float => Json::float(f32::from_bits(number as u32)),
            Kind::Int32 | Kind::Sfixed32 => Json::number(number as i32),
            Kind::Int64 | Kind::Sfixed64 => Json::number(number.cast_signed()),
            Kind::Uint32 | Kind::Fixed32 => Json::number(number as u32),
            Kind::Uint64 | Kind::Fixed64 => Json::number(number),
            Kind::Sint32 => Json::number(from_zigzag((number as u32).into())),
            Kind::Sint64 => Json::number(from_zigzag(number)),
        })
    }
}

/// A field's number, and its wire type.
fn tag(input: &mut Cursor<'_>) -> Result<(u32, u64)> {
    let tag = u32::try_from(input.varint()?).ok().filter(|tag| tag >> 3 > 0);
    tag.map(|tag| (tag >> 3, u64::from(tag & 7)))
        .ok_or_else(|| Flaw::new("has a field with no proper number"))
}

fn raw<'a>(input: &mut Cursor<'a>, field: u32, wire: u64, depth: usize) -> Result<Raw<'a>> {
    let number = |number| Raw { number, bytes: &[] };
    Ok(match wire {
        VARINT => number(input.varint()?),
        FIXED64 => number(u64::from_le_bytes(input.array()?)),
        FIXED32 => number(u32::from_le_bytes(input.array()?).into()),
        DELIMITED => Raw { number: 0, bytes: input.varint().and_then(|length| input.take(length))? },
        GROUP => {
            let start = input.0;
            loop {
                let bytes = &start[..start.len() - input.0.len()];
                match tag(input)? {
                    (inner, GROUP_END) if inner == field => break Raw { number: 0, bytes },
                    (inner, wire) => raw(input, inner, wire, deeper(depth)?)?,
                };
            }
        }
        _ => return Err(Flaw::new("has a field of no proper wire type")),
    })
}
