use std::collections::BTreeMap;

use prost_reflect::{EnumDescriptor, FieldDescriptor, Kind, MessageDescriptor};

use super::known::Known;
use super::{DELIMITED, GROUP, GROUP_END, wire_type};
use crate::schema::flaw::{Flaw, Result};
use crate::schema::json::{Json, Note};
use crate::schema::wire::{deeper, put_varint, put_zigzag};

pub(crate) fn write(message: &MessageDescriptor, json: &Json) -> Result<Vec<u8>> {
    of_message(message, json, 0)
}

fn of_message(message: &MessageDescriptor, json: &Json, depth: usize) -> Result<Vec<u8>> {
    let depth = deeper(depth)?;
    match (Known::named(message.full_name()), json.note()) {
        (Some(_), Some(Note::Exact(name, pieces))) if name == message.full_name() => Ok(pieces.concat()),
        (Some(known @ Known::Wrapper(name)), _) => {
            of_fields(message, &known.fields(json)?, depth).map_err(|mut flaw| {
                // Nobody has seen that field.
                flaw.path = flaw.path.strip_prefix(&format!(".{name}")).unwrap_or(&flaw.path).into();
                flaw
            })
        }
        (Some(known), _) => of_fields(message, &known.fields(json)?, depth),
        (None, _) => of_fields(message, json, depth),
    }
}

fn of_fields(message: &MessageDescriptor, json: &Json, depth: usize) -> Result<Vec<u8>> {
    let mut given = BTreeMap::new();
    for (name, value) in json.members()? {
        let stray = || Flaw::new(format!("is not a field of {}", message.full_name())).in_field(name);
        let field = message.get_field_by_name(name).ok_or_else(stray)?;
        let is_any_json = |kind: Kind| {
            kind.as_message().is_some_and(|message| Known::named(message.full_name()) == Some(Known::Value))
        };
        if !value.is_null() || !field.is_list() && is_any_json(field.kind()) {
            given.insert(field.number(), (field, value));
        }
    }
    let is_given = |field: &FieldDescriptor| given.contains_key(&field.number());
    if let Some(field) = message.fields().find(|field| field.is_required() && !is_given(field)) {
        return Err(Flaw::new("is required").in_field(field.name()));
    }
    for oneof in message.oneofs() {
        if let [first, second, ..] = &Vec::from_iter(oneof.fields().filter(is_given))[..] {
            let reason =
                format!("and .{} are of the oneof {}, which takes only one", second.name(), oneof.name());
            return Err(Flaw::new(reason).in_field(first.name()));
        }
    }

    let mut output = Vec::new();
    for (field, value) in given.values() {
        put_field(&mut output, field, value, depth).map_err(|flaw| flaw.in_field(field.name()))?;
    }
    if let Some(Note::Unknown(unknown)) = json.note() {
        // A newer schema may know such a field, and then what the fix gave it counts.
        let is_replaced = |number, bytes: &[u8]| {
            let wire = bytes.first().map(|tag| u64::from(tag & 7));
            given.get(number).is_some_and(|(field, _): &(FieldDescriptor, _)| {
                wire == Some(wire_type(field)) || field.is_list() && wire == Some(DELIMITED)
            })
        };
        let kept = unknown.iter().filter(|(number, bytes)| !is_replaced(number, bytes));
        kept.for_each(|(_, bytes)| output.extend_from_slice(bytes));
    }
    Ok(output)
}

fn put_field(output: &mut Vec<u8>, field: &FieldDescriptor, json: &Json, depth: usize) -> Result<()> {
    let (number, wire) = (field.number(), wire_type(field));
    match field.kind() {
        Kind::Message(entry) if field.is_map() => {
            for (key, value) in json.members()? {
                put(
                    output,
                    number,
                    wire,
                    &of_entry(&entry, key, value, depth).map_err(|flaw| flaw.in_field(key))?,
                );
            }
        }
        kind if field.is_list() => {
            let item = |(index, item)| of_value(&kind, item, depth).map_err(|flaw| flaw.in_item(index));
            let items = json.items()?.iter().enumerate().map(item).collect::<Result<Vec<_>>>()?;
            if field.is_packed() && !items.is_empty() {
                put(output, number, DELIMITED, &items.concat());
            } else {
                items.iter().for_each(|item| put(output, number, wire, item));
            }
        }
        kind => {
            let bytes = of_value(&kind, json, depth)?;
            let is_default =
                if wire == DELIMITED { bytes.is_empty() } else { bytes.iter().all(|byte| *byte == 0) };
            if field.supports_presence() || !is_default {
                put(output, number, wire, &bytes);
            }
        }
    }
    Ok(())
}

fn of_entry(entry: &MessageDescriptor, key: &str, value: &Json, depth: usize) -> Result<Vec<u8>> {
    let fields = entry.get_field(1).zip(entry.get_field(2)).ok_or_else(|| Flaw::new("is no proper map"))?;
    let key = match fields.0.kind() {
        Kind::String => Json::Text(key.into()),
        _ => Json::parse(key).unwrap_or_else(|_| Json::Text(key.into())),
    };
    let mut output = Vec::new();
    for (field, json) in [(fields.0, &key), (fields.1, value)] {
        put(&mut output, field.number(), wire_type(&field), &of_value(&field.kind(), json, depth)?);
    }
    Ok(output)
}

fn put(output: &mut Vec<u8>, number: u32, wire: u64, bytes: &[u8]) {
    put_varint(output, u64::from(number) << 3 | wire);
    if wire == DELIMITED {
        put_varint(output, bytes.len() as u64);
    }
    output.extend(bytes);
    if wire == GROUP {
        put_varint(output, u64::from(number) << 3 | GROUP_END);
    }
}

/// Without its tag and its length.
fn of_value(kind: &Kind, json: &Json, depth: usize) -> Result<Vec<u8>> {
    let mut output = Vec::new();
    let signed = |number: i32| i64::from(number).cast_unsigned();
    match kind {
        Kind::Message(message) => return of_message(message, json, depth),
        Kind::Bytes => return json.to_bytes(),
        Kind::String => output.extend(json.text()?.as_bytes()),
        Kind::Enum(r#enum) => put_varint(&mut output, signed(number_in(r#enum, json)?)),
        Kind::Bool => output.push(json.to_bool()?.into()),
        Kind::Double => output.extend(json.to_float::<f64>()?.to_le_bytes()),
        Kind::Float => output.extend(json.to_float::<f32>()?.to_le_bytes()),
        Kind::Int32 => put_varint(&mut output, signed(json.to_whole()?)),
        Kind::Int64 => put_varint(&mut output, json.to_whole::<i64>()?.cast_unsigned()),
        Kind::Uint32 => put_varint(&mut output, json.to_whole::<u32>()?.into()),
        Kind::Uint64 => put_varint(&mut output, json.to_whole()?),
        Kind::Sint32 => put_zigzag(&mut output, json.to_whole::<i32>()?.into()),
        Kind::Sint64 => put_zigzag(&mut output, json.to_whole()?),
        Kind::Fixed32 => output.extend(json.to_whole::<u32>()?.to_le_bytes()),
        Kind::Fixed64 => output.extend(json.to_whole::<u64>()?.to_le_bytes()),
        Kind::Sfixed32 => output.extend(json.to_whole::<i32>()?.to_le_bytes()),
        Kind::Sfixed64 => output.extend(json.to_whole::<i64>()?.to_le_bytes()),
    }
    Ok(output)
}

/// A number is taken as it is, since a record may hold one that is newer than its schema.
fn number_in(r#enum: &EnumDescriptor, json: &Json) -> Result<i32> {
    if let Json::Number(_) = json.bare() {
        return json.to_whole();
    }
    let value = json.text().ok().and_then(|name| r#enum.get_value_by_name(name));
    value.map(|value| value.number()).ok_or_else(|| {
        let names: Vec<_> = r#enum.values().map(|value| value.name().to_owned()).collect();
        json.must_be(format_args!("one of {}", names.join(", ")))
    })
}
