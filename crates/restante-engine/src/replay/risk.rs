//! What can go wrong with a replay that does what it was told.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
    strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Risk {
    /// A newer record of the same key has been handled, and the old state would replace it.
    Stale,
    /// Groups that did not fail will receive the records too.
    OtherGroups,
    /// An old value will replace a newer one of the same key.
    Compacted,
    /// The letters have come back too often already.
    Parked,
    /// What is sent may lack parts of the record that the consumer read.
    Rewritten,
}

impl Risk {
    /// Those that damage a consumer's data. A plain yes skips them, and a job checks for them again as it sends.
    pub const DAMAGING: [Self; 2] = [Self::Stale, Self::Rewritten];

    /// The options, the safest first.
    pub(super) fn advice(self) -> String {
        let better = match self {
            Self::OtherGroups => "--to kafka:TOPIC sends them to a topic that only their consumer reads; ",
            Self::Parked => "fix their cause first, or give a --fix; ",
            Self::Stale | Self::Compacted | Self::Rewritten => "",
        };
        format!(
            "{better}--skip {self} leaves them open and sends the others; --accept {self} sends them anyway"
        )
    }
}
