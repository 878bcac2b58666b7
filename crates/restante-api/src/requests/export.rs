use std::io::{self, Write};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use restante_core::{Bytes, Letter, Origin};
use restante_engine::Result;
use restante_formats::letter_lines::BYTE_ORDER_MARK;
use restante_ledger::Order;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Api, Role, Route};
use crate::words;

#[rustfmt::skip]
const COLUMNS: [&str; 15] = [
    "id", "state", "cause", "consumer", "failed_at", "source", "partition", "position", "stage", "type", "message",
    "labels", "trace_id", "key", "value",
];

/// Gives the matching letters whole, as they arrived. If a mask covers any, this is an audited admin action.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Export {
    /// A query.
    pub q: String,
    #[schema(inline)]
    pub format: Format,
}

impl Export {
    pub const ROUTE: Route = Route::get("/export", Role::Viewer);
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// Exact, and fit for import.
    #[default]
    Jsonl,
    /// For spreadsheets.
    Csv,
}

impl Api<'_> {
    /// Nothing is written before the query is known to be good.
    pub fn export(&self, Export { q, format }: &Export, output: impl Write) -> Result<()> {
        self.caller.require(Export::ROUTE.role)?;
        let (query, ledger) = (self.select(q)?, &self.engine.ledger);
        self.expose(&query, "an export")?;
        let mut output = io::BufWriter::with_capacity(1 << 16, output);
        let (mut is_first, mut whole) = (true, Ok(()));
        let mut write = |letters: Vec<Letter>| -> Result<()> {
            if whole.is_ok() {
                whole = ledger.letters().refuse_missing_values(&letters);
            }
            match format {
                Format::Jsonl => {
                    letters.iter().try_for_each(|letter| words::json_line(&mut output, letter))?
                }
                Format::Csv => output.write_all(&rows(&letters, std::mem::take(&mut is_first))?)?,
            }
            Ok(())
        };
        ledger.letters().scan(&query, Order::Stored, None, &mut write)?;
        // An empty table still has its heading.
        write(Vec::new())?;
        output.flush()?;
        Ok(whole?)
    }
}

fn rows(letters: &[Letter], with_heading: bool) -> io::Result<Vec<u8>> {
    // Without the mark, Excel reads UTF-8 as the local code page.
    let mut csv = csv::Writer::from_writer(Vec::from(if with_heading { BYTE_ORDER_MARK } else { b"" }));
    if with_heading {
        csv.write_record(COLUMNS)?;
    }
    for letter in letters {
        csv.write_record(row(letter).map(|text| cell(&text.unwrap_or_default())))?;
    }
    csv.into_inner().map_err(csv::IntoInnerError::into_error)
}

fn row(letter: &Letter) -> [Option<String>; COLUMNS.len()] {
    let (failure, record) = (&letter.failure, letter.readable());
    let (partition, position) = match &letter.origin {
        Some(Origin::Kafka(origin)) => (origin.partition, origin.offset.map(|offset| offset.to_string())),
        Some(Origin::File(origin)) => (None, origin.line.map(|line| line.to_string())),
        _ => (None, None),
    };
    [
        letter.id.map(String::from),
        Some(letter.state.to_string()),
        letter.cause.clone(),
        Some(letter.consumer.clone()),
        failure.failed_at.map(|time| time.to_string()),
        letter.source().map(String::from),
        partition.map(|partition| partition.to_string()),
        position,
        failure.stage.clone(),
        failure.r#type.clone(),
        Some(failure.message.clone()),
        serde_json::to_string(&letter.labels).ok(),
        letter.trace_id.clone(),
        record.key.as_ref().map(bytes),
        record.value.as_ref().map(bytes),
    ]
}

fn bytes(bytes: &Bytes) -> String {
    str::from_utf8(bytes).map_or_else(|_| format!("base64:{}", STANDARD.encode(bytes)), String::from)
}

/// A spreadsheet takes a cell that begins with one of these for a formula, unless an apostrophe comes first.
fn cell(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    format!("{}{}", if is_formula { "'" } else { "" }, words::clean(text))
}
