//! What tells one cause from another, beside consumer, topic and stage.

mod flatten;
pub mod learner;
mod pattern;
mod repeats;
#[cfg(test)]
mod tests;
mod words;

pub use pattern::Pattern;
use restante_core::Letter;
use serde::Deserialize;

use crate::Glob;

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
