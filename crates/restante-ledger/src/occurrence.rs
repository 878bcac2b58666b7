use std::ops::RangeInclusive;

use jiff::Timestamp;
use restante_core::{Letter, LetterId, Origin};

/// What tells an arrival with no position from the stored letters that look the same.
#[derive(Clone, Debug, Default)]
pub enum Occurrence {
    /// Its id.
    #[default]
    Unique,
    /// The time of its failure. If a letter of another time has its id, it gets this one.
    At { failed_at: i64, id: LetterId },
    /// It repeats the latest of these letters that has its record.
    Redelivery { of: RangeInclusive<LetterId>, is_retained: bool },
}

impl Occurrence {
    /// Of a letter that has its id, and no time but its writer's.
    pub fn of(letter: &Letter) -> Self {
        match (letter.id, letter.earlier_deliveries(), letter.failure.failed_at) {
            // Another ledger has told it from the others.
            _ if letter.stored_at.is_some() => Self::Unique,
            (_, Some(of), _) => {
                let is_retained = matches!(&letter.origin, Some(Origin::Mqtt(origin)) if origin.retained);
                Self::Redelivery { of, is_retained }
            }
            (Some(id), None, Some(time)) if !letter.has_position() => Self::at(id, time),
            _ => Self::Unique,
        }
    }

    /// It is stored, so what this computes must not change.
    fn at(id: LetterId, time: Timestamp) -> Self {
        let (failed_at, mut bytes) = (time.as_millisecond().max(0), *id.as_bytes());
        let digest = LetterId::from_text(&format!("{id} at {failed_at}"));
        bytes[9..].copy_from_slice(&digest.as_bytes()[9..]);
        Self::At { failed_at, id: LetterId::from_bytes(bytes) }
    }
}
