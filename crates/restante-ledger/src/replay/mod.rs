//! Replays as stored: a job claims its letters, and each letter's send goes from `pending` through `sending` to
//! `sent` or `failed`. Its outcome is noted apart from that, since a bounce can arrive before the send is recorded.

mod bounces;
mod claim;
mod flights;
mod job;
mod lease;
mod outcomes;

pub(crate) use bounces::link_arrivals;
pub use claim::NewJob;
pub use flights::{Delay, Flight, Landing, Pending, Sending, Settled};
pub use job::{Job, JobStatus};
pub use lease::{Claim, Lease};
pub use outcomes::Unsettled;
