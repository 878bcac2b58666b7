//! How a pipeline reads its records.

use std::fmt;
use std::str::FromStr;

/// How a record's text becomes JSON.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Csv,
    Logfmt,
    Nginx,
    /// One of nginx's own.
    LogFormat(String),
    Syslog,
    Container,
    Text,
    /// Patterns, of which the first that matches counts.
    Grok(Vec<String>),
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

impl Format {
    /// The one that several stand for, which must then be grok patterns.
    pub fn of_all(formats: Vec<Self>) -> Result<Option<Self>, String> {
        formats.into_iter().try_fold(None, |all, next| match (all, next) {
            (None, only) => Ok(Some(only)),
            (Some(Self::Grok(earlier)), Self::Grok(later)) => Ok(Some(Self::Grok([earlier, later].concat()))),
            _ => Err("parse takes one parser, or several grok patterns".into()),
        })
    }
}

impl FromStr for Format {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = NAMES.into_iter().find(|(name, _)| *name == text).map(|(_, format)| format);
        let format = named.or_else(|| match text.split_once(':') {
            Some(("grok", pattern)) => Some(Self::Grok(vec![pattern.into()])),
            Some(("nginx", format)) => Some(Self::LogFormat(format.into())),
            _ => None,
        });
        format.ok_or_else(|| "a parser is json, csv, logfmt, nginx, syslog, cri, text, avro, protobuf, json-schema, nginx:FORMAT or grok:PATTERN".into())
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Grok(patterns) => write!(f, "grok:{}", patterns.join("\n")),
            Self::LogFormat(format) => write!(f, "nginx:{format}"),
            _ => {
                NAMES.iter().filter(|(_, format)| format == self).try_for_each(|(name, _)| f.write_str(name))
            }
        }
    }
}
