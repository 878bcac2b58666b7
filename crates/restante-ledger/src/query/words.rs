//! A query's text, term by term, for pages that add a term or take one out.

use super::Field;

/// One term as it was typed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word<'a>(pub &'a str);

impl<'a> Word<'a> {
    pub fn each(query: &'a str) -> impl Iterator<Item = Self> {
        let (mut is_quoted, mut is_escaped) = (false, false);
        let ends_a_term = move |c: char| {
            is_quoted ^= c == '"' && !is_escaped;
            is_escaped = is_quoted && !is_escaped && c == '\\';
            c.is_whitespace() && !is_quoted
        };
        query.split(ends_a_term).filter(|word| !word.is_empty()).map(Self)
    }

    /// The query less the terms that `is_dropped`.
    pub fn without(query: &'a str, is_dropped: impl Fn(Self) -> bool) -> String {
        Vec::from_iter(Self::each(query).filter(|word| !is_dropped(*word)).map(|word| word.0)).join(" ")
    }

    /// The field or label that it names. A search has none.
    pub fn field(self) -> Option<&'a str> {
        self.0.split_once(':').map(|(name, _)| name).filter(|name| !name.contains('"'))
    }

    pub fn is_time(self) -> bool {
        matches!(self.field().map(Field::named), Some(Field::Since | Field::Until | Field::Day))
    }

    /// Whether it names a field, such as `topic`, whose values are counted quickly.
    pub fn is_dimension(self) -> bool {
        matches!(self.field().map(Field::named), Some(Field::Dimensions(_) | Field::State))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_terms_of_time_are_taken_out() {
        let query = r#"since:1h  "a \" since:2h \\" not:day:today key:"until:3h x" day:today"#;
        assert_eq!(
            Word::without(query, Word::is_time),
            r#""a \" since:2h \\" not:day:today key:"until:3h x""#
        );
    }
}
