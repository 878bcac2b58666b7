//! From the text of a schema and its imports to descriptors.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use prost_reflect::DescriptorPool;
use prost_reflect::prost::Message;
use prost_reflect::prost_types::{
    DescriptorProto, EnumDescriptorProto, FileDescriptorProto, UninterpretedOption,
};

use super::{Schema, shipped};

const MAX_IMPORT_DEPTH: usize = 50;

/// Gives the text of an import, if it is at hand.
type Imports<'a> = &'a dyn Fn(&str) -> Result<Option<String>, String>;

struct Compiler<'a> {
    pool: DescriptorPool,
    imports: Imports<'a>,
    /// Most imports that are missing only define options, and so are not needed.
    missing: BTreeSet<String>,
}

impl Schema {
    pub(crate) fn compile(name: &str, text: &str, imports: Imports<'_>) -> Result<Self, String> {
        let mut compiler = Compiler { pool: DescriptorPool::global(), imports, missing: BTreeSet::new() };
        compiler.add(name, text, 0).map_err(|reason| match Vec::from_iter(compiler.missing.clone()) {
            missing if missing.is_empty() => reason,
            missing => format!("{reason}; these imports were not found: {}", missing.join(", ")),
        })?;
        Ok(Self {
            file: compiler.pool.get_file_by_name(name).ok_or("it defines nothing")?,
            declares_entries: text.contains("map_entry") || compiled(text).is_some(),
        })
    }
}

impl Compiler<'_> {
    fn add(&mut self, name: &str, text: &str, depth: usize) -> Result<(), String> {
        if depth > MAX_IMPORT_DEPTH {
            return Err(format!("{name} imports itself, or imports nest deeper than {MAX_IMPORT_DEPTH}"));
        }
        // These errors name the file and the line only in their debug form.
        let parsed = compiled(text).map_or_else(|| protox_parse::parse(name, text), Ok);
        let mut file = parsed.map_err(|error| format!("{error:?}"))?;
        // The pool panics on any other, which a compiled schema can have.
        if !matches!(file.syntax.as_deref(), None | Some("proto2" | "proto3")) {
            return Err(format!("{name} is neither proto2 nor proto3"));
        }
        file.name = Some(name.into());
        keep_layout(&mut file);
        for import in &file.dependency {
            if self.pool.get_file_by_name(import).is_none() {
                let text = (self.imports)(import)?.or_else(|| shipped::file(import));
                self.missing.extend(text.is_none().then(|| import.clone()));
                self.add(import, &text.unwrap_or_default(), depth + 1)?;
            }
        }
        self.pool.add_file_descriptor_proto(file).map_err(|error| format!("{error:?}"))
    }
}

/// Confluent's clients register a schema compiled and in base64, and some registries give it back that way.
fn compiled(text: &str) -> Option<FileDescriptorProto> {
    FileDescriptorProto::decode(&STANDARD.decode(text).ok()?[..]).ok()
}

/// Drops all that has no bearing on how a record is written: services, extensions, defaults and custom options.
fn keep_layout(file: &mut FileDescriptorProto) {
    (file.options, file.service, file.extension) = Default::default();
    file.message_type.iter_mut().for_each(of_message);
    file.enum_type.iter_mut().for_each(of_enum);
}

fn of_message(message: &mut DescriptorProto) {
    message.extension.clear();
    message.field.iter_mut().for_each(|field| field.default_value = None);
    message.options.iter_mut().for_each(|options| options.uninterpreted_option.retain(bears_on_layout));
    for options in message.field.iter_mut().flat_map(|field| &mut field.options) {
        options.uninterpreted_option.retain(bears_on_layout);
    }
    message.oneof_decl.iter_mut().for_each(|oneof| oneof.options = None);
    message.extension_range.iter_mut().for_each(|range| range.options = None);
    message.nested_type.iter_mut().for_each(of_message);
    message.enum_type.iter_mut().for_each(of_enum);
}

fn of_enum(r#enum: &mut EnumDescriptorProto) {
    r#enum.options.iter_mut().for_each(|options| options.uninterpreted_option.retain(bears_on_layout));
    r#enum.value.iter_mut().for_each(|value| value.options = None);
}

fn bears_on_layout(option: &UninterpretedOption) -> bool {
    matches!(&option.name[..], [name]
        if !name.is_extension && ["packed", "map_entry", "allow_alias"].contains(&name.name_part.as_str()))
}
