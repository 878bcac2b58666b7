//! Profiles: the fields that many letters have in common, and the cause that follows from them.

use std::collections::HashMap;

use restante_core::{Letter, Origin};
use restante_sql::Column::{Int, Text};
use restante_sql::{Tx, sql};

use crate::Result;
use crate::columns::{hash, number, short};

/// Past this many causes of one consumer and type, the messages vary in a way that masking misses.
const MAX_CAUSES: i64 = 100;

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

/// Consumer, topic, stage, type, message and frame.
type CauseFields<'a> = [Option<&'a str>; 6];

fn cause_id(fields: CauseFields<'_>) -> String {
    hash([Some("cause 1")].into_iter().chain(fields)).to_hex()[..12].into()
}

impl Dimensions {
    pub(crate) fn of(letter: &Letter, reason: Reason) -> Self {
        let field = |text: Option<&str>| text.map(|text| short(text).to_owned());
        let file = if let Some(Origin::File(file)) = &letter.origin { Some(file) } else { None };
        Self {
            consumer: short(&letter.consumer).into(),
            cluster: field(letter.cluster()),
            topic: field(letter.kafka_origin().and_then(|origin| origin.topic.as_deref())),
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

    fn cause_fields(&self) -> CauseFields<'_> {
        let (r#type, message, frame) = match &self.reason {
            Reason::Failure { message, frame } => {
                (self.r#type.as_deref(), message, frame.as_deref().map(short))
            }
            Reason::Named(name) => (None, name, None),
        };
        [Some(&self.consumer), self.topic.as_deref(), self.stage.as_deref(), r#type, Some(message), frame]
    }

    /// Stores the dimensions and its cause, which has now been seen from `first` to `last`. Returns the dimensions's id.
    fn store(&self, tx: &mut Tx, (first, last): (i64, i64)) -> Result<i64> {
        let mut fields = self.cause_fields();
        let mut cause = cause_id(fields);
        let known = tx.optional::<i64>(&sql!("SELECT 1 FROM causes WHERE id = ?", &cause))?.is_some();
        if !known && matches!(self.reason, Reason::Failure { .. }) {
            let of_type =
                self.r#type.as_ref().map_or_else(|| sql!("type IS NULL"), |name| sql!("type = ?", name));
            let siblings: i64 = tx.one(&sql!(
                "SELECT COUNT(*) FROM causes WHERE consumer = ? AND ?",
                &self.consumer,
                of_type
            ))?;
            if siblings >= MAX_CAUSES {
                fields[4] = None;
                cause = cause_id(fields);
            }
        }
        let [consumer, topic, stage, r#type, message, frame] = fields;
        tx.execute(&sql!(
            "INSERT INTO causes (id, consumer, topic, stage, type, message, frame, first_seen, last_seen)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET
             first_seen = CASE WHEN excluded.first_seen < causes.first_seen THEN excluded.first_seen ELSE causes.first_seen END,
             last_seen = CASE WHEN excluded.last_seen > causes.last_seen THEN excluded.last_seen ELSE causes.last_seen END",
            &cause, consumer, topic, stage, r#type, message, frame, first, last
        ))?;

        let Self { cluster, dlt, file, r#type, version, host, schema, .. } = self;
        let rest = [cluster, dlt, file, r#type, version, host, schema].map(Option::as_deref);
        let id = number(hash([Some(cause.as_str())].into_iter().chain(rest)));
        let [cluster, dlt, file, r#type, version, host, schema] = rest.map(Into::into);
        #[rustfmt::skip]
        let columns = [
            Int("id"), Text("cause"), Text("consumer"), Text("topic"), Text("stage"), Text("cluster"), Text("dlt"),
            Text("file"), Text("type"), Text("version"), Text("host"), Text("schema"),
        ];
        let row = [
            id.into(),
            (&cause).into(),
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
        ];
        tx.insert("dimension_sets", columns, "ON CONFLICT DO NOTHING", [row])?;
        Ok(id)
    }
}

/// Stores the dimension sets and causes of letters, each given with its failure's time. Returns each letter's dimensions id.
pub(crate) fn store<'a>(
    tx: &mut Tx,
    letters: impl Iterator<Item = (&'a Dimensions, i64)>,
) -> Result<Vec<i64>> {
    let mut distinct: Vec<(&Dimensions, (i64, i64))> = Vec::new();
    // By address, since a packer shares equal dimension sets, and a repeat is only stored again.
    let mut indexes = HashMap::new();
    let mut of_letters = Vec::new();
    for (dimensions, at) in letters {
        let index = *indexes.entry(std::ptr::from_ref(dimensions)).or_insert_with(|| {
            distinct.push((dimensions, (at, at)));
            distinct.len() - 1
        });
        let (first, last) = &mut distinct[index].1;
        (*first, *last) = (at.min(*first), at.max(*last));
        of_letters.push(index);
    }
    let ids =
        distinct.iter().map(|(dimensions, seen)| dimensions.store(tx, *seen)).collect::<Result<Vec<_>>>()?;
    Ok(of_letters.into_iter().map(|index| ids[index]).collect())
}

/// What tells a letter's cause from the others of its consumer, topic and stage.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Reason {
    /// The root type, the masked message, and the first application frame.
    Failure { message: String, frame: Option<String> },
    /// The name that a rule gives.
    Named(String),
}
