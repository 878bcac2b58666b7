//! RFC 5424, RFC 3164, and the files that rsyslog writes. A time stays as it is, since it may have no year or zone.

use std::sync::LazyLock;

use regex::Regex;

use super::object::Object;
use super::patterns::{compile, fields};

const SEVERITIES: [&str; 8] = ["emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"];
const NEW: &str = r#"<(?<priority>[0-9]{1,3})>1\ (?<time>[^\ ]+)\ (?<host>[^\ ]+)\ (?<app>[^\ ]+)\ (?<pid>[^\ ]+)
    \ (?<msgid>[^\ ]+)\ (?<data>-|(?:\[(?:[^\]"]|"(?:[^"\\]|\\.)*")*\])+)(?:\ \x{feff}?(?<message>.*))?"#;
const OLD: &str = r"(?:<(?<priority>[0-9]{1,3})>)?
    (?<time>[A-Z][a-z]{2}\ +[0-9]{1,2}(?:\ [0-9]{4})?\ [0-9:]{8}(?:\.[0-9]+)?(?:\ (?:19|20)[0-9]{2})?|[0-9]{4}-[0-9]{2}-[0-9]{2}T[^\ ]+)\ ";
/// A host has no bracket, and does not end with a colon as a tag does.
const HOST: &str = r"(?<host>[^\ \[]*[^\ \[:])\ +";
/// Several words are a name only before a process id, or if each is capitalised. Others begin a message with no tag.
const AFTER_HOST: [&str; 3] = [
    r"(?<app>[^\ \[:]+(?:\ [^\ \[:]+){1,5})\[(?<pid>[0-9]+)\]:\ ?(?<message>.*)",
    r"(?<app>\p{Lu}[^\ \[:]*(?:\ \p{Lu}[^\ \[:]*){1,3}):\ (?<message>.*)",
    r"(?:(?<app>[^\ \[:]+)(?:\[(?<pid>[^\]]*)\](?::\ ?|\ )|:\ ?))?(?<message>.*)",
];
const NO_HOST: &str = r"(?<app>[^\ \[:]+)(?:\[(?<pid>[^\]]*)\]:?|:)\ ?(?<message>.*)";

pub(super) fn parse(text: &str, object: &mut Object<'_>) -> Result<(), String> {
    static PATTERNS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
        let [with_pid, capitalised, usual] = AFTER_HOST.map(|rest| [OLD, HOST, rest].concat());
        compile([NEW, &with_pid, &capitalised, &usual, &[OLD, NO_HOST].concat()])
    });
    for (name, value) in
        fields(&*PATTERNS, text).ok_or("it does not begin with a syslog time, and a host or a tag")?
    {
        if name == "priority" {
            let priority = value.parse::<usize>().ok().filter(|priority| *priority < 192);
            let priority = priority.ok_or("its priority is above 191")?;
            object.number("facility", &(priority / 8).to_string());
            object.text("severity", SEVERITIES[priority % 8]);
        } else {
            object.text(name, value);
        }
    }
    Ok(())
}
