//! Protobuf's wire format, read and written by descriptors.

mod compile;
mod known;
mod read;
mod shipped;
mod write;

use prost_reflect::{FieldDescriptor, FileDescriptor, Kind, MessageDescriptor};
pub(crate) use read::read;
pub(crate) use write::write;

use crate::schema::wire::{Cursor, put_zigzag};

const VARINT: u64 = 0;
const FIXED64: u64 = 1;
const DELIMITED: u64 = 2;
const GROUP: u64 = 3;
const GROUP_END: u64 = 4;
const FIXED32: u64 = 5;

#[derive(Debug)]
pub(crate) struct Schema {
    file: FileDescriptor,
    /// Message indexes count what a schema declares. A `map<…>` field declares no message, but a compiled schema
    /// does for each, and so does the text that a registry makes of one.
    declares_entries: bool,
}

impl Schema {
    /// The message that the indexes at the start of a framed record lead to.
    pub(crate) fn indexed(&self, input: &mut Cursor<'_>) -> Result<MessageDescriptor, String> {
        let mut number = || {
            let number = input.zigzag().ok().and_then(|number| usize::try_from(number).ok());
            number.ok_or("its message indexes are cut short, or negative")
        };
        let (count, mut message) = (number()?, None);
        // A count of zero stands for the first message.
        for _ in 0..count.max(1) {
            let index = if count == 0 { 0 } else { number()? };
            let child = self.children(message.as_ref()).into_iter().nth(index);
            message = Some(child.ok_or("its message indexes name no message of the schema")?);
        }
        message.ok_or_else(|| "it has no message indexes".into())
    }

    pub(crate) fn put_indexes(&self, message: &MessageDescriptor, output: &mut Vec<u8>) {
        let path = std::iter::successors(Some(message.clone()), MessageDescriptor::parent_message);
        let index = |one: MessageDescriptor| {
            self.children(one.parent_message().as_ref()).iter().position(|sibling| *sibling == one)
        };
        let mut numbers: Vec<_> = path.filter_map(index).collect();
        if numbers != [0] {
            numbers.push(numbers.len());
        }
        numbers.into_iter().rev().for_each(|number| put_zigzag(output, number as i64));
    }

    fn children(&self, parent: Option<&MessageDescriptor>) -> Vec<MessageDescriptor> {
        let is_declared = |message: &MessageDescriptor| self.declares_entries || !message.is_map_entry();
        match parent {
            Some(parent) => parent.child_messages().filter(is_declared).collect(),
            None => self.file.messages().collect(),
        }
    }

    /// The file's message of this name, with or without its package; with no name, the first.
    pub(crate) fn message(&self, name: Option<&str>) -> Result<MessageDescriptor, String> {
        let Some(name) = name else {
            return self.file.messages().next().ok_or_else(|| "it has no message".into());
        };
        let names = [name.to_owned(), format!("{}.{name}", self.file.package_name())];
        let found = names.iter().filter_map(|name| self.file.parent_pool().get_message_by_name(name));
        let own = found.into_iter().find(|message| message.parent_file() == self.file);
        own.ok_or_else(|| format!("it has no message {name}"))
    }

    pub(crate) fn message_names(&self) -> Vec<String> {
        self.file.messages().map(|message| message.name().into()).collect()
    }
}

/// How one value of the field is written.
fn wire_type(field: &FieldDescriptor) -> u64 {
    match field.kind() {
        Kind::Message(_) if field.is_group() => GROUP,
        Kind::Message(_) | Kind::String | Kind::Bytes => DELIMITED,
        Kind::Double | Kind::Fixed64 | Kind::Sfixed64 => FIXED64,
        Kind::Float | Kind::Fixed32 | Kind::Sfixed32 => FIXED32,
        _ => VARINT,
    }
}
