//! Space that is kept for deleting. SQLite writes what it deletes to its log first, so on a full disk it could free none.

use std::fs::File;
use std::path::{Path, PathBuf};

use rustix::fs::{FallocateFlags, fallocate, statvfs};

use crate::Location;

const LEAST: u64 = 4 << 20;
const MOST: u64 = 64 << 20;

fn reserve_of(path: &Path) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push("-reserve");
    name.into()
}

fn length(path: &Path) -> u64 {
    path.metadata().map_or(0, |metadata| metadata.len())
}

fn free_beside(path: &Path) -> u64 {
    statvfs(path).map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
}

impl Location {
    /// Grows the reserve with the database, while there is room for it. Without one, only deleting on a full disk fails.
    pub fn keep_reserve(&self) {
        let Self::Sqlite(path) = self else { return };
        let (reserve, wanted) = (reserve_of(path), (length(path) / 64).clamp(LEAST, MOST) >> 20 << 20);
        if length(&reserve) < wanted && free_beside(path) >= wanted * 2 {
            let file = File::options().create(true).write(true).truncate(false).open(reserve);
            file.iter().for_each(|file| _ = fallocate(file, FallocateFlags::empty(), 0, wanted));
        }
    }

    /// Gives the reserve up if the disk is nearly full. Returns whether it is.
    pub fn make_room(&self) -> bool {
        let Self::Sqlite(path) = self else { return false };
        let (reserve, free) = (reserve_of(path), free_beside(path));
        if free < LEAST.max(length(&reserve)) {
            std::fs::remove_file(reserve).ok();
        }
        free < MOST
    }
}
