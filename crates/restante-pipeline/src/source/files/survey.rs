//! Keeps the tracked files in step with what is on the disk, through renames, truncations and copies.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;

use super::checkpoint::{Saved, Stamp};
use super::globs::{Found, Globs, Identity, identity};
use super::rotation::{ROTATION, names};
use super::tracked::Tracked;
use crate::source::Framing;

/// The seconds for which a file is still read after it was renamed out of the globs, in case its writer goes on.
const LINGER: i64 = 300;
/// A run that ends by itself opens the files beyond this many only when their turn comes.
const KEPT_OPEN: usize = 256;

pub(super) struct Survey {
    pub(super) globs: Globs,
    pub(super) framing: Arc<Framing>,
    pub(super) follow: bool,
    /// In the order in which they were found.
    pub(super) files: BTreeMap<u64, Tracked>,
    /// What the checkpoint says of files that earlier runs were given, and this one is not.
    pub(super) others: Vec<Saved>,
    /// The new files that the last survey left for a later one.
    pub(super) waiting: HashSet<Identity>,
    keys: u64,
    /// The generation that last had an inode, until the next one is tracked.
    successions: HashMap<u64, String>,
}

/// What a survey has changed.
#[derive(Default)]
pub(super) struct Changes {
    /// Whether a file came or went, which a crash must not forget.
    pub(super) any: bool,
    /// Files whose bytes are gone, with what was read of their last record.
    pub(super) lost: Vec<Tracked>,
}

/// What a check does with a file whose bytes it cannot find.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Missing {
    Keep,
    GiveUp,
}

impl Survey {
    pub(super) fn new(globs: Globs, framing: Arc<Framing>, follow: bool, saved: Vec<Saved>) -> Self {
        let inodes: HashSet<_> = globs.find().iter().map(|(_, metadata)| metadata.ino()).collect();
        let (ours, mut others): (Vec<_>, Vec<_>) = saved.into_iter().partition(|saved| {
            globs.matches(&saved.found_at) || globs.matches(&saved.path) || inodes.contains(&saved.inode)
        });
        others.retain(|saved| saved.path.try_exists().unwrap_or(true));
        let files: BTreeMap<_, _> = (0..).zip(ours.into_iter().map(Tracked::restore)).collect();
        Self {
            globs,
            framing,
            follow,
            keys: files.len() as u64,
            files,
            others,
            waiting: HashSet::new(),
            successions: HashMap::new(),
        }
    }

    pub(super) fn update(&mut self) -> Changes {
        self.update_from(Timestamp::now(), self.globs.find())
    }

    /// The disk may have changed in any way since `found` was listed, which began at `listed`.
    fn update_from(&mut self, listed: Timestamp, mut found: Vec<Found>) -> Changes {
        let mut changes = Changes::default();
        let (mut held, mut is_doubtful) = self.check(listed, &found, Missing::Keep, &mut changes);
        // A rotation during the check makes a file seem lost, and under its next name it would seem new.
        if is_doubtful {
            found = self.globs.find();
            (held, is_doubtful) = self.check(listed, &found, Missing::GiveUp, &mut changes);
        }
        if !(is_doubtful && self.follow) {
            changes.any |= self.discover(found, held);
        }
        changes
    }

    /// Tracks the new files that are not held. Returns whether there were any.
    fn discover(&mut self, found: Vec<Found>, held: HashSet<Identity>) -> bool {
        let before = self.keys;
        let taken = self.taken();
        for (path, metadata) in found {
            if !taken.contains(&identity(&metadata)) && !held.contains(&identity(&metadata)) {
                let mut file = Tracked::discover(path, &metadata, self.successions.get(&metadata.ino()));
                if self.follow || self.files.len() < KEPT_OPEN {
                    file.is_intact(&self.framing).ok();
                    file.glimpse();
                }
                self.files.insert(self.keys, file);
                self.keys += 1;
            }
        }
        let awaited: HashSet<_> = held.iter().map(|(_, inode)| inode).collect();
        self.successions.retain(|inode, _| awaited.contains(inode));
        self.waiting = held;
        self.keys > before
    }

    /// Follows each tracked file to where its bytes are now. Returns the new files that must wait for a later survey,
    /// and whether any bytes were not found.
    fn check(
        &mut self,
        listed: Timestamp,
        found: &[Found],
        missing: Missing,
        changes: &mut Changes,
    ) -> (HashSet<Identity>, bool) {
        let gone = self.locate(found);
        // Before the checks: a copy whose original is truncated just now is then either held or adopted.
        let held = self.held(listed, found);
        let mut is_doubtful = false;
        for (index, key) in Vec::from_iter(self.files.keys().copied()).into_iter().enumerate() {
            let Some(mut file) = self.files.remove(&key) else { continue };
            let is_gone = gone.contains(&key);
            let was_gone = std::mem::replace(&mut file.is_gone, is_gone);
            let is_intact = (file.is_open() || !is_gone)
                && file.is_intact(&self.framing).unwrap_or_else(|error| {
                    // Any other error is reported when the file's turn comes.
                    is_doubtful |= error.kind() == io::ErrorKind::NotFound;
                    true
                });
            changes.any |= file.glimpse();
            let (inode, generation) = (file.saved.inode, file.saved.generation.clone());
            if (!is_intact || is_gone) && self.adopt_copy(&mut file, is_gone) {
                self.successions.insert(inode, generation);
                changes.any = true;
            } else if (!is_intact || is_gone && !was_gone) && missing == Missing::Keep {
                is_doubtful = true;
            } else if !is_intact {
                warn_of_loss(&file, is_gone);
                self.successions.insert(inode, generation);
                changes.any = true;
                changes.lost.push(file);
                continue;
            } else if !file.is_matched && is_spent(&file) {
                continue;
            }
            if !self.follow && index >= KEPT_OPEN {
                file.close();
            }
            self.files.insert(key, file);
        }
        (held, is_doubtful)
    }

    /// The sources, as they were written, that have no file.
    pub(super) fn unmatched(&self) -> Vec<&str> {
        let paths: HashSet<_> =
            self.files.values().flat_map(|file| [&file.saved.path, &file.saved.found_at]).collect();
        self.globs.unmatched(&paths)
    }

    /// Gives each file its present name. Returns the keys of those that have none.
    fn locate(&mut self, found: &[Found]) -> HashSet<u64> {
        let mut by_inode: HashMap<_, Vec<_>> = HashMap::new();
        found.iter().for_each(|found| by_inode.entry(found.1.ino()).or_default().push(found));
        let (mut gone, mut folders) = (HashSet::new(), HashMap::new());
        for (key, file) in &mut self.files {
            let matched =
                by_inode.get(&file.saved.inode).into_iter().flatten().filter(|(_, found)| file.is(found));
            let matched = matched.min_by_key(|(path, _)| *path != file.saved.path).copied().cloned();
            file.is_matched = matched.is_some();
            let path = file.saved.path.clone();
            let unmoved = || Some((path.clone(), path.metadata().ok().filter(|found| file.is(found))?));
            let renamed = || {
                names(&path).find_map(|name| {
                    let beside = folders.entry(name.parent().map(Path::to_owned));
                    let beside = beside.or_insert_with(|| self.globs.beside(&name));
                    beside.iter().find(|(_, found)| file.is(found)).cloned()
                })
            };
            match matched.or_else(unmoved).or_else(renamed) {
                Some((path, metadata)) => (file.saved.path, file.device) = (path, Some(metadata.dev())),
                None => {
                    // Unless it is open, another file may have its inode by now.
                    file.device = file.device.filter(|_| file.is_open());
                    gone.insert(*key);
                }
            }
        }
        gone
    }

    pub(super) fn taken(&self) -> HashSet<Identity> {
        self.files.values().filter_map(|file| Some((file.device?, file.saved.inode))).collect()
    }
}

/// Deleting a file that was read is no loss.
fn warn_of_loss(file: &Tracked, is_gone: bool) {
    let (what, then) = match is_gone {
        false => ("truncated", ""),
        true if file.saved.path.exists() => ("replaced", ", and the new file is read from its start"),
        true if file.given.at.offset < file.saved.seen.length => ("gone", ""),
        true => return,
    };
    let path = file.saved.path.display();
    tracing::warn!("{path} is {what}, with no copy beside it; what was not yet read is lost{then}");
}

fn is_spent(file: &Tracked) -> bool {
    file.metadata().is_ok_and(|metadata| {
        let linger = if metadata.nlink() == 0 { ROTATION } else { LINGER };
        file.is_finished(&metadata) && Stamp::of(&metadata).is_still_for(linger)
    })
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::Write;
    use std::path::PathBuf;

    use jiff::SignedDuration;
    use tempfile::TempDir;

    use super::*;

    struct Folder(TempDir);

    impl Folder {
        fn with_log(text: &str) -> Self {
            let folder = Self(tempfile::tempdir().unwrap());
            fs::write(folder.path("app.log"), text).unwrap();
            folder
        }

        fn path(&self, name: &str) -> PathBuf {
            self.0.path().join(name)
        }

        fn follow(&self, saved: Vec<Saved>) -> Survey {
            let globs = Globs::new(&[self.path("app*").display().to_string()], Vec::new()).unwrap();
            Survey::new(globs, Arc::new(Framing::new(&Default::default()).unwrap()), true, saved)
        }
    }

    /// Each tracked file's name, after the one under which it was found.
    fn tracked(survey: &Survey) -> Vec<String> {
        let name = |path: &Path| path.file_name().unwrap().display().to_string();
        let saved = survey.files.values().map(|file| &file.saved);
        saved.map(|saved| format!("{} {}", name(&saved.found_at), name(&saved.path))).collect()
    }

    #[test]
    fn a_file_that_is_renamed_between_listing_and_opening_is_not_lost() {
        let folder = Folder::with_log("old\n");
        let mut crashed = folder.follow(Vec::new());
        crashed.update();
        let mut survey = folder.follow(crashed.files.into_values().map(|file| file.saved).collect());
        let found = survey.globs.find();
        fs::rename(folder.path("app.log"), folder.path("app.log.1")).unwrap();
        fs::write(folder.path("app.log"), "new\n").unwrap();
        assert!(survey.update_from(Timestamp::now(), found).lost.is_empty());
        assert_eq!(tracked(&survey), ["app.log app.log.1", "app.log app.log"]);
    }

    #[test]
    fn a_start_between_a_copy_and_its_truncation_tracks_the_bytes_once() {
        for copy in ["app.log.1", "app-20261225.log"] {
            let (folder, listed) = (Folder::with_log("old\n"), Timestamp::now());
            fs::copy(folder.path("app.log"), folder.path(copy)).unwrap();
            let mut survey = folder.follow(Vec::new());
            for _ in 0..2 {
                survey.update_from(listed, survey.globs.find());
                assert_eq!(tracked(&survey), ["app.log app.log"]);
            }
            fs::write(folder.path("app.log"), "new\n").unwrap();
            survey.update();
            assert_eq!(tracked(&survey), [&format!("app.log {copy}"), "app.log app.log"]);
        }
    }

    #[test]
    fn a_new_file_with_a_longer_name_and_other_bytes_waits_for_one_survey() {
        let (folder, listed) = (Folder::with_log("one\n"), Timestamp::now());
        fs::write(folder.path("app-errors.log"), "two\n").unwrap();
        let mut survey = folder.follow(Vec::new());
        survey.update_from(listed, survey.globs.find());
        fs::write(folder.path("app.out"), "three\n").unwrap();
        survey.update_from(listed, survey.globs.find());
        assert_eq!(tracked(&survey), ["app.log app.log", "app-errors.log app-errors.log", "app.out app.out"]);
    }

    #[test]
    fn a_file_that_is_filled_and_packed_between_two_slow_surveys_goes_on_in_its_copy() {
        let folder = Folder::with_log("");
        let mut survey = folder.follow(Vec::new());
        survey.update();
        fs::write(folder.path("app.log"), "old\n").unwrap();
        let packed = fs::File::create(folder.path("app.log.1.gz")).unwrap();
        flate2::write::GzEncoder::new(packed, Default::default()).write_all(b"old\n").unwrap();
        fs::remove_file(folder.path("app.log")).unwrap();
        survey.update_from(Timestamp::now() + SignedDuration::from_mins(1), survey.globs.find());
        assert_eq!(tracked(&survey), ["app.log app.log.1.gz"]);
    }
}
