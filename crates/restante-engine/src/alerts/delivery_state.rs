//! Whether each channel has heard of an alert.

use jiff::Timestamp;
use restante_ledger::alerts::{AlertStatus, Delivery, DeliveryStatus, Tracked};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum DeliveryState {
    Delivered,
    /// Its message is yet to be tried, or to be tried again.
    Sending,
    /// It waits for the channel's next digest.
    #[strum(serialize = "held back")]
    HeldBack,
    /// Its message was given up.
    Failed,
}

/// The latest word of an alert to one channel.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Notified {
    pub channel: String,
    pub state: DeliveryState,
    /// Of the last attempt.
    pub at: Option<Timestamp>,
    /// Why that failed, or why the alert is held back.
    pub reason: Option<String>,
}

impl Notified {
    /// A channel that was not to hear of it, as of a muted alert, is left out.
    pub fn of(Tracked { alert, telling }: &Tracked, deliveries: &[Delivery]) -> Vec<Self> {
        let of_channel = |channel: &String| {
            let mut its = deliveries.iter().filter(|delivery| delivery.channel == *channel);
            let (told, is_due) = match alert.status {
                AlertStatus::Resolved => (telling.end_told.get(channel), telling.owed.contains(channel)),
                status => (telling.told.get(channel), status == AlertStatus::Firing),
            };
            let (state, at, reason) = match told {
                // A notification has the time at which its alerts were marked as told.
                Some(told) => {
                    let delivery =
                        its.find(|delivery| delivery.created_at.as_millisecond() == told.as_millisecond())?;
                    let state = match delivery.status {
                        DeliveryStatus::Sent => DeliveryState::Delivered,
                        DeliveryStatus::Pending => DeliveryState::Sending,
                        DeliveryStatus::Failed => DeliveryState::Failed,
                    };
                    (state, delivery.tried_at, delivery.error.clone())
                }
                None if is_due => {
                    let reason = match its.any(|delivery| delivery.status == DeliveryStatus::Pending) {
                        true => "an earlier message to this channel is not delivered yet",
                        false => "the channel has had many messages lately, so it goes with the next digest",
                    };
                    (DeliveryState::HeldBack, None, Some(reason.into()))
                }
                None => return None,
            };
            Some(Self { channel: channel.clone(), state, at, reason })
        };
        telling.manner.channels.iter().filter_map(of_channel).collect()
    }
}
