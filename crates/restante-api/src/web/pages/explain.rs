//! What sets a cause's letters apart.

use maud::{Markup, html};
use restante_engine::inspect::{Explanation, Kind, Row};
use restante_ledger::Query;

use super::parts::{letters_link, line, link};

/// The term for the letters that a row is about, if a query can say it.
fn term(Row { path, kind, value, .. }: &Row) -> Option<String> {
    let text = value.as_str().map_or_else(|| value.to_string(), String::from);
    let field = Query::term(path, "x").strip_suffix(":x")?.to_owned();
    match kind {
        _ if path == "value" => None,
        Kind::Value => Some(Query::term(path, &text)),
        Kind::Missing => Some(format!("not:{field}:*")),
        Kind::Present => Some(format!("{field}:*")),
        Kind::Range => Some(format!("{field}:{text}")),
        Kind::Type | Kind::Shape => None,
    }
}

pub(super) fn rows(explanation: &Explanation, query: &str) -> Markup {
    html! {
        div {
            h3 { "What sets the cause's letters apart" }
            @if explanation.rows.is_empty() && explanation.others > 0 { p { "Nothing in the records stands out." } }
            @for (row, words) in explanation.rows.iter().zip(explanation.lines()) {
                p.message {
                    @if let Some(term) = term(row) { a href=(letters_link(&format!("{query} {term}"))) { (line(&words, 400)) } }
                    @else { (line(&words, 400)) }
                    @if row.kind != Kind::Missing && row.path != "value" {
                        " " a.small href=(link("counts", &[("q", query), ("by", &row.path)])) { "Count" }
                    }
                }
            }
            p.small { (line(&explanation.method(), 600)) }
        }
    }
}
