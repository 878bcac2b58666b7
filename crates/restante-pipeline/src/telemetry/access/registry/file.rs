//! A registry in a CSV or TOML file.

use std::path::Path;

use serde::Deserialize;

use super::{Devices, Registry, sheet};
use crate::telemetry::connection::Blame;
use crate::telemetry::text;
use crate::telemetry::watched::Watched;

pub(super) struct File(Watched<Devices>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Tables {
    device: Devices,
}

impl File {
    pub(super) fn new(path: &Path) -> Self {
        Self(Watched::new(path, read))
    }
}

fn read(path: &Path) -> Result<Devices, String> {
    if path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("toml")) {
        return text::read_toml(path).map(|tables: Tables| tables.device);
    }
    sheet::read(&text::read(path)?)
        .map_err(|(line, reason)| format!("{}, line {line}: {reason}", path.display()))
}

impl Registry for File {
    fn find(&self, ids: &[&str]) -> Result<Devices, (Blame, String)> {
        let devices = self.0.get().map_err(|reason| (Blame::Setup, reason))?;
        Ok(ids.iter().filter_map(|&id| Some((id.to_owned(), devices.get(id)?.clone()))).collect())
    }
}
