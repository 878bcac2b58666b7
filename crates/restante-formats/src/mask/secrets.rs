//! The texts that a rule has hidden, which are then hidden wherever the letter repeats them.

use std::sync::LazyLock;

use regex::Regex;

use crate::mask::Secrets;

/// Notes each string and number that is not a member's name.
pub(crate) fn note_scalars(json: &str, secrets: &mut Secrets) {
    static SCALAR: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""((?:[^"\\]|\\.)*)"(\s*:)?|(-?[0-9][0-9.eE+-]*)"#).expect("the pattern is a constant")
    });
    for found in SCALAR.captures_iter(json).filter(|found| found.get(2).is_none()) {
        // Errors quote it either as it is written or as it is meant.
        secrets.extend(found.get(1).or(found.get(3)).map(|written| written.as_str().into()));
        secrets.extend(serde_json::from_str::<String>(&found[0]).map(String::into_bytes));
    }
}
