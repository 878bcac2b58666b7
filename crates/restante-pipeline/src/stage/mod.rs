//! What happens to a record before its sink: parse, validate, transform.

pub(crate) mod container;
pub(crate) mod csv;
mod decoder;
mod grok;
mod logfmt;
mod nginx;
mod object;
mod patterns;
mod rejection;
mod schema;
mod syslog;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::BTreeMap;

use decoder::Decoder;
use object::{Object, Types};
use restante_adapters::Schemas;
use restante_core::{Bytes, Message, Origin, Record};
use restante_formats::{Selector, jq};
use schema::Schema;
use serde::de::IgnoredAny;

pub(crate) use self::rejection::Rejection;
use crate::format::Format;
use crate::{Encoding, Settings};

/// Marks a record that a fix has changed in its parsed form, and that is therefore JSON in UTF-8.
pub(crate) const PARSED: &str = "restante-parsed";
/// What `jq` is told of a record's origin.
const VARIABLES: [&str; 3] = ["$file", "$line", "$host"];

pub(crate) enum Staged<'a> {
    /// `None` is a tombstone, which no stage looks at.
    Kept(Option<Cow<'a, [u8]>>),
    Filtered,
}

enum Parser {
    Json,
    Csv(csv::Parser),
    Logfmt,
    Nginx,
    LogFormat(nginx::LogFormat),
    Syslog,
    Container,
    Text,
    Grok(grok::Grok),
    Encoded(Decoder),
}

pub(crate) struct Stages {
    encoding: Encoding,
    parser: Option<Parser>,
    types: Types,
    schema: Option<Schema>,
    filter: Option<jq::Filter>,
    /// Whether the filter names any of its variables.
    filter_needs_origin: bool,
    labels: BTreeMap<String, Selector>,
}

impl Stages {
    pub(crate) fn new(settings: &Settings, schemas: &Schemas) -> Result<Self, String> {
        let parser = match settings.format() {
            None => None,
            Some(Format::Json) => Some(Parser::Json),
            Some(Format::Csv) => Some(Parser::Csv(csv::Parser::new(settings)?)),
            Some(Format::Logfmt) => Some(Parser::Logfmt),
            Some(Format::Nginx) => Some(Parser::Nginx),
            Some(Format::Syslog) => Some(Parser::Syslog),
            Some(Format::Container) => Some(Parser::Container),
            Some(Format::Text) => Some(Parser::Text),
            Some(Format::LogFormat(format)) => Some(Parser::LogFormat(nginx::LogFormat::new(&format)?)),
            Some(Format::Grok(patterns)) => {
                Some(Parser::Grok(grok::Grok::new(&patterns, &settings.patterns)?))
            }
            Some(Format::Encoded(format)) => Some(Parser::Encoded(Decoder::new(format, settings, schemas)?)),
        };
        let (schema, types) = settings.schema.as_deref().map(Schema::load).transpose()?.unzip();
        let filter =
            settings.jq.as_deref().map(|code| jq::Filter::compile_with(code, &VARIABLES)).transpose();
        Ok(Self {
            encoding: settings.encoding,
            parser,
            types: types.unwrap_or_default(),
            schema,
            filter: filter.map_err(|error| format!("jq: {error}"))?,
            filter_needs_origin: settings
                .jq
                .iter()
                .any(|code| VARIABLES.iter().any(|name| code.contains(name))),
            labels: settings.labels.clone(),
        })
    }

    pub(crate) fn gives_json(&self) -> bool {
        self.parser.is_some()
    }

    /// Whether they can wait for a schema registry.
    pub(crate) fn may_block(&self) -> bool {
        matches!(self.parser, Some(Parser::Encoded(_)))
    }

    /// Only schemas and some filters need it, so other records do not pay.
    pub(crate) fn origin(&self, message: &Message) -> Option<Origin> {
        (self.may_block() || self.filter_needs_origin).then(|| message.origin()).flatten()
    }

    /// The record as its parser reads it, for a fix. Nothing if that is the record itself, or if it cannot be read.
    pub(crate) fn parsed(&self, record: &Record) -> Option<Record> {
        let is_as_written = matches!(self.parser, Some(Parser::Json)) && self.encoding.is_utf8();
        if is_as_written || !self.gives_json() || self.may_block() || record.header(PARSED).is_some() {
            return None;
        }
        let mut parsed = record.clone().with_header(PARSED, "json");
        parsed.value = Some(self.parse(record.value.as_ref()?, record, None).ok()??.into_owned().into());
        Some(parsed)
    }

    pub(crate) fn apply<'a>(
        &self,
        record: &'a Record,
        origin: Option<&Origin>,
    ) -> Result<Staged<'a>, Rejection> {
        let bytes = match &record.value {
            Some(bytes) if self.parser.is_some() || !self.encoding.is_utf8() => bytes,
            untouched => return Ok(Staged::Kept(untouched.as_deref().map(Cow::Borrowed))),
        };
        let Some(mut json) = self.parse(bytes, record, origin)? else { return Ok(Staged::Filtered) };
        if let Some(schema) = &self.schema {
            schema.check(&json).map_err(|message| Rejection::new("validate", "SchemaViolation", message))?;
        }
        if let Some(filter) = &self.filter {
            let file = if let Some(Origin::File(file)) = origin { Some(file) } else { None };
            let known =
                file.map(|file| [file.path.clone().into(), file.line.into(), file.host.clone().into()]);
            match filter
                .transform_with(&json, &known.unwrap_or_default())
                .map_err(|message| Rejection::new("transform", "JqError", message))?
            {
                Some(output) => json = output.into(),
                None => return Ok(Staged::Filtered),
            }
        }
        Ok(Staged::Kept(Some(match json {
            Cow::Borrowed(text) => text.as_bytes().into(),
            Cow::Owned(text) => text.into_bytes().into(),
        })))
    }

    /// Gives nothing for a line that is no record, such as a repeated header.
    fn parse<'a>(
        &self,
        bytes: &'a Bytes,
        record: &Record,
        origin: Option<&Origin>,
    ) -> Result<Option<Cow<'a, str>>, Rejection> {
        if let Some(Parser::Encoded(decoder)) = &self.parser {
            let topic = if let Some(Origin::Kafka(origin)) = origin { origin.topic.as_deref() } else { None };
            let topic = topic.unwrap_or_default();
            return Ok(Some(decoder.decode(bytes, &record.headers, topic)?.into()));
        }
        let mut object = Object::new(&self.types);
        if record.header(PARSED).is_some() {
            return Ok(Some(object.retyped(json(decode(Encoding::default(), bytes)?)?)));
        }
        let text = match (decode(self.encoding, bytes), &self.parser) {
            (Err(_), Some(Parser::Container)) => {
                decode(self.encoding, &container::without_cuts(bytes))?.into_owned().into()
            }
            (text, _) => text?,
        };
        let (r#type, parsed) = match &self.parser {
            None | Some(Parser::Encoded(_)) => return Ok(Some(text)),
            Some(Parser::Json) => return json(text).map(Some),
            Some(Parser::Csv(csv)) => match csv.parse(&text, record, &mut object) {
                Ok(csv::Parsed::Header) => return Ok(None),
                parsed => ("InvalidCsv", parsed.map(drop)),
            },
            Some(Parser::Logfmt) => ("InvalidLogfmt", logfmt::parse(&text, &mut object)),
            Some(Parser::Nginx) => ("InvalidNginx", nginx::parse(&text, &mut object)),
            Some(Parser::LogFormat(format)) => ("InvalidNginx", format.parse(&text, &mut object)),
            Some(Parser::Syslog) => ("InvalidSyslog", syslog::parse(&text, &mut object)),
            Some(Parser::Container) => ("InvalidContainerLog", container::parse(&text, &mut object)),
            Some(Parser::Grok(grok)) => ("NoMatch", grok.parse(&text, &mut object)),
            Some(Parser::Text) => {
                object.text("message", &text);
                return Ok(Some(object.finish().into()));
            }
        };
        parsed.map_err(|message| Rejection::new("parse", r#type, message))?;
        Ok(Some(object.finish().into()))
    }

    /// Notes the labels and the trace id of a record that has failed. Healthy records never pay for this.
    pub(crate) fn describe(&self, message: &Message) {
        let mut record = message.record().clone();
        if let Some(Ok(Some(json))) = record
            .value
            .clone()
            .as_ref()
            .map(|bytes| self.parse(bytes, &record, self.origin(message).as_ref()))
        {
            record.value = Some(json.into_owned().into());
        }
        for (name, selector) in &self.labels {
            selector.text(&record).into_iter().for_each(|value| message.label(name, value));
        }
        let field =
            |path: &[&str]| Selector::Value(path.iter().map(|step| (*step).into()).collect()).text(&record);
        let paths: [&[&str]; 4] = [&["trace_id"], &["traceId"], &["trace.id"], &["trace", "id"]];
        let id = paths
            .into_iter()
            .find_map(field)
            .or_else(|| Some(field(&["traceparent"])?.split('-').nth(1)?.into()));
        id.into_iter().filter(|id| (1..=128).contains(&id.len())).for_each(|id| message.trace_id(id));
    }
}

fn decode(encoding: Encoding, bytes: &[u8]) -> Result<Cow<'_, str>, Rejection> {
    let ((encoding, bytes), wrong) =
        (encoding.or_marked(bytes), |message| Rejection::new("parse", "WrongEncoding", message));
    // UTF-16 with no byte-order mark is mostly valid UTF-8, and would pass as nonsense.
    if encoding.is_utf8() && bytes.iter().take(2).any(|byte| *byte == 0) {
        return Err(wrong("it holds NUL bytes; if it is UTF-16, give --encoding utf-16".into()));
    }
    encoding
        .decode(bytes)
        .ok_or_else(|| wrong(format!("it is not {}; --encoding names another, such as gbk", encoding.name())))
}

/// Checks the text and keeps it, so that every digit and the order of keys stay as they were written.
fn json(text: Cow<'_, str>) -> Result<Cow<'_, str>, Rejection> {
    if let Err(error) = serde_json::from_str::<IgnoredAny>(&text) {
        let message = match text.trim() {
            "[" | "{" => {
                "a value continues on the next line; write one on each line, or give --multiline".into()
            }
            _ => error.to_string().replace(" at line 1 column ", " at column "),
        };
        return Err(Rejection::new("parse", "InvalidJson", message));
    }
    Ok(match text {
        Cow::Borrowed(text) => text.trim_ascii().into(),
        Cow::Owned(text) => text.trim_ascii().to_owned().into(),
    })
}
