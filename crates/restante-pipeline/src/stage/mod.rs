//! What happens to a record before its sink: parse, validate, transform.

pub(crate) mod container;
pub(crate) mod csv;
mod decoder;
mod logfmt;
mod object;
mod patterns;
mod rejection;
mod schema;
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
    Syslog,
    Container,
    Text,
    Grok(Box<patterns::Grok>),
    Encoded(Decoder),
}

pub(crate) struct Stages {
    encoding: Encoding,
    parser: Option<Parser>,
    types: Types,
    schema: Option<Schema>,
    filter: Option<jq::Filter>,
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
            Some(Format::Grok(pattern)) => Some(Parser::Grok(Box::new(patterns::Grok::new(&pattern)?))),
            Some(Format::Encoded(format)) => Some(Parser::Encoded(Decoder::new(format, settings, schemas)?)),
        };
        let (schema, types) = settings.schema.as_deref().map(Schema::load).transpose()?.unzip();
        let filter = settings.jq.as_deref().map(jq::Filter::compile).transpose();
        Ok(Self {
            encoding: settings.encoding,
            parser,
            types: types.unwrap_or_default(),
            schema,
            filter: filter.map_err(|error| format!("jq: {error}"))?,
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

    /// The record's own topic, also in a replay. Only schemas are chosen by it, so other records do not pay.
    pub(crate) fn topic(&self, message: &Message) -> String {
        match self.may_block().then(|| message.origin()).flatten() {
            Some(Origin::Kafka(origin)) => origin.topic.unwrap_or_default(),
            _ => String::new(),
        }
    }

    pub(crate) fn apply<'a>(&self, record: &'a Record, topic: &str) -> Result<Staged<'a>, Rejection> {
        let bytes = match &record.value {
            Some(bytes) if self.parser.is_some() || !self.encoding.is_utf8() => bytes,
            untouched => return Ok(Staged::Kept(untouched.as_deref().map(Cow::Borrowed))),
        };
        let Some(mut json) = self.parse(bytes, record, topic)? else { return Ok(Staged::Filtered) };
        if let Some(schema) = &self.schema {
            schema.check(&json).map_err(|message| Rejection::new("validate", "SchemaViolation", message))?;
        }
        if let Some(filter) = &self.filter {
            match filter
                .transform(&json)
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
        topic: &str,
    ) -> Result<Option<Cow<'a, str>>, Rejection> {
        if let Some(Parser::Encoded(decoder)) = &self.parser {
            return Ok(Some(decoder.decode(bytes, &record.headers, topic)?.into()));
        }
        let text = self.decode(bytes).map_err(|message| Rejection::new("parse", "WrongEncoding", message))?;
        let mut object = Object::new(&self.types);
        let (r#type, parsed) = match &self.parser {
            None | Some(Parser::Encoded(_)) => return Ok(Some(text)),
            Some(Parser::Json) => return json(text).map(Some),
            Some(Parser::Csv(csv)) => match csv.parse(&text, record, &mut object) {
                Ok(csv::Parsed::Header) => return Ok(None),
                parsed => ("InvalidCsv", parsed.map(drop)),
            },
            Some(Parser::Logfmt) => ("InvalidLogfmt", logfmt::parse(&text, &mut object)),
            Some(Parser::Nginx) => ("InvalidNginx", patterns::nginx(&text, &mut object)),
            Some(Parser::Syslog) => ("InvalidSyslog", patterns::syslog(&text, &mut object)),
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

    fn decode<'a>(&self, bytes: &'a [u8]) -> Result<Cow<'a, str>, String> {
        // UTF-16 with no byte-order mark is mostly valid UTF-8, and would pass as nonsense.
        if self.encoding.is_utf8() && bytes.iter().take(2).any(|byte| *byte == 0) {
            return Err("it holds NUL bytes; if it is UTF-16, give --encoding utf-16".into());
        }
        let wrong = || format!("it is not {}; --encoding names another, such as gbk", self.encoding.name());
        self.encoding.decode(bytes).ok_or_else(wrong)
    }

    /// Notes the labels and the trace id of a record that has failed. Healthy records never pay for this.
    pub(crate) fn describe(&self, message: &Message) {
        let mut record = message.record().clone();
        if let Some(Ok(Some(json))) =
            record.value.clone().as_ref().map(|bytes| self.parse(bytes, &record, &self.topic(message)))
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

/// Checks the text and keeps it, so that every digit and the order of keys stay as they were written.
fn json(text: Cow<'_, str>) -> Result<Cow<'_, str>, Rejection> {
    if let Err(error) = serde_json::from_str::<IgnoredAny>(&text) {
        let message = match text.trim() {
            "[" | "{" => {
                "a value goes on in the next line; write one on each line, or give --multiline".into()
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
