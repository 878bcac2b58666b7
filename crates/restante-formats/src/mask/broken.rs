//! Finding a field's values in text that is not valid JSON, so that they are hidden where an error quotes them.

use std::sync::LazyLock;

use regex::Regex;

use super::Secrets;
use crate::mask::secrets::note_scalars;

pub(super) fn note_values(text: &str, name: &str, secrets: &mut Secrets) {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^[\\"':=\s]*([^\\"',;{}\[\]\n]+)"#).expect("the pattern is a constant")
    });
    static SEPARATOR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"^\\{0,7}["']?\s{0,80}[:=]"#).expect("the pattern is a constant"));
    let words = text.split(name).skip(1).filter_map(|rest| WORDS.captures(rest));
    secrets.extend(words.map(|found| found[1].trim().into()));

    let fields =
        text.match_indices(name).filter_map(|(at, _)| Some((at, SEPARATOR.find(&text[at + name.len()..])?)));
    let mut fields = fields.peekable();
    while let Some((at, separator)) = fields.next() {
        let end = fields.peek().map_or(text.len(), |(next, _)| *next);
        let rest = text.get(at + name.len() + separator.end()..end).unwrap_or_default();
        // Its values are quoted as its name is.
        let quote = separator.as_str().trim_end_matches([':', '=']).trim_end();
        let rest = if quote.is_empty() { rest.into() } else { rest.replace(quote, "\"") };
        // The quote closes a string that was cut short.
        note_scalars(&format!("{}\"", first_value(&rest)), secrets);
    }
}

fn first_value(json: &str) -> &str {
    let (mut depth, mut is_quoted, mut is_escaped) = (0_usize, false, false);
    let end = json.bytes().position(|byte| {
        match byte {
            _ if std::mem::take(&mut is_escaped) => {}
            b'\\' => is_escaped = true,
            b'"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            b',' | b'}' | b']' if depth == 0 => return true,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        false
    });
    &json[..end.unwrap_or(json.len())]
}
