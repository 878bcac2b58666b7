//! CSV. A row is read strictly, since a lenient reader lets one stray quote swallow the rows after it.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use restante_core::Record;

use super::object::Object;
use crate::{Settings, lock};

/// Holds the header line of a record's file, so that its letter can be replayed without the file.
pub(crate) const HEADER: &str = "restante-csv-header";

/// Of those that a header has equally often, the last is taken.
pub(crate) const SEPARATORS: [char; 4] = ['|', '\t', ';', ','];

/// The names of `#Fields: date time s-ip`.
fn fields_directive(line: &str) -> Option<&str> {
    let (name, rest) = line.split_at_checked("#Fields".len())?;
    rest.strip_prefix([':', '\t']).filter(|_| name.eq_ignore_ascii_case("#Fields")).map(str::trim)
}

pub(crate) fn is_fields_directive(line: &str) -> bool {
    fields_directive(line).is_some()
}

/// What stands between fields.
#[derive(Clone, Copy)]
pub(crate) struct Gap {
    pub(crate) separator: char,
    /// Whether spaces after the separator belong to it, as in `id, name`.
    pub(crate) is_padded: bool,
    /// Whether it is a W3C log, as IIS writes. There `#` begins a directive, `-` is no value, and a tab can stand for a space.
    pub(crate) is_w3c: bool,
}

impl Gap {
    pub(crate) fn plain(separator: char) -> Self {
        Self { separator, is_padded: false, is_w3c: false }
    }

    /// The given separator, or the one that this header has most of outside its quotes.
    pub(crate) fn of_header(header: &str, given: Option<char>) -> Self {
        if let Some(names) = fields_directive(header) {
            let separator = given.or(names.chars().find(|c| SEPARATORS.contains(c))).unwrap_or(' ');
            return Self { separator, is_padded: false, is_w3c: true };
        }
        let count = |gap: &str| header.split('"').step_by(2).flat_map(|bare| bare.matches(gap)).count();
        let most = || SEPARATORS.into_iter().max_by_key(|separator| count(&separator.to_string()));
        let separator = given.or_else(most).unwrap_or(',');
        let padded = count(&format!("{separator} "));
        Self { separator, is_padded: padded > 0 && padded == count(&separator.to_string()), is_w3c: false }
    }
}

#[derive(Clone)]
pub(crate) struct Columns {
    pub(crate) gap: Gap,
    pub(crate) names: Vec<String>,
    twice: Option<String>,
}

impl Columns {
    fn new(gap: Gap, names: &[String]) -> Self {
        let (names, mut seen) =
            (Vec::from_iter(names.iter().map(|name| name.trim().to_owned())), HashSet::new());
        let twice = names.iter().find(|name| !name.is_empty() && !seen.insert(*name)).cloned();
        Self { gap, names, twice }
    }

    /// The columns of records that come with no header.
    pub(crate) fn given(settings: &Settings) -> Result<Option<Self>, String> {
        let gap = Gap::plain(settings.separator.map_or(',', |separator| separator.0));
        let columns = Self::new(gap, &settings.columns);
        match &columns.twice {
            Some(name) => Err(format!("the column `{name}` is named twice")),
            None => Ok((!columns.names.is_empty()).then_some(columns)),
        }
    }

    pub(crate) fn of_header(header: &str, separator: Option<char>) -> Self {
        let gap = Gap::of_header(header, separator);
        Self::new(gap, &Row::of(fields_directive(header).unwrap_or(header), gap).fields)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Start,
    Plain,
    Quoted,
    /// After a quote within quotes, which ends them or is the first of two.
    Quote,
    Broken,
}

/// How a row stands at the end of a line.
pub(crate) enum End {
    Whole,
    InQuotes,
    Broken,
}

/// A row, as far as it has been fed.
pub(crate) struct Row {
    gap: Gap,
    state: State,
    pub(crate) fields: Vec<String>,
}

impl Row {
    pub(crate) fn new(gap: Gap) -> Self {
        Self { gap, state: State::Start, fields: vec![String::new()] }
    }

    pub(crate) fn of(text: &str, gap: Gap) -> Self {
        let mut row = Self::new(gap);
        row.feed(text);
        row
    }

    pub(crate) fn feed(&mut self, text: &str) {
        let mut chars = text.chars().peekable();
        while let (Some(c), Some(field)) = (chars.next(), self.fields.last_mut()) {
            self.state = match (self.state, c) {
                (State::Broken, _) => return,
                (State::Start, '"') => State::Quoted,
                (State::Start, ' ') if self.gap.is_padded => State::Start,
                (State::Quoted, '"') => State::Quote,
                // A line break in a field reads the same from a file with CRLF.
                (State::Quoted, '\r') if chars.peek() == Some(&'\n') => State::Quoted,
                (State::Quoted, _) | (State::Quote, '"') => {
                    field.push(c);
                    State::Quoted
                }
                _ if c == self.gap.separator || c == '\t' && self.gap.is_w3c && self.gap.separator == ' ' => {
                    self.fields.push(String::new());
                    State::Start
                }
                (State::Quote, _) => State::Broken,
                _ => {
                    field.push(c);
                    State::Plain
                }
            };
        }
    }

    pub(crate) fn width(&self) -> usize {
        self.fields.len()
    }

    pub(crate) fn end(&self) -> End {
        match self.state {
            State::Quoted => End::InQuotes,
            State::Broken => End::Broken,
            _ => End::Whole,
        }
    }
}

pub(super) enum Parsed {
    Row,
    /// The header again, as in files that were joined.
    Header,
}

pub(super) struct Parser {
    separator: Option<char>,
    given: Option<Arc<Columns>>,
    /// The header of the last record.
    last: Mutex<Option<(Vec<u8>, Arc<Columns>)>>,
}

impl Parser {
    pub(super) fn new(settings: &Settings) -> Result<Self, String> {
        let separator = settings.separator.map(|separator| separator.0);
        Ok(Self { separator, given: Columns::given(settings)?.map(Arc::new), last: Mutex::default() })
    }

    fn columns(&self, record: &Record) -> Option<Arc<Columns>> {
        let Some(header) = record.header(HEADER).filter(|_| self.given.is_none()) else {
            return self.given.clone();
        };
        let mut last = lock(&self.last);
        last.take_if(|(text, _)| text != header);
        let read = || {
            (header.into(), Arc::new(Columns::of_header(&String::from_utf8_lossy(header), self.separator)))
        };
        Some(Arc::clone(&last.get_or_insert_with(read).1))
    }

    pub(super) fn parse(
        &self,
        text: &str,
        record: &Record,
        object: &mut Object<'_>,
    ) -> Result<Parsed, String> {
        const NO_HEADER: &str = "the first line must be the header, or --columns must name the columns";
        let columns = self.columns(record).ok_or("it has no header; --columns names the columns")?;
        let row = Row::of(
            text.trim_end_matches(|c| c == '\r' || c == '\n' || c == ' ' && columns.gap.is_w3c),
            columns.gap,
        );
        let (fields, names) = (row.width(), columns.names.len());
        match row.end() {
            End::InQuotes => return Err(format!("the quote of field {fields} is not closed")),
            End::Broken => return Err(format!("field {fields} has text after its closing quote")),
            End::Whole if names == 1 && Row::of(text, Gap::of_header(text, self.separator)).width() > 1 => {
                return Err(format!("the header has one column, and the row more; {NO_HEADER}"));
            }
            End::Whole if fields != names => {
                let which = if fields < names { "few" } else { "many" };
                return Err(format!("the row has too {which} fields: {fields} for {names} columns"));
            }
            End::Whole if row.fields.iter().map(|field| field.trim()).eq(&columns.names) => {
                return Ok(Parsed::Header);
            }
            End::Whole => {}
        }
        if let Some(name) = &columns.twice {
            return Err(format!("the header names the column `{name}` twice; {NO_HEADER}"));
        }
        for (index, (name, field)) in columns.names.iter().zip(&row.fields).enumerate() {
            match (name.is_empty(), field.is_empty()) {
                (true, true) => {}
                _ if columns.gap.is_w3c && field == "-" => {}
                // A data frame's index is written with no name, in the first column.
                (true, false) if index > 0 => {
                    return Err(format!("column {} has no name; {NO_HEADER}", index + 1));
                }
                _ => object.text(name, field),
            }
        }
        Ok(Parsed::Row)
    }
}
