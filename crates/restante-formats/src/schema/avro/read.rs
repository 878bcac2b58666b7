use super::{Id, Schema, Type};
use crate::schema::flaw::{Flaw, Result};
use crate::schema::json::{Json, Note};
use crate::schema::wire::{Cursor, Room, deeper};

struct Reader<'a> {
    schema: &'a Schema,
    input: Cursor<'a>,
    room: Room,
}

impl Schema {
    /// Avro has no names or tags in its bytes, so bytes that are left over are the best sign of a wrong schema.
    pub(crate) fn read(&self, bytes: &[u8]) -> Result<Json> {
        let mut reader = Reader { schema: self, input: Cursor(bytes), room: Room::for_bytes(bytes.len()) };
        let json = reader.value(self.root, 0)?;
        match reader.input.0.len() {
            0 => Ok(json),
            left => Err(Flaw::new(format!("has {left} more bytes after the schema's last field"))),
        }
    }
}

impl<'a> Reader<'a> {
    fn value(&mut self, id: Id, depth: usize) -> Result<Json> {
        let schema = self.schema;
        self.room.take(0)?;
        Ok(match &schema.types[id] {
            Type::Null => Json::Null,
            Type::Boolean => match self.input.array()? {
                [byte @ (0 | 1)] => Json::Bool(byte == 1),
                _ => return Err(Flaw::new("is neither true nor false")),
            },
            Type::Int => {
                let number = i32::try_from(self.input.zigzag()?);
                Json::number(number.map_err(|_| Flaw::new("is out of the range of 32 bits"))?)
            }
            Type::Long => Json::number(self.input.zigzag()?),
            Type::Float => Json::float(f32::from_le_bytes(self.input.array()?)),
            Type::Double => Json::float(f64::from_le_bytes(self.input.array()?)),
            Type::Bytes => Json::bytes(self.delimited()?),
            Type::String => Json::utf8(self.delimited()?)?,
            Type::Fixed { size, .. } => Json::bytes(self.bytes(*size as u64)?),
            Type::Enum { symbols, .. } => {
                let symbol = self.one_of(symbols, "symbol")?;
                self.room.take(symbol.len())?;
                Json::Text(symbol.clone())
            }
            Type::Record { fields, .. } => {
                let (mut members, depth) = (Vec::with_capacity(fields.len()), deeper(depth)?);
                for field in fields {
                    self.room.take(field.name.len())?;
                    let value = self.value(field.r#type, depth).map_err(|flaw| flaw.in_field(&field.name))?;
                    members.push((field.name.clone(), value));
                }
                Json::Object(members)
            }
            Type::Array(item) => Json::Array(self.blocks(|reader| reader.value(*item, deeper(depth)?))?),
            Type::Map(value) => Json::map(self.blocks(|reader| {
                let key = Json::utf8(reader.delimited()?)?.text()?.to_owned();
                Ok((key, reader.value(*value, deeper(depth)?)?))
            })?),
            Type::Union(branches) => {
                let branch = *self.one_of(branches, "branch")?;
                let value = self.value(branch, depth)?;
                if schema.has_choice(branches) && !value.is_null() {
                    self.room.take(schema.name(branch).len())?;
                    value.noted(Note::Branch(schema.name(branch).into()))
                } else {
                    value
                }
            }
            Type::Logical(logical, plain) => {
                let start = self.input.0;
                let shown = logical.show(self.value(*plain, depth)?)?;
                self.room.take(if let Json::Number(digits) = &shown { digits.len() } else { 0 })?;
                if logical.refuses(&shown) {
                    let bytes = start[..start.len() - self.input.0.len()].to_vec().into();
                    shown.noted(Note::Exact(logical.identity(), vec![bytes]))
                } else {
                    shown
                }
            }
        })
    }

    fn bytes(&mut self, length: u64) -> Result<&'a [u8]> {
        let bytes = self.input.take(length)?;
        self.room.take(bytes.len()).map(|()| bytes)
    }

    fn delimited(&mut self) -> Result<&'a [u8]> {
        let length = u64::try_from(self.input.zigzag()?).map_err(|_| Flaw::new("has a negative length"))?;
        self.bytes(length)
    }

    fn one_of<'t, T>(&mut self, choices: &'t [T], noun: &str) -> Result<&'t T> {
        let choice = usize::try_from(self.input.zigzag()?).ok().and_then(|index| choices.get(index));
        choice.ok_or_else(|| Flaw::new(format!("has a {noun} that the schema does not")))
    }

    /// A count is never trusted with memory: each item is read before the next gets room.
    fn blocks<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        loop {
            let count = self.input.zigzag()?;
            match count {
                0 => return Ok(items),
                // The block's size in bytes follows, for readers that skip it.
                ..0 => drop(self.input.zigzag()?),
                _ => {}
            }
            for _ in 0..count.unsigned_abs() {
                items.push(item(self).map_err(|flaw| flaw.in_item(items.len()))?);
            }
        }
    }
}
