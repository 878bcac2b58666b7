//! The checkpoint: one JSON file for each pipeline, which says how far each of its files is finished.

use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::content::Seen;
use crate::sink::file::OutputMark;
use crate::source::framer::Layout;
use crate::source::lines::Mark;

const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Checkpoint {
    format: u32,
    pub(super) files: Vec<Saved>,
    /// Where the output file ended when exactly the finished records were in it. Gone after a clean end.
    pub(super) output: Option<OutputMark>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Saved {
    pub(super) generation: String,
    /// Where it was first found, and where it was last.
    pub(super) found_at: PathBuf,
    pub(super) path: PathBuf,
    pub(super) inode: u64,
    /// Tells it from a later file with the same inode, where the file system knows.
    pub(super) created: Option<Timestamp>,
    pub(super) modified: Option<Timestamp>,
    pub(super) seen: Seen,
    #[serde(flatten)]
    pub(super) layout: Layout,
    pub(super) finished: Progress,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Progress {
    pub(super) at: Mark,
    /// The offset from which a letter says that the file cannot be read.
    pub(super) unreadable: Option<u64>,
    /// Spares unpacking a gzip file that was read to its end, for as long as it has this stamp.
    pub(super) whole: Option<Stamp>,
}

/// Differs after any change to a file.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Stamp {
    size: u64,
    pub(super) changed: Timestamp,
}

impl Stamp {
    pub(super) fn of(metadata: &Metadata) -> Self {
        let changed = Timestamp::new(metadata.ctime(), metadata.ctime_nsec() as i32).unwrap_or_default();
        Self { size: metadata.len(), changed }
    }

    /// Whether the file has not been written or renamed for this many seconds.
    pub(super) fn is_still_for(self, seconds: i64) -> bool {
        self.was_still_for(seconds, Timestamp::now())
    }

    /// The same at an earlier moment. A change that lies in the future is that of a wrong clock.
    pub(super) fn was_still_for(self, seconds: i64, then: Timestamp) -> bool {
        then.duration_since(self.changed).as_secs() >= seconds
            || self.changed.duration_since(Timestamp::now()).as_secs() >= seconds
    }
}

impl Checkpoint {
    pub(super) fn new(files: Vec<Saved>, output: Option<OutputMark>) -> Self {
        Self { format: FORMAT, files, output }
    }
}

/// One pipeline's checkpoint file, held against other processes.
pub(super) struct Store {
    pub(super) path: PathBuf,
    _lock: File,
}

impl Store {
    pub(super) fn open(folder: &Path, name: &str) -> Result<(Self, Checkpoint)> {
        let lock =
            fs::create_dir_all(folder).and_then(|()| File::create(folder.join(format!("{name}.lock"))));
        let unusable = || format!("cannot keep checkpoints in {}", folder.display());
        let lock = lock.with_context(unusable)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("the pipeline {name} is running already; --name gives this one checkpoints of its own")
            }
            locked => locked.with_context(unusable)?,
        }
        let store = Self { path: folder.join(format!("{name}.json")), _lock: lock };
        let checkpoint = store.load().with_context(|| {
            format!("cannot read the checkpoint {} (without it, all is read again)", store.path.display())
        })?;
        Ok((store, checkpoint))
    }

    fn load(&self) -> Result<Checkpoint> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let json = match fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Ok(Checkpoint::new(Vec::new(), None));
            }
            json => json?,
        };
        match serde_json::from_slice(&json)? {
            Versioned { format: FORMAT } => Ok(serde_json::from_slice(&json)?),
            Versioned { format } => bail!("this version of Restante reads format {FORMAT}, not {format}"),
        }
    }

    /// A crash leaves the old checkpoint or the new one.
    pub(super) fn save(&self, checkpoint: &Checkpoint) -> io::Result<()> {
        let temporary = self.path.with_extension("writing");
        let mut file = File::create(&temporary)?;
        file.write_all(&serde_json::to_vec(checkpoint)?)?;
        file.sync_data()?;
        fs::rename(&temporary, &self.path)?;
        self.path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
    }
}
