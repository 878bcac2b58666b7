//! Internal to Restante, with no stable interface: letters, causes, replays, the audit trail and the query
//! language, on SQLite or PostgreSQL. Each public function is one transaction, unless it says otherwise.

pub mod alerts;
mod audit;
mod causes;
pub mod census;
mod columns;
mod count;
mod deletion;
mod detail;
mod dictionary;
mod entry;
mod error;
mod facets;
mod history;
mod instances;
mod labels;
mod large;
mod letters;
mod loose;
mod outbox;
mod packing;
mod page;
mod positions;
mod profile;
mod query;
mod reclassify;
mod repeats;
mod replay;
mod schema;
mod schemas;
mod series;
mod sessions;
mod states;
mod store;
mod upkeep;

use std::collections::BTreeSet;

pub use audit::{Action, Audit};
pub use causes::{Cause, CauseStatus};
pub use count::Count;
pub use deletion::{Deletion, Doomed};
pub use entry::{Class, Entry, Reason};
pub use error::{Error, Result};
pub use facets::{Facet, Facets};
pub use instances::{Followed, SILENCE};
pub use large::{LargeValues, ValueStore};
pub use letters::Order;
pub use outbox::{Change, Changes};
pub use packing::Packer;
pub use page::Cursor;
pub use positions::{Advance, Position, Positions};
pub use query::{Query, TYPE_SEPARATORS, parse_duration};
pub use repeats::Occurrence;
pub use replay::{
    Claim, Delay, Flight, Job, JobStatus, Landing, Lease, NewJob, Pending, Sending, Settled, Unsettled,
};
use restante_sql::{Database, sql};
pub use restante_sql::{Location, Open, reading_within};
pub use schemas::Awaited;
pub use series::Series;
pub use store::Stored;

/// How often a letter may come back before it is parked, unless the configuration says otherwise.
pub const REPLAY_LIMIT: u32 = 3;

pub struct Ledger {
    database: Database,
    id: String,
    /// What this process goes by among the others.
    process: String,
    dictionaries: dictionary::Dictionaries,
    /// Labels that rules name. Queries know them before any letter has one.
    pub configured_labels: BTreeSet<String>,
    /// A letter arrives parked once this many replays have led to it.
    pub replay_limit: u32,
    pub large_values: Option<LargeValues>,
}

impl Ledger {
    pub fn open(location: Location, open: Open) -> Result<Self> {
        let database = Database::open(location, open, &schema::migrations())?;
        let find = sql!("SELECT id FROM ledger");
        let id = match database.read(|tx| tx.optional(&find))? {
            Some(id) => id,
            None => database.write(|tx| {
                let first = sql!(
                    "INSERT INTO ledger SELECT ?, ?, 0, 0 WHERE NOT EXISTS (?)",
                    random_id(),
                    tx.now()?,
                    &find
                );
                tx.execute(&first)?;
                tx.one(&find)
            })?,
        };
        let dictionaries = dictionary::Dictionaries::default();
        Ok(Self {
            database,
            id,
            dictionaries,
            configured_labels: BTreeSet::new(),
            replay_limit: REPLAY_LIMIT,
            process: random_id(),
            large_values: None,
        })
    }

    /// Random, and kept by a backup.
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn location(&self) -> &Location {
        self.database.location()
    }

    /// A mark for [`Query::unchanged_since`].
    pub fn version(&self) -> Result<i64> {
        Ok(self.database.read(|tx| tx.one(&sql!("SELECT version FROM ledger")))?)
    }
}

/// Unique, and no secret.
pub fn random_id() -> String {
    std::iter::repeat_with(|| fastrand::digit(36)).take(10).collect()
}
