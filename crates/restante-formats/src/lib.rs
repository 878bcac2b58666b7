//! Internal to Restante, with no stable interface: meaning from bytes.
//!
//! Nothing here does I/O, and no input makes a function panic: what cannot be read is left out, or named.

pub mod amqp;
pub mod cause;
pub mod contrast;
pub mod dialect;
pub mod difference;
pub mod fields;
mod glob;
pub mod jq;
pub mod label;
pub mod letter_lines;
pub mod mask;
pub mod mqtt;
pub mod schema;
mod selector;
pub mod stream;
pub mod text;
pub mod topic;
pub mod trace;

pub use glob::Glob;
pub use selector::Selector;
