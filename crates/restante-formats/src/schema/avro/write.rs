use std::collections::HashMap;

use super::{Field, Id, Schema, Type};
use crate::schema::flaw::{Flaw, Result};
use crate::schema::json::{Json, Note};
use crate::schema::wire::{deeper, put_zigzag};

/// Unions within unions are tried in turn, which could otherwise take for ever.
const MAX_STEPS: usize = 4 << 20;

struct Writer<'a> {
    schema: &'a Schema,
    output: Vec<u8>,
    steps: usize,
    /// A schema writes its defaults without logical types, and bytes as Latin-1.
    in_default: bool,
}

impl Schema {
    pub(crate) fn write(&self, json: &Json) -> Result<Vec<u8>> {
        let mut writer = Writer { schema: self, output: Vec::new(), steps: 0, in_default: false };
        writer.value(self.root, json, 0)?;
        Ok(writer.output)
    }
}

impl Writer<'_> {
    fn value(&mut self, id: Id, json: &Json, depth: usize) -> Result<()> {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            return Err(Flaw::new("has too many values, or too many unions to try"));
        }
        match &self.schema.types[id] {
            Type::Null if json.is_null() => {}
            Type::Null => return Err(json.must_be("null")),
            Type::Boolean => self.output.push(json.to_bool()?.into()),
            Type::Int => put_zigzag(&mut self.output, json.to_whole::<i32>()?.into()),
            Type::Long => put_zigzag(&mut self.output, json.to_whole()?),
            Type::Float => self.output.extend(json.to_float::<f32>()?.to_le_bytes()),
            Type::Double => self.output.extend(json.to_float::<f64>()?.to_le_bytes()),
            Type::Bytes => self.delimited(&self.bytes_of(json)?),
            Type::String => self.delimited(json.text()?.as_bytes()),
            Type::Fixed { size, .. } => match self.bytes_of(json)? {
                bytes if bytes.len() == *size => self.output.extend(bytes),
                _ => return Err(Flaw::new(format!("must be {size} bytes long"))),
            },
            Type::Enum { symbols, .. } => {
                let index = symbols.iter().position(|symbol| json.text().is_ok_and(|text| text == symbol));
                self.count(index.ok_or_else(|| json.must_be(format_args!("one of {}", symbols.join(", "))))?);
            }
            Type::Record { name, fields } => self.record(name, fields, json, deeper(depth)?)?,
            Type::Array(id) => self.block(json.items()?, |writer, index, item| {
                writer.value(*id, item, deeper(depth)?).map_err(|flaw| flaw.in_item(index))
            })?,
            Type::Map(id) => self.block(json.members()?, |writer, _, (key, value)| {
                writer.delimited(key.as_bytes());
                writer.value(*id, value, deeper(depth)?).map_err(|flaw| flaw.in_field(key))
            })?,
            Type::Union(branches) => self.union(branches, json, depth)?,
            Type::Logical(_, plain) if self.in_default => self.value(*plain, json, depth)?,
            Type::Logical(logical, plain) => match json.exact() {
                Some((identity, pieces)) if identity == logical.identity() => {
                    self.output.extend(pieces.concat())
                }
                _ => self.value(*plain, &logical.plain(json)?, depth)?,
            },
        }
        Ok(())
    }

    fn count(&mut self, count: usize) {
        put_zigzag(&mut self.output, count as i64);
    }

    fn delimited(&mut self, bytes: &[u8]) {
        self.count(bytes.len());
        self.output.extend(bytes);
    }

    fn bytes_of(&self, json: &Json) -> Result<Vec<u8>> {
        if !self.in_default {
            return json.to_bytes();
        }
        json.text()?.chars().map(|c| u8::try_from(c).map_err(|_| json.must_be("Latin-1"))).collect()
    }

    fn block<T>(&mut self, items: &[T], put: impl Fn(&mut Self, usize, &T) -> Result<()>) -> Result<()> {
        if !items.is_empty() {
            self.count(items.len());
        }
        items.iter().enumerate().try_for_each(|(index, item)| put(self, index, item))?;
        self.count(0);
        Ok(())
    }

    fn record(&mut self, name: &str, fields: &[Field], json: &Json, depth: usize) -> Result<()> {
        let members = json.members()?;
        let mut left: HashMap<_, _> = members.iter().map(|(name, value)| (name, value)).collect();
        let given: Vec<_> = fields
            .iter()
            .map(|field| [&field.name].into_iter().chain(&field.aliases).find_map(|name| left.remove(name)))
            .collect();
        if let Some((stray, _)) = members.iter().find(|(name, _)| left.contains_key(name)) {
            return Err(Flaw::new(format!("is not a field of {name}")).in_field(stray));
        }
        for (field, given) in fields.iter().zip(given) {
            let written = match (given, &field.default) {
                (Some(value), _) => self.value(field.r#type, value, depth),
                (None, Some(default)) => {
                    let was = std::mem::replace(&mut self.in_default, true);
                    let written = self.value(field.r#type, default, depth);
                    self.in_default = was;
                    written.map_err(|_| Flaw::new("is missing, and its default does not fit its type"))
                }
                (None, None) => Err(Flaw::new("is missing, and has no default")),
            };
            written.map_err(|flaw| flaw.in_field(&field.name))?;
        }
        Ok(())
    }

    /// The branch that the value had, else the first that fits, else the one that `{"name": value}` names.
    fn union(&mut self, branches: &[Id], json: &Json, depth: usize) -> Result<()> {
        let schema = self.schema;
        let named = |name: &str| branches.iter().position(|id| schema.name(*id) == name);
        let had = if let Some(Note::Branch(name)) = json.note() { named(name) } else { None };
        let others = (0..branches.len()).filter(|index| {
            Some(*index) != had && (schema.name(branches[*index]) == "null") == json.is_null()
        });
        let wrapped = match json.bare() {
            Json::Object(members) if members.len() == 1 => named(&members[0].0).zip(Some(&members[0].1)),
            _ => None,
        };
        let (start, mut flaws) = (self.output.len(), Vec::new());
        for (index, value) in had.into_iter().chain(others).map(|index| (index, json)).chain(wrapped) {
            self.count(index);
            match self.value(branches[index], value, depth) {
                Ok(()) => return Ok(()),
                Err(flaw) if self.steps > MAX_STEPS => return Err(flaw),
                Err(flaw) => flaws.push(flaw),
            }
            self.output.truncate(start);
        }
        let is_telling = |flaw: &Flaw| !flaw.path.is_empty() || !schema.has_choice(branches);
        Err(flaws.into_iter().find(is_telling).unwrap_or_else(|| {
            json.must_be(Vec::from_iter(branches.iter().map(|id| schema.name(*id))).join(" or "))
        }))
    }
}
