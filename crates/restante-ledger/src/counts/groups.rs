//! Counting by paths, by several fields, and under masks. Letters that have the same values are one group, and only one
//! letter of a group is read whole where that is needed.

use std::collections::HashMap;

use restante_core::Letter;
use restante_formats::Selector;
use restante_formats::fields::{self, Kind};
use restante_sql::{FromRow, Row, Sql, Tx, Value, sql};
use serde_json::Value as Json;
use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use super::days::Days;
use super::{Count, json};
use crate::columns::short;
use crate::contents::{self, Content, Part, Section};
use crate::detail::Extent;
use crate::query::Field;
use crate::{Error, Query, Result, Shared, zone};

const MOST_FIELDS: usize = 8;
/// Of one letter's values at a path, and of their combinations.
const MOST_VALUES: usize = 1000;
/// Up to so many letters, each is masked by itself.
const MASKED_EACH: u64 = 20_000;

/// A letter's values: for each field a line, in which each value is JSON that ends in a tab.
type Values = Vec<u8>;

struct Columns(i64, Row);

impl FromRow for Columns {
    fn from_row(row: &mut Row) -> restante_sql::Result<Self> {
        Ok(Self(row.take()?, row.rest()))
    }
}

pub(super) fn is_of_record(field: &Field) -> bool {
    matches!(field, Field::Key | Field::Label(_) | Field::Path(_))
}

/// Where a field's values are.
enum Source {
    Column(Sql),
    Content(Section),
}

fn source(field: &Field) -> Result<Source> {
    Ok(Source::Column(match field {
        Field::Key
        | Field::TraceId
        | Field::Label(_)
        | Field::Path(Selector::Key(_) | Selector::Header(_)) => return Ok(Source::Content(Section::Names)),
        Field::Path(Selector::Value(_)) => return Ok(Source::Content(Section::Payloads)),
        Field::Id => sql!("l.id"),
        Field::State => sql!("l.state"),
        Field::Day => Days::of(&zone::get()).number("l.failed_at"),
        Field::Replay => sql!(
            "(SELECT r.id FROM send_pages s JOIN replays r ON r.seq = s.replay WHERE s.id = l.send_page)"
        ),
        Field::Number(column) => sql!(column),
        Field::Dimensions(column) => {
            sql!("(SELECT ? FROM dimension_sets p WHERE p.id = l.dimensions)", column.shown())
        }
        Field::BounceOf => {
            return Err(Error::Query("count `state:bounced` by `replay` to see bounces".into()));
        }
        Field::Since | Field::Until => return Err(Error::Query("count by `day` to see time".into())),
    }))
}

fn in_content<'a>(field: &Field, content: &Content<'a>) -> Value<'a> {
    match field {
        Field::Key | Field::Path(Selector::Key(_)) => content.key().into(),
        Field::Path(Selector::Value(_)) => content.value().into(),
        Field::TraceId => content.text(Part::TraceId).into(),
        Field::Label(_) => content.text(Part::Labels).into(),
        _ => Value::Null,
    }
}

/// Shows `visit` each matching letter's values, and whether the whole letter is not needed to tell them.
fn each_values(
    tx: &mut Tx,
    matching: &Sql,
    fields: &[Field],
    visit: &mut (dyn FnMut(i64, &Values, bool) + Send),
) -> Result<()> {
    let sources = fields.iter().map(source).collect::<Result<Vec<_>>>()?;
    let columns = Vec::from_iter(
        sources
            .iter()
            .filter_map(|source| if let Source::Column(column) = source { Some(column) } else { None }),
    );
    let sections = Vec::from_iter(
        sources
            .iter()
            .filter_map(|source| if let Source::Content(section) = source { Some(*section) } else { None }),
    );
    // The lines of the columns, each set of them once, and which each letter has.
    let (mut distinct, mut of_letters, mut values) =
        (HashMap::<Values, usize, Xxh3DefaultBuilder>::default(), Vec::new(), Values::new());
    if !columns.is_empty() {
        tx.each(
            &sql!("SELECT l.seq, ? FROM letters l WHERE ?", Sql::join(columns, ", "), matching),
            |Columns(seq, mut row)| -> Result<()> {
                values.clear();
                for (field, source) in fields.iter().zip(&sources) {
                    if let Source::Column(_) = source {
                        push_column(&mut values, field, row.take()?);
                    }
                    values.push(b'\n');
                }
                let next = distinct.len();
                match distinct.get(&values) {
                    _ if sections.is_empty() => visit(seq, &values, true),
                    Some(index) => of_letters.push((seq, *index)),
                    None => of_letters.push((seq, *distinct.entry(values.clone()).or_insert(next))),
                }
                Ok(())
            },
        )?;
    }
    if sections.is_empty() {
        return Ok(());
    }
    of_letters.sort_unstable();
    let mut lines = vec![&[][..]; distinct.len()];
    distinct.iter().for_each(|(values, index)| lines[*index] = values);
    contents::scan(tx, matching, &sections, &mut |seq, content| {
        let at = of_letters.binary_search_by_key(&seq, |(seq, _)| *seq);
        let (mut lines, mut is_known) =
            (at.map_or(&[][..], |at| lines[of_letters[at].1]).split(|byte| *byte == b'\n'), true);
        values.clear();
        for (field, source) in fields.iter().zip(&sources) {
            values.extend_from_slice(lines.next().unwrap_or_default());
            if let Source::Content(_) = source {
                is_known &= push_column(&mut values, field, in_content(field, content));
            }
            values.push(b'\n');
        }
        visit(seq, &values, is_known);
    })
}

fn push(values: &mut Values, value: &impl serde::Serialize) {
    serde_json::to_writer(&mut *values, value).ok();
    values.push(b'\t');
}

fn push_field(values: &mut Values, field: fields::Field<'_>) {
    let text = field.text();
    let text = String::from_utf8_lossy(&text);
    match field.kind {
        Kind::Null => {}
        Kind::Boolean => push(values, &(text == "true")),
        // One that a float would round stays text.
        Kind::Number
            if let Ok(number) = text.parse::<serde_json::Number>()
                && (!number.is_f64() || text.len() <= 16) =>
        {
            push(values, &number)
        }
        _ => push(values, &short(&text)),
    }
}

/// Returns false if only the whole letter can tell.
fn push_column(values: &mut Values, field: &Field, column: Value<'_>) -> bool {
    match (field, column) {
        (Field::Path(selector), Value::Bytes(bytes)) => {
            selector.any_in(&bytes, &mut |field| {
                push_field(values, field);
                false
            });
        }
        (Field::Path(Selector::Header(_) | Selector::Value(_)), _) => return false,
        (_, Value::Null) => {}
        (Field::Label(name), Value::Text(labels)) => {
            fields::members(labels.as_bytes())
                .filter(|(own, _)| own.as_deref() == Some(name.as_bytes()))
                .for_each(|(_, label)| push_field(values, label));
        }
        (_, value) => push(values, &json(field, value)),
    }
    true
}

fn of_letter(field: &Field, letter: &Letter) -> Values {
    let (mut values, record) = (Values::new(), letter.readable());
    let record = letter.original.as_deref().filter(|_| record.value.is_none()).unwrap_or(&record);
    match field {
        Field::Path(selector) => {
            selector.any(record, &mut |field| {
                push_field(&mut values, field);
                false
            });
        }
        Field::Label(name) => {
            letter.labels.get(name).into_iter().for_each(|label| push(&mut values, &short(label)))
        }
        _ => _ = push_column(&mut values, field, record.key.as_deref().into()),
    }
    values
}

pub(super) fn count(
    shared: &Shared,
    tx: &mut Tx,
    query: &Query,
    fields: &[Field],
    is_masked: bool,
    limit: Option<u64>,
) -> Result<Vec<Count>> {
    if fields.len() > MOST_FIELDS {
        return Err(Error::Query(format!("a count can go by at most {MOST_FIELDS} fields")));
    }
    fields.iter().try_for_each(|field| {
        if let Field::Label(name) = field { shared.know_label(tx, name) } else { Ok(()) }
    })?;
    let query = &*shared.resolve(tx, query)?;
    let is_each = is_masked && shared.total(tx, query)? <= MASKED_EACH;
    let matching = shared.condition(tx, query)?;
    // Each with its first letter and its number of letters.
    let (mut groups, mut unread) =
        (HashMap::<Values, (i64, u64), Xxh3DefaultBuilder>::default(), HashMap::new());
    each_values(tx, &matching, fields, &mut |seq, values, is_known| match groups.get_mut(values) {
        _ if is_each || !is_known => _ = unread.insert(seq, (values.clone(), 1)),
        Some((_, letters)) => *letters += 1,
        None => _ = groups.insert(values.clone(), (seq, 1)),
    })?;
    let mut counts = HashMap::new();
    for (values, (seq, letters)) in groups {
        if is_masked {
            _ = unread.insert(seq, (values, letters))
        } else {
            add(&mut counts, &values, fields.len(), letters)
        }
    }
    let mut seqs = Vec::from_iter(unread.keys().copied());
    seqs.sort_unstable();
    shared.each_letter(tx, &Sql::among("l.seq", &seqs), Extent::ToSend, &mut |seq, mut letter| {
        let Some((stored, letters)) = unread.get(&seq) else { return };
        if is_masked {
            shared.masks.letter(&mut letter);
        }
        let lines = fields.iter().zip(stored.split(|byte| *byte == b'\n'));
        let lines =
            Vec::from_iter(lines.map(|(field, line)| {
                if is_of_record(field) { of_letter(field, &letter) } else { line.into() }
            }));
        add(&mut counts, &lines.join(&b'\n'), fields.len(), *letters);
    })?;
    let mut counts = Vec::from_iter(counts);
    counts.sort_unstable_by(|(a, of_a), (b, of_b)| (a == b"null", of_b, a).cmp(&(b == b"null", of_a, b)));
    counts.truncate(limit.map_or(usize::MAX, |limit| limit.try_into().unwrap_or(usize::MAX)));
    let read = |(values, count): (Values, u64)| {
        let values = if fields.len() == 1 { values } else { [b"[", &values[..], b"]"].concat() };
        Count::new(serde_json::from_slice::<Json>(&values).unwrap_or_default(), count)
    };
    Ok(counts.into_iter().map(read).collect())
}

/// Counts the letters for each combination of their values, which is kept as JSON with commas between.
fn add(counts: &mut HashMap<Values, u64>, values: &[u8], fields: usize, letters: u64) {
    let mut combinations = vec![Values::new()];
    for (index, line) in values.split(|byte| *byte == b'\n').take(fields).enumerate() {
        let mut own =
            Vec::from_iter(line.strip_suffix(b"\t").unwrap_or(b"null").split(|byte| *byte == b'\t'));
        own.sort_unstable();
        own.dedup();
        let comma = &b","[..index.min(1)];
        let longer =
            combinations.iter().flat_map(|start| own.iter().map(move |value| [start, comma, value].concat()));
        combinations = longer.take(MOST_VALUES).collect();
    }
    combinations.into_iter().for_each(|combination| *counts.entry(combination).or_default() += letters);
}
