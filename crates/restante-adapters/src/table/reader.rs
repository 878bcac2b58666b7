//! From a table's rows to letters, and to the ids that the ledger would know them by.

use std::collections::HashMap;

use restante_core::{FoundAt, Header, Letter, LetterId};
use restante_formats::dialect::Dialects;
use restante_formats::dialect::row::{self, Cell, Fact, Rows, Source};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3Default;

use super::connection::{LETTER, Layout, Row};
use super::order::Order;
use super::settings::Fields;
use crate::{Error, Result};

/// All that a row's id follows from, beside the row. It is stored, so that a row is still known after the
/// configuration has changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Mapping {
    fields: Option<Fields>,
    /// The columns that tell a row from others: its order's, and then its key's.
    names: Vec<String>,
    order: Order,
    pub(super) source: Source,
}

impl Mapping {
    pub(super) fn new(fields: Option<Fields>, layout: &Layout, source: Source) -> Self {
        // A view has no key.
        let usual = layout.column("id").filter(|_| layout.primary_key.is_empty()).map(String::from);
        let keys = layout.primary_key.iter().cloned().chain(usual).filter(|key| *key != layout.order_column);
        Self {
            fields,
            names: [layout.order_column.clone()].into_iter().chain(keys).collect(),
            order: layout.order,
            source,
        }
    }
}

/// A column's index in a scan, and a path into its JSON.
type Place = (usize, Vec<String>);

/// A mapping, with its columns found.
struct Plan {
    names: Vec<(String, usize)>,
    order: Order,
    contents: Contents,
}

enum Contents {
    Fields(Box<Rows>, Vec<(Fact, Place)>),
    Placed(usize),
}

pub(super) struct Reader {
    pub(super) layout: Layout,
    /// The first [`watched`](Self::watched) of them show whether rows have come or gone.
    pub(super) columns: Vec<String>,
    watched: usize,
    /// Its partition counts how often the table has been seen empty.
    at: FoundAt,
    current: Plan,
    earlier: Vec<Plan>,
}

/// A row as a letter.
pub(super) struct Read {
    pub(super) letter: Letter,
    /// Its id, and those that it had under earlier mappings.
    pub(super) ids: Vec<LetterId>,
}

/// How many equal rows have been read, in a table that has no key to tell them apart. By mapping and id.
pub(super) type Twins = HashMap<(usize, LetterId), u32>;

struct Selection<'a> {
    layout: &'a Layout,
    columns: Vec<String>,
}

impl Selection<'_> {
    /// `key` is what the configuration calls it. A column's name may have dots of its own.
    fn place(&mut self, text: &str, key: &str) -> Result<Place> {
        let ends = [text.len()].into_iter().chain(text.rmatch_indices('.').map(|(at, _)| at));
        let mut found = ends.filter_map(|end| Some((self.layout.column(&text[..end])?, &text[end..])));
        let (column, path) = match found.next() {
            None if self.layout.columns.is_empty() => (text, ""),
            found => found.ok_or_else(|| self.layout.lacks(text.split('.').next().unwrap_or(text), key))?,
        };
        let index = self.columns.iter().position(|name| name == column).unwrap_or_else(|| {
            self.columns.push(column.into());
            self.columns.len() - 1
        });
        Ok((index, path.split('.').skip(1).map(String::from).collect()))
    }

    fn plan(&mut self, mapping: &Mapping, dialects: &Dialects) -> Result<Plan> {
        let names = mapping.names.iter().map(|name| Ok((name.clone(), self.place(name, "order")?.0)));
        let names = names.collect::<Result<_>>()?;
        let contents = match &mapping.fields {
            Some(fields) => {
                let places = fields.iter().map(|(fact, text)| Ok((*fact, self.place(text, fact.into())?)));
                let rows = Rows::new(fields.keys().copied(), mapping.source.clone(), dialects.clone());
                Contents::Fields(rows.into(), places.collect::<Result<_>>()?)
            }
            None => Contents::Placed(self.place(LETTER, "").map_err(|_| needs_fields())?.0),
        };
        Ok(Plan { names, order: mapping.order, contents })
    }
}

pub(super) fn needs_fields() -> Error {
    Error::Failed(
        "Restante did not create it, so map its columns, as in fields = { topic = \"…\", value = \"…\", message = \"…\" }"
            .into(),
    )
}

impl Reader {
    /// An earlier mapping whose columns are gone is passed over.
    pub(super) fn new(
        layout: Layout,
        mapping: &Mapping,
        earlier: &[Mapping],
        at: FoundAt,
        dialects: &Dialects,
    ) -> Result<Self> {
        let mut selection = Selection { layout: &layout, columns: Vec::new() };
        mapping.names.iter().skip(1).try_for_each(|key| selection.place(key, "order").map(drop))?;
        let has_key =
            mapping.names.len() > 1 || !layout.primary_key.is_empty() || layout.column("id").is_some();
        if let Some(value) =
            mapping.fields.as_ref().and_then(|fields| fields.get(&Fact::Value)).filter(|_| !has_key)
        {
            selection.place(value, "value")?;
        }
        let (watched, current) = (selection.columns.len(), selection.plan(mapping, dialects)?);
        let earlier = earlier.iter().filter_map(|mapping| selection.plan(mapping, dialects).ok()).collect();
        Ok(Self { columns: selection.columns, layout, watched, at, current, earlier })
    }

    pub(super) fn watched(&self) -> &[String] {
        &self.columns[..self.watched]
    }

    /// Of a row's order and its watched columns.
    pub(super) fn digest(&self, row: &Row) -> u64 {
        let mut digest = Xxh3Default::new();
        digest.update(&row.mark.to_le_bytes());
        for bytes in row.cells.iter().take(self.watched).filter_map(Cell::bytes) {
            digest.update(&(bytes.len() as u64).to_le_bytes());
            digest.update(bytes);
        }
        digest.digest()
    }

    /// Whether a row that should hold a letter has none.
    pub(super) fn is_foreign(&self, row: &Row) -> bool {
        matches!(self.current.contents, Contents::Placed(index) if matches!(row.cells[index], Cell::Absent(_)))
    }

    /// The facts that this row has no field for.
    pub(super) fn absent(&self, row: &Row) -> Vec<Fact> {
        let Contents::Fields(_, places) = &self.current.contents else { return Vec::new() };
        let is_absent = |(index, path): &Place| matches!(row.cells[*index].at(path), Cell::Absent(_));
        places.iter().filter(|(_, place)| is_absent(place)).map(|(fact, _)| *fact).collect()
    }

    pub(super) fn read(&self, row: &Row, twins: &mut Twins) -> Read {
        let mut identified = |index: usize, plan: &Plan| {
            let mut letter = self.letter(plan, row);
            let mut id = letter.identity();
            let before = *twins.entry((index, id)).and_modify(|count| *count += 1).or_default();
            if let Some(found) = letter.found_at.as_mut().filter(|_| before > 0) {
                found.headers.push(Header::new("equal rows before it", before.to_string()));
                id = letter.identity();
            }
            (letter, id)
        };
        let (letter, id) = identified(0, &self.current);
        let earlier = (1..).zip(&self.earlier).map(|(index, plan)| identified(index, plan).1);
        Read { letter, ids: [id].into_iter().chain(earlier).collect() }
    }

    fn letter(&self, plan: &Plan, row: &Row) -> Letter {
        let mut at = self.at.clone();
        at.headers = Vec::from_iter(
            plan.names
                .iter()
                .map(|(name, index)| Header::nullable(name.clone(), row.cells[*index].bytes().cloned())),
        );
        // From its text, since the scan may be in another order than an earlier mapping's.
        let text = |index: usize| str::from_utf8(at.headers.get(index)?.value.as_deref()?).ok();
        let mark = text(0).and_then(|text| plan.order.mark(text)).unwrap_or(row.mark);
        // Within one second, only a numbered key has the order of failures.
        let key = text(1).filter(|_| at.headers.len() == 2).and_then(|text| text.parse::<i64>().ok());
        at.offset = key.map_or_else(|| plan.order.offset(mark), |key| Order::Number.offset(key.into()));
        at.timestamp = plan.order.time(mark);
        let mut letter = match &plan.contents {
            Contents::Placed(index) => row::placed(&row.cells[*index], at),
            Contents::Fields(rows, places) => {
                rows.read(places.iter().map(|(fact, (index, path))| (*fact, row.cells[*index].at(path))), at)
            }
        };
        // Its time tells a row from an earlier one of the same id, and the same row when it is restored.
        letter
            .found_at
            .iter_mut()
            .filter(|found| found.timestamp.is_some())
            .for_each(|found| found.partition = 0);
        letter
    }
}
