use std::collections::BTreeMap;

use restante_core::Kind;

/// `device_id`, `mqtt_topic`, `model` and `firmware`, as far as they are known; and `registry_firmware` if that is another.
pub type Labels = BTreeMap<&'static str, String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Stage {
    Envelope,
    Topic,
    Admission,
    Parse,
    Schema,
    Store,
}

impl Stage {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// Why a report was not stored. What a device has sent is quoted in the message, so that causes mask it.
#[derive(Clone, Debug)]
pub struct Rejection {
    pub stage: Stage,
    pub kind: Kind,
    pub r#type: &'static str,
    pub message: String,
    pub labels: Labels,
}

impl Rejection {
    pub(crate) fn permanent(stage: Stage, r#type: &'static str, message: impl Into<String>) -> Self {
        Self { stage, kind: Kind::Permanent, r#type, message: message.into(), labels: Labels::new() }
    }

    pub fn unavailable(stage: Stage, r#type: &'static str, message: impl Into<String>) -> Self {
        Self { kind: Kind::Unavailable, ..Self::permanent(stage, r#type, message) }
    }
}
