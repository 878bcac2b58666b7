//! Internal to Restante, with no stable interface: what the console's server and a pipeline that listens share.

mod body;
mod connections;
pub mod tls;

pub use body::{Unreadable, unpacked};
pub use connections::{Routes, accept, answer};
