//! Which of a CSV file's first lines is its header. A title is passed over only on good evidence, since the first row
//! would otherwise name the columns. A header that is taken wrongly fits no row, and letters say so.

use std::collections::HashSet;

use crate::stage::csv::{End, Gap, Row, SEPARATORS, is_fields_directive};

/// So many lines are looked at, besides blank ones and comments.
const ENOUGH: usize = 24;
const MOST_LINES: usize = 1000;

fn is_blank(line: &str) -> bool {
    line.starts_with("sep=") || line.chars().all(|c| c.is_whitespace() || SEPARATORS.contains(&c))
}

/// `#,name` is a header.
fn is_comment(line: &str) -> bool {
    line.strip_prefix('#').is_some_and(|rest| !rest.starts_with(SEPARATORS))
}

pub(super) fn is_plain(line: &str) -> bool {
    !is_blank(line) && !is_comment(line)
}

/// Whether so many lines, of which `last` is the last, are all that is looked at.
pub(super) fn is_enough(lines: usize, plain: usize, last: &str) -> bool {
    plain >= ENOUGH || lines >= MOST_LINES || plain == 0 && is_fields_directive(last)
}

pub(super) fn window<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let (mut window, mut plain) = (Vec::new(), 0);
    for line in lines {
        window.push(line);
        plain += usize::from(is_plain(line));
        if is_enough(window.len(), plain, line) {
            break;
        }
    }
    window
}

/// How many lines stand above the header, and whether more lines could not change that.
pub(super) fn length(lines: &[&str], separator: Option<char>) -> (usize, bool) {
    let directive =
        lines.iter().take_while(|line| !is_plain(line)).position(|line| is_fields_directive(line));
    let candidates = (0..lines.len()).filter(|at| !is_blank(lines[*at]));
    let candidate = |at: usize| Candidate::new(lines, at, Gap::of_header(lines[at], separator));
    if let Some(at) = directive.or_else(|| candidates.clone().find(|at| candidate(*at).is_header())) {
        return (at, true);
    }
    let mut others = candidates.filter(|at| is_plain(lines[*at]) || !lines[*at].trim().contains(' '));
    let Some(first) = others.next() else { return (lines.len(), false) };
    let widths = Vec::from_iter(others.map(|at| filled(&candidate(at).names)));
    (first, widths.iter().max().is_some_and(|widest| *widest <= filled(&candidate(first).names)))
}

fn filled(fields: &[String]) -> usize {
    fields.iter().filter(|field| !field.trim().is_empty()).count()
}

fn is_number(field: &str) -> bool {
    field.trim().trim_start_matches(['-', '+']).starts_with(|c: char| c.is_ascii_digit())
}

fn are_names(fields: &[String]) -> bool {
    let mut seen = HashSet::new();
    fields.iter().filter(|field| !field.is_empty()).all(|field| !is_number(field) && seen.insert(field))
}

/// A line, as if it were the header.
struct Candidate<'a> {
    above: &'a [&'a str],
    line: &'a str,
    below: &'a [&'a str],
    gap: Gap,
    names: Vec<String>,
}

impl<'a> Candidate<'a> {
    fn new(lines: &'a [&'a str], at: usize, gap: Gap) -> Self {
        let (above, line, below) = (&lines[..at], lines[at], &lines[at + 1..]);
        Self { above, line, below, gap, names: Row::of(line, gap).fields }
    }

    fn is_header(&self) -> bool {
        let next_is_plain = self.below.first().is_some_and(|line| is_plain(line));
        if filled(&self.names) < 2 || is_comment(self.line) && !next_is_plain {
            return false;
        }
        let rows = self.below.iter().filter(|line| is_plain(line)).map(|line| Row::of(line, self.gap));
        let rows = Vec::from_iter(rows.filter(|row| matches!(row.end(), End::Whole)).map(|row| row.fields));
        let fitting = rows.iter().filter(|row| self.fits(row)).count();
        if fitting == 0 || 2 * fitting < rows.len() {
            return false;
        }
        let has_names_below = are_names(&rows[0]);
        let has_numbers = rows.iter().flatten().any(|field| is_number(field));
        if is_comment(self.line) {
            let is_prose = self.line.starts_with("# ") && has_names_below || self.names[0].contains(':');
            return are_names(&self.names) && !is_prose && !self.above.iter().any(|line| is_plain(line));
        }
        let is_title = !next_is_plain && has_names_below && rows.get(1).is_some_and(|row| !are_names(row));
        !is_title && self.has_only_titles_above(has_numbers)
    }

    /// A data frame's index has no name, in the first column.
    fn fits(&self, row: &[String]) -> bool {
        let is_named = |(name, field): (&String, &String)| !name.is_empty() || field.is_empty();
        row.len() == self.names.len() && self.names.iter().zip(row).skip(1).all(is_named)
    }

    fn has_only_titles_above(&self, has_numbers: bool) -> bool {
        let (names, mut titles) =
            (filled(&self.names), self.above.iter().filter(|line| is_plain(line)).peekable());
        let is_set_off = self.above.last().is_some_and(|line| is_blank(line));
        let is_title = |line: &&str| {
            let fields = Row::of(line, self.gap).fields;
            let own = filled(&fields);
            2 * own <= names || is_set_off && own <= names || own < names && !are_names(&fields)
        };
        let stands_out = are_names(&self.names) && (has_numbers || names > 2 && !self.gap.is_padded);
        titles.peek().is_none()
            || (stands_out || is_set_off && !self.follows_a_header()) && titles.all(is_title)
    }

    /// As in a file with a blank line after each row.
    fn follows_a_header(&self) -> bool {
        self.above
            .iter()
            .any(|line| is_plain(line) && filled(&Row::of(line, self.gap).fields) == filled(&self.names))
    }
}
