//! Hiding what a JSON path names, and leaving every other byte as it is.

use std::fmt;

use serde::Deserializer;
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::{MASKED, Secrets, broken};
use crate::mask::secrets::note_scalars;

/// The step that stands for every member.
pub(super) const ANY: &str = "*";

/// The bytes with that part hidden, if they have it. What was hidden is added to `secrets`.
pub(super) fn hide(bytes: &[u8], path: &[String], secrets: &mut Secrets) -> Option<Vec<u8>> {
    if path.is_empty() {
        secrets.insert(bytes.into());
        return Some(MASKED.into());
    }
    match str::from_utf8(bytes).ok().filter(|text| !text.contains('\0')) {
        Some(text) => in_text(text.trim_start_matches('\u{feff}'), path, secrets).map(String::into_bytes),
        // A binary format has no names to look for, and may hold the field anywhere.
        None => Some(MASKED.into()),
    }
}

fn in_text(text: &str, path: &[String], secrets: &mut Secrets) -> Option<String> {
    let Ok(json) = serde_json::from_str::<&RawValue>(text) else { return in_broken(text, path, secrets) };
    in_json(json.get(), path, secrets)
}

/// Dead letters are often not valid JSON. All that follows the field's name is hidden then.
fn in_broken(text: &str, path: &[String], secrets: &mut Secrets) -> Option<String> {
    let is_name = |step: &&String| *step != ANY && step.parse::<usize>().is_err();
    let Some(name) = path.iter().rfind(is_name) else { return Some(MASKED.into()) };
    let (before, _) = text.split_once(name.as_str())?;
    broken::note_values(text, name, secrets);
    Some(format!("{before}{name}{MASKED}"))
}

fn in_json(json: &str, path: &[String], secrets: &mut Secrets) -> Option<String> {
    let Some((step, rest)) = path.split_first() else {
        note_scalars(json, secrets);
        return (json != "null").then(|| format!("\"{MASKED}\""));
    };
    let members = match json.as_bytes().first()? {
        b'"' => match serde_json::from_str::<String>(json) {
            Ok(inner) => return serde_json::to_string(&in_text(&inner, path, secrets)?).ok(),
            Err(_) => return in_broken(json, path, secrets),
        },
        b'{' | b'[' => match serde_json::Deserializer::from_str(json).deserialize_any(Members(step)) {
            Ok(members) => members,
            Err(_) => return in_broken(json, path, secrets),
        },
        _ => return None,
    };
    let (mut hidden, mut done) = (String::new(), 0);
    for member in members {
        if let Some(new) = in_json(member, rest, secrets) {
            let start = member.as_ptr().addr() - json.as_ptr().addr();
            hidden.extend([&json[done..start], &new]);
            done = start + member.len();
        }
    }
    (done > 0).then(|| hidden + &json[done..])
}

/// The members that a step names; an object can have one name twice.
struct Members<'a>(&'a str);

impl<'de> Visitor<'de> for Members<'_> {
    type Value = Vec<&'de str>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some((name, value)) = map.next_entry::<String, &RawValue>()? {
            members.extend((self.0 == ANY || self.0 == name).then(|| value.get()));
        }
        Ok(members)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let (mut members, wanted) = (Vec::new(), self.0.parse::<usize>().ok());
        for index in 0.. {
            let Some(item) = items.next_element::<&RawValue>()? else { break };
            members.extend((self.0 == ANY || wanted == Some(index)).then(|| item.get()));
        }
        Ok(members)
    }
}
