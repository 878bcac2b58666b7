//! The one reader of a record's fields: in JSON, in JSON that a string holds, and in JSON that is cut short. Avro and
//! Protobuf come here as their JSON.

use std::borrow::Cow;

use memchr::memchr2;
use restante_core::Record;

/// The step that stands for every member or item.
pub const ANY: &str = "*";
/// Deeper fields are not listed.
const DEEPEST: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Null,
    Boolean,
    Number,
    String,
    /// Bytes that are not JSON, as those of a header.
    Text,
    Object,
    Array,
}

/// One JSON value, as it is written.
#[derive(Clone, Copy, Debug)]
pub struct Field<'a> {
    pub raw: &'a [u8],
    pub kind: Kind,
    /// Whether its end is there.
    pub is_whole: bool,
}

fn skip_space(bytes: &[u8]) -> &[u8] {
    bytes.trim_ascii_start()
}

/// Past the quote that ends the string whose text begins at `at`.
fn string_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr2(b'"', b'\\', bytes.get(at..)?)?;
        if bytes[at] == b'"' {
            return Some(at + 1);
        }
        at += 2;
    }
}

fn container_end(bytes: &[u8]) -> Option<usize> {
    let (mut depth, mut at) = (0_usize, 0);
    loop {
        match bytes.get(at)? {
            b'"' => at = string_end(bytes, at + 1)? - 1,
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => return Some(at + 1),
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
}

impl<'a> Field<'a> {
    /// The value that the bytes begin with.
    pub fn first(bytes: &'a [u8]) -> Option<Self> {
        let bytes = skip_space(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes));
        let word_end = || bytes.iter().position(|byte| b",]} \t\r\n".contains(byte));
        let (kind, end) = match bytes.first()? {
            b'{' => (Kind::Object, container_end(bytes)),
            b'[' => (Kind::Array, container_end(bytes)),
            b'"' => (Kind::String, string_end(bytes, 1)),
            b'-' | b'0'..=b'9' | b'N' | b'I' => (Kind::Number, word_end()),
            b't' | b'f' => (Kind::Boolean, word_end()),
            b'n' => (Kind::Null, word_end()),
            _ => return None,
        };
        Some(Self { raw: &bytes[..end.unwrap_or(bytes.len())], kind, is_whole: end.is_some() })
    }

    pub fn bare(raw: &'a [u8]) -> Self {
        Self { raw, kind: Kind::Text, is_whole: true }
    }

    /// A string's text, and anything else as it is written.
    pub fn text(&self) -> Cow<'a, [u8]> {
        if self.kind != Kind::String {
            return self.raw.into();
        }
        let inner = &self.raw[1..self.raw.len() - usize::from(self.is_whole)];
        if !inner.contains(&b'\\') {
            return inner.into();
        }
        // A cut may have gone through an escape.
        let cuts = (0..if self.is_whole { 1 } else { 12 })
            .filter_map(|less| inner.get(..inner.len().checked_sub(less)?));
        let mut read =
            cuts.filter_map(|inner| serde_json::from_slice::<String>(&[b"\"", inner, b"\""].concat()).ok());
        read.next().map_or_else(|| crate::text::Plain::unescaped(inner).bytes, String::into_bytes).into()
    }

    pub fn number(&self) -> Option<f64> {
        number(&self.text())
    }
}

pub fn number(text: &[u8]) -> Option<f64> {
    str::from_utf8(text).ok()?.parse().ok().filter(|number: &f64| number.is_finite())
}

/// The members of the object, or the items of the array, that the bytes begin with, as far as they can be read. An item
/// has no name.
pub fn members(bytes: &[u8]) -> impl Iterator<Item = (Option<Cow<'_, [u8]>>, Field<'_>)> {
    let bytes = skip_space(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes));
    let (is_object, mut rest) = (
        bytes.starts_with(b"{"),
        bytes.get(1..).filter(|_| bytes.starts_with(b"{") || bytes.starts_with(b"[")),
    );
    std::iter::from_fn(move || {
        let (mut bytes, mut name) = (skip_space(rest.take()?), None);
        if is_object {
            let field = Field::first(bytes).filter(|name| name.kind == Kind::String)?;
            (name, bytes) = (
                Some(field.text()),
                skip_space(skip_space(bytes.get(field.raw.len()..)?).strip_prefix(b":")?),
            );
        }
        let field = Field::first(bytes)?;
        rest = skip_space(bytes.get(field.raw.len()..)?).strip_prefix(b",");
        Some((name, field))
    })
}

/// What is left of the path after the member of this name, or the item of this index. A name may have dots of its own.
pub fn step<'p>(path: &'p [String], name: Option<&[u8]>, index: usize) -> Option<&'p [String]> {
    let (first, rest) = path.split_first()?;
    match name {
        _ if first == ANY => Some(rest),
        None => (first.parse() == Ok(index)).then_some(rest),
        Some(name) if !name.starts_with(first.as_bytes()) => None,
        Some(name) => name.split(|byte| *byte == b'.').try_fold(path, |path, part| {
            Some(path.split_first().filter(|(step, _)| step.as_bytes() == part)?.1)
        }),
    }
}

/// Shows `visit` each field at the path, which is not empty, until it returns true. Returns whether it did. Text or a
/// number that is cut short is not shown, since it may be the beginning of another.
pub fn any(bytes: &[u8], path: &[String], visit: &mut dyn FnMut(Field<'_>) -> bool) -> bool {
    if skip_space(bytes).starts_with(b"\"") {
        return Field::first(bytes).is_some_and(|quoted| any(&quoted.text(), path, visit));
    }
    members(bytes).enumerate().any(|(index, (name, field))| match step(path, name.as_deref(), index) {
        Some([]) => (field.is_whole || field.kind >= Kind::Object) && visit(field),
        Some(rest) => any(field.raw, rest, visit),
        None => false,
    })
}

/// Shows `visit` the fields below `path`, each with its own, until it returns false. An item's step is [`ANY`]. A string
/// that holds an object or an array counts as that.
pub fn walk(bytes: &[u8], path: &str, visit: &mut dyn FnMut(&str, Field<'_>) -> bool) {
    fn below(
        field: Field<'_>,
        path: &mut String,
        depth: usize,
        visit: &mut dyn FnMut(&str, Field<'_>) -> bool,
    ) -> bool {
        let text = field.text();
        let is_held = |held: &Field<'_>| {
            members(held.raw).next().is_some() && held.raw.len() == text.trim_ascii().len()
        };
        let held = (field.kind == Kind::String).then(|| Field::first(&text)).flatten().filter(is_held);
        let (field, length) = (held.unwrap_or(field), path.len());
        if !field.is_whole && field.kind < Kind::Object {
            return true;
        }
        visit(path, field)
            && members(field.raw).take_while(|_| depth < DEEPEST).all(|(name, member)| {
                path.truncate(length);
                path.extend([".", &name.as_deref().map_or(ANY.into(), String::from_utf8_lossy)]);
                below(member, path, depth + 1, visit)
            })
    }
    if let Some(root) = Field::first(bytes) {
        below(root, &mut path.into(), 0, visit);
    }
}

/// Shows `visit` the record's key, value and headers and their fields, by their names in queries, until it returns false.
pub fn of_record(record: &Record, visit: &mut dyn FnMut(&str, Field<'_>) -> bool) {
    for (name, bytes) in [("value", &record.value), ("key", &record.key)] {
        let Some(bytes) = bytes else { continue };
        match Field::first(bytes) {
            Some(root) if root.kind >= Kind::Object || root.kind == Kind::String && root.is_whole => {
                walk(bytes, name, visit)
            }
            _ => _ = visit(name, Field::bare(bytes)),
        }
    }
    let mut headers =
        record.headers.iter().filter_map(|header| Some((&header.name, header.value.as_deref()?)));
    headers
        .all(|(name, value)| visit(&format!("header.{}", String::from_utf8_lossy(name)), Field::bare(value)));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(path: &str, json: &str) -> Vec<String> {
        let mut found = Vec::new();
        any(json.as_bytes(), &Vec::from_iter(path.split('.').map(String::from)), &mut |field| {
            found.push(String::from_utf8_lossy(&field.text()).into());
            false
        });
        found
    }

    #[test]
    fn a_path_reaches_into_arrays_strings_and_names_with_dots() {
        let json = "\u{feff} { \"l\": [{\"sku\": \"a]\\\"\"}, {}, {\"sku\": 1.10}], \"in\": \"{\\\"c\\\":\\\"\\\\u676d\\\"}\", \"a.b\": {\"\\u0063\": null}}";
        assert_eq!(at("l.*.sku", json), ["a]\"", "1.10"]);
        assert_eq!([at("l.2.sku", json), at("in.c", json), at("a.b.c", json)], [["1.10"], ["杭"], ["null"]]);
        assert_eq!([at("l.sku", json), at("a", json), at("in.c.d", json)], [[""; 0]; 3]);
    }

    #[test]
    fn json_that_is_cut_anywhere_gives_only_fields_that_the_whole_has() {
        let json = r#"{"id":"c-70","n":125,"in":"{\"city\":\"K\\u00f6ln\",\"x\":[1,22]}","ok":true}"#;
        let leaves = |json: &str| {
            let mut leaves = Vec::new();
            walk(json.as_bytes(), "value", &mut |path, field| {
                leaves.extend(
                    (field.kind < Kind::Object)
                        .then(|| format!("{path}={}", String::from_utf8_lossy(&field.text()))),
                );
                true
            });
            leaves
        };
        let all = leaves(json);
        assert_eq!(
            all,
            [
                "value.id=c-70",
                "value.n=125",
                "value.in.city=Köln",
                "value.in.x.*=1",
                "value.in.x.*=22",
                "value.ok=true"
            ]
        );
        (0..json.len()).for_each(|cut| assert!(all.starts_with(&leaves(&json[..cut])), "{cut}"));
        assert_eq!(at("in.city", &json[..56]), ["Köln"]);
    }
}
