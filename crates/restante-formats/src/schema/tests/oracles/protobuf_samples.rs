//! Random Protobuf schemas, and random messages of them.

use fastrand::Rng;
use prost_reflect::{DynamicMessage, Kind, MessageDescriptor, Value};

use super::{bytes, double, text, whole};

const KEYS: &str = "int32 int64 uint32 uint64 sint32 sint64 fixed32 fixed64 sfixed32 sfixed64 bool string";
const OTHERS: &str = "float double bytes E E M0 M1 M1 M2 M2";
const KNOWN: &str = "Timestamp Timestamp Duration Duration Struct Value Value ListValue Any Empty FieldMask DoubleValue \
                     FloatValue Int64Value UInt64Value Int32Value UInt32Value BoolValue StringValue BytesValue";
const IMPORTS: [&str; 7] = ["any", "duration", "empty", "field_mask", "struct", "timestamp", "wrappers"];
/// Marks the line of a field that an older schema lacks.
const NEWER: &str = "// newer";

pub(super) fn schema(random: &mut Rng) -> String {
    let is_proto2 = random.bool();
    let mut text = format!("syntax = 'proto{}'; package t;\n", if is_proto2 { 2 } else { 3 });
    text.extend(IMPORTS.map(|name| format!("import 'google/protobuf/{name}.proto';\n")));
    for message in 0..3 {
        text += &format!("message M{message} {{\n");
        let mut number = 0;
        for _ in 0..random.usize(3..9) {
            number += random.choice([2, 2, 2, 14, 20_000, 50_000_000]).unwrap();
            text += &field(random, number, is_proto2);
        }
        text += "}\n";
    }
    text + "enum E { option allow_alias = true; Z = 0; A = 1; ALSO_A = 1; LOW = -2147483648; MINUS = -1; }"
}

/// Without some of its fields.
pub(super) fn older(schema: &str) -> String {
    schema.split_inclusive('\n').filter(|line| !line.contains(NEWER)).collect()
}

fn r#type(random: &mut Rng) -> String {
    let (prefix, names) = random.choice([("", KEYS), ("", OTHERS), ("google.protobuf.", KNOWN)]).unwrap();
    format!("{prefix}{}", random.choice(Vec::from_iter(names.split(' '))).unwrap())
}

/// It may take the next number too.
fn field(random: &mut Rng, number: u32, is_proto2: bool) -> String {
    let (r#type, other, key) =
        (r#type(random), r#type(random), random.choice(Vec::from_iter(KEYS.split(' '))));
    let field = format!("f_{number} = {number}");
    let line = match random.u8(..9) {
        0 => return format!("oneof o{number} {{ {type} {field}; {other} g{number} = {}; }}\n", number + 1),
        1 => format!("map<{}, {type}> {field};", key.unwrap()),
        2 => format!("repeated {type} {field};"),
        3 | 4 if r#type.contains(['M', '.']) || ["string", "bytes"].contains(&&r#type[..]) => {
            format!("repeated {type} {field} [deprecated = true];")
        }
        3 | 4 => format!("repeated {type} {field} [packed = {}];", random.bool()),
        5 if is_proto2 => {
            let label = random.choice(["optional", "repeated"]).unwrap();
            format!("{label} group G{number} = {number} {{ optional {type} a = 1; repeated {other} b = 2; }}")
        }
        6 if is_proto2 => format!("optional sint32 {field} [default = 7];"),
        kind if is_proto2 || kind == 8 => format!("optional {type} {field};"),
        _ => format!("{type} {field};"),
    };
    format!("{line} {}\n", if random.u8(..4) == 0 { NEWER } else { "" })
}

/// Its maps have at most `entries`.
pub(super) fn message(
    random: &mut Rng,
    descriptor: &MessageDescriptor,
    entries: usize,
    depth: u8,
) -> DynamicMessage {
    let mut message = DynamicMessage::new(descriptor.clone());
    let is_value = descriptor.full_name() == "google.protobuf.Value";
    if is_value {
        message.set_field_by_name("null_value", Value::EnumNumber(0));
    }
    if let "Timestamp" | "Duration" = descriptor.name() {
        let (seconds, nanos) = (whole(random), random.i32(0..1_000_000_000) / 10_i32.pow(random.u32(..10)));
        let sign = if descriptor.name() == "Duration" && seconds < 0 { -1 } else { 1 };
        message.set_field_by_name("seconds", Value::I64(seconds));
        message.set_field_by_name("nanos", Value::I32(sign * nanos));
        return message;
    }
    for field in descriptor.fields() {
        if depth > 3 || random.u8(..3) == 0 || is_value && random.bool() {
            continue;
        }
        let (count, size) = (random.usize(..4), random.usize(..=entries));
        let mut any = |kind: Kind| value(random, &kind, entries, depth + 1);
        let value = match field.kind() {
            Kind::Message(entry) if field.is_map() => {
                let (key, value) = (entry.map_entry_key_field().kind(), entry.map_entry_value_field().kind());
                Value::Map(
                    (0..size)
                        .map(|_| (any(key.clone()).into_map_key().unwrap(), any(value.clone())))
                        .collect(),
                )
            }
            kind if field.is_list() => Value::List((0..count).map(|_| any(kind.clone())).collect()),
            kind => any(kind),
        };
        // A `Value` holds only what JSON can.
        if !is_value || value.as_f64().is_none_or(f64::is_finite) && value.as_enum_number().is_none() {
            message.set_field(&field, value);
        }
    }
    message
}

fn value(random: &mut Rng, kind: &Kind, entries: usize, depth: u8) -> Value {
    let number = whole(random);
    match kind {
        Kind::Message(descriptor) => Value::Message(message(random, descriptor, entries, depth)),
        Kind::Enum(_) => Value::EnumNumber(random.choice([0, 1, -1, number as i32]).unwrap()),
        Kind::Bool => Value::Bool(random.bool()),
        Kind::String => Value::String(text(random)),
        Kind::Bytes => Value::Bytes(bytes(random, number as usize % 5).into()),
        Kind::Float => Value::F32(double(random) as f32),
        Kind::Double => Value::F64(double(random)),
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => Value::I32(number as i32),
        Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => Value::I64(number),
        Kind::Uint32 | Kind::Fixed32 => Value::U32(number as u32),
        Kind::Uint64 | Kind::Fixed64 => Value::U64(number.cast_unsigned()),
    }
}
