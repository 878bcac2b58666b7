//! Attempts at deliveries, and when the next is due.

use jiff::{SignedDuration, Timestamp};
use restante_ledger::alerts::{Delivery, DeliveryStatus};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Settings;
use super::channel::{Channel, Failure};
use super::notification::Notification;
use super::rule::DAY;
use crate::{Error, Result};

const FIRST_WAIT: SignedDuration = SignedDuration::from_secs(5);
const LONGEST_WAIT: SignedDuration = SignedDuration::from_mins(5);
/// A message that is refused must not hold up its channel for long.
const REFUSALS: u32 = 3;

/// Tries a delivery that is claimed, and notes in it how that went.
pub(super) fn attempt(channel: &Channel, delivery: &mut Delivery, now: Timestamp) {
    let sent = serde_json::from_str(&delivery.notification)
        .map_err(|error| Failure::Refused(format!("the stored notification cannot be read: {error}")))
        .and_then(|notification| channel.send(&notification, now));
    let failure = match sent {
        Ok(()) | Err(Failure::Partial(_)) => {
            let missed = sent
                .err()
                .map(|missed| missed.to_string())
                .inspect(|missed| tracing::warn!("channel {}: {missed}", delivery.channel));
            return (delivery.status, delivery.next_at, delivery.error) =
                (DeliveryStatus::Sent, None, missed);
        }
        Err(failure) => failure,
    };
    let backoff = (FIRST_WAIT * 2_i32.pow(delivery.attempts.clamp(1, 10) - 1)).min(LONGEST_WAIT);
    let wait = match failure {
        _ if now.duration_since(delivery.created_at) >= DAY => None,
        Failure::Refused(_) | Failure::Partial(_) => (delivery.attempts < REFUSALS).then_some(backoff),
        Failure::Unavailable(_) => Some(backoff),
        Failure::Limited(_, wait) => Some(wait.max(backoff)),
    };
    match wait {
        Some(wait) => tracing::warn!("channel {} is tried again in {wait:#}: {failure}", delivery.channel),
        None => {
            tracing::error!("a notification to channel {} was dropped: {failure}", delivery.channel);
            delivery.status = DeliveryStatus::Failed;
        }
    }
    (delivery.next_at, delivery.error) = (wait.map(|wait| now + wait), Some(failure.to_string()));
}

/// How a channel took a test message.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Trial {
    pub channel: String,
    pub kind: String,
    pub error: Option<String>,
}

impl Trial {
    /// Sends a test message to one channel, or to each.
    pub fn run(settings: &Settings, only: Option<&str>) -> Result<Vec<Self>> {
        let channels =
            settings.alerts.channels.iter().filter(|(name, _)| only.is_none_or(|only| only == *name));
        let trial = |(name, channel): (&String, &Channel)| {
            let now = Timestamp::now();
            let error =
                channel.send(&Notification::test(super::describe::link(settings, "/alerts"), now), now).err();
            Self {
                channel: name.clone(),
                kind: channel.kind().into(),
                error: error.map(|error| error.to_string()),
            }
        };
        let trials = Vec::from_iter(channels.map(trial));
        if trials.is_empty() {
            return Err(Error::Usage(format!(
                "the configuration has no [channel.{}]",
                only.unwrap_or("NAME")
            )));
        }
        Ok(trials)
    }
}
