//! Dimension sets: the fields that many letters have in common.

use std::collections::{HashMap, HashSet};

use restante_core::{Letter, Origin};
use restante_formats::cause::Pattern;
use restante_sql::Column::{Int, Text};
use restante_sql::{Sql, Tx, sql};

use crate::Result;
use crate::columns::{hash, number, short};
use crate::grouping::{self, Family, Heir, Seen, Sighting};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Dimensions {
    pub(crate) consumer: String,
    pub(crate) cluster: Option<String>,
    pub(crate) topic: Option<String>,
    pub(crate) dlt: Option<String>,
    file: Option<String>,
    r#type: Option<String>,
    stage: Option<String>,
    version: Option<String>,
    host: Option<String>,
    schema: Option<String>,
    reason: Reason,
}

impl Dimensions {
    pub(crate) fn of(letter: &Letter, reason: Reason) -> Self {
        let field = |text: Option<&str>| text.map(|text| short(text).to_owned());
        let file = if let Some(Origin::File(file)) = &letter.origin { Some(file) } else { None };
        Self {
            consumer: short(&letter.consumer).into(),
            cluster: field(letter.cluster()),
            topic: field(letter.topic()),
            dlt: field(letter.found_at.as_ref().map(|found| found.topic.as_str())),
            file: field(file.map(|file| file.path.as_str())),
            r#type: field(letter.failure.r#type.as_deref()),
            stage: field(letter.failure.stage.as_deref()),
            version: field(letter.processor.version.as_deref()),
            host: field(letter.processor.host.as_deref().or_else(|| file?.host.as_deref())),
            schema: field(
                letter
                    .decoded_value()
                    .map(|value| &value.schema)
                    .or(letter.schema.as_ref())
                    .map(String::as_str),
            ),
            reason,
        }
    }

    pub(crate) fn source(&self) -> (&str, Option<&str>) {
        (&self.consumer, self.topic.as_deref().or(self.file.as_deref()))
    }

    fn family(&self) -> Family<'_> {
        let (r#type, frame) = match &self.reason {
            Reason::Failure { r#type, frame, .. } => {
                (r#type.as_deref().map(short), frame.as_deref().map(short))
            }
            Reason::Named(_) => (None, None),
        };
        Family {
            consumer: &self.consumer,
            topic: self.topic.as_deref(),
            stage: self.stage.as_deref(),
            r#type,
            frame,
        }
    }

    pub(crate) fn sighting(&self) -> Sighting<'_> {
        let (pattern, title, is_named) = match &self.reason {
            Reason::Failure { pattern, .. } => (&pattern.text, &pattern.title, false),
            Reason::Named(name) => (name, name, true),
        };
        Sighting {
            family: self.family(),
            pattern,
            title,
            is_named,
            letters: 0,
            first: i64::MAX,
            last: i64::MIN,
        }
    }

    fn rest(&self) -> [Option<&str>; 7] {
        let Self { cluster, dlt, file, r#type, version, host, schema, .. } = self;
        [cluster, dlt, file, r#type, version, host, schema].map(Option::as_deref)
    }
}

/// Stores the dimension sets and causes of letters, each given with its failure's time. Returns each letter's dimensions id,
/// and the times that their causes are yet to be given.
pub(crate) fn store<'a>(
    tx: &mut Tx,
    letters: impl Iterator<Item = (&'a Dimensions, i64)>,
    heir: Option<&Heir>,
) -> Result<(Vec<i64>, Seen)> {
    // By address, since a packer shares equal dimension sets, and a repeat is only stored again.
    let (mut indexes, mut distinct, mut sightings, mut of_letters) =
        (HashMap::new(), Vec::new(), Vec::new(), Vec::new());
    for (dimensions, at) in letters {
        let index = *indexes.entry(std::ptr::from_ref(dimensions)).or_insert_with(|| {
            distinct.push(dimensions);
            sightings.push(dimensions.sighting());
            distinct.len() - 1
        });
        sightings[index].add(1, at, at);
        of_letters.push(index);
    }
    let ((places, seen), mut sets) = (grouping::place(tx, &sightings, heir)?, HashMap::new());
    let ids = distinct.iter().zip(&places).map(|(dimensions, (fingerprint, cause))| {
        let id =
            || number(hash([Some(fingerprint.to_string().as_str())].into_iter().chain(dimensions.rest())));
        sets.entry((*fingerprint, dimensions.rest())).or_insert_with(|| (id(), cause, dimensions.family())).0
    });
    let ids = Vec::from_iter(ids);
    let stored =
        sql!("SELECT id FROM dimension_sets WHERE id IN ?", Sql::list(sets.values().map(|set| set.0)));
    let stored = HashSet::<i64>::from_iter(tx.all(&stored)?);
    sets.retain(|_, set| !stored.contains(&set.0));
    #[rustfmt::skip]
    let columns = [
        Int("id"), Int("fingerprint"), Text("cause"), Text("consumer"), Text("topic"), Text("stage"), Text("cluster"), Text("dlt"),
        Text("file"), Text("type"), Text("version"), Text("host"), Text("schema"),
    ];
    let rows =
        sets.into_iter().map(|((fingerprint, rest), (id, cause, Family { consumer, topic, stage, .. }))| {
            let [cluster, dlt, file, r#type, version, host, schema] = rest.map(Into::into);
            [
                id.into(),
                fingerprint.into(),
                cause.as_ref().into(),
                consumer.into(),
                topic.into(),
                stage.into(),
                cluster,
                dlt,
                file,
                r#type,
                version,
                host,
                schema,
            ]
        });
    tx.insert("dimension_sets", columns, "ON CONFLICT DO NOTHING", rows)?;
    Ok((of_letters.into_iter().map(|index| ids[index]).collect(), seen))
}

/// What tells a letter's fingerprint from the others of its consumer, topic and stage.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Reason {
    /// The root's type and message, and the first application frame.
    Failure { r#type: Option<String>, pattern: Pattern, frame: Option<String> },
    /// The name that a rule gives.
    Named(String),
}
