//! What sets failed records apart from others: the fields in which they differ by more than chance would.

mod sample;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;

pub use sample::Sample;
use sample::{Seen, is_time};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::fields;

/// What fewer of the failed records have, or what the others have nearly as often, explains little.
const LEAST_SHARE: f64 = 0.3;
const LEAST_GAP: f64 = 0.25;
const MOST_ROWS: usize = 10;

/// Where two are equally strong, the earlier says more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Missing,
    Present,
    Type,
    Value,
    Range,
    Shape,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub path: String,
    pub kind: Kind,
    pub value: Value,
    pub share: f64,
    pub baseline: f64,
}

impl Row {
    /// The order in which rows are shown.
    pub fn rank(&self) -> impl Ord + use<> {
        (-self.strength(), self.kind)
    }

    fn strength(&self) -> i64 {
        ((self.share - self.baseline) * 50.0).round() as i64
    }
}

/// The strongest first, one for each field. `others` are in the order in which they were written.
pub fn rows(failed: &[Sample], others: &[Sample]) -> Vec<Row> {
    let paths = BTreeSet::from_iter(failed.iter().chain(others).flat_map(|sample| sample.fields.keys()));
    let [failed, others] = [failed, others].map(|samples| (samples, samples.len()));
    // With so many fields and values to try, chance passes this about once in a thousand.
    let least_surprise = 2.0 * (1000.0 * 4.0 * paths.len() as f64).ln();
    let mut rows = Vec::new();
    let (mut of_failed, mut of_others) = (by_path(failed.0), by_path(others.0));
    for path in paths {
        let sides =
            [&mut of_failed, &mut of_others].map(|side| side.remove(path.as_str()).unwrap_or_default());
        let parent = path.rsplit_once('.').map_or("", |(parent, _)| parent);
        let lacking = [failed.0, others.0]
            .map(|samples| samples.iter().filter(|sample| sample.lacks(path, parent)).count());
        let candidates = candidates(path, &sides).into_iter().chain([(Kind::Missing, Value::Null, lacking)]);
        let found =
            candidates.filter_map(|(kind, value, [ours, theirs])| {
                let (share, baseline) = (ours as f64 / failed.1 as f64, theirs as f64 / others.1 as f64);
                let is_clear = ours >= 2 && share >= LEAST_SHARE && share - baseline >= LEAST_GAP;
                let [share, baseline] = [share, baseline].map(rounded);
                (is_clear && surprise([(ours, failed.1), (theirs, others.1)]) >= least_surprise)
                    .then(|| Row { path: path.clone(), kind, value, share, baseline })
            });
        rows.extend(found.min_by_key(|row| (-row.strength(), row.kind, row.value.to_string())));
    }
    let all = rows.clone();
    // What follows from a difference of the field around it is no finding of its own.
    rows.retain(|row| {
        let is_around =
            |other: &&Row| row.path.strip_prefix(&other.path).is_some_and(|rest| rest.starts_with('.'));
        all.iter().filter(is_around).all(|other| other.strength() < row.strength())
    });
    rows.sort_by_key(Row::rank);
    rows.truncate(MOST_ROWS);
    rows
}

/// To three places, but only all is 1 and only none is 0.
fn rounded(share: f64) -> f64 {
    if share > 0.0 && share < 1.0 { ((share * 1000.0).round() / 1000.0).clamp(0.001, 0.999) } else { share }
}

fn by_path(samples: &[Sample]) -> HashMap<&str, Vec<&Seen>> {
    let mut by_path: HashMap<_, Vec<_>> = HashMap::new();
    samples
        .iter()
        .flat_map(|sample| &sample.fields)
        .for_each(|(path, seen)| by_path.entry(path.as_str()).or_default().push(seen));
    by_path
}

/// The G statistic of so many among so many, on two sides.
fn surprise(sides: [(usize, usize); 2]) -> f64 {
    let entropy = |(some, all): (usize, usize)| {
        [some, all - some]
            .into_iter()
            .filter(|count| *count > 0)
            .map(|count| -(count as f64) * (count as f64 / all as f64).ln())
            .sum::<f64>()
    };
    2.0 * (entropy((sides[0].0 + sides[1].0, sides[0].1 + sides[1].1))
        - entropy(sides[0])
        - entropy(sides[1]))
}

/// For each thing that failed records have, how many on each side have it.
fn tally<'s, T: Eq + Hash, I: IntoIterator<Item = T>>(
    sides: &[Vec<&'s Seen>; 2],
    of: impl Fn(&'s Seen) -> I,
) -> HashMap<T, [usize; 2]> {
    let mut counts: HashMap<T, [usize; 2]> = HashMap::new();
    sides[0].iter().flat_map(|seen| of(seen)).for_each(|thing| counts.entry(thing).or_default()[0] += 1);
    sides[1]
        .iter()
        .flat_map(|seen| of(seen))
        .for_each(|thing| _ = counts.entry(thing).and_modify(|count| count[1] += 1));
    counts
}

fn candidates(path: &str, sides: &[Vec<&Seen>; 2]) -> Vec<(Kind, Value, [usize; 2])> {
    let mut found = vec![(Kind::Present, Value::Null, sides.each_ref().map(Vec::len))];
    found.extend(
        tally(sides, |seen| &seen.types)
            .into_iter()
            .map(|(name, counts)| (Kind::Type, (*name).into(), counts)),
    );
    let values = tally(sides, |seen| &seen.values);
    let is_time = |(text, _): &&(String, fields::Kind)| is_time(path, text);
    let (is_serial, has_times) =
        (is_serial(path, &sides[1]), values.keys().filter(|value| is_time(value)).count() * 2 > values.len());
    for ((text, kind), counts) in values.into_iter().filter(|(value, _)| !is_time(value)) {
        let literal = serde_json::from_str(text)
            .ok()
            .filter(|_| matches!(kind, fields::Kind::Number | fields::Kind::Boolean));
        found.push((Kind::Value, literal.unwrap_or_else(|| text.as_str().into()), counts));
    }
    found.extend((!is_serial && !has_times).then(|| ranges(sides)).into_iter().flatten());
    // An id or a time grows longer by itself.
    let squeezed = |shape: &str| {
        let mut chars = Vec::from_iter(shape.chars());
        chars.dedup();
        chars
    };
    let usual =
        BTreeSet::from_iter(sides[1].iter().flat_map(|seen| &seen.shapes).map(|shape| squeezed(shape)));
    let shapes = tally(sides, |seen| &seen.shapes).into_iter();
    let shapes = shapes.filter(|(shape, _)| !((is_serial || has_times) && usual.contains(&squeezed(shape))));
    found.extend(shapes.map(|(shape, counts)| (Kind::Shape, shape.as_str().into(), counts)));
    found
}

/// Whether the field is an id: by its name, or since it counts up.
fn is_serial(path: &str, others: &[&Seen]) -> bool {
    let name = path.rsplit('.').next().unwrap_or_default();
    let lower = name.to_ascii_lowercase();
    if ["id", "key", "uuid", "partition"].contains(&lower.as_str())
        || ["Id", "ID"].iter().any(|end| name.ends_with(end))
        || ["_id", "-id"].iter().any(|end| lower.ends_with(end))
    {
        return true;
    }
    let digits = |seen: &&Seen| {
        String::from_iter(seen.values.first()?.0.chars().filter(char::is_ascii_digit)).parse::<f64>().ok()
    };
    let numbers = Vec::from_iter(others.iter().filter_map(digits));
    let rises = numbers.windows(2).filter(|pair| pair[0] < pair[1]).count();
    let falls = numbers.windows(2).filter(|pair| pair[0] > pair[1]).count();
    rises >= 3 && falls * 5 <= rises
}

/// The bound from below and the bound from above that part the sides best, as in a query: `100..` and `..-1`.
fn ranges(sides: &[Vec<&Seen>; 2]) -> Vec<(Kind, Value, [usize; 2])> {
    let best = |sign: f64| {
        let [ours, theirs] = sides.each_ref().map(|side| {
            let mut extremes = Vec::from_iter(
                side.iter()
                    .filter_map(|seen| seen.numbers.iter().map(|number| number * sign).reduce(f64::max)),
            );
            extremes.sort_by(f64::total_cmp);
            extremes
        });
        let beyond = |bound: f64| {
            [&ours, &theirs].map(|side| side.len() - side.partition_point(|number| *number < bound))
        };
        let gap =
            |[a, b]: [usize; 2]| (a * theirs.len().max(1)).cast_signed() - (b * ours.len()).cast_signed();
        let bound =
            ours.iter().copied().max_by_key(|bound| gap(beyond(*bound))).filter(|_| !theirs.is_empty())?;
        let text = if sign > 0.0 { format!("{bound}..") } else { format!("..{}", 0.0 - bound) };
        Some((Kind::Range, text.into(), beyond(bound)))
    };
    [1.0, -1.0].into_iter().filter_map(best).collect()
}
