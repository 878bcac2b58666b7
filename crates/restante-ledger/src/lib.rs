//! Internal to Restante, with no stable interface: letters, causes, replays, the audit trail and the query
//! language, on SQLite or PostgreSQL. Each method of a handle is one transaction, unless it says otherwise.

pub mod alerts;
mod arrivals;
mod audit;
mod blocked_rules;
mod causes;
mod columns;
mod compress;
mod counts;
mod decoded;
mod deletion;
mod detail;
mod dictionary;
mod dimensions;
mod entry;
mod error;
mod history;
mod labels;
mod large;
mod leases;
mod ledger;
mod letters;
mod lineage;
mod loose;
mod masked;
mod migrations;
mod mirror;
mod occurrence;
mod original;
mod originals;
mod outbox;
mod packing;
mod positions;
mod purges;
mod query;
mod repeats;
mod replay;
mod rows;
mod schemas;
mod sessions;
mod shared;
mod states;
mod triage;
mod value_store;

pub use arrivals::{Arrivals, Stored};
pub use audit::{Action, Audit, AuditTrail, ITSELF};
pub use blocked_rules::{Blocked, BlockedRules};
pub use causes::{Cause, CauseStatus, Causes};
pub use columns::random_id;
pub use counts::{Count, Counts, Facet, Facets, Series, census};
pub use deletion::{Deletion, DeletionBatch, Deletions};
pub use dimensions::Reason;
pub use entry::{Class, Entry};
pub use error::{Error, Result};
pub use leases::{Followed, Leases, SILENCE};
pub use ledger::{Ledger, REPLAY_LIMIT};
pub use letters::Letters;
pub use lineage::{FirstFailure, Lineage};
pub use mirror::{Change, Changes, Mirror};
pub use occurrence::Occurrence;
pub use originals::{Originals, Rewriting, Uncompared};
pub use packing::Packer;
pub use positions::{Advance, Collected, Position, Positions};
pub use purges::{PurgeLease, PurgeRequest, Purges};
pub use query::{Cursor, Inspection, Query, TYPE_SEPARATORS, parse_duration};
pub use replay::{
    Batch, Batches, Claim, Delay, Job, JobStatus, Lease, NewJob, Outcome, Pending, Replays, Sending,
    SentPosition, Settled, Unsettled, content_digest,
};
pub use restante_sql::{Clock, Location, Open, reading_within};
pub use rows::Order;
pub use schemas::{Awaited, Schemas};
pub use sessions::Sessions;
pub(crate) use shared::Shared;
pub use triage::Triage;
pub use value_store::{LargeValues, ValueStore};
