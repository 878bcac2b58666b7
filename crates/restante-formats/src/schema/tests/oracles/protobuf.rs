use apache_avro::BigDecimal;
use fastrand::Rng;
use prost_reflect::prost::Message;
use prost_reflect::prost_types::FileDescriptorSet;
use prost_reflect::{DescriptorPool, DynamicMessage, Kind, MessageDescriptor, ReflectMessage, Value};

use super::{calendar, protobuf_samples as samples, sorted};
use crate::schema::json::Json;
use crate::schema::moment::SECOND;
use crate::schema::tests::{damage, framed, schema};
use crate::schema::{Reading, Schema};

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// As the manual gives it.
    Decoded,
    /// With unknown fields, and well-known types as their fields.
    Exact,
}

/// The first message of a schema, for both.
struct Both {
    ours: Schema,
    theirs: MessageDescriptor,
    /// With lists of entries for maps, whose wire type the oracle does not check.
    mapless: MessageDescriptor,
}

impl Both {
    fn new(text: &str) -> Self {
        let mut pool = DescriptorPool::global();
        pool.add_file_descriptor_proto(protox_parse::parse("t.proto", text).unwrap()).unwrap();
        let theirs = pool.get_message_by_name("t.M0").unwrap();
        let files = theirs
            .parent_file()
            .dependencies()
            .chain([theirs.parent_file()])
            .map(|file| {
                let mut file = file.file_descriptor_proto().clone();
                let nested = file.message_type.iter_mut().flat_map(|message| &mut message.nested_type);
                nested.for_each(|entry| entry.options = None);
                file
            })
            .collect();
        let mapless = DescriptorPool::from_file_descriptor_set(FileDescriptorSet { file: files }).unwrap();
        let mapless = mapless.get_message_by_name("t.M0").unwrap();
        Self { ours: schema("PROTOBUF", text, &[]).unwrap(), theirs, mapless }
    }

    fn our_reading(&self, bytes: &[u8]) -> Result<Reading, String> {
        self.ours.read(&framed(&[b"\0", bytes].concat()))
    }

    fn their_reading(&self, bytes: &[u8], form: Form) -> Result<String, String> {
        DynamicMessage::decode(self.mapless.clone(), bytes).map_err(|error| error.to_string())?;
        let message = DynamicMessage::decode(self.theirs.clone(), bytes).unwrap();
        Ok(sorted(&of_message(&message, form).to_string()))
    }
}

fn of_message(message: &DynamicMessage, form: Form) -> Json {
    let descriptor = message.descriptor();
    let shown = descriptor.fields().filter(|field| message.has_field(field) || !field.supports_presence());
    let mut members =
        Vec::from_iter(shown.map(|field| {
            (field.name().to_owned(), of_value(&message.get_field(&field), &field.kind(), form))
        }));
    if form == Form::Exact {
        let mut unknown = Vec::new();
        message.unknown_fields().for_each(|field| field.encode(&mut unknown));
        members.push(("unknown".into(), Json::bytes(&unknown)));
        return Json::Object(members);
    }
    let time = || {
        let seconds = message.get_field_by_name("seconds")?.as_i64()?;
        let nanos = message.get_field_by_name("nanos")?.as_i32()?;
        (i128::from(nanos).abs() < SECOND).then_some(i128::from(seconds) * SECOND + i128::from(nanos))
    };
    let text = match descriptor.full_name().strip_prefix("google.protobuf.") {
        Some("Timestamp") => time().and_then(calendar).map(|text| text + "Z"),
        Some("Duration") => {
            time().map(|nanos| BigDecimal::new(nanos.into(), 9).normalized().to_plain_string() + "s")
        }
        Some(name) if name == "Struct" || name.ends_with("Value") => {
            return members.pop().filter(|(name, _)| name != "null_value").map_or(Json::Null, |only| only.1);
        }
        _ => None,
    };
    text.map_or(Json::Object(members), Json::Text)
}

fn of_value(value: &Value, kind: &Kind, form: Form) -> Json {
    match value {
        Value::Bool(value) => Json::Bool(*value),
        Value::I32(number) => Json::number(number),
        Value::I64(number) => Json::number(number),
        Value::U32(number) => Json::number(number),
        Value::U64(number) => Json::number(number),
        Value::F32(number) => Json::float(*number),
        Value::F64(number) => Json::float(*number),
        Value::String(text) => Json::Text(text.clone()),
        Value::Bytes(bytes) => Json::bytes(bytes),
        Value::EnumNumber(number) => {
            // Of aliases, the first is the name.
            let named = kind
                .as_enum()
                .unwrap()
                .enum_descriptor_proto()
                .value
                .iter()
                .find(|value| value.number() == *number);
            named.map_or(Json::number(number), |value| Json::Text(value.name().into()))
        }
        Value::Message(message) => of_message(message, form),
        Value::List(items) => Json::Array(items.iter().map(|item| of_value(item, kind, form)).collect()),
        Value::Map(entries) => {
            let kind = kind.as_message().unwrap().map_entry_value_field().kind();
            let entries = entries.iter().map(|(key, value)| {
                let key = of_value(&key.clone().into(), &kind, form);
                (key.text().map_or(key.to_string(), String::from), of_value(value, &kind, form))
            });
            Json::Object(entries.collect())
        }
    }
}

#[test]
fn each_reads_what_the_other_writes() {
    for seed in 0..50 {
        let mut random = Rng::with_seed(seed);
        let text = samples::schema(&mut random);
        let (newer, older) = (Both::new(&text), Both::new(&samples::older(&text)));
        for _ in 0..6 {
            let bytes = samples::message(&mut random, &newer.theirs, 3, 0).encode_to_vec();
            let exact = newer.their_reading(&bytes, Form::Exact);
            // The older schema must keep the fields that it lacks, and the newer needs nothing but the JSON.
            for (both, lacks_fields) in [(&newer, false), (&older, true)] {
                let reading = both.our_reading(&bytes).unwrap();
                assert_eq!(Ok(sorted(&reading.json)), both.their_reading(&bytes, Form::Decoded), "{text}");
                let written = both.ours.write(&reading.json, lacks_fields.then_some(&reading)).unwrap();
                assert_eq!(newer.their_reading(&written[6..], Form::Exact), exact, "{text}");
            }
        }
    }
}

#[test]
fn damaged_bytes_mean_the_same_to_both_or_are_refused() {
    let (mut agreed, mut refused) = (0, 0);
    for seed in 0..50 {
        let mut random = Rng::with_seed(seed);
        let text = samples::schema(&mut random);
        let both = Both::new(&text);
        // Two messages in a row are merged. The order of a longer map would differ from run to run.
        let sound =
            [(); 2].map(|()| samples::message(&mut random, &both.theirs, 1, 1).encode_to_vec()).concat();
        for _ in 0..40 {
            let bytes = damage(&mut random, &sound);
            let case = format!("{text} {}", bytes.escape_ascii());
            match (both.our_reading(&bytes), both.their_reading(&bytes, Form::Decoded)) {
                (Ok(reading), Ok(json)) => {
                    assert_eq!(sorted(&reading.json), json, "{case}");
                    let written = reading.rewrite(&reading.json).expect(&case);
                    let [before, after] =
                        [&bytes[..], &written[6..]].map(|bytes| both.their_reading(bytes, Form::Exact));
                    assert_eq!(after, before, "{case}");
                    agreed += 1;
                }
                // Google's readers keep a field of another wire type as unknown, and so do we.
                (Ok(_), Err(theirs)) => assert!(theirs.contains("invalid wire type: "), "{theirs}: {case}"),
                (Err(ours), Ok(_)) => panic!("{ours}: {case}"),
                (Err(_), Err(_)) => refused += 1,
            }
        }
    }
    assert!(agreed > 200 && refused > 200, "{agreed} {refused}");
}
