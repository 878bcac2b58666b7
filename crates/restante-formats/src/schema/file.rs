//! A `[[schema]]` table: an `.avsc` or `.proto` file for the records of some topics.

use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use restante_core::Bytes;
use serde::Deserialize;

use crate::Glob;
use crate::schema::naming::FRAME;
use crate::schema::reading::Layout;
use crate::schema::registered::framed_avro;
use crate::schema::wire::Cursor;
use crate::schema::{Format, Part, Reading, avro, framed_id, protobuf};

/// The marker of Avro's single-object encoding, which a fingerprint of 8 bytes follows.
const SINGLE_OBJECT: [u8; 2] = [0xc3, 0x01];

type ReadFile = fn(&Path) -> io::Result<Vec<u8>>;

#[derive(Debug)]
pub struct File {
    pub(crate) topic: Glob,
    pub(crate) part: Part,
    /// What letters call the schema.
    pub(crate) name: String,
    framing: Framing,
    layout: Layout,
    /// The place of a Protobuf message in its file, as Confluent's frame gives it.
    indexes: Option<Vec<i64>>,
}

/// A `[[schema]]` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    topic: Glob,
    file: PathBuf,
    #[serde(default)]
    part: Part,
    r#type: Option<String>,
    #[serde(default)]
    include: Vec<PathBuf>,
    #[serde(default)]
    framing: Framing,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Framing {
    #[default]
    None,
    Confluent,
    SingleObject,
}

impl File {
    pub fn load(table: Table, read: ReadFile) -> Result<Self, String> {
        let name = table.file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let text = text(&table.file, read)?;
        let layout = match name.rsplit('.').next().unwrap_or_default().to_lowercase().as_str() {
            "avsc" | "json" => table.avro(&text, read).map(|layout| (layout, None)),
            "proto" => table.protobuf(&name, &text, read).map(|(layout, indexes)| (layout, Some(indexes))),
            _ => Err("its name must end in .avsc or .proto".into()),
        };
        let unusable = |reason| format!("cannot use the schema {}: {reason}", table.file.display());
        let (layout, indexes) = layout.map_err(unusable)?;
        Ok(Self { topic: table.topic, part: table.part, name, framing: table.framing, layout, indexes })
    }
}

impl Table {
    fn avro(&self, own: &str, read: ReadFile) -> Result<Layout, String> {
        let other = |path: &PathBuf| Ok((path.display().to_string(), text(path, read)?));
        let others = self.include.iter().map(other).collect::<Result<Vec<_>, String>>()?;
        let others: Vec<_> = others.iter().map(|(name, text)| (&name[..], &text[..])).collect();
        let schema = Arc::new(avro::Schema::parse(own, &others, self.r#type.as_deref())?);
        Ok(if self.framing == Framing::Confluent { framed_avro(&schema) } else { Layout::Avro(schema) })
    }

    fn protobuf(&self, name: &str, own: &str, read: ReadFile) -> Result<(Layout, Vec<i64>), String> {
        if self.framing == Framing::SingleObject {
            return Err("the framing single-object is for Avro".into());
        }
        let imports = |import: &str| {
            let is_below = Path::new(import).components().all(|step| matches!(step, Component::Normal(_)));
            let folders = self.include.iter().map(PathBuf::as_path).chain(self.file.parent());
            let is_there = |path: &PathBuf| {
                !read(path).is_err_and(|error| {
                    matches!(
                        error.kind(),
                        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory | io::ErrorKind::IsADirectory
                    )
                })
            };
            let found = folders.map(|folder| folder.join(import)).find(|path| is_below && is_there(path));
            found.map(|path| text(&path, read)).transpose()
        };
        // An import from another folder may have the same name.
        let schema = protobuf::Schema::compile(&format!("./{name}"), own, &imports)?;
        let names = schema.message_names();
        if self.r#type.is_none() && names.len() > 1 {
            return Err(format!("it has several messages, so `type` must name one: {}", names.join(", ")));
        }
        let (message, mut written) = (schema.message(self.r#type.as_deref())?, Vec::new());
        schema.put_indexes(&message, &mut written);
        Ok((Layout::Protobuf(message), indexes(&mut Cursor(&written))?))
    }
}

/// A count of zero stands for the first message.
fn indexes(input: &mut Cursor<'_>) -> Result<Vec<i64>, String> {
    match input.zigzag()? {
        0 => Ok(vec![0]),
        count => (0..count).map(|_| Ok(input.zigzag()?)).collect(),
    }
}

fn text(path: &Path, read: ReadFile) -> Result<String, String> {
    let unreadable = |reason: &dyn std::fmt::Display| format!("cannot read {}: {reason}", path.display());
    let bytes = read(path).map_err(|error| unreadable(&error))?;
    let text = crate::text::read(&bytes).map_err(|error| unreadable(&error))?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

impl File {
    pub(crate) fn format(&self) -> Format {
        if let Layout::Protobuf(_) = self.layout { Format::Protobuf } else { Format::Avro }
    }

    pub(crate) fn read(&self, bytes: &Bytes) -> Result<Reading, String> {
        let (mut input, is_framed) = (Cursor(bytes), framed_id(bytes).is_some());
        match self.framing {
            Framing::None => {}
            Framing::Confluent if !is_framed => return Err("it does not begin with a schema id".into()),
            Framing::Confluent => {
                input.array::<FRAME>()?;
                if let Some(own) = &self.indexes
                    && indexes(&mut input)? != *own
                {
                    return Err("its message indexes name another message than the table's type".into());
                }
            }
            Framing::SingleObject if bytes.starts_with(&SINGLE_OBJECT) => drop(input.array::<10>()?),
            Framing::SingleObject => return Err("it does not begin as a single object does".into()),
        }
        let read = self.layout.clone().read(bytes, bytes.len() - input.0.len());
        read.map_err(|reason| match self.framing {
            Framing::None if is_framed => {
                format!("{reason}; if it begins with a schema id, set framing = \"confluent\"")
            }
            _ => reason,
        })
    }
}
