//! Hiding what a JSON path names, and leaving every other byte as it is.

use serde_json::value::RawValue;

use super::{MASKED, Secrets, broken};
use crate::fields::{self, ANY};
use crate::mask::secrets::note_scalars;
use crate::text::Plain;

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
    // Its name may be escaped.
    let plain = Plain::unescaped(text.as_bytes());
    let at = memchr::memmem::find(&plain.bytes, name.as_bytes())?;
    let written = plain.source(at..at + name.len());
    broken::note_values(text, text.get(written.clone())?, secrets);
    Some(format!("{}{MASKED}", &text[..written.end]))
}

fn in_json(json: &str, path: &[String], secrets: &mut Secrets) -> Option<String> {
    if path.is_empty() {
        note_scalars(json, secrets);
        return (json != "null").then(|| format!("\"{MASKED}\""));
    }
    if json.starts_with('"') {
        let Ok(inner) = serde_json::from_str::<String>(json) else { return in_broken(json, path, secrets) };
        return serde_json::to_string(&in_text(&inner, path, secrets)?).ok();
    }
    let (mut hidden, mut done) = (String::new(), 0);
    for (index, (name, member)) in fields::members(json.as_bytes()).enumerate() {
        let start = member.raw.as_ptr().addr() - json.as_ptr().addr();
        let (end, rest) = (start + member.raw.len(), fields::step(path, name.as_deref(), index));
        if let Some(new) = rest.and_then(|rest| in_json(json.get(start..end)?, rest, secrets)) {
            hidden.extend([&json[done..start], &new]);
            done = end;
        }
    }
    (done > 0).then(|| hidden + &json[done..])
}
