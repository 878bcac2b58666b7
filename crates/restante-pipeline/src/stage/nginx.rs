//! Access and error logs. Fields have the names of nginx's variables.

use std::net::IpAddr;
use std::sync::LazyLock;

use regex::Regex;

use super::object::Object;
use super::patterns::{compile, fields};

const NUMBERS: &str = "status body_bytes_sent bytes_sent request_length request_time connection connection_requests msec \
    pid tid remote_port server_port gzip_ratio";
/// What stands between quotes, and a list of addresses or of what several upstream servers did.
const QUOTED: &str = r#"(?:[^"\\]|\\.)*"#;
const LIST: &str = r"[^\ ]*?(?:(?:,\ |\ :\ )[^\ ]+?)*";

/// The access log, common or combined and with or without its virtual host, and the error log.
pub(super) fn parse(text: &str, object: &mut Object<'_>) -> Result<(), String> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        compile([
            r#"(?<client>[^\[]+)\ \[(?<time_local>[^\]]+)\]
               \ "(?<request>(?:[^"\\]|\\.)*)"\ (?<status>[0-9]{3})\ (?<body_bytes_sent>[0-9]+|-)
               (?:\ "(?<http_referer>(?:[^"\\]|\\.)*)"\ "(?<http_user_agent>(?:[^"\\]|\\.)*)"
                  (?:\ "(?<http_x_forwarded_for>[^"]*)")?)?
               (?:\ +(?<extra>.*))?"#,
            r"(?<time>[0-9]{4}/[0-9]{2}/[0-9]{2}\ [0-9:]{8})\ \[(?<level>[a-z]+)\]\ (?<pid>[0-9]+)\#(?<tid>[0-9]+):
              \ (?:\*(?<connection>[0-9]+)\ )?(?<message>.*)",
        ])
    });
    let found = Vec::from_iter(
        fields(&*PATTERNS, text).ok_or("it is a line of neither an access log nor an error log")?,
    );
    let names_forwarded = found.iter().any(|(name, _)| *name == "http_x_forwarded_for");
    found.into_iter().try_for_each(|(name, value)| match name {
        "client" => client(value, names_forwarded, object),
        _ => put(name, value, object),
    })
}

/// What stands before the time.
fn client(text: &str, names_forwarded: bool, object: &mut Object<'_>) -> Result<(), String> {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        let (addresses, user) = (
            r"(?<remote_addr>[^\ ,]+(?:,\ ?[^\ ,]+)*)",
            r"(?<remote_user>-|[^\ -][^\ ]*(?:\ [^\ -][^\ ]*)*)",
        );
        compile([
            &format!(r"{addresses}\ -\ {user}"),
            &format!(r"(?<host>[^\ ,]+?)(?::(?<server_port>[0-9]+))?\ {addresses}\ -\ {user}"),
            &format!(r"{addresses}\ (?<remote_ident>[^\ ]+)\ (?<remote_user>[^\ ]+)"),
        ])
    });
    let unclear = "its fields before the time are not those of the combined format; give its log_format as nginx:FORMAT";
    let found = Vec::from_iter(fields(&*PATTERNS, text).ok_or(unclear)?);
    // With no port, an address in the host's place may as well be the client's, followed by another field.
    if matches!(found.first(), Some(("host", _)))
        && text.split(' ').next().is_some_and(|first| first.parse::<IpAddr>().is_ok())
    {
        return Err(unclear.into());
    }
    for (name, value) in found {
        match value.split_once(',').filter(|_| name == "remote_addr" && !names_forwarded) {
            Some((first, _)) => {
                object.text(name, first);
                object.text("http_x_forwarded_for", value);
            }
            None => put(name, value, object)?,
        }
    }
    Ok(())
}

fn put(name: &str, value: &str, object: &mut Object<'_>) -> Result<(), String> {
    match name {
        "time_local" => {
            let time = jiff::fmt::strtime::parse("%d/%b/%Y:%H:%M:%S %z", value);
            let time = time.and_then(|time| time.to_string("%Y-%m-%dT%H:%M:%S%:z"));
            object.text("time", &time.map_err(|_| "its time is not written as nginx writes it")?);
        }
        "request" if let [method, uri, protocol] = Vec::from_iter(value.split(' '))[..] => {
            object.text("request_method", method);
            object.text("request_uri", uri);
            object.text("server_protocol", protocol);
        }
        _ if NUMBERS.split_ascii_whitespace().any(|number| number == name) => object.number(name, value),
        _ => object.text(name, value),
    }
    Ok(())
}

/// A `log_format`.
pub(super) struct LogFormat(Regex);

impl LogFormat {
    /// Takes the format alone, or the directive as it stands in nginx.conf.
    pub(super) fn new(text: &str) -> Result<Self, String> {
        static SYNTAX: LazyLock<[Regex; 2]> = LazyLock::new(|| {
            [
                r"\$(?:\{([A-Za-z_][A-Za-z0-9_]*)\}|([A-Za-z_][A-Za-z0-9_]*))",
                r#"'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)""#,
            ]
            .map(|pattern| Regex::new(pattern).expect("the pattern is a constant"))
        });
        let ([variable, string], text) = (&*SYNTAX, text.trim());
        let strings = || String::from_iter(string.captures_iter(text).map(|found| found.extract::<1>().1[0]));
        let format =
            if text.starts_with("log_format") || text.starts_with('\'') { strings() } else { text.into() };
        let format = format.replace(r"\t", "\t").replace("\\\"", "\"");
        let names = Vec::from_iter(variable.captures_iter(&format).map(|found| found.extract::<1>().1[0]));
        if names.is_empty() {
            return Err("nginx: the format names no variable, as $remote_addr does; keep a shell from it with single quotes".into());
        }
        let literals = Vec::from_iter(variable.split(&format));
        let mut pattern = regex::escape(literals[0]);
        for (index, name) in names.iter().enumerate() {
            let (after, is_quoted) =
                (literals[index + 1], literals[..=index].concat().matches('"').count() % 2 == 1);
            let value = match names.get(index + 1).filter(|_| after.is_empty()) {
                Some(&"request_uri" | &"uri") => "[^/ ]*".into(),
                Some(next) => {
                    return Err(format!(
                        "nginx: nothing stands between ${name} and ${next}, so they cannot be told apart"
                    ));
                }
                None => value_of(name, after.chars().next(), is_quoted),
            };
            let from_request = names.contains(&"request")
                && ["request_method", "request_uri", "server_protocol"].contains(name);
            let group =
                if names[..index].contains(name) || from_request { ":".into() } else { format!("<{name}>") };
            pattern += &format!("(?{group}{value}){}", regex::escape(after));
        }
        Regex::new(&format!("(?s)^{pattern}$")).map(Self).map_err(|error| format!("nginx: {error}"))
    }

    pub(super) fn parse(&self, text: &str, object: &mut Object<'_>) -> Result<(), String> {
        let mut found =
            fields(std::slice::from_ref(&self.0), text).ok_or("it does not have the log_format")?;
        found.try_for_each(|(name, value)| put(name, value, object))
    }
}

/// A value takes in no further field, so that a line of another format is a letter.
fn value_of(name: &str, end: Option<char>, is_quoted: bool) -> String {
    match (name, end) {
        ("status", _) => "[0-9]{3}".into(),
        ("time_local", _) => "[^ ]+ [+-][0-9]{4}".into(),
        (_, Some('"')) if is_quoted => QUOTED.into(),
        (_, Some(end)) if end != ' ' && !end.is_alphanumeric() && !",:./-".contains(end) => {
            format!("[^{}]*", regex::escape(&end.to_string()))
        }
        ("request", _) => "[^ ]+ [^ ]+ [^ ]+|-".into(),
        ("http_user_agent", _) => ".*?".into(),
        ("http_x_forwarded_for" | "proxy_add_x_forwarded_for", _) => LIST.into(),
        _ if name.starts_with("upstream_") => LIST.into(),
        _ => "[^ ]*?".into(),
    }
}
