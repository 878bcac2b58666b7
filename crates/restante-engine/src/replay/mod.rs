//! Replays: a preview of what would be sent, a stored job, and the work of sending it once.

mod batch;
mod changes;
mod confinement;
pub mod fix;
mod in_turn;
mod keeper;
mod origin;
mod orphans;
mod outgoing;
mod overlap;
mod plan;
mod prepare;
mod preview;
mod previewer;
pub mod progress;
mod read_back;
mod renewal;
mod replayer;
mod risk;
mod route;
mod settings;
mod source;
mod steps;
mod tally;
mod targets;
mod transmit;
mod waves;
mod worker;

pub use changes::{Change, ChangeGroup};
pub use confinement::POSTED;
pub(crate) use confinement::is_posted;
pub(crate) use keeper::Keeper;
pub(crate) use origin::Passes;
pub use origin::Progress;
pub(crate) use orphans::Orphans;
pub use plan::Plan;
pub use preview::{Findings, GroupState, Preview, Refusal, RiskDetail, Target, Through};
pub use replayer::Replayer;
pub use risk::Risk;
pub use settings::{Consumer, Pipeline, Pipelines, Replay};
#[cfg(test)]
pub(crate) use {renewal::Renewal, worker::Worker};

fn id(letter: &restante_core::Letter) -> restante_core::LetterId {
    letter.id.unwrap_or_else(|| letter.identity())
}
