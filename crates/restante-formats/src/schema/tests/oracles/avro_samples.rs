//! Random Avro schemas, and random values of them.

use std::collections::HashSet;

use apache_avro::schema::NamesRef;
use apache_avro::types::Value;
use apache_avro::{Decimal, Schema, Uuid};
use fastrand::Rng;
use num_bigint::BigInt;
use serde_json::json;

use super::{bytes, double, text, whole};

const PRIMITIVES: [&str; 8] = ["null", "boolean", "int", "long", "float", "double", "bytes", "string"];
const LOGICAL: [(&str, &str); 11] = [
    ("int", "date"),
    ("int", "time-millis"),
    ("long", "time-micros"),
    ("long", "timestamp-millis"),
    ("long", "timestamp-micros"),
    ("long", "timestamp-nanos"),
    ("long", "local-timestamp-millis"),
    ("long", "local-timestamp-micros"),
    ("long", "local-timestamp-nanos"),
    ("string", "uuid"),
    ("string", "unheard-of"),
];

pub(super) struct Samples {
    pub(super) random: Rng,
    /// Whether a union may have several branches beside null, between which JSON alone cannot choose.
    has_choices: bool,
    /// As in a default.
    pub(super) takes_first_branch: bool,
    /// Full names. A type may refer to any that has begun, and so to itself.
    named: Vec<String>,
}

impl Samples {
    pub(super) fn new(seed: u64, has_choices: bool) -> Self {
        Self { random: Rng::with_seed(seed), has_choices, takes_first_branch: false, named: Vec::new() }
    }

    pub(super) fn schema(&mut self) -> String {
        self.record("top", 3).to_string()
    }

    fn define(&mut self, kind: &str, around: &str) -> (serde_json::Value, String) {
        let (name, space) =
            (format!("T{}", self.named.len()), self.random.choice([around, "a", "a.b"]).unwrap());
        self.named.push(format!("{space}.{name}"));
        let json = match self.random.bool() {
            true if space == around && self.named.len() > 1 => json!({"type": kind, "name": name}),
            true => json!({"type": kind, "name": name, "namespace": space}),
            false => json!({"type": kind, "name": format!("{space}.{name}"), "namespace": "unused"}),
        };
        (json, space.into())
    }

    fn record(&mut self, around: &str, depth: u8) -> serde_json::Value {
        let (mut json, space) = self.define("record", around);
        let count = self.random.usize(1..6);
        let field = |index| json!({"name": format!("f{index}"), "type": self.any(&space, depth)});
        json["fields"] = (0..count).map(field).collect();
        json
    }

    fn any(&mut self, space: &str, depth: u8) -> serde_json::Value {
        if self.random.u8(..4) > 0 {
            return self.single(space, depth);
        }
        // Null is there so that a value of a recursive type can end.
        let (mut branches, mut kinds) = (vec![json!("null")], HashSet::from(["null".to_owned()]));
        let earlier = self.named.len();
        for _ in 0..if self.has_choices { self.random.usize(1..7) } else { 1 } {
            let known = self.named.len();
            let (branch, kind) = if self.random.u8(..5) == 0 {
                let name = &self.named[self.random.usize(..earlier)];
                let short = name.strip_prefix(&format!("{space}.")).filter(|short| !short.contains('.'));
                (json!(short.unwrap_or(name)), name.clone())
            } else {
                let branch = self.single(space, depth);
                let kind = branch.get("name").or(branch.get("type")).unwrap_or(&branch);
                (branch.clone(), kind.as_str().unwrap().into())
            };
            if kinds.insert(kind) {
                branches.push(branch);
            } else {
                self.named.truncate(known);
            }
        }
        // A default is of the first branch, which must not be the type itself.
        if branches.len() > 1 && (!self.takes_first_branch || branches[1].get("logicalType").is_some()) {
            let place = self.random.usize(..branches.len());
            branches[..=place].rotate_left(1);
        }
        branches.into()
    }

    /// Anything but a union or a reference.
    fn single(&mut self, space: &str, depth: u8) -> serde_json::Value {
        let precision = self.random.u32(1..=38);
        let decimal =
            json!({"logicalType": "decimal", "precision": precision, "scale": self.random.u32(..=precision)});
        let (mut json, more) = match self.random.u8(..if depth == 0 { 12 } else { 17 }) {
            0..4 => return self.random.choice(PRIMITIVES).unwrap().into(),
            4..7 => {
                let (plain, logical) = self.random.choice(LOGICAL).unwrap();
                return json!({"type": plain, "logicalType": logical});
            }
            7 => (json!({"type": "bytes"}), decimal),
            8 => (self.fixed(space, precision / 2 + 1), decimal),
            9 => {
                let (size, logical) = self.random.choice([(16, "uuid"), (12, "duration")]).unwrap();
                (self.fixed(space, size), json!({"logicalType": logical}))
            }
            10 => return self.fixed(space, precision % 4),
            11 => (self.define("enum", space).0, json!({"symbols": ["A", "b", "NaN"]})),
            12 | 13 => return json!({"type": "array", "items": self.any(space, depth - 1)}),
            14 | 15 => return json!({"type": "map", "values": self.any(space, depth - 1)}),
            _ => return self.record(space, depth - 1),
        };
        json.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        json
    }

    fn fixed(&mut self, space: &str, size: u32) -> serde_json::Value {
        let (mut json, _) = self.define("fixed", space);
        json["size"] = size.into();
        json
    }

    pub(super) fn value(&mut self, schema: &Schema, names: &NamesRef<'_>, depth: u8) -> Value {
        let random = &mut self.random;
        let (number, count) = (whole(random), if depth > 4 { 0 } else { random.usize(..4) });
        match schema {
            Schema::Null => Value::Null,
            Schema::Boolean => Value::Boolean(random.bool()),
            Schema::Int | Schema::Date | Schema::TimeMillis => Value::Int(number as i32),
            Schema::Float => Value::Float(double(random) as f32),
            Schema::Double => Value::Double(double(random)),
            Schema::Bytes => Value::Bytes(bytes(random, count)),
            Schema::String => Value::String(text(random)),
            Schema::Fixed(fixed) => Value::Fixed(fixed.size, bytes(random, fixed.size)),
            Schema::Uuid(_) => Value::Uuid(Uuid::from_u128(random.u128(..) >> random.u32(..12))),
            Schema::Duration(_) => Value::Duration([(); 12].map(|()| random.u8(..)).into()),
            Schema::Decimal(decimal) => {
                let unscaled =
                    (random.i128(..) >> random.u32(..128)) % 10_i128.pow(decimal.precision.get() as u32);
                Value::Decimal(Decimal::new(BigInt::from(unscaled).to_signed_bytes_be()).unwrap())
            }
            Schema::Enum(r#enum) => {
                let index = random.usize(..r#enum.symbols.len());
                Value::Enum(index as u32, r#enum.symbols[index].clone())
            }
            Schema::Array(array) => {
                Value::Array((0..count).map(|_| self.value(&array.items, names, depth + 1)).collect())
            }
            Schema::Map(map) => {
                let entry = |_| (text(&mut self.random), self.value(&map.types, names, depth + 1));
                Value::Map((0..count).map(entry).collect())
            }
            Schema::Record(record) => {
                let fields = record.fields.iter();
                Value::Record(
                    fields.map(|one| (one.name.clone(), self.value(&one.schema, names, depth + 1))).collect(),
                )
            }
            Schema::Union(union) => {
                let branches = union.variants();
                let index = match depth {
                    _ if self.takes_first_branch => 0,
                    5.. => branches.iter().position(|branch| matches!(branch, Schema::Null)).unwrap(),
                    _ => random.usize(..branches.len()),
                };
                Value::Union(index as u32, self.value(&branches[index], names, depth).into())
            }
            Schema::Ref { name } => self.value(names[name], names, depth),
            _ => Value::Long(number),
        }
    }
}
