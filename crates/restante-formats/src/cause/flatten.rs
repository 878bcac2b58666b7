//! JSON within a message, as its fields. Its layout then does not matter, nor how many items say the same.

use std::borrow::Cow;

use crate::fields::{Field, Kind, members};

/// So many brackets are tried, since each try may read to the message's end.
const TRIES: usize = 8;
/// What stands for JSON that repeats the record. It looks like an id.
const ECHO: &str = "0";

/// `is_echo` tells whether the record has a value.
pub(super) fn flatten<'a>(message: &'a str, is_echo: &dyn Fn(&str) -> bool) -> Cow<'a, str> {
    let (mut flat, mut done) = (String::new(), 0);
    let begins = |(at, _): &(usize, &str)| {
        message[at + 1..].trim_start().starts_with(if message[*at..].starts_with('{') { '"' } else { '{' })
    };
    for (at, _) in message.match_indices(['{', '[']).filter(begins).take(TRIES) {
        let is_json =
            |field: &Field<'_>| at >= done && serde_json::from_slice::<serde_json::Value>(field.raw).is_ok();
        let Some(field) = Field::first(&message.as_bytes()[at..]).filter(is_json) else { continue };
        // Quotes around it would hide its fields from the learner.
        let quote = usize::from(
            at > done && message[..at].ends_with('"') && message[at + field.raw.len()..].starts_with('"'),
        );
        flat.push_str(&message[done..at - quote]);
        let (mut fields, mut counts) = (String::new(), [0; 2]);
        write(field, &mut fields, &mut |text| counts[usize::from(is_echo(text))] += 1);
        flat.push_str(if counts[1] > counts[0] { ECHO } else { &fields });
        done = at + field.raw.len() + quote;
    }
    if done == 0 { message.into() } else { (flat + &message[done..]).into() }
}

fn write(field: Field<'_>, into: &mut String, see: &mut dyn FnMut(&str)) {
    if field.kind < Kind::Object {
        let text = field.text();
        let text = String::from_utf8_lossy(&text);
        (field.kind == Kind::String).then(|| see(&text));
        return into.push_str(&text);
    }
    for (index, (name, member)) in members(field.raw).enumerate() {
        let between = match (&name, member.kind) {
            (Some(_), _) => "; ",
            (None, Kind::Object) => "\n",
            (None, _) => ", ",
        };
        into.push_str(if index > 0 || between == "\n" { between } else { "" });
        into.extend(name.iter().map(|name| format!("{}: ", String::from_utf8_lossy(name))));
        write(member, into, see);
    }
}

/// Whether the bytes begin as JSON, and end before that does.
pub(super) fn is_cut_short(bytes: &[u8]) -> bool {
    let bytes = bytes.trim_ascii();
    bytes.starts_with(b"{")
        && Field::first(bytes).is_some_and(|root| !root.is_whole)
        && serde_json::from_slice::<serde_json::Value>(bytes).is_err_and(|error| error.is_eof())
}
