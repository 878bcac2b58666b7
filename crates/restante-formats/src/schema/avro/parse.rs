//! Reading a schema. As a registry does, it lets through defaults that do not fit and names that are not proper.

use std::collections::{BTreeSet, HashMap};
use std::io::Read;

use json_comments::CommentSettings;
use serde_json::Value;

use super::logical::{MICRO, MILLI};
use super::{Field, Id, Logical, Schema, Type};
use crate::schema::json::Json;
use crate::schema::moment::{DAY, Moment};

#[derive(Default)]
struct Parser {
    types: Vec<Type>,
    named: HashMap<String, Id>,
    /// Names that are used and not defined yet. They may be in a later file.
    awaited: BTreeSet<String>,
}

impl Schema {
    /// `others` define the names that it uses, each with what an error calls it. `root` chooses a named type.
    pub(crate) fn parse(text: &str, others: &[(&str, &str)], root: Option<&str>) -> Result<Self, String> {
        let mut parser = Parser::default();
        for (name, text) in others {
            parser.document(text).map_err(|reason| format!("in {name}: {reason}"))?;
        }
        let whole = parser.document(text)?;
        if let Some(name) = parser.awaited.first() {
            return Err(format!("the type {name} is not defined"));
        }
        let named = |name: &str| parser.named.get(name).copied().ok_or(format!("it has no type {name}"));
        Ok(Self { root: root.map_or(Ok(whole), named)?, types: parser.types })
    }
}

impl Parser {
    fn document(&mut self, text: &str) -> Result<Id, String> {
        let json = serde_json::from_slice(&without_comments(text)?)
            .map_err(|error| format!("it is not JSON: {error}"))?;
        self.any(&json, "")
    }

    fn add(&mut self, r#type: Type) -> Id {
        self.types.push(r#type);
        self.types.len() - 1
    }

    fn any(&mut self, json: &Value, namespace: &str) -> Result<Id, String> {
        let r#type = match json {
            Value::String(name) => match primitive(name) {
                Some(primitive) => primitive,
                None => return Ok(self.reference(name, namespace)),
            },
            Value::Array(branches) => {
                let branches: Vec<_> =
                    branches.iter().map(|branch| self.any(branch, namespace)).collect::<Result<_, _>>()?;
                if branches.iter().any(|id| matches!(self.types[*id], Type::Union(_))) {
                    return Err("a union is directly inside a union".into());
                }
                Type::Union(branches)
            }
            Value::Object(_) => match json["type"].as_str() {
                Some(kind @ ("record" | "error" | "enum" | "fixed")) => {
                    return self.define(kind, json, namespace);
                }
                Some("array") => Type::Array(self.any(needed(json, "items")?, namespace)?),
                Some("map") => Type::Map(self.any(needed(json, "values")?, namespace)?),
                name => match name.and_then(primitive) {
                    Some(plain) => self.with_logic(json, plain),
                    None => return self.any(needed(json, "type")?, namespace),
                },
            },
            _ => return Err("a type must be a name, an object or an array".into()),
        };
        Ok(self.add(r#type))
    }

    fn with_logic(&mut self, json: &Value, plain: Type) -> Type {
        match logical(json, &plain) {
            Some(logical) => Type::Logical(logical, self.add(plain)),
            None => plain,
        }
    }

    fn reference(&mut self, name: &str, namespace: &str) -> Id {
        let full = full_name(name, namespace);
        self.named.get(&full).or_else(|| self.named.get(name)).copied().unwrap_or_else(|| {
            self.awaited.insert(full.clone());
            self.place_of(&full)
        })
    }

    fn place_of(&mut self, name: &str) -> Id {
        self.named.get(name).copied().unwrap_or_else(|| {
            let id = self.add(Type::Null);
            self.named.insert(name.into(), id);
            id
        })
    }

    fn define(&mut self, kind: &str, json: &Value, namespace: &str) -> Result<Id, String> {
        let name = full_name(text(needed(json, "name")?)?, json["namespace"].as_str().unwrap_or(namespace));
        let id = self.place_of(&name);
        self.awaited.remove(&name);
        self.types[id] = match kind {
            "enum" => Type::Enum { symbols: texts(needed(json, "symbols")?)?, name },
            "fixed" => {
                let size = json["size"].as_u64().and_then(|size| u32::try_from(size).ok());
                let size = size.ok_or_else(|| format!("{name} needs a whole number as its `size`"))?;
                self.with_logic(json, Type::Fixed { name, size: size as usize })
            }
            _ => {
                let namespace = name.rsplit_once('.').map_or("", |(namespace, _)| namespace);
                let fields =
                    json["fields"].as_array().ok_or_else(|| format!("{name} needs an array of `fields`"))?;
                let fields =
                    fields.iter().map(|field| self.field(field, namespace)).collect::<Result<_, _>>()?;
                Type::Record { name, fields }
            }
        };
        Ok(id)
    }

    fn field(&mut self, json: &Value, namespace: &str) -> Result<Field, String> {
        let name = text(needed(json, "name")?)?;
        let r#type = needed(json, "type").and_then(|r#type| self.any(r#type, namespace));
        Ok(Field {
            name: name.into(),
            aliases: texts(&json["aliases"]).unwrap_or_default(),
            r#type: r#type.map_err(|reason| format!("field {name}: {reason}"))?,
            default: json.get("default").and_then(|default| Json::parse(&default.to_string()).ok()),
        })
    }
}

/// Java's parser takes comments. Line ends are put back, so that an error names the right line.
fn without_comments(text: &str) -> Result<Vec<u8>, String> {
    let mut bare = vec![0; text.len()];
    let stripped = CommentSettings::c_style().strip_comments(text.as_bytes()).read_exact(&mut bare);
    stripped.map_err(|_| "it is not JSON: a `/` begins no comment")?;
    text.match_indices('\n').for_each(|(at, _)| bare[at] = b'\n');
    Ok(bare)
}

fn primitive(name: &str) -> Option<Type> {
    Some(match name {
        "null" => Type::Null,
        "boolean" => Type::Boolean,
        "int" => Type::Int,
        "long" => Type::Long,
        "float" => Type::Float,
        "double" => Type::Double,
        "bytes" => Type::Bytes,
        "string" => Type::String,
        _ => return None,
    })
}

fn full_name(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() { name.into() } else { format!("{namespace}.{name}") }
}

fn needed<'a>(json: &'a Value, key: &str) -> Result<&'a Value, String> {
    json.get(key).ok_or_else(|| format!("`{key}` is missing"))
}

fn text(json: &Value) -> Result<&str, String> {
    json.as_str().ok_or_else(|| "a name must be a string".into())
}

fn texts(json: &Value) -> Result<Vec<String>, String> {
    let names = json.as_array().ok_or("`symbols` must be an array")?;
    names.iter().map(|name| text(name).map(String::from)).collect()
}

/// One that is unknown or not valid is passed over, as the specification asks.
fn logical(json: &Value, plain: &Type) -> Option<Logical> {
    Some(match (json["logicalType"].as_str()?, plain) {
        ("decimal", Type::Bytes) => Logical::decimal(json, None)?,
        ("decimal", Type::Fixed { size, .. }) => Logical::decimal(json, Some(*size))?,
        ("uuid", Type::String) => Logical::UuidText,
        ("uuid", Type::Fixed { size: 16, .. }) => Logical::UuidBytes,
        ("duration", Type::Fixed { size: 12, .. }) => Logical::Duration,
        ("date", Type::Int) => Logical::Moment(Moment::Date, DAY),
        ("time-millis", Type::Int) => Logical::Moment(Moment::Time, MILLI),
        ("time-micros", Type::Long) => Logical::Moment(Moment::Time, MICRO),
        (name, Type::Long) => {
            let local = name.strip_prefix("local-");
            let unit = match local.unwrap_or(name) {
                "timestamp-millis" => MILLI,
                "timestamp-micros" => MICRO,
                "timestamp-nanos" => 1,
                _ => return None,
            };
            Logical::Moment(if local.is_some() { Moment::Local } else { Moment::Instant }, unit)
        }
        _ => return None,
    })
}
