//! What tells one cause from another, beside consumer, topic and stage.

use restante_core::Letter;
use serde::Deserialize;

use crate::mask::Masks;
use crate::{Glob, pattern};

/// A `[[cause]]` table: letters that match every pattern given share a cause of this name.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    name: String,
    consumer: Option<Glob>,
    r#type: Option<Glob>,
    message: Option<Glob>,
}

/// The name that the first matching rule gives the letter's cause.
pub fn name<'a>(rules: &'a [Rule], letter: &Letter) -> Option<&'a str> {
    let fits = |glob: &Option<Glob>, text: &str| glob.as_ref().is_none_or(|glob| glob.matches(text));
    let failure = &letter.failure;
    let rule = rules.iter().find(|rule| {
        fits(&rule.consumer, &letter.consumer)
            && fits(&rule.r#type, failure.r#type.as_deref().unwrap_or_default())
            && fits(&rule.message, &failure.message)
    });
    rule.map(|rule| rule.name.as_str())
}

/// The root message with its variable parts masked.
pub fn message(letter: &Letter, masks: &Masks) -> String {
    pattern::of(&masks.message(letter), letter.readable().key.as_deref())
}
