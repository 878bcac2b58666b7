//! A registry in a CSV or TOML file, which is read again when it has changed.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use serde::Deserialize;

use super::{Devices, Registry, sheet};
use crate::lock;
use crate::telemetry::connection::Blame;
use crate::telemetry::text;

/// A file that is being written looks like one that lacks devices, so it is read once it has been still this long.
/// That also outlasts the tick of the clock that stamps it.
const STILL: Duration = Duration::from_millis(200);
const MOST_WAITS: usize = 10;

pub(super) struct File {
    path: PathBuf,
    loaded: Mutex<Option<(Stamp, Result<Devices, String>)>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Stamp {
    inode: u64,
    length: u64,
    modified: Option<SystemTime>,
    /// Unlike the time above, it moves with a change of permissions, and no copy can preserve it.
    changed: (i64, i64),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Tables {
    device: Devices,
}

impl File {
    pub(super) fn new(path: &Path) -> Self {
        Self { path: path.into(), loaded: Mutex::default() }
    }

    fn stamp(&self) -> Result<Stamp, String> {
        let found =
            self.path.metadata().map_err(|error| format!("cannot read {}: {error}", self.path.display()))?;
        let changed = (found.ctime(), found.ctime_nsec());
        Ok(Stamp { inode: found.ino(), length: found.len(), modified: found.modified().ok(), changed })
    }

    fn load(&self) -> Result<(Stamp, Result<Devices, String>), String> {
        for _ in 0..MOST_WAITS {
            let stamp = self.stamp()?;
            let age = stamp.modified.and_then(|modified| modified.elapsed().ok()).unwrap_or_default();
            std::thread::sleep(STILL.saturating_sub(age));
            let devices = self.read();
            if self.stamp()? == stamp {
                return Ok((stamp, devices));
            }
        }
        Err(format!("{} keeps changing; write a new file, and rename it into place", self.path.display()))
    }

    fn read(&self) -> Result<Devices, String> {
        if self.path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("toml")) {
            return text::read_toml(&self.path).map(|tables: Tables| tables.device);
        }
        sheet::read(&text::read(&self.path)?)
            .map_err(|(line, reason)| format!("{}, line {line}: {reason}", self.path.display()))
    }

    fn look_up(&self, ids: &[&str]) -> Result<Devices, String> {
        let (mut loaded, now) = (lock(&self.loaded), self.stamp()?);
        let (_, devices) = match &mut *loaded {
            Some(current) if current.0 == now => current,
            stale => stale.insert(self.load()?),
        };
        let devices = devices.as_ref().map_err(String::clone)?;
        Ok(ids.iter().filter_map(|&id| Some((id.to_owned(), devices.get(id)?.clone()))).collect())
    }
}

impl Registry for File {
    /// A broken file is not answered for by its last good contents, which may admit a device that is now disabled.
    fn find(&self, ids: &[&str]) -> Result<Devices, (Blame, String)> {
        self.look_up(ids).map_err(|reason| (Blame::Setup, reason))
    }
}
