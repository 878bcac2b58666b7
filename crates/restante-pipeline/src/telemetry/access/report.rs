//! What a record says of itself, before the registry is asked.

use restante_core::{Bytes, Record, Timestamp};
use restante_formats::{Selector, mqtt};

use super::{Device, Model, Pattern};
use crate::telemetry::{Labels, Rejection, Stage};

/// Queries see no more of a label, and part of a name would name something else.
const LONGEST_LABEL: usize = 256;

/// Each part is read on its own, so that a broken envelope can still name its device.
pub(super) struct Report {
    topic: Option<String>,
    pub(super) device_id: Result<String, Rejection>,
    pub(super) payload: Result<Bytes, Rejection>,
    pub(super) arrived_at: Timestamp,
}

impl Report {
    pub(super) fn open(record: &Record, pattern: &Pattern) -> Self {
        let arrived_at = record.timestamp.unwrap_or_else(Timestamp::now);
        match mqtt::open(record) {
            Ok((topic, payload)) => Self {
                device_id: pattern.device_id(&topic),
                topic: Some(topic),
                payload: Ok(payload.into()),
                arrived_at,
            },
            Err(reason) => {
                let message = format!("the record is no envelope of topic and payload: {reason}");
                let rejection = Rejection::permanent(Stage::Envelope, "InvalidEnvelope", message);
                let topic = member(record, vec!["topic".into()]);
                let device_id =
                    topic.as_ref().map_or_else(|| Err(rejection.clone()), |it| pattern.device_id(it));
                Self { topic, device_id, payload: Err(rejection), arrived_at }
            }
        }
    }

    /// The registry knows a device's model best, and the device its firmware, which a rollout changes first.
    pub(super) fn labels(&self, device: Option<&Device>, model: Option<&Model>) -> Labels {
        let claim_at = |steps: Vec<String>| {
            let payload = self.payload.as_ref().ok()?;
            // A number at the very end may have lost digits.
            member(&Record::new(payload.clone()), steps)
                .filter(|value| !payload.ends_with(value.as_bytes()) && is_fit(value))
        };
        let claim = |name: &str| claim_at(vec![name.into()]);
        let reported =
            model.map_or_else(|| claim("firmware"), |model| claim_at(model.firmware.steps.clone()));
        let registered = device.and_then(|device| device.firmware.clone());
        let firmware = reported.or_else(|| registered.clone());
        let labels = [
            ("device_id", self.device_id.as_ref().ok().cloned().or_else(|| claim("device_id"))),
            (mqtt::TOPIC_LABEL, self.topic.clone()),
            ("model", device.map(|device| device.model.clone()).or_else(|| claim("model"))),
            ("registry_firmware", registered.filter(|registered| Some(registered) != firmware.as_ref())),
            ("firmware", firmware),
        ];
        labels
            .into_iter()
            .filter_map(|(name, value)| Some((name, value.filter(|value| is_fit(value))?)))
            .collect()
    }
}

fn is_fit(label: &str) -> bool {
    (1..=LONGEST_LABEL).contains(&label.len()) && !label.contains('\0')
}

/// Also from JSON that is cut short after it.
fn member(record: &Record, steps: Vec<String>) -> Option<String> {
    Selector::Value(steps).text(record)
}
