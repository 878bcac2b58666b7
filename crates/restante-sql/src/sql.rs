use std::fmt::Write;

use crate::{Engine, Value};

/// Three of these enclose a piece of text for SQLite, and then one for PostgreSQL.
const CHOICE: char = '\u{1}';

/// A statement or a part of one, with its parameters. Its text comes only from string constants and checked
/// names, so a user's text can only be a parameter.
#[derive(Clone, Debug, Default)]
pub struct Sql {
    text: String,
    pub(crate) values: Vec<Value<'static>>,
}

/// Builds a [`Sql`]: each `?` takes the next argument, a value or another `Sql`.
#[macro_export]
macro_rules! sql {
    ($text:expr $(, $part:expr)* $(,)?) => {
        $crate::Sql::new($text, [$($crate::Part::into_sql($part)),*])
    };
}

impl Sql {
    pub fn new<const N: usize>(text: &'static str, parts: [Self; N]) -> Self {
        debug_assert_eq!(text.matches('?').count(), N, "{text}");
        let mut sql = Self::default();
        let mut parts = parts.into_iter();
        for piece in text.split('?') {
            sql.text.push_str(piece);
            sql.push(parts.next().unwrap_or_default());
        }
        sql
    }

    pub fn join(parts: impl IntoIterator<Item = impl Part>, separator: &'static str) -> Self {
        let mut sql = Self::default();
        for (index, part) in parts.into_iter().enumerate() {
            sql.text.push_str(if index == 0 { "" } else { separator });
            sql.push(part.into_sql());
        }
        sql
    }

    /// A table that the configuration names, as `NAME` or `SCHEMA.NAME` in letters, digits and underscores.
    pub fn table(name: &str) -> Option<Self> {
        let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || c == '_');
        let quoted = || format!("\"{}\"", name.replace('.', "\".\""));
        name.splitn(2, '.').all(is_word).then(|| Self { text: quoted(), values: Vec::new() })
    }

    /// Any name, as one identifier of PostgreSQL.
    pub fn identifier(name: &str) -> Self {
        let quoted = format!("\"{}\"", name.replace('"', "\"\""));
        // These mean something of their own in our text.
        let text = match name.contains(['?', CHOICE]) {
            true => {
                format!("U&{}", quoted.replace('\\', r"\\").replace('?', r"\003F").replace(CHOICE, r"\0001"))
            }
            false => quoted,
        };
        Self { text, values: Vec::new() }
    }

    /// A list for `IN`, of at most 30,000 values. An empty one matches nothing.
    pub fn list(values: impl IntoIterator<Item = impl Part>) -> Self {
        let list = Self::join(values, ",");
        if list.text.is_empty() { sql!("(NULL)") } else { sql!("(?)", list) }
    }

    /// Whether a column is one of these numbers, which are in order. There may be millions.
    pub fn among(column: &'static str, numbers: &[i64]) -> Self {
        const MOST_LISTED: usize = 20_000;
        const MOST_RUNS: usize = 100;
        let [first, .., last] = *numbers else {
            return sql!("? IN ?", sql!(column), Self::list(numbers.iter().copied()));
        };
        let runs = || numbers.chunk_by(|a, b| a + 1 == *b);
        let ranges = runs().nth(MOST_RUNS.min(numbers.len() / 16)).is_none().then(|| {
            let ranges = runs().map(|run| format!("{column} BETWEEN {} AND {}", run[0], run[run.len() - 1]));
            format!("({})", Vec::from_iter(ranges).join(" OR "))
        });
        let list = || {
            let mut list = String::with_capacity(numbers.len() * 8);
            numbers.iter().for_each(|number| _ = write!(list, "{number},"));
            list.pop();
            list
        };
        let text = match ranges {
            // Without statistics, PostgreSQL takes each range for a large part of the table, and reads it all.
            Some(ranges) if numbers.len() > MOST_LISTED || runs().nth(3).is_none() => ranges,
            Some(ranges) => format!("{CHOICE}{ranges}{CHOICE}{column} = ANY('{{{}}}'){CHOICE}", list()),
            None if numbers.len() <= MOST_LISTED => {
                format!("{column} {CHOICE}IN ({0}){CHOICE}= ANY('{{{0}}}'){CHOICE}", list())
            }
            None => {
                let mut bits = vec![0_u8; (last - first) as usize / 8 + 1];
                numbers
                    .iter()
                    .map(|number| (number - first) as usize)
                    .for_each(|at| bits[at / 8] |= 1 << (at % 8));
                let (within, column) = (sql!("? BETWEEN ? AND ?", sql!(column), first, last), sql!(column));
                return sql!(
                    "(? AND CASE WHEN ? THEN get_bit(?, ? - ?) = 1 ELSE FALSE END)",
                    &within,
                    &within,
                    bits,
                    column,
                    first
                );
            }
        };
        Self { text, values: Vec::new() }
    }

    pub(crate) fn text(&self, engine: Engine) -> String {
        let others = if engine == Engine::Sqlite { 2 } else { 1 };
        self.text
            .split(CHOICE)
            .enumerate()
            .filter(|(index, _)| index % 3 != others)
            .map(|(_, piece)| piece)
            .collect()
    }

    /// Whether it is a condition that says nothing.
    pub fn is_true(&self) -> bool {
        self.text.split(" AND ").all(|part| part == "TRUE")
    }

    fn push(&mut self, part: Self) {
        self.text.push_str(&part.text);
        self.values.extend(part.values);
    }
}

/// What can stand for a `?`.
pub trait Part {
    fn into_sql(self) -> Sql;
}

impl Part for Sql {
    fn into_sql(self) -> Sql {
        self
    }
}

impl Part for &Sql {
    fn into_sql(self) -> Sql {
        self.clone()
    }
}

impl<'a, T: Into<Value<'a>>> Part for T {
    fn into_sql(self) -> Sql {
        Sql { text: "?".into(), values: vec![self.into().into_owned()] }
    }
}
