//! The names and the time that a rotation takes.

use std::path::{Path, PathBuf};

/// The seconds that a rotation has to truncate or delete the original, after it has written the copy.
pub(crate) const ROTATION: i64 = 3;

/// The path and, for a link such as a container's log, where it leads. Rotation happens there.
pub(crate) fn names(path: &Path) -> impl Iterator<Item = PathBuf> {
    std::iter::once(path.to_owned()).chain(path.canonicalize().ok().filter(|_| path.is_symlink()))
}
