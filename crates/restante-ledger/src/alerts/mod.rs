//! Alerts as stored, their deliveries, and what their rules ask about letters.

mod alert;
mod alert_state;
mod deliveries;
mod readings;
pub(crate) mod scrub;

pub use alert::{Alert, AlertStatus, CauseShare, LabelShare, Manner, Severity, Telling, Tracked};
pub use alert_state::{AlertState, Alerts, FLOOD_WINDOW, Load};
pub use deliveries::{Deliveries, Delivery, DeliveryStatus};
pub use readings::{KnownCauses, Loss, Readings, Run, Seen};
