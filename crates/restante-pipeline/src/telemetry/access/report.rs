//! What a record says of itself, before the registry is asked.

use restante_core::{Bytes, Record};
use restante_formats::{Selector, mqtt};

use super::{Device, Pattern};
use crate::telemetry::{Labels, Rejection, Stage};

/// Queries see no more of a label, and part of a name would name something else.
const LONGEST_LABEL: usize = 256;

/// Each part is read on its own, so that a broken envelope can still name its device.
pub(super) struct Report {
    topic: Option<String>,
    pub(super) device_id: Result<String, Rejection>,
    pub(super) payload: Result<Bytes, Rejection>,
}

impl Report {
    pub(super) fn open(record: &Record, pattern: &Pattern) -> Self {
        match mqtt::open(record) {
            Ok((topic, payload)) => {
                Self { device_id: pattern.device_id(&topic), topic: Some(topic), payload: Ok(payload.into()) }
            }
            Err(reason) => {
                let message = format!("the record is no envelope of topic and payload: {reason}");
                let rejection = Rejection::permanent(Stage::Envelope, "InvalidEnvelope", message);
                let topic = member(record, "topic");
                let device_id =
                    topic.as_ref().map_or_else(|| Err(rejection.clone()), |it| pattern.device_id(it));
                Self { topic, device_id, payload: Err(rejection) }
            }
        }
    }

    /// The registry is believed before the device, whose word stands in for one that is not registered.
    pub(super) fn labels(&self, device: Option<&Device>) -> Labels {
        let claim = |name: &str| {
            let payload = self.payload.as_ref().ok()?;
            // A number at the very end may have lost digits.
            member(&Record::new(payload.clone()), name).filter(|value| !payload.ends_with(value.as_bytes()))
        };
        let labels = [
            ("device_id", self.device_id.as_ref().ok().cloned().or_else(|| claim("device_id"))),
            (mqtt::TOPIC_LABEL, self.topic.clone()),
            ("model", device.map(|device| device.model.clone()).or_else(|| claim("model"))),
            ("firmware", device.map_or_else(|| claim("firmware"), |device| device.firmware.clone())),
        ];
        let fits = |value: &String| (1..=LONGEST_LABEL).contains(&value.len());
        labels.into_iter().filter_map(|(name, value)| Some((name, value.filter(fits)?))).collect()
    }
}

/// Also from JSON that is cut short after it.
fn member(record: &Record, name: &str) -> Option<String> {
    Selector::Value(vec![name.into()]).text(record)
}
