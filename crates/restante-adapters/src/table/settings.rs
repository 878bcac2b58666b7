//! `[inbox.NAME]`. `docs/tables.md` describes each key.

use std::collections::BTreeMap;
use std::time::Duration;

use restante_formats::dialect::row::Fact;
use serde::Deserialize;

use super::drivers::Database;

/// Where each fact is: a column, or a path.
pub(super) type Fields = BTreeMap<Fact, String>;

/// Also past the hour that a column in local time repeats each autumn.
const USUAL_LATE: Duration = Duration::from_hours(2);

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Keys")]
pub struct Settings {
    pub(super) database: Database,
    pub(super) table: String,
    pub(super) order: String,
    /// A pipeline's place has none.
    pub(super) fields: Option<Fields>,
    pub(super) late: Duration,
    /// The one that its records came from.
    pub(crate) cluster: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    database: Database,
    #[serde(alias = "collection")]
    table: String,
    order: Option<String>,
    fields: Option<Fields>,
    late: Option<String>,
    cluster: Option<String>,
}

impl TryFrom<Keys> for Settings {
    type Error = String;

    fn try_from(Keys { database, table, order, fields, late, cluster }: Keys) -> Result<Self, String> {
        let order =
            order.unwrap_or_else(|| if database.driver().has_documents() { "_id" } else { "id" }.into());
        let is_unfit = |name: &String| name.is_empty() || name.contains('\0');
        if [&table, &order].into_iter().chain(fields.iter().flat_map(Fields::values)).any(is_unfit) {
            return Err("the name of a table or a column is empty, or has a NUL".into());
        }
        if fields
            .as_ref()
            .is_some_and(|fields| !fields.contains_key(&Fact::Value) && !fields.contains_key(&Fact::Offset))
        {
            return Err(
                "`fields` needs `value`, which says where the record is, or the origin's `offset`".into()
            );
        }
        let late = late.as_deref().map_or(Ok(USUAL_LATE), restante_ledger::parse_duration)?;
        Ok(Self { database, table, order, fields, late, cluster })
    }
}
