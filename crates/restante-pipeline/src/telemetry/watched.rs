//! A file that is read again when it has changed.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use crate::lock;

/// A file that is being written looks like one that lacks its end, so it is read once it has been still this long.
/// That also outlasts the tick of the clock that stamps it.
const STILL: Duration = Duration::from_millis(200);
const MOST_WAITS: usize = 10;

type Contents<T> = Result<Arc<T>, String>;

pub(crate) struct Watched<T> {
    path: PathBuf,
    read: fn(&Path) -> Result<T, String>,
    loaded: Mutex<Option<(Stamp, Contents<T>)>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Stamp {
    inode: u64,
    length: u64,
    modified: Option<SystemTime>,
    /// Unlike the time above, it moves with a change of permissions, and no copy can preserve it.
    changed: (i64, i64),
}

impl<T> Watched<T> {
    pub(crate) fn new(path: &Path, read: fn(&Path) -> Result<T, String>) -> Self {
        Self { path: path.into(), read, loaded: Mutex::default() }
    }

    /// A broken file is not answered for by its last good contents, which may admit what is now refused.
    pub(crate) fn get(&self) -> Contents<T> {
        let (mut loaded, now) = (lock(&self.loaded), self.stamp()?);
        match &mut *loaded {
            Some((stamp, contents)) if *stamp == now => contents.clone(),
            stale => stale.insert(self.load()?).1.clone(),
        }
    }

    fn stamp(&self) -> Result<Stamp, String> {
        let found =
            self.path.metadata().map_err(|error| format!("cannot read {}: {error}", self.path.display()))?;
        let changed = (found.ctime(), found.ctime_nsec());
        Ok(Stamp { inode: found.ino(), length: found.len(), modified: found.modified().ok(), changed })
    }

    fn load(&self) -> Result<(Stamp, Contents<T>), String> {
        for _ in 0..MOST_WAITS {
            let stamp = self.stamp()?;
            let age = stamp.modified.and_then(|modified| modified.elapsed().ok()).unwrap_or_default();
            std::thread::sleep(STILL.saturating_sub(age));
            let contents = (self.read)(&self.path).map(Arc::new);
            if self.stamp()? == stamp {
                return Ok((stamp, contents));
            }
        }
        Err(format!("{} keeps changing; write a new file, and rename it into place", self.path.display()))
    }
}
