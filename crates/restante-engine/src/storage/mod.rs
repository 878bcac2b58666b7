//! Letters beyond the ledger: retention and archives, purging, and the search mirror.

mod archive;
mod document;
mod mirror;
mod objects;
mod purge;
mod retention;
pub mod settings;

pub use mirror::Mirror;
pub(crate) use objects::Values;
pub use purge::{Purge, Sifted};
pub use retention::{Expiry, Retention};
