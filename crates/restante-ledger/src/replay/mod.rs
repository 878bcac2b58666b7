//! Replays as stored: a job claims its letters, and each letter's send goes from `pending` through `sending` to
//! `sent` or `failed`. Its outcome is noted apart from that, since a bounce can arrive before the send is recorded.

mod batches;
mod bounces;
mod claim;
mod job;
pub(crate) mod landings;
mod lease;
mod outcomes;
mod pending;
mod position;
pub(crate) mod refusals;
mod release;
pub(crate) mod sends;
mod settling;

pub use batches::{Batch, Batches, Delay, Sending};
pub use bounces::content_digest;
pub(crate) use bounces::link_arrivals;
pub use claim::NewJob;
pub use job::{Job, JobStatus, Replays};
pub use lease::{Claim, Lease};
pub use outcomes::{Outcome, Unsettled};
pub use pending::{After, Pending};
pub use position::SentPosition;
pub use sends::SendPages;
pub use settling::Settled;
