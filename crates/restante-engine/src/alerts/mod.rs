//! Alerts. Rules make findings, the board turns findings into notifications, and couriers take those to channels.
//! Nothing but the loops of the [`Watch`] reads a clock.

mod board;
mod channel;
mod courier;
mod describe;
mod finding;
mod health;
mod lag;
mod look;
mod notification;
mod rule;
mod settings;
#[cfg(test)]
mod tests;
mod text;
mod watch;

pub use channel::Channel;
pub use courier::Trial;
pub use rule::Rule;
pub use settings::{Alerts, General, RuleInForce};
pub use watch::{Duty, Watch};
