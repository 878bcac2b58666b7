//! Alerts as stored, their deliveries, and what their rules ask about letters.

mod alert;
mod alert_state;
mod deliveries;
mod readings;

pub use alert::{Alert, AlertStatus, CauseShare, LabelShare, Manner, Severity, Telling, Tracked};
pub use alert_state::Alerts;
pub use alert_state::{AlertState, FLOOD_WINDOW, Load};
pub use deliveries::Deliveries;
pub use deliveries::{Delivery, DeliveryStatus};
pub use readings::Readings;
pub use readings::{KnownCauses, Loss, Run, Seen};
