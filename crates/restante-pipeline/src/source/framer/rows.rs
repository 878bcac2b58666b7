//! The rows of CSV, and the header that names their fields.

use std::collections::VecDeque;
use std::time::Instant;

use super::joined::{Joined, Joiner, LAST_LINE};
use super::layout::Header;
use super::output::Output;
use super::preamble;
use crate::source::lines::{Line, Mark};
use crate::stage::csv::{self, Columns, Gap};

pub(super) struct Rows {
    separator: Option<char>,
    columns: Option<Columns>,
    /// The first lines with their text, until it is known which is the header.
    window: Option<Window>,
    /// Lines that were taken and put back.
    again: VecDeque<Line>,
    /// The lines of the row that is being read.
    open: Joined,
    row: csv::Row,
    waiting_since: Instant,
}

#[derive(Default)]
struct Window {
    lines: Vec<(Line, String)>,
    plain: usize,
}

impl Rows {
    pub(super) fn new(separator: Option<char>, columns: Option<Columns>, output: &mut Output) -> Self {
        let (again, open, row) = (VecDeque::new(), Joined::default(), csv::Row::new(Gap::plain(',')));
        let mut rows =
            Self { separator, columns, window: None, again, open, row, waiting_since: Instant::now() };
        if rows.columns.is_none() {
            rows.use_last_header(output);
        }
        rows.window = rows.columns.is_none().then(Window::default);
        rows
    }

    fn use_last_header(&mut self, output: &mut Output) {
        let header = output.layout.last_header();
        self.columns = header.map(|header| Columns::of_header(header, self.separator));
        output.csv_header = header.map(|header| header.to_owned().into());
    }

    fn set_header(&mut self, line: &Line, text: &str, output: &mut Output) {
        output.layout.add_header(Header { text: text.into(), end: line.at.offset + line.length });
        self.use_last_header(output);
    }

    /// Passes over what stands above the header. Unless that `is_due`, only if more lines could not change it.
    fn leave_window(&mut self, is_due: bool, output: &mut Output) {
        let Some(window) = &self.window else { return };
        let texts = Vec::from_iter(window.lines.iter().map(|(_, text)| text.as_str()));
        let (length, is_sure) = preamble::length(&texts, self.separator);
        if !is_due && !is_sure {
            return;
        }
        if let Some((header, _)) = window.lines.get(length)
            && texts[..length].iter().any(|text| preamble::is_plain(text))
        {
            tracing::warn!(
                "line {} is taken as the CSV header, and the lines above it as a title",
                header.at.line
            );
        }
        // With no header yet, the search goes on.
        let next = (length == texts.len()).then(Window::default);
        let lines = std::mem::replace(&mut self.window, next).unwrap_or_default().lines;
        self.again.extend(lines.into_iter().skip(length).map(|(line, _)| line));
        self.read_again(output);
    }

    fn read_again(&mut self, output: &mut Output) {
        while let Some(line) = self.again.pop_front() {
            let row = self.take_line(line, output);
            row.into_iter().for_each(|row| self.give(row, output));
        }
    }

    fn give(&mut self, row: Line, output: &mut Output) {
        match self.columns.is_none() && !row.is_cut() {
            true => self.set_header(&row, &output.encoding.decode_lossy(&row.bytes), output),
            false => output.add(row),
        }
    }

    /// Returns the row that the line ends. Lines are one row only if they make a sound one, so that a stray quote costs no row
    /// but its own.
    fn take_line(&mut self, line: Line, output: &mut Output) -> Option<Line> {
        let bytes = line.bytes.clone();
        let text = output.encoding.decode_lossy(&bytes);
        let (gap, width) = match &self.columns {
            Some(columns) => (columns.gap, Some(columns.names.len())),
            None => (Gap::of_header(&text, self.separator), None),
        };
        if self.open.is_empty() {
            if gap.is_w3c && text.starts_with('#') && !line.is_cut() {
                if csv::is_fields_directive(&text) {
                    self.set_header(&line, &text, output);
                }
                return None;
            }
            if !text.contains('"') || line.is_cut() {
                return (!text.chars().all(|c| c == gap.separator || c.is_whitespace())).then_some(line);
            }
            (self.row, self.waiting_since) = (csv::Row::new(gap), Instant::now());
        }
        self.row.feed(&text);
        self.open.push(line);
        let fits = !self.open.is_past(output.limit) && width.is_none_or(|width| self.row.width() <= width);
        match self.row.end() {
            csv::End::InQuotes if fits => None,
            csv::End::Whole if fits && width.is_none_or(|width| self.row.width() == width) => {
                self.open.close()
            }
            _ => self.first_alone(),
        }
    }

    fn first_alone(&mut self) -> Option<Line> {
        let mut lines = self.open.take_apart();
        let first = lines.next();
        lines.rev().for_each(|line| self.again.push_front(line));
        first
    }
}

impl Joiner for Rows {
    fn take(&mut self, line: Line, output: &mut Output) {
        let Some(window) = &mut self.window else {
            self.again.push_back(line);
            return self.read_again(output);
        };
        let text = output.encoding.decode_lossy(&line.bytes).into_owned();
        window.plain += usize::from(preamble::is_plain(&text));
        let is_enough = preamble::is_enough(window.lines.len() + 1, window.plain, &text);
        window.lines.push((line, text));
        if is_enough {
            self.leave_window(true, output);
        }
    }

    fn stop_waiting(&mut self, is_end: bool, output: &mut Output) {
        self.leave_window(is_end, output);
        while (is_end || self.waiting_since.elapsed() >= LAST_LINE)
            && let Some(row) = self.first_alone()
        {
            self.give(row, output);
            self.read_again(output);
        }
    }

    fn held(&self) -> Option<Mark> {
        self.window.as_ref().and_then(|window| Some(window.lines.first()?.0.at)).or(self.open.start())
    }
}
