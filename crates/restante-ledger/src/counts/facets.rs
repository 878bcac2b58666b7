//! What the matching letters have in common, in a time that does not grow with their number.

use std::collections::{BTreeMap, HashMap};

use restante_formats::mask::MASKED;
use restante_sql::{FromRow, Row, sql};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::columns::short;
use crate::contents::{self, Part, Section};
use crate::detail::Extent;
use crate::{Count, Counts, Query, Result};

/// What the counts do not hold is taken from this many of the newest letters.
const SAMPLE: usize = 1000;
const VALUES: usize = 6;
const LABELS: usize = 20;
const COUNTED: [&str; 9] =
    ["state", "consumer", "topic", "file", "type", "stage", "host", "version", "schema"];

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Facets {
    /// How many letters match; unless `exact`, more do.
    pub total: u64,
    pub exact: bool,
    pub facets: Vec<Facet>,
}

/// The most frequent values of one field or label.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Facet {
    /// Its name in queries.
    pub field: String,
    /// How many letters were looked at: all, or the newest 1,000.
    pub of: u64,
    /// How many different values they have.
    pub distinct: u64,
    pub values: Vec<Count>,
}

/// A number of letters, and their values of [`COUNTED`].
struct Group(u64, Vec<Option<String>>);

impl FromRow for Group {
    fn from_row(row: &mut Row) -> restante_sql::Result<Self> {
        Ok(Self(row.take()?, COUNTED.iter().map(|_| row.take()).collect::<Result<_, _>>()?))
    }
}

fn facet(field: String, of: u64, values: impl IntoIterator<Item = (String, u64)>) -> Option<Facet> {
    let mut counts = HashMap::new();
    values.into_iter().for_each(|(value, count)| *counts.entry(value).or_insert(0) += count);
    let mut counts = Vec::from_iter(counts);
    counts.sort_unstable_by(|a, b| (b.1, &a.0).cmp(&(a.1, &b.0)));
    let distinct = counts.len() as u64;
    let values = counts.into_iter().take(VALUES).map(|(value, count)| Count::new(value, count));
    (distinct > 0).then(|| Facet { field, of, distinct, values: values.collect() })
}

impl Counts<'_> {
    pub fn facets(&self, query: &Query) -> Result<Facets> {
        self.0.database.read(|tx| {
            let newest = self.0.newest(tx, query, SAMPLE + 1)?;
            let sample = Query::default().with_seqs(newest.iter().take(SAMPLE).map(|(at, _)| at.seq).collect());
            let tally = self.0.tally(tx, if query.is_countable() { query } else { &sample })?;
            let groups: Vec<Group> = tx.all(&sql!(
                "SELECT CAST(SUM(t.n) AS BIGINT), t.state, p.consumer, p.topic, p.file, p.type, p.stage, p.host, p.version, p.schema
                 FROM ? t JOIN dimension_sets p ON p.id = t.dimensions GROUP BY 2, 3, 4, 5, 6, 7, 8, 9, 10",
                tally
            ))?;
            let total = groups.iter().map(|group| group.0).sum();
            let counted = COUNTED.iter().enumerate().map(|(column, field)| {
                let values = groups.iter().filter_map(|Group(n, values)| Some((values[column].clone()?, *n)));
                facet((*field).into(), total, values)
            });

            let sampled = self.0.condition(tx, &sample)?;
            let partitions: Vec<Option<i64>> = tx.all(&sql!("SELECT l.partition FROM letters l WHERE ?", &sampled))?;
            let (of, mut rows) = (partitions.len() as u64, Vec::new());
            contents::scan(tx, &sampled, &[Section::Names], &mut |_, content| rows.extend(content.text(Part::Labels).map(String::from)))?;
            let partitions = partitions.iter().flatten().map(|partition| (partition.to_string(), 1));
            let mut labels: BTreeMap<String, Vec<_>> = BTreeMap::new();
            let mut add = |of_letter: BTreeMap<String, String>| {
                for (name, value) in of_letter.into_iter().filter(|(_, value)| !value.contains(MASKED)) {
                    labels.entry(name).or_default().push((short(&value).to_owned(), 1));
                }
            };
            if self.0.masks.is_empty() {
                rows.iter().for_each(|json| add(serde_json::from_str(json).unwrap_or_default()));
            } else if rows.iter().any(|json| json != "{}") {
                // A label can repeat what a mask hides elsewhere in its letter.
                self.0.each_letter(tx, &sampled, Extent::ToSend, &mut |_, mut letter| {
                    self.0.masks.letter(&mut letter);
                    add(letter.labels);
                })?;
            }
            let labels =
                labels.into_iter().take(LABELS).map(|(name, values)| facet(Query::label_field(&name), of, values));
            let facets = counted.chain([facet("partition".into(), of, partitions)]).chain(labels).flatten();
            Ok(Facets { total, exact: query.is_countable() || newest.len() <= SAMPLE, facets: facets.collect() })
        })
    }
}
