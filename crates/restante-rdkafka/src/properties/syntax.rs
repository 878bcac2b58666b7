//! Java's syntax and kcat's. They differ in backslashes, which kcat keeps, so the keys must tell whose file it is.

use java_properties::PropertiesIter;

use super::{Properties, is_known};

/// Keys that no Java client has.
const KCATS: [&str; 8] = [
    "sasl.username",
    "sasl.password",
    "sasl.mechanisms",
    "ssl.ca.location",
    "ssl.certificate.location",
    "ssl.key.location",
    "metadata.broker.list",
    "sasl.oauthbearer.method",
];
/// librdkafka knows these only to refuse them.
const JAVAS: [&str; 2] = ["sasl.jaas.config", "ssl.truststore.location"];

/// With whether the file is Java's.
pub(super) fn pairs(text: &str) -> Result<(Properties, bool), String> {
    if let Some(pairs) = as_kcats(text) {
        let has = |keys: &[&str]| keys.iter().any(|key| pairs.contains_key(*key));
        if has(&KCATS)
            || !has(&JAVAS) && pairs.iter().all(|(key, value)| is_known(key) && !value.ends_with('\\'))
        {
            return Ok((pairs, false));
        }
    }
    let mut pairs = Properties::new();
    // Kafka trims each value.
    let read = PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8)
        .read_into(|key, value| _ = pairs.insert(key, value.trim().into()));
    read.map_err(|error| {
        format!("line {} has an escape that Java would refuse", error.line_number().unwrap_or_default())
    })?;
    // Java takes any line for a key. One that is not shaped like a key may be part of a secret, and is not repeated.
    let is_stray = |(key, value): &(&String, &String)| {
        !key.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
            || value.is_empty() && !key.contains('.')
    };
    if let Some((key, _)) = pairs.iter().find(is_stray) {
        let line =
            text.lines().position(|line| line.trim_start().starts_with(key.as_str())).unwrap_or_default() + 1;
        return Err(format!("line {line}: expected KEY=VALUE"));
    }
    Ok((pairs, true))
}

/// Nothing unless each line is `KEY=VALUE` or a comment.
fn as_kcats(text: &str) -> Option<Properties> {
    let lines = text
        .split(['\n', '\r'])
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with(['#', '!']));
    let pair = |line: &str| {
        let (key, value) = line.split_once('=').filter(|(key, _)| !key.trim().contains([' ', ':']))?;
        Some((key.trim().into(), value.trim().replace("\\:", ":").replace("\\=", "=")))
    };
    lines.map(pair).collect()
}
