//! Bytes into records. Most records are one line; a stack trace, a CSV row and a container's long line can be more, and
//! an item of a JSON array can be less.

mod joined;
mod layout;
mod multiline;
mod output;
mod preamble;
mod rows;
mod streams;
mod values;

use std::io;
use std::sync::Arc;

use joined::Joiner;
pub(super) use layout::Layout;
use multiline::Multiline;
pub(super) use output::Batch;
use output::Output;
use regex::Regex;
use rows::Rows;
use streams::Streams;
use values::Values;

use super::lines::{Lines, Mark};
use crate::stage::csv;
use crate::{Encoding, Format, Settings, Sink};

/// The longest byte-order mark.
const MARK: usize = 3;

/// How the records of every file are told apart.
pub(crate) struct Framing {
    encoding: Encoding,
    limit: usize,
    rule: Rule,
}

enum Rule {
    Line,
    /// Lines, unless the file is a JSON document.
    Json,
    Start(Regex),
    /// With what a record's first message matches, if a record can have several.
    Container(Option<Regex>),
    Csv {
        separator: Option<char>,
        columns: Option<csv::Columns>,
    },
}

impl Framing {
    pub(crate) fn new(settings: &Settings) -> Result<Self, String> {
        let separator = settings.separator.map(|separator| separator.0);
        let start = settings.multiline.as_deref().map(Regex::new).transpose();
        let rule = match (start.map_err(|error| format!("multiline: {error}"))?, settings.format()) {
            (Some(_), Some(Format::Csv)) => {
                return Err("multiline cannot go with csv, which knows where its rows end".into());
            }
            (start, Some(Format::Container)) => Rule::Container(start),
            (Some(start), _) => Rule::Start(start),
            (None, Some(Format::Csv)) => Rule::Csv { separator, columns: csv::Columns::given(settings)? },
            (None, Some(Format::Json)) => Rule::Json,
            (None, None) if settings.to == Sink::Telemetry || settings.listens().is_some() => Rule::Json,
            (None, _) => Rule::Line,
        };
        let limit = settings.max_record();
        if !(16..=1 << 30).contains(&limit) {
            return Err("the size limit of a record must be from 16 bytes to 1 GiB".into());
        }
        Ok(Self { encoding: settings.encoding, limit: limit as usize, rule })
    }

    /// Refuses a file whose first bytes show that none of it can be read as told.
    fn check(&self, start: &[u8]) -> io::Result<()> {
        let (encoding, start) = self.encoding.or_marked(start);
        // A read can end within a character.
        let text = encoding.decode_lossy(start);
        let text = text.trim_end_matches('\u{fffd}');
        let reason = if !text.contains('\n') && text.trim_end_matches('\r').contains('\r') {
            "its lines end with a bare carriage return; save it with LF or CRLF".into()
        } else if self.garbles_header(text) {
            format!("its header is not {}; give --encoding, such as windows-1252 or gbk", encoding.name())
        } else {
            return Ok(());
        };
        Err(io::Error::new(io::ErrorKind::InvalidData, reason))
    }

    /// Every row would get the garbled names.
    fn garbles_header(&self, start: &str) -> bool {
        let Rule::Csv { separator, columns: None } = self.rule else { return false };
        let lines = preamble::window(start.lines());
        lines.get(preamble::length(&lines, separator).0).is_some_and(|header| header.contains('\u{fffd}'))
    }
}

/// What may follow the bytes that were fed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rest {
    More,
    /// Nothing for now.
    Idle,
    End,
}

/// Where an earlier framer has left a file.
pub(super) struct Resumed<'a> {
    pub(super) at: Mark,
    pub(super) layout: Layout,
    /// The file's first bytes, and the last ones before `at`.
    pub(super) head: &'a [u8],
    pub(super) tail: &'a [u8],
}

pub(super) struct Framer {
    framing: Arc<Framing>,
    splitter: Splitter,
    output: Output,
}

enum Splitter {
    /// A file's first bytes, until they show its encoding and whether it has lines.
    Start(Vec<u8>),
    Lines(Lines, Option<Box<dyn Joiner>>),
    Values(Values),
}

impl Framer {
    pub(super) fn new(framing: &Arc<Framing>) -> Self {
        let output = Output::new(framing.encoding, framing.limit);
        Self { framing: Arc::clone(framing), splitter: Splitter::Start(Vec::new()), output }
    }

    pub(super) fn resume(framing: &Arc<Framing>, resumed: Resumed<'_>) -> Self {
        let mut framer = Self::new(framing);
        if resumed.at.offset > 0 {
            framer.begin(resumed);
        }
        framer
    }

    fn begin(&mut self, Resumed { at, layout, head, tail }: Resumed<'_>) {
        let (Framing { limit, rule, .. }, (encoding, _)) =
            (&*self.framing, self.framing.encoding.or_marked(head));
        (self.output.encoding, self.output.layout) = (encoding, layout.before(at));
        let joiner: Option<Box<dyn Joiner>> = match rule {
            Rule::Json if self.output.layout.is_document => {
                self.splitter = Splitter::Values(Values::new(encoding, *limit, at, tail));
                return;
            }
            Rule::Line | Rule::Json => None,
            Rule::Start(start) => Some(Box::new(Multiline::new(start.clone()))),
            Rule::Container(start) => Some(Box::new(Streams::new(start.clone()))),
            Rule::Csv { separator, columns } => {
                Some(Box::new(Rows::new(*separator, columns.clone(), &mut self.output)))
            }
        };
        self.splitter = Splitter::Lines(Lines::new(encoding, *limit, at), joiner);
    }

    pub(super) fn feed(&mut self, bytes: &[u8]) -> io::Result<()> {
        if matches!(&self.splitter, Splitter::Start(start) if start.is_empty()) {
            self.framing.check(bytes)?;
        }
        self.splitter.feed(bytes);
        Ok(())
    }

    /// From where a new framer would give the records that this one has not.
    pub(super) fn mark(&self) -> Mark {
        match &self.splitter {
            Splitter::Start(_) => Mark::default(),
            Splitter::Lines(lines, joiner) => {
                joiner.as_ref().and_then(|joiner| joiner.held()).unwrap_or(lines.at)
            }
            Splitter::Values(values) => values.at,
        }
    }

    pub(super) fn layout(&self) -> &Layout {
        &self.output.layout
    }

    /// The whole records. An entry's position is its offset, and its detail its line.
    pub(super) fn records(&mut self, rest: Rest) -> Batch {
        self.leave_start(rest);
        let (output, is_end) = (&mut self.output, rest == Rest::End);
        match &mut self.splitter {
            Splitter::Start(_) => {}
            Splitter::Values(values) => {
                std::iter::from_fn(|| values.next(is_end)).for_each(|item| output.add(item))
            }
            Splitter::Lines(lines, None) => {
                std::iter::from_fn(|| lines.next(is_end)).for_each(|line| output.add(line))
            }
            Splitter::Lines(lines, Some(joiner)) => {
                std::iter::from_fn(|| lines.next(is_end)).for_each(|line| joiner.take(line, output));
                if rest != Rest::More && !lines.is_in_a_line() {
                    joiner.stop_waiting(is_end, output);
                }
            }
        }
        output.take()
    }

    fn leave_start(&mut self, rest: Rest) {
        let (Splitter::Start(start), framing) = (&mut self.splitter, &self.framing) else { return };
        if start.is_empty() || start.len() < MARK && rest != Rest::End && !start.contains(&b'\n') {
            return;
        }
        let (encoding, text) = framing.encoding.or_marked(start);
        let is_document = match framing.rule {
            Rule::Json => values::begins_document(encoding, text, framing.limit, rest),
            _ => Some(false),
        };
        let Some(is_document) = is_document else { return };
        let (start, layout) = (std::mem::take(start), Layout { is_document, ..Layout::default() });
        self.begin(Resumed { at: Mark::default(), layout, head: &start, tail: &[] });
        self.splitter.feed(&start);
    }
}

impl Splitter {
    fn feed(&mut self, bytes: &[u8]) {
        match self {
            Self::Start(start) => start.extend_from_slice(bytes),
            Self::Lines(lines, _) => lines.feed(bytes),
            Self::Values(values) => values.feed(bytes),
        }
    }
}
