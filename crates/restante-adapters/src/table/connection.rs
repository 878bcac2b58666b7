//! The seam to a database that has a table or a collection of letters.

use std::ops::Range;

use restante_core::{Letter, Timestamp};
use restante_formats::dialect::row::Cell;

use super::order::{Mark, Order};
use crate::{Error, Result};

/// The columns of a place, beside its `id`.
pub(super) const LETTER: &str = "letter";
pub(super) const LETTER_ID: &str = "letter_id";

pub(super) trait Driver: Send + Sync {
    /// With no password.
    fn address(&self) -> String;

    /// Whether a table comes into being with its first row, and each row has fields of its own.
    fn has_documents(&self) -> bool {
        false
    }

    fn connect(&self, table: &str) -> Result<Box<dyn Connection>>;
}

/// To one table. It is dropped after an error. Its calls block.
pub(super) trait Connection: Send {
    /// Nothing if the table is missing, or is a collection with no document.
    fn layout(&mut self, order: &str) -> Result<Option<Layout>>;

    /// One query. It ends early if `visit` returns false.
    fn scan(&mut self, layout: &Layout, scan: &Scan<'_>, visit: &mut dyn FnMut(Row) -> bool) -> Result<()>;

    /// Whether a row lies outside [`Order::all`], where no scan finds it.
    fn has_unordered(&mut self, layout: &Layout) -> Result<bool>;

    /// Nothing if the server does not say.
    fn is_indexed(&mut self, layout: &Layout) -> Result<Option<bool>>;

    /// Fails if the server would answer before a write is durable.
    fn check_durable(&mut self) -> Result<()> {
        Ok(())
    }

    /// Makes a place's table, unless it is there.
    fn create(&mut self) -> Result<()>;

    /// Returns when all are durable. One that is there already is passed over.
    fn insert(&mut self, rows: &[Placed]) -> Result<()>;

    /// The most bytes that one [`insert`](Self::insert) takes.
    fn most_bytes(&self) -> usize;
}

#[derive(Clone, Debug)]
pub(super) struct Layout {
    pub(super) order: Order,
    /// As the table spells it.
    pub(super) order_column: String,
    /// Each with the server's name of its type. A collection has none.
    pub(super) columns: Vec<(String, String)>,
    pub(super) primary_key: Vec<String>,
}

impl Layout {
    /// `order_of` tells what a type is as an order.
    pub(super) fn of_columns(
        columns: Vec<(String, String)>,
        primary_key: Vec<String>,
        order: &str,
        order_of: impl Fn(&str) -> Option<Order>,
    ) -> Result<Self> {
        let mut layout = Self { order: Order::Number, order_column: String::new(), columns, primary_key };
        let column = layout.column(order).ok_or_else(|| layout.lacks(order, "order"))?.to_owned();
        layout.order = order_of(layout.type_of(&column))
            .ok_or_else(|| cannot_order(&column, layout.type_of(&column)))?;
        Ok(Self { order_column: column, ..layout })
    }

    /// As the table spells it, since SQL's own names are the same in any letter case.
    pub(super) fn column(&self, name: &str) -> Option<&str> {
        let mut names = self.columns.iter().map(|(name, _)| name.as_str());
        names.clone().find(|own| *own == name).or_else(|| names.find(|own| own.eq_ignore_ascii_case(name)))
    }

    pub(super) fn type_of(&self, column: &str) -> &str {
        self.columns.iter().find(|(name, _)| name == column).map_or("", |(_, r#type)| r#type)
    }

    pub(super) fn lacks(&self, column: &str, key: &str) -> Error {
        let all = Vec::from_iter(self.columns.iter().map(|(name, _)| name.as_str())).join(", ");
        Error::Failed(format!("it has no column `{column}`, which `{key}` names; its columns are {all}"))
    }
}

pub(super) fn cannot_order(column: &str, r#type: &str) -> Error {
    Error::Failed(format!(
        "`{column}` is of the type {type}; `order` must name a number, a time or an ObjectId that grows with each row"
    ))
}

pub(super) struct Scan<'a> {
    pub(super) columns: &'a [String],
    pub(super) range: Range<Mark>,
    pub(super) take: Take,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Take {
    /// In any order, which spares the server a sort of whole rows.
    All,
    First(usize),
    Last,
}

impl Take {
    /// Whether they come in descending order, and how many.
    pub(super) fn sorted(self) -> Option<(bool, usize)> {
        match self {
            Self::All => None,
            Self::First(count) => Some((false, count)),
            Self::Last => Some((true, 1)),
        }
    }
}

pub(super) struct Row {
    pub(super) mark: Mark,
    /// One for each column of the scan. Text and JSON are UTF-8, and times are ISO 8601.
    pub(super) cells: Vec<Cell>,
}

/// A letter as a place's row.
pub(super) struct Placed {
    /// For each of [`TEXTS`](Self::TEXTS).
    pub(super) texts: [Option<String>; 7],
    pub(super) partition: Option<i64>,
    pub(super) offset: Option<i64>,
    pub(super) failed_at: Timestamp,
}

impl Placed {
    pub(super) const TEXTS: [&str; 7] =
        [LETTER_ID, "consumer", "origin", "stage", "error_type", "error_message", LETTER];
    pub(super) const OTHERS: [&str; 3] = ["origin_partition", "origin_offset", "failed_at"];
    /// The letter has the whole of it.
    const LONGEST_TEXT: usize = 8000;

    pub(super) fn new(letter: &Letter) -> serde_json::Result<Self> {
        let plain = |text: Option<&str>| {
            text.map(|text| text[..text.floor_char_boundary(Self::LONGEST_TEXT)].replace('\0', "\u{fffd}"))
        };
        let (failure, kafka) = (&letter.failure, letter.kafka_origin());
        let in_file = match &letter.origin {
            Some(restante_core::Origin::File(file)) => file.offset.map(u64::cast_signed),
            _ => None,
        };
        Ok(Self {
            texts: [
                Some(letter.identity().to_string()),
                plain(Some(&letter.consumer)),
                plain(letter.source()),
                plain(failure.stage.as_deref()),
                plain(failure.r#type.as_deref()),
                plain(Some(&failure.message)),
                Some(serde_json::to_string(letter)?),
            ],
            partition: kafka.and_then(|origin| origin.partition).map(i64::from),
            offset: kafka.and_then(|origin| origin.offset).or(in_file),
            failed_at: failure.failed_at.unwrap_or_else(Timestamp::now),
        })
    }

    /// With room for what a protocol puts around it.
    pub(super) fn size(&self) -> usize {
        self.texts.iter().flatten().map(String::len).sum::<usize>() + 512
    }
}
