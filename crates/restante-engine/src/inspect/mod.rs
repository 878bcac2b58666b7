//! Letters beside the records around them: what sets a cause apart, and what became of one key.

mod explain;
mod healthy;
mod origins;
mod timeline;

pub use explain::{Baseline, Explainer, Explanation};
pub(crate) use origins::{Origins, Outage};
pub use restante_formats::contrast::{Kind, Row};
pub use timeline::{Handling, KeyRecord, Timeline, Timelines};
