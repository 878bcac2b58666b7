//! Alerts. Rules make findings, the alert state turns findings into notifications, and notifiers take those to channels.
//! Nothing but the loops of the [`Alerter`] reads a clock.

mod alert_state;
mod alerter;
mod channel;
mod delivery_state;
mod describe;
mod ending;
mod finding;
mod general;
mod health;
mod lag;
mod look;
mod notification;
mod notifier;
mod rule;
mod settings;
mod team;
#[cfg(test)]
mod tests;
mod text;
mod words;

pub(crate) use alerter::Watched;
pub use alerter::{Alerter, Scope};
pub use channel::Channel;
pub use delivery_state::{DeliveryState, Notified};
pub use general::General;
pub use notifier::Trial;
pub use rule::Rule;
pub use settings::{Alerts, RuleInForce, Settings};
pub use team::Team;
