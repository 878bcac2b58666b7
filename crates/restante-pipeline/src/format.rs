//! How a pipeline reads its records.

use std::fmt;
use std::str::FromStr;

use serde::Deserialize;

/// How a record's text becomes JSON.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Format {
    Json,
    Csv,
    Logfmt,
    Nginx,
    Syslog,
    Container,
    Text,
    Grok(String),
    /// By a registry's or a file's schema.
    Encoded(restante_formats::schema::Format),
}

pub(crate) const NAMES: [(&str, Format); 10] = [
    ("json", Format::Json),
    ("csv", Format::Csv),
    ("logfmt", Format::Logfmt),
    ("nginx", Format::Nginx),
    ("syslog", Format::Syslog),
    ("cri", Format::Container),
    ("text", Format::Text),
    ("avro", Format::Encoded(restante_formats::schema::Format::Avro)),
    ("protobuf", Format::Encoded(restante_formats::schema::Format::Protobuf)),
    ("json-schema", Format::Encoded(restante_formats::schema::Format::JsonSchema)),
];

impl FromStr for Format {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = NAMES.into_iter().find(|(name, _)| *name == text).map(|(_, format)| format);
        let format = named.or_else(|| Some(Self::Grok(text.strip_prefix("grok:")?.into())));
        format.ok_or_else(|| "a parser is json, csv, logfmt, nginx, syslog, cri, text, avro, protobuf, json-schema or grok:PATTERN".into())
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Grok(pattern) => write!(f, "grok:{pattern}"),
            _ => {
                NAMES.iter().filter(|(_, format)| format == self).try_for_each(|(name, _)| f.write_str(name))
            }
        }
    }
}
