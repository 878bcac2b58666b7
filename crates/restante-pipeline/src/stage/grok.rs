//! Grok patterns, with the names and the types of Logstash.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use restante_formats::text;
use serde_json::Number;

use super::object::{Object, Types};

/// The first pattern that matches gives the fields.
pub(super) struct Grok(Vec<Pattern>);

struct Pattern {
    compiled: grok::Pattern,
    /// By the library's name for a capture.
    fields: HashMap<String, (Vec<String>, Type)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Type {
    Text,
    Integer,
    Float,
    Boolean,
}

/// Values, of which several make an array; or the fields within a field.
#[derive(Default)]
struct Node<'a> {
    values: Vec<(&'a str, Type)>,
    inner: BTreeMap<&'a str, Node<'a>>,
}

impl Grok {
    /// `files` hold a name and a pattern on each line, and a folder stands for its files.
    pub(super) fn new(patterns: &[String], files: &[PathBuf]) -> Result<Self, String> {
        let (mut library, mut inline) = (grok::Grok::with_default_patterns(), Vec::new());
        for path in files {
            let unreadable = |error| format!("cannot read the patterns of {}: {error}", path.display());
            for (name, pattern) in definitions(path).map_err(unreadable)? {
                library.add_pattern(name, with_plain_groups(&pattern, &mut inline));
            }
        }
        let patterns = Vec::from_iter(patterns.iter().map(|pattern| with_plain_groups(pattern, &mut inline)));
        let compiled = patterns.iter().map(|pattern| Pattern::new(&library, pattern, &inline));
        compiled.collect::<Result<_, _>>().map(Self).map_err(|reason| format!("grok: {reason}"))
    }

    pub(super) fn parse(&self, text: &str, object: &mut Object<'_>) -> Result<(), String> {
        let found = self.0.iter().find_map(|pattern| Some((pattern, pattern.compiled.match_against(text)?)));
        let (pattern, found) = found.ok_or("the grok pattern does not match from the start of the line")?;
        let mut root = Node::default();
        for ((path, r#type), value) in
            found.iter().filter_map(|(key, value)| Some((pattern.fields.get(key)?, value)))
        {
            path.iter()
                .fold(&mut root, |node, step| node.inner.entry(step).or_default())
                .values
                .push((value, *r#type));
        }
        root.write(object)
    }
}

fn definitions(path: &Path) -> std::io::Result<Vec<(String, String)>> {
    let mut files = vec![path.to_owned()];
    if path.is_dir() {
        files = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<_>>()?;
        files.retain(|file| {
            file.is_file() && !file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        });
        files.sort();
    }
    let mut found = Vec::new();
    for file in files {
        for (number, line) in (1..).zip(text::read(&std::fs::read(&file)?)?.lines().map(str::trim_start)) {
            if !line.is_empty() && !line.starts_with('#') {
                let mistake = || {
                    std::io::Error::other(format!("line {number} of {} is not NAME PATTERN", file.display()))
                };
                let (name, pattern) = line.split_once([' ', '\t']).ok_or_else(mistake)?;
                found.push((name.into(), pattern.trim_start().into()));
            }
        }
    }
    Ok(found)
}

/// The regular expressions' syntax has no `(?<[a][b]:int>…)`, so each group is named for its place in `names`.
fn with_plain_groups(pattern: &str, names: &mut Vec<String>) -> String {
    static GROUP: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\(\?<([\w@]*[\[:.@-][\w\[\]:.@-]*)>").expect("the pattern is a constant")
    });
    let rename = |found: &Captures<'_>| {
        names.push(found[1].into());
        format!("(?<_inline_{}>", names.len() - 1)
    };
    GROUP.replace_all(pattern, rename).into()
}

impl Pattern {
    /// It must match at the start, since a search would take quadratic time on a long line.
    fn new(library: &grok::Grok, pattern: &str, inline: &[String]) -> Result<Self, String> {
        let compiled = library.compile(&format!(r"(?s)\A(?:{pattern})"), true);
        let compiled = compiled.map_err(|error| error.to_string().lines().next().unwrap_or("").to_owned())?;
        let keys = Vec::from_iter(compiled.capture_names());
        if keys.is_empty() {
            return Err("the pattern names no field, as %{WORD:level} does".into());
        }
        let field = |key: &&str| {
            // The library numbers a name that comes again, as `name[1]`.
            let again = key.strip_suffix(']').and_then(|key| key.rsplit_once('['));
            let again = again.filter(|(name, number)| number.parse::<u32>().is_ok() && keys.contains(name));
            let own = key.strip_prefix("_inline_").and_then(|index| inline.get(index.parse::<usize>().ok()?));
            let name = own.map_or(again.map_or(*key, |(name, _)| name), String::as_str);
            let (name, r#type) =
                name.split_once(':').unwrap_or((name, compiled.get_extract(key).unwrap_or_default()));
            Ok(((*key).to_owned(), (path_of(name)?, Type::named(r#type)?)))
        };
        let fields = keys.iter().map(field).collect::<Result<_, String>>()?;
        Ok(Self { compiled, fields })
    }
}

fn path_of(name: &str) -> Result<Vec<String>, String> {
    let inner = name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name);
    let steps = Vec::from_iter(inner.split("][").map(String::from));
    match steps.iter().any(|step| step.is_empty() || step.contains(['[', ']'])) {
        true => Err(format!("the field `{name}` is written neither as name nor as [outer][inner]")),
        false => Ok(steps),
    }
}

impl Type {
    fn named(name: &str) -> Result<Self, String> {
        Ok(match name {
            "" | "string" => Self::Text,
            "int" | "integer" | "long" => Self::Integer,
            "float" | "double" => Self::Float,
            "boolean" => Self::Boolean,
            _ => {
                return Err(format!("`{name}` is not one of the types int, long, float, double and boolean"));
            }
        })
    }

    /// Nothing for text that is no such value, which then stays text. `+007` and `.5` are numbers, and an integer drops its fraction.
    fn json(self, text: &str) -> Option<String> {
        if self == Self::Boolean {
            return text.to_lowercase().parse::<bool>().ok().map(|flag| flag.to_string());
        }
        let (sign, digits) = text
            .strip_prefix('-')
            .map_or(("", text.strip_prefix('+').unwrap_or(text)), |digits| ("-", digits));
        let is_number = self != Self::Text
            && digits.starts_with(|c: char| c.is_ascii_digit() || c == '.')
            && text.parse::<f64>().is_ok();
        let digits = match digits.split_once('.') {
            Some((whole, fraction))
                if fraction.is_empty() || self == Self::Integer && !fraction.contains(['e', 'E']) =>
            {
                whole
            }
            _ => digits,
        };
        let digits = digits.trim_start_matches('0');
        let zero = if digits.starts_with(|c: char| c.is_ascii_digit()) { "" } else { "0" };
        Some(format!("{sign}{zero}{digits}")).filter(|number| is_number && number.parse::<Number>().is_ok())
    }
}

impl Node<'_> {
    fn write(&self, object: &mut Object<'_>) -> Result<(), String> {
        for (name, node) in &self.inner {
            match (&node.values[..], node.inner.is_empty()) {
                ([], _) => {
                    let untyped = Types::new();
                    let mut inner = Object::new(&untyped);
                    node.write(&mut inner)?;
                    object.json(name, &inner.finish());
                }
                (_, false) => return Err(format!("the grok pattern gives `{name}` both a value and fields")),
                ([(value, r#type)], _) => match r#type.json(value) {
                    Some(json) => object.json(name, &json),
                    None => object.text(name, value),
                },
                (values, _) => {
                    let json = |(value, r#type): &(&str, Type)| {
                        r#type.json(value).unwrap_or_else(|| serde_json::json!(value).to_string())
                    };
                    object.json(name, &format!("[{}]", Vec::from_iter(values.iter().map(json)).join(",")));
                }
            }
        }
        Ok(())
    }
}
