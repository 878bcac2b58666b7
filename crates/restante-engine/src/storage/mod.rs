//! Letters beyond the ledger: retention and archives, purging, and the search mirror.

mod archive;
mod document;
mod mirror;
mod objects;
mod purge;
mod retention;
pub mod settings;
mod sieve;

pub use mirror::Mirror;
pub(crate) use objects::Values;
pub use purge::{Matches, Purge, Purged};
pub use retention::{Expiry, Retention};
