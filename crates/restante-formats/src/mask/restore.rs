//! Putting hidden fields back into a record that was changed in its masked form.

use memchr::memmem;
use serde_json::Value;

use super::MASKED;
use crate::fields::{Field, Kind, members};

/// `changed`, with each field that `masked` hides as `whole` has it. Nothing if one was changed, moved or copied.
pub fn restore(whole: &[u8], masked: &[u8], changed: &[u8]) -> Option<Vec<u8>> {
    let placeholders = |bytes: &[u8]| memmem::find_iter(bytes, MASKED).count();
    merge(whole, masked, changed)
        .filter(|restored| whole == masked || placeholders(restored) <= placeholders(whole))
}

fn merge(whole: &[u8], masked: &[u8], changed: &[u8]) -> Option<Vec<u8>> {
    let json = |bytes| serde_json::from_slice::<Value>(bytes).ok();
    if whole == masked {
        return Some(changed.into());
    } else if masked == changed {
        return Some(whole.into());
    }
    // It also bounds the depth.
    json(masked).zip(json(changed))?;
    let [Some(was), Some(shown), Some(is)] = [whole, masked, changed].map(Field::first) else { return None };
    if was.kind != shown.kind || is.kind != shown.kind {
        return None;
    } else if shown.kind == Kind::String {
        let text = merge(&was.text(), &shown.text(), &is.text())?;
        return serde_json::to_vec(str::from_utf8(&text).ok()?).ok();
    }
    let (was, shown) = (Vec::from_iter(members(whole)), Vec::from_iter(members(masked)));
    let hidden = was.iter().zip(&shown).enumerate().filter(|(_, (was, shown))| was.1.raw != shown.1.raw);
    // An item goes by its index.
    let mut hidden = std::collections::HashMap::<_, _>::from_iter(
        hidden.map(|(index, (was, shown))| (shown.0.clone().ok_or(index), (was.1, shown.1))),
    );
    if is.kind < Kind::Object || !was.iter().map(|member| &member.0).eq(shown.iter().map(|member| &member.0))
    {
        return None;
    }
    let (mut merged, mut done) = (Vec::new(), 0);
    for (index, (name, member)) in members(changed).enumerate() {
        if let Some((was, shown)) = hidden.remove(&name.ok_or(index)) {
            let start = member.raw.as_ptr().addr() - changed.as_ptr().addr();
            merged.extend([&changed[done..start], &merge(was.raw, shown.raw, member.raw)?].concat());
            done = start + member.raw.len();
        }
    }
    hidden.is_empty().then(|| [&merged, &changed[done..]].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hidden_field_comes_back_only_where_it_was_left_alone() {
        let whole =
            r#"{"n": 1, "who": {"name": "M\u00fc", "pin": 4711}, "in": ["{\"to\":\"a@b.cd\",\"n\":1}"]}"#;
        let masked =
            whole.replace(r"M\u00fc", MASKED).replace("4711", "\"[masked]\"").replace("a@b.cd", MASKED);
        let after = |from: &str, to: &str| {
            restore(whole.as_bytes(), masked.as_bytes(), masked.replace(from, to).as_bytes())
                .map(|bytes| String::from_utf8(bytes).unwrap())
        };
        for (from, to) in [
            (r#""n": 1"#, r#""n": 2, "x": 0"#),
            (r#"\":1}"#, r#"\":2}"#),
            (r#"{"name""#, r#"{"age":3,"name""#),
        ] {
            assert_eq!(after(from, to).unwrap(), whole.replace(from, to));
        }
        for (from, to) in [
            (r#""n": 1"#, r#""n": "[masked]""#),
            (r#""pin""#, r#""code""#),
            (r#""[masked]"}"#, "0}"),
            (r#"["{"#, r#"[0, "{"#),
        ] {
            assert_eq!(after(from, to), None, "{to}");
        }
    }
}
