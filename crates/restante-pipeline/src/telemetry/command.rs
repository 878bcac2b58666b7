use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;

/// What access asks of telemetry: to record one reading of an admitted device.
pub(crate) struct Command {
    pub(crate) device_id: String,
    pub(crate) model: String,
    /// The report's, or else the registry's.
    pub(crate) firmware: Option<String>,
    pub(crate) registry_firmware: Option<String>,
    pub(crate) reported: Reported,
}

pub(crate) struct Reported {
    pub(crate) at: Timestamp,
    /// Those that the report has. None is null.
    pub(crate) fields: BTreeMap<String, Value>,
    /// The report as the device sent it; of one with several readings, with only this one.
    pub(crate) raw: String,
    /// What tells it from an equal one, unless it has a time of its own.
    pub(crate) occurrence: String,
}
