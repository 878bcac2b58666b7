//! What sets a cause's letters apart from healthy records, or else from their consumer's other letters.

use restante_core::{Letter, Record};
use restante_formats::contrast::{self, Kind, Row, Sample};
use restante_ledger::Query;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::healthy::{self, Stretch};
use super::origins::{Origins, position};
use crate::{Result, words};

/// Of the newest letters on each side.
const SAMPLE: usize = 200;
const LEAST_HEALTHY: usize = 5;
/// Only a letter tells these.
const OF_LETTERS: [&str; 2] = ["host", "version"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Baseline {
    /// Healthy records of the origin topic.
    Origin,
    /// The consumer's other letters.
    Letters,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Explanation {
    /// Each has `path`, `kind`, `value`, `share` and `baseline`. The strongest comes first.
    #[schema(value_type = Vec<Object>)]
    pub rows: Vec<Row>,
    /// How many of the cause's letters were looked at.
    pub letters: u64,
    pub compared_with: Baseline,
    /// How many records or letters they were compared with.
    pub others: u64,
    /// Why no healthy records were available.
    pub note: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Explainer<'a>(pub(crate) Origins<'a>);

impl Explainer<'_> {
    /// Of the letters within `scope`.
    pub fn explain(&self, cause: &str, scope: &Query) -> Result<Explanation> {
        let newest = |text: &str| -> Result<_> {
            Ok(self.0.ledger.letters().page(&Query::parse(text)?.confined_to(scope.clone()), None, SAMPLE)?.0)
        };
        let of_cause = Query::term("cause", cause);
        let letters = newest(&of_cause)?;
        let first = letters
            .first()
            .ok_or_else(|| restante_ledger::Error::NotFound(format!("the cause {cause} has no letter")))?;
        let of_consumer = format!("{} not:{of_cause}", Query::term("consumer", &first.consumer));
        let topic = first.topic().map(|topic| Query::term("topic", topic));
        let mut others = newest(&format!("{of_consumer} {}", topic.unwrap_or_default()))?;
        others.reverse();
        let stretch = self
            .0
            .read(first, scope, |origin| healthy::sample(self.0.ledger, origin, &letters))
            .and_then(|stretch| {
                if stretch.healthy.len() < LEAST_HEALTHY {
                    Err("the topic has too few healthy records of that time".into())
                } else {
                    Ok(stretch)
                }
            });

        let against_letters = |sample: &dyn Fn(&Letter) -> Sample| {
            let of = |letter: &Letter| {
                sample(letter)
                    .with("host", letter.processor.host.clone())
                    .with("version", letter.processor.version.clone())
            };
            let [ours, theirs] = [&letters, &others].map(|letters| Vec::from_iter(letters.iter().map(of)));
            if theirs.is_empty() { Vec::new() } else { contrast::rows(&ours, &theirs) }
        };
        Ok(match stretch {
            Ok(stretch) => {
                let failed = self.failed(&letters, &stretch);
                let healthy = stretch
                    .healthy
                    .into_iter()
                    .map(|((partition, _), record)| self.sample(first, record, Some(partition)));
                let healthy = Vec::from_iter(healthy);
                let mut rows = contrast::rows(&failed, &healthy);
                rows.extend(against_letters(&|_| Sample::default()));
                rows.sort_by_key(Row::rank);
                Explanation {
                    rows,
                    letters: failed.len() as u64,
                    compared_with: Baseline::Origin,
                    others: healthy.len() as u64,
                    note: None,
                }
            }
            Err(note) => Explanation {
                rows: against_letters(&|letter| self.of_letter(letter)),
                letters: letters.len() as u64,
                compared_with: Baseline::Letters,
                others: others.len() as u64,
                note: Some(note),
            },
        })
    }

    /// Where a dead-letter writer changes records, its changes would look like findings, so then only originals count.
    fn failed(&self, letters: &[Letter], stretch: &Stretch) -> Vec<Sample> {
        let original = |letter: &Letter| {
            Some(
                self.0
                    .stripped(stretch.failed.get(&position(letter)?).or(letter.original.as_deref())?.clone()),
            )
        };
        let is_rewritten = letters.iter().any(|letter| {
            let own = self.0.stripped(letter.record.clone());
            original(letter)
                .is_some_and(|read| (read.key, read.value, read.headers) != (own.key, own.value, own.headers))
        });
        let sample = |letter: &Letter| match original(letter) {
            Some(record) => {
                Some(self.sample(letter, record, position(letter).map(|(partition, _)| partition)))
            }
            None => (!is_rewritten && letter.incomplete.is_none()).then(|| self.of_letter(letter)),
        };
        letters.iter().filter_map(sample).collect()
    }

    fn of_letter(&self, letter: &Letter) -> Sample {
        let partition = letter.kafka_origin().and_then(|origin| origin.partition);
        if let Some(original) = &letter.original {
            return self.sample(letter, (**original).clone(), partition);
        }
        let mut shown = letter.clone();
        self.0.intake.masks.letter(&mut shown);
        Sample::of(&self.0.stripped(shown.readable().into_owned()))
            .with("partition", partition.map(|number| number.to_string()))
    }

    fn sample(&self, letter: &Letter, record: Record, partition: Option<i32>) -> Sample {
        Sample::of(&self.0.intake.view(letter, self.0.stripped(record)).readable())
            .with("partition", partition.map(|number| number.to_string()))
    }
}

impl Explanation {
    /// Each row in words: `all have customer.tenant = initech; no healthy record has`.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.rows.iter().map(|Row { path, kind, value, share, baseline }| {
            let is_healthy = self.compared_with == Baseline::Origin && !OF_LETTERS.contains(&path.as_str());
            let (path, other) = (
                path.strip_prefix("value.").unwrap_or(path),
                if is_healthy { "healthy record" } else { "other letter" },
            );
            let value = value
                .as_str()
                .filter(|text| !text.is_empty() && text.trim() == *text)
                .map_or_else(|| value.to_string(), String::from);
            let what = match (kind, value.split_once("..")) {
                (Kind::Missing, _) => format!("lack {path}"),
                (Kind::Present, _) => format!("have {path}"),
                (Kind::Type, _) if value == "cut short" => format!("have {path} cut short"),
                (Kind::Type, _) => format!("have {path} as {value}"),
                (Kind::Range, Some(("", most))) => format!("have {path} of {most} or less"),
                (Kind::Range, Some((least, _))) => format!("have {path} of {least} or more"),
                (Kind::Shape, _) => format!("have {path} like {value}"),
                (Kind::Value | Kind::Range, _) => format!("have {path} = {value}"),
            };
            let percent = |share: f64| format!("{}%", (share * 100.0).round().clamp(1.0, 99.0));
            let [one, several] = if *kind == Kind::Missing { ["does", "do"] } else { ["has", "have"] };
            let others = if *baseline > 0.0 {
                format!("{} of {other}s {several}", percent(*baseline))
            } else {
                format!("no {other} {one}")
            };
            format!("{} {what}; {others}", if *share < 1.0 { percent(*share) } else { "all".into() })
        })
    }

    /// What was compared with what.
    pub fn method(&self) -> String {
        let (letters, note) =
            (words::count(self.letters, "letter"), self.note.as_deref().unwrap_or_default());
        match self.compared_with {
            Baseline::Origin => format!(
                "Compared {letters} with {} from the same offset range of their topic.",
                words::count(self.others, "healthy record")
            ),
            Baseline::Letters if self.others == 0 => {
                format!("There is nothing to compare with: their consumer has no other letter, and {note}.")
            }
            Baseline::Letters => format!(
                "Compared {letters} with {} of their consumer, since {note}.",
                words::count(self.others, "other letter")
            ),
        }
    }
}
