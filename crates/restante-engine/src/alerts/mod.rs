//! Alerts. Rules make findings, the alert state turns findings into notifications, and notifiers take those to channels.
//! Nothing but the loops of the [`Watch`] reads a clock.

mod alert_state;
mod channel;
mod describe;
mod finding;
mod health;
mod lag;
mod look;
mod notification;
mod notifier;
mod rule;
mod settings;
#[cfg(test)]
mod tests;
mod text;
mod watch;

pub use channel::Channel;
pub use notifier::Trial;
pub use rule::Rule;
pub use settings::{Alerts, General, RuleInForce};
pub use watch::{Duty, Watch};
