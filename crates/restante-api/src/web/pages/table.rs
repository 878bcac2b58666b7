//! Tables. On a phone each row is a small card, in which every cell has its column's name.

use maud::{Markup, html};

#[derive(Clone, Copy)]
pub(super) enum Column<'a> {
    /// It takes the room that is left, on one line.
    Main(&'a str),
    /// The same, on as many lines as it needs.
    Long(&'a str),
    Short(&'a str),
    Plain(&'a str),
    Number(&'a str),
}

impl<'a> Column<'a> {
    fn class_and_name(self) -> (&'static str, &'a str) {
        match self {
            Self::Main(name) => ("main", name),
            Self::Long(name) => ("long", name),
            Self::Short(name) => ("short", name),
            Self::Plain(name) => ("plain", name),
            Self::Number(name) => ("number", name),
        }
    }
}

pub(super) struct Row {
    pub(super) cells: Vec<Markup>,
    /// It is dimmed, as of a cause with no open letter.
    pub(super) is_over: bool,
}

impl<const N: usize> From<[Markup; N]> for Row {
    fn from(cells: [Markup; N]) -> Self {
        Self { cells: cells.into(), is_over: false }
    }
}

pub(super) fn table(
    name: &str,
    columns: &[Column<'_>],
    rows: impl IntoIterator<Item = impl Into<Row>>,
) -> Markup {
    let columns = Vec::from_iter(columns.iter().map(|column| column.class_and_name()));
    html! {
        div.scroll role="region" aria-label=(name) tabindex="0" {
            table {
                thead { tr { @for (class, name) in &columns { th.number[*class == "number"] { (name) } } } }
                tbody {
                    @for Row { cells, is_over } in rows.into_iter().map(Into::into) {
                        tr.over[is_over] { @for ((class, name), cell) in columns.iter().zip(cells) { td class=(class) data-name=(name) { (cell) } } }
                    }
                }
            }
        }
    }
}
