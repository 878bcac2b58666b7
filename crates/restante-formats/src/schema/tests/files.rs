use std::path::Path;

use super::*;
use crate::schema::{Attempt, File, Part, Unread};

const ORDER: &str = r#"{"type": "record", "name": "Order", "fields": [{"name": "id", "type": "string"}]}"#;

/// A `[[schema]]` table for a file of this name and text.
fn table(folder: &Path, name: &str, text: impl AsRef<[u8]>, more: &str) -> Result<File, String> {
    std::fs::write(folder.join(name), text).unwrap();
    let table = format!("topic = 'orders*'\nfile = '{}'\n{more}", folder.join(name).display());
    File::load(toml::from_str(&table).map_err(|error| error.to_string())?, |path| std::fs::read(path))
}

fn read(files: Vec<File>, bytes: &'static [u8]) -> Attempt {
    assert!(
        crate::schema::read(&files, false, (&bytes.into(), &[]), Part::Value, &["payments"], |_, _| None)
            .is_none()
    );
    assert!(
        crate::schema::read(&files, false, (&bytes.into(), &[]), Part::Key, &["orders"], |_, _| None)
            .is_none()
    );
    crate::schema::read(&files, false, (&bytes.into(), &[]), Part::Value, &["other", "orders.DLT"], |_, _| {
        None
    })
    .unwrap()
}

#[test]
fn a_frame_is_passed_over_and_kept() {
    let folder = tempfile::tempdir().unwrap();
    let order = |more| table(folder.path(), "order.avsc", format!("\u{feff}{ORDER}\r\n"), more).unwrap();
    for (more, bytes) in [
        ("", &b"\x02a"[..]),
        ("framing = 'confluent'", b"\0\0\0\0\x2a\x02a"),
        ("framing = 'single-object'", b"\xc3\x0112345678\x02a"),
    ] {
        let reading = read(vec![order(more)], bytes).reading.unwrap();
        assert_eq!(reading.json, r#"{"id":"a"}"#);
        assert_eq!(reading.rewrite(r#"{"id":"b"}"#).unwrap(), [&bytes[..bytes.len() - 1], b"b"].concat());
    }
    let unread = read(vec![order("")], b"\0\0\0\0\x2a\x02a").reading.unwrap_err();
    assert!(matches!(unread, Unread::Damaged(reason) if reason.contains("set framing")));
}

#[test]
fn the_first_file_that_reads_a_record_counts() {
    let folder = tempfile::tempdir().unwrap();
    let both = || {
        [("v2.avsc", ORDER), ("v1.avsc", r#""int""#)]
            .map(|(name, text)| table(folder.path(), name, text, "").unwrap())
    };
    let names = [&b"\x02a"[..], b"\x02", b"\xff"].map(|bytes| read(both().into(), bytes).about.schema);
    assert_eq!(names, ["v2.avsc", "v1.avsc", "v2.avsc"]);
}

#[test]
fn a_frames_indexes_choose_among_the_messages_of_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let text = "syntax = 'proto3'; message Paid { int32 cents = 1; } message Refunded { int32 reason = 1; }";
    let of = |name| table(folder.path(), "e.proto", text, &format!("framing = 'confluent'\ntype = '{name}'"));
    let json = [&b"\0\0\0\0\x01\0\x08\x03"[..], b"\0\0\0\0\x01\x02\x02\x08\x03"]
        .map(|bytes| read(vec![of("Paid").unwrap(), of("Refunded").unwrap()], bytes).reading.unwrap().json);
    assert_eq!(json, [r#"{"cents":3}"#, r#"{"reason":3}"#]);
}

#[test]
fn imports_are_found_and_mistakes_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let table = |name, text: &[u8], more| table(folder.path(), name, text, more);
    table("id.proto", b"syntax = 'proto3'; message Id { int32 n = 1; }", "").unwrap();
    let text = b"syntax = 'proto3'; package shop; import 'id.proto'; message A {} message B { Id id = 1; }";
    let file = table("order.proto", text, "type = 'B'").unwrap();
    assert_eq!(read(vec![file], b"\x0a\x02\x08\x01").reading.unwrap().json, r#"{"id":{"n":1}}"#);
    says(table("order.proto", text, ""), "`type` must name one: A, B");
    says(table("order.proto", text, "type = 'C'"), "it has no message C");
    says(table("order.avsc", b"{\0}\0", ""), "save it as UTF-8");
    table("order.avsc", b"\xff\xfe\"\0i\0n\0t\0\"\0", "").unwrap();
    says(table("order.avsc", b"{\n\"type\": }", ""), "line 2");
    says(table("order.avdl", b"", ""), "must end in .avsc or .proto");
}
