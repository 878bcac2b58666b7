//! Access: from a record to a command, through the stages envelope, topic, admission and parse. It owns no data.

mod model;
mod path;
mod registry;
mod report;
mod time;

use std::collections::BTreeMap;

pub(crate) use model::Model;
use registry::{Device, Devices, Registry};
use report::Report;
use restante_core::Record;

use crate::telemetry::command::Command;
use crate::telemetry::connection::Blame;
use crate::telemetry::pattern::Pattern;
use crate::telemetry::{Labels, Rejection, Settings, Stage};

pub(crate) struct Access {
    pattern: Pattern,
    registry: Box<dyn Registry>,
}

/// What access makes of one record. The labels are for whichever stage may refuse it.
pub(crate) struct Admitted {
    pub(crate) commands: Result<Vec<Command>, Rejection>,
    pub(crate) labels: Labels,
}

impl Access {
    pub(crate) fn new(settings: &Settings) -> Result<Self, String> {
        Ok(Self { pattern: settings.topic.clone(), registry: registry::open(&settings.registry)? })
    }

    /// Whether the registry answers.
    pub(crate) fn probe(&self) -> Result<(), (Blame, String)> {
        self.registry.find(&[]).map(drop)
    }

    pub(crate) fn claims(&self, record: &Record) -> Labels {
        Report::open(record, &self.pattern).labels(None, None)
    }

    /// The registry is asked once for all.
    pub(crate) fn admit(&self, records: &[Record], models: &BTreeMap<String, Model>) -> Vec<Admitted> {
        let reports = Vec::from_iter(records.iter().map(|record| Report::open(record, &self.pattern)));
        let ids = Vec::from_iter(reports.iter().filter_map(|report| report.device_id.as_deref().ok()));
        let found = if ids.is_empty() { Ok(Devices::new()) } else { self.registry.find(&ids) };
        let admit = |report: Report| {
            let device = found.as_ref().ok().and_then(|devices| devices.get(report.device_id.as_ref().ok()?));
            let model = device.and_then(|device| models.get(&device.model));
            let labels = report.labels(device, model);
            let commands = match &found {
                // Even a report that is bad in any case waits, since its letter is to name the model and firmware.
                Err((_, reason)) if report.device_id.is_ok() => {
                    Err(Rejection::unavailable(Stage::Admission, "RegistryUnavailable", reason))
                }
                _ => Self::commands(report, device, model, labels.get("firmware")),
            };
            Admitted { commands, labels }
        };
        reports.into_iter().map(admit).collect()
    }

    fn commands(
        report: Report,
        device: Option<&Device>,
        model: Option<&Model>,
        firmware: Option<&String>,
    ) -> Result<Vec<Command>, Rejection> {
        let (payload, device_id) = (report.payload?, report.device_id?);
        let refused = |r#type, what: String| {
            Rejection::permanent(Stage::Admission, r#type, format!("the device {device_id:?} {what}"))
        };
        let device = device.ok_or_else(|| refused("UnknownDevice", "is not in the registry".into()))?;
        if !device.is_active() {
            return Err(refused(
                "DisabledDevice",
                format!("has the status {:?}, and is not active", device.status),
            ));
        }
        let undefined =
            || refused("UnknownModel", format!("has the model {:?}, which is not defined", device.model));
        let model = model.ok_or_else(undefined)?;
        let (raw, json) = model::parse(payload)?;
        model.check_id(&json, &device_id)?;
        let command = |reported| Command {
            device_id: device_id.clone(),
            model: device.model.clone(),
            firmware: firmware.cloned(),
            registry_firmware: device.firmware.clone(),
            reported,
        };
        Ok(model.readings(raw, json, report.arrived_at)?.into_iter().map(command).collect())
    }
}
