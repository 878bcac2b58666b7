//! The device registry, which someone else keeps.

mod file;
mod mysql;
mod sheet;
mod table;

use std::collections::HashMap;

use serde::Deserialize;

use crate::telemetry::connection::Blame;
use crate::telemetry::registry_address::RegistryAddress;
use crate::telemetry::settings;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Device {
    pub(super) model: String,
    pub(super) firmware: Option<String>,
    pub(super) status: String,
}

/// By id.
pub(super) type Devices = HashMap<String, Device>;

pub(super) trait Registry: Send + Sync {
    /// Those of the devices that it knows. An error means that it cannot tell, never that a device is unknown.
    fn find(&self, ids: &[&str]) -> Result<Devices, (Blame, String)>;
}

impl Device {
    fn new(model: &str, firmware: &str, status: &str) -> Self {
        let firmware = Some(firmware.trim()).filter(|firmware| !firmware.is_empty()).map(String::from);
        Self { model: model.trim().into(), firmware, status: status.trim().into() }
    }

    /// Registries have many words for a device that is not, and an unknown word must not let one in.
    pub(super) fn is_active(&self) -> bool {
        ["active", "enabled"].iter().any(|word| self.status.eq_ignore_ascii_case(word))
    }
}

/// Of two rows for one device, one that shuts it out wins.
fn add_row(devices: &mut Devices, id: String, cells: [Option<String>; 3]) {
    let [model, firmware, status] = cells.map(Option::unwrap_or_default);
    if devices.get(&id).is_none_or(Device::is_active) {
        devices.insert(id, Device::new(&model, &firmware, &status));
    }
}

pub(super) fn open(settings: &settings::Registry) -> Result<Box<dyn Registry>, String> {
    Ok(match settings {
        settings::Registry::File(path) => Box::new(file::File::new(path)),
        settings::Registry::Table(settings::Table { database, table }) => match database {
            RegistryAddress::Sql(address) => Box::new(table::Table::new(address, table)?),
            RegistryAddress::MySql(database) => Box::new(mysql::Table::new(database, table)?),
        },
    })
}
