//! Lines that a regular expression describes.

use regex::{Captures, Regex};

pub(super) fn compile<const N: usize>(patterns: [&str; N]) -> [Regex; N] {
    patterns.map(|pattern| Regex::new(&format!("(?sx)^{pattern}$")).expect("the pattern is a constant"))
}

/// The groups of the first pattern that matches, but for those that are empty or a dash.
pub(super) fn fields<'a>(
    patterns: &'a [Regex],
    text: &'a str,
) -> Option<impl Iterator<Item = (&'a str, &'a str)>> {
    let (pattern, found): (_, Captures<'a>) =
        patterns.iter().find_map(|one| Some((one, one.captures(text)?)))?;
    let named = pattern.capture_names().enumerate();
    let fields = named.filter_map(move |(index, name)| Some((name?, found.get(index)?.as_str())));
    Some(fields.filter(|(name, value)| *name == "message" || !["", "-"].contains(value)))
}
