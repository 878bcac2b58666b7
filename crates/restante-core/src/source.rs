//! Where a [`Runner`](crate::Runner) gets its records. Only the author of a new source needs this.
//!
//! A source opens a [`Lane`] for each ordered stream, such as a partition or a file, and pushes records into it. Now
//! and then it asks how far the lane has [finished](Lane::finished), and saves that position. Only the two waiting
//! methods are async, so a source can also run on a thread of its own.

pub use crate::entry::Entry;
pub use crate::finished::{Finished, Keep};
pub use crate::runner::feed::{Feed, Lane, Source};
