//! How a record names its schema: in front of its bytes, or in a header.

use std::fmt;

use restante_core::{Bytes, Header};

use crate::schema::Part;

/// Confluent's: a zero, and the id in four bytes. For Protobuf the message indexes follow.
pub(crate) const FRAME: usize = 5;
const GUID: usize = 16;

/// The schema id, if the bytes begin as a frame does. No registry gives out the id zero or a negative one.
pub fn framed_id(bytes: &[u8]) -> Option<u32> {
    let [0, id @ ..] = bytes.first_chunk::<FRAME>()? else { return None };
    u32::try_from(i32::from_be_bytes(*id)).ok().filter(|id| *id > 0)
}

/// A schema in a registry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Name {
    Id(u32),
    Guid(Guid),
    /// Apicurio's, which is another number than the id of its Confluent API.
    GlobalId(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Guid([u8; GUID]);

pub struct Frame {
    pub name: Name,
    /// How many of the bytes it takes.
    pub(crate) length: usize,
    /// If it is a header's: the rest of that, which is Protobuf's message indexes.
    pub(crate) in_header: Option<Bytes>,
}

impl Frame {
    /// Like Confluent's deserializers, it goes by the header if there is one.
    pub fn of(bytes: &[u8], part: Part, headers: &[Header]) -> Option<Self> {
        let header = |name: &str| headers.iter().rfind(|header| header.name == name)?.value.as_ref();
        let [confluent, apicurio] = match part {
            Part::Key => ["__key_schema_id", "apicurio.key.globalId"],
            Part::Value => ["__value_schema_id", "apicurio.value.globalId"],
        };
        let in_header = |(name, rest)| Self { name, length: 0, in_header: Some(rest) };
        if let Some(value) = header(confluent) {
            return match value.split_first()? {
                (1, rest) => Some((Name::Guid(Guid(*rest.first_chunk()?)), value.slice(1 + GUID..))),
                _ => framed_id(value).map(|id| (Name::Id(id), value.slice(FRAME..))),
            }
            .map(in_header);
        }
        if let Some(value) = header(apicurio) {
            return Some(in_header((
                Name::GlobalId(u64::from_be_bytes(value[..].try_into().ok()?)),
                Bytes::new(),
            )));
        }
        let in_front = |name, length| Self { name, length, in_header: None };
        match bytes {
            // Apicurio 2's id has eight bytes.
            [0, 0, 0, 0, 0, id @ ..] => Some(u32::from_be_bytes(*id.first_chunk()?))
                .filter(|id| *id > 0)
                .map(|id| in_front(Name::GlobalId(id.into()), 9)),
            _ => framed_id(bytes).map(|id| in_front(Name::Id(id), FRAME)),
        }
    }

    pub fn is_in_header(&self) -> bool {
        self.in_header.is_some()
    }
}

/// The schema's version, if the bytes begin as those of AWS Glue's serializers do: a 3, none or zlib, and a UUID.
pub fn glue_version(bytes: &[u8]) -> Option<Guid> {
    let [3, 0 | 5, rest @ ..] = bytes else { return None };
    rest.first_chunk().map(|uuid| Guid(*uuid))
}

impl fmt::Display for Guid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(index, byte)| {
            write!(f, "{}{byte:02x}", if [4, 6, 8, 10].contains(&index) { "-" } else { "" })
        })
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => write!(f, "id{id}"),
            Self::Guid(guid) => guid.fmt(f),
            Self::GlobalId(id) => write!(f, "global{id}"),
        }
    }
}
