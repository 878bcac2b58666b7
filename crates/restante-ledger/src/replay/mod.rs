//! Replays as stored: a job claims its letters, and each letter's send goes from `pending` through `sending` to
//! `sent` or `failed`. Its outcome is noted apart from that, since a bounce can arrive before the send is recorded.

mod batches;
mod bounces;
mod claim;
mod history;
mod job;
pub(crate) mod landings;
mod lease;
mod outcomes;
mod pending;
mod position;
mod receipts;
pub(crate) mod refusals;
mod release;
mod settling;

pub use batches::{Batch, Batches, Delay, Sending};
pub use bounces::content_digest;
pub(crate) use bounces::link_arrivals;
pub use claim::NewJob;
pub use history::{History, Moment};
pub use job::{Job, JobStatus, Replays};
pub use lease::{Claim, Lease};
pub use outcomes::Unsettled;
pub use pending::{After, Pending};
pub use position::SentPosition;
pub use receipts::{Receipt, ReceiptCounts, ReceiptResult, Receipts};
pub use settling::Settled;
