//! A value in a table, between the wire and a header. Inside an array or a table it is JSON: a string, null, an array,
//! or an object that names its type, as `{"i64": "3"}` and `{"table": [["name", "value"]]}`.

use std::borrow::Cow;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use restante_core::{Bytes, Header, HeaderType};
use serde_json::{Value, json};

use super::cursor::{Cursor, put_long, put_short};

/// JSON's parser takes 128 levels, and a table makes three.
const DEEPEST: usize = 32;

type Scalar<'a> = (Option<HeaderType>, Cow<'a, [u8]>);

pub(super) fn read(name: &[u8], wire: &mut Cursor<'_>) -> Option<Header> {
    let (name, whole) = (Bytes::copy_from_slice(name), wire.0);
    let (r#type, value) = match wire.u8()? {
        b'V' => return Some(Header::nullable(name, None)),
        tag @ (b'A' | b'F') => {
            let (r#type, mut json) =
                (if tag == b'A' { HeaderType::Array } else { HeaderType::Table }, Vec::new());
            match write_items(tag, Cursor(wire.long()?), 0, &mut json) {
                Some(()) => (Some(r#type), json.into()),
                None => (Some(HeaderType::Raw), whole[..whole.len() - wire.0.len()].into()),
            }
        }
        tag => scalar(tag, wire)?,
    };
    let mut header = Header::new(name, value.into_owned());
    header.r#type = r#type;
    Some(header)
}

fn scalar<'a>(tag: u8, wire: &mut Cursor<'a>) -> Option<Scalar<'a>> {
    let (r#type, text) = match tag {
        b'S' => return Some((None, wire.long()?.into())),
        b'x' => return Some((Some(HeaderType::Bytes), wire.long()?.into())),
        b't' => (HeaderType::Bool, (wire.u8()? != 0).to_string()),
        b'b' => (HeaderType::I8, wire.u8()?.cast_signed().to_string()),
        b'B' => (HeaderType::U8, wire.u8()?.to_string()),
        b's' => (HeaderType::I16, wire.u16()?.cast_signed().to_string()),
        b'u' => (HeaderType::U16, wire.u16()?.to_string()),
        b'I' => (HeaderType::I32, wire.u32()?.cast_signed().to_string()),
        b'i' => (HeaderType::U32, wire.u32()?.to_string()),
        b'l' | b'L' => (HeaderType::I64, wire.u64()?.cast_signed().to_string()),
        b'f' => (HeaderType::F32, format!("{:?}", f32::from_bits(wire.u32()?))),
        b'd' => (HeaderType::F64, format!("{:?}", f64::from_bits(wire.u64()?))),
        b'T' => (HeaderType::Timestamp, wire.u64()?.to_string()),
        b'D' => (HeaderType::Decimal, decimal(wire.u8()?.into(), wire.u32()?.cast_signed())),
        _ => return None,
    };
    Some((Some(r#type), text.into_bytes().into()))
}

fn decimal(scale: usize, unscaled: i32) -> String {
    let digits = format!("{:01$}", unscaled.unsigned_abs(), scale + 1);
    let (whole, places) = digits.split_at(digits.len() - scale);
    format!("{}{whole}{}{places}", if unscaled < 0 { "-" } else { "" }, if scale > 0 { "." } else { "" })
}

fn write_items(tag: u8, mut wire: Cursor<'_>, depth: usize, json: &mut Vec<u8>) -> Option<()> {
    (depth < DEEPEST).then(|| json.push(b'['))?;
    while !wire.0.is_empty() {
        if tag == b'F' {
            json.push(b'[');
            write_bytes(wire.short()?, json)?;
            json.push(b',');
        }
        write_value(&mut wire, depth + 1, json)?;
        json.extend((tag == b'F').then_some(b']'));
        json.extend((!wire.0.is_empty()).then_some(b','));
    }
    json.push(b']');
    Some(())
}

fn write_value(wire: &mut Cursor<'_>, depth: usize, json: &mut Vec<u8>) -> Option<()> {
    match wire.u8()? {
        b'V' => json.extend(b"null"),
        b'A' => write_items(b'A', Cursor(wire.long()?), depth, json)?,
        b'F' => {
            json.extend(br#"{"table":"#);
            write_items(b'F', Cursor(wire.long()?), depth, json)?;
            json.push(b'}');
        }
        tag => match scalar(tag, wire)? {
            (None, text) => write_bytes(&text, json)?,
            (Some(r#type), text) => {
                json.push(b'{');
                serde_json::to_writer(&mut *json, &r#type).ok()?;
                json.push(b':');
                write_bytes(&text, json)?;
                json.push(b'}');
            }
        },
    }
    Some(())
}

fn write_bytes(bytes: &[u8], json: &mut Vec<u8>) -> Option<()> {
    match str::from_utf8(bytes) {
        Ok(text) => serde_json::to_writer(json, text).ok(),
        Err(_) => serde_json::to_writer(json, &json!({"base64": STANDARD.encode(bytes)})).ok(),
    }
}

/// Gives nothing if the value is not of its type.
pub(super) fn write(r#type: Option<HeaderType>, value: Option<&[u8]>, out: &mut Vec<u8>) -> Option<()> {
    fn parsed<T: FromStr>(text: &[u8]) -> Option<T> {
        str::from_utf8(text).ok()?.parse().ok()
    }
    let mut put = |tag: u8, bytes: &[u8]| {
        out.push(tag);
        out.extend_from_slice(bytes);
        Some(())
    };
    let Some(text) = value else { return put(b'V', &[]) };
    match r#type {
        Some(HeaderType::Bool) => put(b't', &[parsed::<bool>(text)?.into()]),
        Some(HeaderType::I8) => put(b'b', &parsed::<i8>(text)?.to_be_bytes()),
        Some(HeaderType::U8) => put(b'B', &parsed::<u8>(text)?.to_be_bytes()),
        Some(HeaderType::I16) => put(b's', &parsed::<i16>(text)?.to_be_bytes()),
        Some(HeaderType::U16) => put(b'u', &parsed::<u16>(text)?.to_be_bytes()),
        Some(HeaderType::I32) => put(b'I', &parsed::<i32>(text)?.to_be_bytes()),
        Some(HeaderType::U32) => put(b'i', &parsed::<u32>(text)?.to_be_bytes()),
        Some(HeaderType::I64) => put(b'l', &parsed::<i64>(text)?.to_be_bytes()),
        Some(HeaderType::F32) => put(b'f', &parsed::<f32>(text)?.to_be_bytes()),
        Some(HeaderType::F64) => put(b'd', &parsed::<f64>(text)?.to_be_bytes()),
        Some(HeaderType::Timestamp) => put(b'T', &parsed::<u64>(text)?.to_be_bytes()),
        Some(HeaderType::Decimal) => {
            let text = str::from_utf8(text).ok()?;
            let (whole, places) = text.split_once('.').unwrap_or((text, ""));
            let unscaled = format!("{whole}{places}").parse::<i32>().ok()?.to_be_bytes();
            put(b'D', &[&[u8::try_from(places.len()).ok()?][..], &unscaled].concat())
        }
        Some(HeaderType::Raw) => {
            // A broker ends the connection over a table that it cannot read.
            let mut wire = Cursor(text);
            read(b"", &mut wire).filter(|_| wire.0.is_empty())?;
            out.extend_from_slice(text);
            Some(())
        }
        Some(HeaderType::Array) => write_json(&Value::Array(serde_json::from_slice(text).ok()?), out),
        Some(HeaderType::Table) => write_table(&serde_json::from_slice(text).ok()?, out),
        other => {
            out.push(if other == Some(HeaderType::Bytes) { b'x' } else { b'S' });
            put_long(out, |out| {
                out.extend_from_slice(text);
                Some(())
            })
        }
    }
}

fn write_json(value: &Value, out: &mut Vec<u8>) -> Option<()> {
    match value {
        Value::Null => write(None, None, out),
        Value::Array(items) => {
            out.push(b'A');
            put_long(out, |out| items.iter().try_for_each(|item| write_json(item, out)))
        }
        Value::Object(typed) if !typed.contains_key("base64") => {
            let (name, value) = typed.iter().next().filter(|_| typed.len() == 1)?;
            match serde_json::from_value(name.as_str().into()).ok()? {
                HeaderType::Table => write_table(value, out),
                HeaderType::Array | HeaderType::Raw => None,
                r#type => write(Some(r#type), Some(&bytes(value)?), out),
            }
        }
        text => write(None, Some(&bytes(text)?), out),
    }
}

fn write_table(pairs: &Value, out: &mut Vec<u8>) -> Option<()> {
    out.push(b'F');
    put_long(out, |out| {
        pairs.as_array()?.iter().try_for_each(|pair| {
            put_short(out, &bytes(pair.get(0)?)?)?;
            write_json(pair.get(1)?, out)
        })
    })
}

/// Of a string inside an array or a table.
pub(crate) fn bytes(value: &Value) -> Option<Cow<'_, [u8]>> {
    match value {
        Value::String(text) => Some(text.as_bytes().into()),
        other => STANDARD.decode(other.get("base64")?.as_str()?).ok().map(Cow::Owned),
    }
}
