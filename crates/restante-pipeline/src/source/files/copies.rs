//! The copies that rotation makes, which must not be taken for new files.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::checkpoint::Stamp;
use super::content::{Content, Seen, is_named_gzip};
use super::globs::{Found, Identity, identity};
use super::survey::Survey;
use super::tracked::{Tracked, time};
use crate::source::files::rotation::{ROTATION, names};

impl Survey {
    /// The new files that may be the copy that a rotation is making, which would be read twice if they were read now.
    pub(super) fn held(&self, listed: Timestamp, found: &[Found]) -> HashSet<Identity> {
        let taken = self.taken();
        let new = Vec::from_iter(found.iter().filter(|(_, metadata)| !taken.contains(&identity(metadata))));
        // An original has the shorter name. It is tracked first, so that the next survey can compare the two.
        let awaits_original = |path: &Path| {
            new.iter().any(|(other, _)| {
                other.as_os_str().len() < path.as_os_str().len() && is_named_after(path, other)
            })
        };
        let fresh = new
            .iter()
            .filter(|(_, metadata)| self.follow && !Stamp::of(metadata).was_still_for(ROTATION, listed));
        fresh
            .filter(|(path, metadata)| {
                is_named_gzip(path)
                    || !self.waiting.contains(&identity(metadata)) && awaits_original(path)
                    || self.begins_a_tracked_file(path, metadata.len())
            })
            .map(|(_, metadata)| identity(metadata))
            .collect()
    }

    fn begins_a_tracked_file(&self, path: &Path, length: u64) -> bool {
        let open = |path: &Path| File::open(path).map(Arc::new);
        let Ok(seen) = open(path).and_then(|file| Content::open(&file, path, length)).map(|new| new.seen())
        else {
            return false;
        };
        self.files.values().map(|file| &file.saved).any(|saved| {
            saved.found_at != path
                && is_named_after(path, &saved.path)
                && open(&saved.path)
                    .and_then(|file| Content::holds(&file, &saved.path, &seen))
                    .unwrap_or(false)
        })
    }

    /// Lets a file that was truncated or deleted go on in the copy that its rotation made.
    pub(super) fn adopt_copy(&self, file: &mut Tracked, is_gone: bool) -> bool {
        let (saved, taken) = (&file.saved, self.taken());
        if saved.seen.length == 0 {
            return false;
        }
        let earliest =
            saved.modified.and_then(|modified| modified.checked_sub(SignedDuration::from_secs(2)).ok());
        let named_after = |name: PathBuf| {
            self.globs.beside(&name).into_iter().filter(move |(path, _)| is_named_after(path, &name))
        };
        let mut copies = Vec::from_iter(names(&saved.path).flat_map(named_after));
        copies.retain(|(path, metadata)| {
            !taken.contains(&identity(metadata))
                && !file.is(metadata)
                && ![&saved.path, &saved.found_at].contains(&path)
                && !saved.path.metadata().is_ok_and(|new| identity(&new) == identity(metadata))
                && time(metadata.modified()) >= earliest
        });
        // A gzip file beside a plain copy is still being written.
        copies.sort_by_key(|(path, metadata)| {
            (is_named_gzip(path), std::cmp::Reverse(time(metadata.modified())))
        });
        let copy = copies.into_iter().find_map(|(path, metadata)| {
            let seen = as_copy(&path, &saved.seen, is_gone).ok()??;
            Some((path, metadata, seen))
        });
        let Some((path, metadata, seen)) = copy else { return is_gone && self.adopt_replacement(file) };
        tracing::info!("{} continues in {}", saved.path.display(), path.display());
        file.move_to(path, &metadata, seen);
        true
    }

    /// Lets a file go on in the one that has its name now and begins with all that it had, as `rsync` leaves it.
    fn adopt_replacement(&self, file: &mut Tracked) -> bool {
        let path = file.saved.path.clone();
        let found = || {
            let new = Arc::new(File::open(&path)?);
            let holds = Content::holds(&new, &path, &file.known()?)?;
            new.metadata().map(|metadata| holds.then_some(metadata))
        };
        let Some(metadata) = found().ok().flatten().filter(|new| !self.taken().contains(&identity(new)))
        else {
            return false;
        };
        file.is_matched = self.globs.matches(&path);
        file.move_to(path, &metadata, file.saved.seen.clone());
        true
    }
}

/// As `app.log.1`, `app.log.2.gz` and `app-20261225.log` are after `app.log`.
fn is_named_after(path: &Path, original: &Path) -> bool {
    let names = path.file_name().zip(original.file_prefix());
    path.parent() == original.parent()
        && names.is_some_and(|(name, stem)| name.as_encoded_bytes().starts_with(stem.as_encoded_bytes()))
}

/// What the file has of the bytes that were seen, if it is a copy of them. It lacks any that were written between
/// the copying and a truncation. With no truncation, a shorter file that begins alike is another one.
fn as_copy(path: &Path, seen: &Seen, is_gone: bool) -> io::Result<Option<Seen>> {
    let found = Content::open(&Arc::new(File::open(path)?), path, seen.length)?.seen();
    let is_shorter = !is_gone && (1..seen.length).contains(&found.length) && found.head == seen.head;
    Ok((found == *seen || is_shorter).then_some(found))
}
