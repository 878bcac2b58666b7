//! Avro's binary encoding, as version 1.12 of its specification gives it.

mod logical;
mod parse;
mod read;
mod write;

use logical::Logical;

use crate::schema::json::Json;

/// A type's place in its schema. Records may refer to themselves.
type Id = usize;

#[derive(Debug)]
pub(crate) struct Schema {
    types: Vec<Type>,
    root: Id,
}

#[derive(Debug)]
enum Type {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Bytes,
    String,
    Fixed { name: String, size: usize },
    Enum { name: String, symbols: Vec<String> },
    Record { name: String, fields: Vec<Field> },
    Array(Id),
    Map(Id),
    Union(Vec<Id>),
    Logical(Logical, Id),
}

#[derive(Debug)]
struct Field {
    name: String,
    aliases: Vec<String>,
    r#type: Id,
    default: Option<Json>,
}

impl Schema {
    pub(crate) fn is_only_bytes(&self) -> bool {
        matches!(self.types[self.root], Type::Bytes)
    }

    /// What tells a type from the others in a union.
    fn name(&self, id: Id) -> &str {
        match &self.types[id] {
            Type::Null => "null",
            Type::Boolean => "boolean",
            Type::Int => "int",
            Type::Long => "long",
            Type::Float => "float",
            Type::Double => "double",
            Type::Bytes => "bytes",
            Type::String => "string",
            Type::Fixed { name, .. } | Type::Enum { name, .. } | Type::Record { name, .. } => name,
            Type::Array(_) => "array",
            Type::Map(_) => "map",
            Type::Union(_) => "union",
            Type::Logical(_, plain) => self.name(*plain),
        }
    }

    /// Whether a union has several branches beside null.
    fn has_choice(&self, branches: &[Id]) -> bool {
        branches.iter().filter(|id| !matches!(self.types[**id], Type::Null)).nth(1).is_some()
    }
}
