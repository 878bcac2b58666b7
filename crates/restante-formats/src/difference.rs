//! In which fields two records differ. White space and the order of keys and headers are no difference.

use std::collections::BTreeSet;

use restante_core::{Header, Record};
use serde_json::Value;

/// With more, the list ends in `…`.
const MOST_FIELDS: usize = 8;
const LONGEST_NAME: usize = 80;

/// Paths into the value, such as `lines.*.sku`; `value` if it is no JSON object; `key`; and `header NAME`.
pub fn fields(a: &Record, b: &Record) -> Vec<String> {
    let mut found = BTreeSet::new();
    of_bytes(a.value.as_deref(), b.value.as_deref(), &mut found);
    let mut in_key = BTreeSet::new();
    of_bytes(a.key.as_deref(), b.key.as_deref(), &mut in_key);
    let named = |record: &Record, name: &[u8]| {
        Vec::from_iter(
            record.headers.iter().filter(|header| header.name == name).map(|header| header.value.clone()),
        )
    };
    let headers = a.headers.iter().chain(&b.headers).filter(|_| a.headers != b.headers);
    let headers = BTreeSet::from_iter(headers.map(|Header { name, .. }| name)).into_iter().take(1000);
    let headers = headers.filter(|name| named(a, name) != named(b, name));
    let headers = headers.map(|name| format!("header {}", String::from_utf8_lossy(name)));
    let all = found.into_iter().chain(in_key.first().map(|_| "key".into())).chain(headers);
    let shown = all.take(MOST_FIELDS + 1).enumerate().map(|(index, name)| match index {
        MOST_FIELDS => "…".into(),
        _ => name[..name.floor_char_boundary(LONGEST_NAME)].into(),
    });
    shown.collect()
}

fn of_bytes(a: Option<&[u8]>, b: Option<&[u8]>, found: &mut BTreeSet<String>) {
    let json = |bytes: Option<&[u8]>| serde_json::from_slice::<Value>(bytes?).ok();
    if a != b {
        match json(a).zip(json(b)) {
            Some((a, b)) => of_json(&a, &b, "", found),
            None => _ = found.insert("value".into()),
        }
    }
}

fn of_json(a: &Value, b: &Value, path: &str, found: &mut BTreeSet<String>) {
    let within = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
    match (a, b) {
        _ if found.len() > MOST_FIELDS => {}
        (Value::Object(a), Value::Object(b)) => {
            for name in a.keys().chain(b.keys().filter(|name| !a.contains_key(*name))) {
                match a.get(name).zip(b.get(name)) {
                    Some((a, b)) => of_json(a, b, &within(name), found),
                    None => _ = found.insert(within(name)),
                }
            }
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            let items = within("*");
            a.iter().zip(b).for_each(|(a, b)| of_json(a, b, &items, found));
        }
        _ if a == b => {}
        _ => _ = found.insert(if path.is_empty() { "value" } else { path }.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_values(a: &'static str, b: &'static str) -> Vec<String> {
        fields(&Record::new(a), &Record::new(b))
    }

    #[test]
    fn white_space_and_order_are_no_difference() {
        assert_eq!(of_values(r#"{"a":1,"b":[2]}"#, "{ \"b\": [ 2 ],\n \"a\": 1 }"), [""; 0]);
        let with =
            |names: [&'static str; 2]| Record::new("").with_header(names[0], "").with_header(names[1], "");
        assert_eq!(fields(&with(["a", "b"]), &with(["b", "a"])), [""; 0]);
        assert_eq!(
            fields(&with(["a", "b"]), &with(["a", "a"]).with_key("k")),
            ["key", "header a", "header b"]
        );
    }

    #[test]
    fn each_field_that_is_changed_lost_or_added_is_named() {
        let (a, b) = (
            r#"{"n":1,"note":null,"lines":[{"sku":1},{"sku":2}]}"#,
            r#"{"n":1,"x":0,"lines":[{"sku":1},{"sku":3}]}"#,
        );
        assert_eq!(of_values(a, b), ["lines.*.sku", "note", "x"]);
        assert_eq!([of_values("{}", "\"{}\""), of_values("a", "b"), of_values("[1]", "[]")], [["value"]; 3]);
    }
}
