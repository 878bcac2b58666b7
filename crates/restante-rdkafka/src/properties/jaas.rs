//! `sasl.jaas.config`: `MODULE FLAG NAME=VALUE … ;`

use std::sync::LazyLock;

use regex::Regex;

use super::Properties;

pub(super) struct Jaas {
    /// The class, without its package.
    pub(super) module: String,
    pub(super) options: Properties,
}

impl Jaas {
    pub(super) fn parse(text: &str) -> Option<Self> {
        static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
            let option = r#"^\s*([\w.$-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;"']+))"#;
            [r"^\s*([\w.$]+)\s+(?i:required|requisite|sufficient|optional)\b", option]
                .map(|pattern| Regex::new(pattern).expect("the pattern is a constant"))
        });
        let [head, option] = &*PATTERNS;
        let found = head.captures(text)?;
        let (module, mut rest, mut options) =
            (found[1].rsplit('.').next()?.into(), &text[found[0].len()..], Properties::new());
        while let Some(found) = option.captures(rest) {
            options.insert(found[1].into(), unescape(found.iter().skip(2).flatten().next()?.as_str()));
            rest = &rest[found[0].len()..];
        }
        ["", ";"].contains(&rest.trim()).then_some(Self { module, options })
    }
}

/// As Java's `StreamTokenizer` reads a quoted string.
fn unescape(text: &str) -> String {
    let mut characters = text.chars();
    String::from_iter(std::iter::from_fn(|| match characters.next()? {
        '\\' => characters.next().map(|escaped| match escaped {
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            other => other,
        }),
        other => Some(other),
    }))
}
