use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::schema::ResolvedSchema;
use apache_avro::types::Value;
use apache_avro::writer::datum::GenericDatumWriter;
use apache_avro::{BigDecimal, Schema};

use super::avro_samples::Samples;
use super::{calendar, sorted};
use crate::schema::json::Json;
use crate::schema::moment::DAY;
use crate::schema::tests::{damage, framed, schema};

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// As the manual gives it.
    Decoded,
    /// With the branch of each union too.
    Exact,
    /// As a schema writes a default.
    Default,
}

struct Oracle<'a> {
    schema: &'a Schema,
    resolved: ResolvedSchema<'a>,
    reader: GenericDatumReader<'a>,
    writer: GenericDatumWriter<'a>,
}

impl<'a> Oracle<'a> {
    fn new(schema: &'a Schema) -> Self {
        Self {
            schema,
            resolved: schema.try_into().unwrap(),
            reader: GenericDatumReader::builder(schema).build().unwrap(),
            writer: GenericDatumWriter::builder(schema).validate(false).build().unwrap(),
        }
    }

    fn sample(&self, samples: &mut Samples) -> Vec<u8> {
        self.writer.write_value_to_vec(samples.value(self.schema, self.resolved.get_names(), 0)).unwrap()
    }

    fn read(&self, mut bytes: &[u8], form: Form) -> Result<String, String> {
        let value = self.reader.read_value(&mut bytes).map_err(|error| error.to_string())?;
        let json = sorted(&self.json(&value, self.schema, form).to_string());
        if bytes.is_empty() { Ok(json) } else { Err("bytes are left".into()) }
    }

    fn json(&self, value: &Value, schema: &Schema, form: Form) -> Json {
        let moment = |number: i64, unit: i128, pick: fn(&str) -> String| {
            calendar(i128::from(number) * unit).map_or(Json::number(number), |text| Json::Text(pick(&text)))
        };
        let time = |number: i64, unit: i128| match i128::from(number) * unit {
            0..DAY => moment(number, unit, |text| text[11..].into()),
            _ => Json::number(number),
        };
        let (instant, local) = (|text: &str| format!("{text}Z"), |text: &str| text.to_owned());
        match (value, schema) {
            (_, Schema::Ref { name }) => self.json(value, self.resolved.get_names()[name], form),
            (Value::Null, _) => Json::Null,
            (Value::Boolean(value), _) => Json::Bool(*value),
            (Value::Int(number), _) => Json::number(number),
            (Value::Long(number), _) => Json::number(number),
            (Value::Float(number), _) => Json::float(*number),
            (Value::Double(number), _) => Json::float(*number),
            (Value::Bytes(bytes) | Value::Fixed(_, bytes), _) if form == Form::Default => {
                Json::Text(bytes.iter().copied().map(char::from).collect())
            }
            (Value::Bytes(bytes) | Value::Fixed(_, bytes), _) => Json::bytes(bytes),
            (Value::String(text) | Value::Enum(_, text), _) => Json::Text(text.clone()),
            (Value::Uuid(uuid), _) => Json::Text(uuid.to_string()),
            (Value::Decimal(unscaled), Schema::Decimal(decimal)) => {
                Json::Number(BigDecimal::new(unscaled.clone().into(), decimal.scale as i64).to_plain_string())
            }
            (Value::Duration(duration), _) => Json::object([
                ("months", Json::number(u32::from(duration.months()))),
                ("days", Json::number(u32::from(duration.days()))),
                ("milliseconds", Json::number(u32::from(duration.millis()))),
            ]),
            (Value::Date(days), _) => moment((*days).into(), DAY, |text| text.replace("T00:00:00", "")),
            (Value::TimeMillis(number), _) => time((*number).into(), 1_000_000),
            (Value::TimeMicros(number), _) => time(*number, 1000),
            (Value::TimestampMillis(number), _) => moment(*number, 1_000_000, instant),
            (Value::TimestampMicros(number), _) => moment(*number, 1000, instant),
            (Value::TimestampNanos(number), _) => moment(*number, 1, instant),
            (Value::LocalTimestampMillis(number), _) => moment(*number, 1_000_000, local),
            (Value::LocalTimestampMicros(number), _) => moment(*number, 1000, local),
            (Value::LocalTimestampNanos(number), _) => moment(*number, 1, local),
            (Value::Array(items), Schema::Array(array)) => {
                Json::Array(items.iter().map(|item| self.json(item, &array.items, form)).collect())
            }
            (Value::Map(entries), Schema::Map(map)) => Json::Object(
                entries
                    .iter()
                    .map(|(key, value)| (key.clone(), self.json(value, &map.types, form)))
                    .collect(),
            ),
            (Value::Record(members), Schema::Record(record)) => {
                let members = members.iter().zip(&record.fields);
                Json::Object(
                    members
                        .map(|((name, value), field)| (name.clone(), self.json(value, &field.schema, form)))
                        .collect(),
                )
            }
            (Value::Union(index, value), Schema::Union(union)) => {
                let json = self.json(value, &union.variants()[*index as usize], form);
                if form == Form::Exact { Json::Array(vec![Json::number(index), json]) } else { json }
            }
            _ => panic!("{value:?} is no {schema:?}"),
        }
    }
}

#[test]
fn each_reads_what_the_other_writes() {
    for seed in 0..150 {
        let has_choices = seed % 2 == 0;
        let mut samples = Samples::new(seed, has_choices);
        let text = samples.schema();
        let (ours, theirs) = (schema("AVRO", &text, &[]).unwrap(), Schema::parse_str(&text).unwrap());
        let oracle = Oracle::new(&theirs);
        for _ in 0..8 {
            let bytes = oracle.sample(&mut samples);
            let reading = ours.read(&framed(&bytes)).unwrap();
            assert_eq!(Ok(sorted(&reading.json)), oracle.read(&bytes, Form::Decoded), "{text}");
            let written = ours.write(&reading.json, has_choices.then_some(&reading)).unwrap();
            assert_eq!(oracle.read(&written[5..], Form::Exact), oracle.read(&bytes, Form::Exact), "{text}");
        }
    }
}

#[test]
fn a_field_that_is_left_out_is_read_as_its_default() {
    for seed in 0..150 {
        let mut samples = Samples::new(seed, true);
        samples.takes_first_branch = true;
        let text = samples.schema();
        // A default is a value of the type beneath.
        let plain = Schema::parse_str(&text.replace("logicalType", "note")).unwrap();
        let oracle = Oracle::new(&plain);
        let bytes = oracle.sample(&mut samples);
        let default = oracle.read(&bytes, Form::Default).unwrap();
        let field = format!(r#"{{"name": "f", "type": {text}, "default": {default}}}"#);
        let ours = schema("AVRO", &format!(r#"{{"type": "record", "name": "R", "fields": [{field}]}}"#), &[]);
        let written = ours.unwrap().write("{}", None).unwrap();
        assert_eq!(oracle.read(&written[5..], Form::Exact), oracle.read(&bytes, Form::Exact), "{field}");
    }
}

#[test]
fn damaged_bytes_mean_the_same_to_both_or_are_refused() {
    // It would otherwise take a damaged count at its word.
    apache_avro::util::max_allocation_bytes(1 << 20);
    let (mut agreed, mut refused) = (0, 0);
    for seed in 0..150 {
        let mut samples = Samples::new(seed, true);
        let text = samples.schema();
        let ours = schema("AVRO", &text, &[]).unwrap();
        // The oracle checks and respells a UUID in a string, which we show as it is written.
        let theirs = text.replace(r#""logicalType":"uuid","type":"string""#, r#""type":"string""#);
        let [theirs, writer] = [&theirs, &text].map(|text| Schema::parse_str(text).unwrap());
        let oracle = Oracle::new(&theirs);
        // The order of the oracle's maps differs from run to run.
        let sound = ours.read(&framed(&Oracle::new(&writer).sample(&mut samples))).unwrap();
        let sound = sound.rewrite(&sorted(&sound.json)).unwrap();
        for _ in 0..40 {
            let bytes = damage(&mut samples.random, &sound[5..]);
            let case = format!("{text} {}", bytes.escape_ascii());
            match (ours.read(&framed(&bytes)), oracle.read(&bytes, Form::Decoded)) {
                (Ok(reading), Ok(json)) => {
                    assert_eq!(sorted(&reading.json), json, "{case}");
                    let written = reading.rewrite(&reading.json).expect(&case);
                    assert_eq!(
                        oracle.read(&written[5..], Form::Exact),
                        oracle.read(&bytes, Form::Exact),
                        "{case}"
                    );
                    agreed += 1;
                }
                // A decimal of no bytes is a zero to us.
                (Ok(_), Err(theirs)) => {
                    assert!(theirs.contains("Decimal bytes cannot be zero length"), "{theirs}: {case}")
                }
                // The oracle drops the bits past 64.
                (Err(ours), Ok(_)) => assert!(
                    ours.contains("more than 64 bits") || ours.contains("larger than"),
                    "{ours}: {case}"
                ),
                (Err(_), Err(_)) => refused += 1,
            }
        }
    }
    assert!(agreed > 1000 && refused > 1000, "{agreed} {refused}");
}
