//! An AMQP 0-9-1 message's properties and headers, as a record's headers and back, with no byte changed.

mod cursor;
mod field;
#[cfg(test)]
mod tests;

pub use cursor::{Cursor, put_long, put_short};
pub(crate) use field::bytes;
use restante_core::{Bytes, Header, HeaderType};

/// The exchange that a message was delivered from. It is no property, and is kept as one.
pub const EXCHANGE: &str = "amqp.exchange";
pub const DELIVERY_MODE: &str = "amqp.delivery_mode";
pub const USER_ID: &str = "amqp.user_id";
/// All of the properties, if they cannot be read.
const WIRE: &str = "amqp.wire";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Text,
    Headers,
    Octet,
    Seconds,
}

/// In the order of their flags.
const PROPERTIES: [(&str, Form); 14] = [
    ("amqp.content_type", Form::Text),
    ("amqp.content_encoding", Form::Text),
    ("", Form::Headers),
    (DELIVERY_MODE, Form::Octet),
    ("amqp.priority", Form::Octet),
    ("amqp.correlation_id", Form::Text),
    ("amqp.reply_to", Form::Text),
    ("amqp.expiration", Form::Text),
    ("amqp.message_id", Form::Text),
    ("amqp.timestamp", Form::Seconds),
    ("amqp.type", Form::Text),
    (USER_ID, Form::Text),
    ("amqp.app_id", Form::Text),
    ("amqp.cluster_id", Form::Text),
];

pub fn property(name: impl Into<Bytes>, value: impl Into<Bytes>) -> Header {
    Header::new(name, value).typed(HeaderType::Property)
}

pub fn is_property(header: &Header, name: &str) -> bool {
    header.r#type == Some(HeaderType::Property) && header.name == name
}

/// Whether the header tells how the broker routed, counted or dead-lettered a message. Sent again, it would make
/// copies, or have the broker take the message for one that goes in circles.
pub fn is_brokers(header: &Header) -> bool {
    let name = &header.name[..];
    matches!(name, b"CC" | b"BCC" | b"x-death")
        || is_count(header)
        || name.starts_with(b"x-first-death-")
        || name.starts_with(b"x-last-death-")
        || is_property(header, EXCHANGE)
}

/// Whether it changes from one delivery of a message to the next.
pub fn is_count(header: &Header) -> bool {
    matches!(&header.name[..], b"x-delivery-count" | b"x-acquired-count")
}

/// From the property flags on. The properties come first.
pub fn read(wire: &[u8]) -> Vec<Header> {
    try_read(Cursor(wire)).unwrap_or_else(|| vec![property(WIRE, wire.to_vec())])
}

fn try_read(mut wire: Cursor<'_>) -> Option<Vec<Header>> {
    let (flags, mut all, mut table) = (wire.u16()?, Vec::with_capacity(16), Cursor(&[]));
    for (_, (name, form)) in (0..).zip(PROPERTIES).filter(|(index, _)| flags & 0x8000 >> index != 0) {
        match form {
            Form::Text => all.push(property(name, wire.short()?.to_vec())),
            Form::Octet => all.push(property(name, wire.u8()?.to_string())),
            Form::Seconds => all.push(property(name, wire.u64()?.to_string())),
            Form::Headers => table = Cursor(wire.long()?),
        }
    }
    while !table.0.is_empty() {
        all.push(field::read(table.short()?, &mut table)?);
    }
    (wire.0.is_empty() && flags & 3 == 0).then_some(all)
}

/// Adds the flags and the properties to `out`. Of two properties with one name, the last counts.
pub fn write<'a>(headers: impl Iterator<Item = &'a Header>, out: &mut Vec<u8>) -> Result<(), String> {
    let unfit = |header: &Header| {
        format!(
            "RabbitMQ cannot take its header {}, which does not fit its type or is too long",
            header.name.escape_ascii()
        )
    };
    let (mut properties, mut table) = ([None; PROPERTIES.len()], Vec::new());
    for header in headers {
        match header.r#type {
            Some(HeaderType::Payload) => {}
            Some(HeaderType::Property) => {
                let index =
                    PROPERTIES.iter().position(|(name, form)| header.name == name && *form != Form::Headers);
                properties[index.ok_or_else(|| unfit(header))?] = Some(header);
            }
            r#type => put_short(&mut table, &header.name)
                .and_then(|()| field::write(r#type, header.value.as_deref(), &mut table))
                .ok_or_else(|| unfit(header))?,
        }
    }
    let (start, mut flags) = (out.len(), 0_u16);
    out.extend([0; 2]);
    for (index, (header, (_, form))) in (0..).zip(properties.into_iter().zip(PROPERTIES)) {
        match header {
            Some(header) => write_property(form, header.value.as_deref().unwrap_or_default(), out)
                .ok_or_else(|| unfit(header))?,
            None if form == Form::Headers && !table.is_empty() => {
                out.extend(u32::try_from(table.len()).map_err(|_| "its headers are too long")?.to_be_bytes());
                out.append(&mut table);
            }
            None => continue,
        }
        flags |= 0x8000 >> index;
    }
    out[start..start + 2].copy_from_slice(&flags.to_be_bytes());
    Ok(())
}

fn write_property(form: Form, value: &[u8], out: &mut Vec<u8>) -> Option<()> {
    match form {
        Form::Octet => out.push(str::from_utf8(value).ok()?.parse().ok()?),
        Form::Seconds => out.extend(str::from_utf8(value).ok()?.parse::<u64>().ok()?.to_be_bytes()),
        Form::Text | Form::Headers => put_short(out, value)?,
    }
    Some(())
}
