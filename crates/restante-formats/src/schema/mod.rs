//! Avro, Protobuf and JSON Schema records as JSON, and back.
//!
//! The readers are our own, since they must bound the memory that any bytes can claim, name the field at which
//! they fail, and remember what JSON cannot say, so that a fix changes nothing else.

mod attempt;
mod avro;
mod decimal;
mod file;
mod flaw;
mod json;
pub mod json_schema;
mod moment;
mod naming;
mod notes;
mod part;
mod protobuf;
mod reading;
mod registered;
#[cfg(test)]
mod tests;
mod wire;

pub use attempt::{Attempt, Unread, read};
pub use file::{File, Table};
pub use naming::{Frame, Name, framed_id, glue_version};
pub use part::Part;
pub use reading::{Format, Reading};
pub use registered::{Definition, Schema};
