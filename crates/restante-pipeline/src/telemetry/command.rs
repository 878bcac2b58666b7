use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;

/// What access asks of telemetry: to record one report of an admitted device.
pub(crate) struct Command {
    pub(crate) device_id: String,
    pub(crate) model: String,
    pub(crate) firmware: Option<String>,
    pub(crate) reported_at: Timestamp,
    /// Those that the report has. None is null.
    pub(crate) fields: BTreeMap<String, Value>,
    /// The report, as the device sent it.
    pub(crate) raw: String,
}
