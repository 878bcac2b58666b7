//! One generation of one file: the same contents under any name, from its first byte until it is truncated or gone.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use jiff::Timestamp;
use restante_core::source::Entry;
use restante_core::{Failure, Incomplete, Record};

use super::checkpoint::{Progress, Saved, Stamp};
use super::content::{Content, Seen, WINDOW, hash};
use crate::source::Framing;
use crate::source::framer::{Batch, Framer, Layout, Rest, Resumed};

/// The seconds that a rotated file's writer has to finish its last line.
const LAST_WRITE: i64 = 5;

pub(super) fn time(time: io::Result<SystemTime>) -> Option<Timestamp> {
    time.ok()?.try_into().ok()
}

pub(super) struct Tracked {
    pub(super) saved: Saved,
    /// How far its records were given to the runner. Reading can begin anew from here at any time.
    pub(super) given: Progress,
    /// Unknown until it is found, since the number can differ after a restart of the machine.
    pub(super) device: Option<u64>,
    /// Whether the source's globs match it under its present name.
    pub(super) is_matched: bool,
    /// Whether it had no name at the last survey.
    pub(super) is_gone: bool,
    file: Option<Arc<File>>,
    reading: Option<(Content, Framer)>,
    /// Its bytes made no sense, and will not until this changes.
    hopeless: Option<Stamp>,
}

/// What a look at a file gave, besides any entries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Look {
    More,
    End,
    /// It no longer holds what was read.
    Changed,
}

impl Tracked {
    pub(super) fn restore(saved: Saved) -> Self {
        let given = saved.finished;
        Self {
            saved,
            given,
            device: None,
            is_matched: false,
            is_gone: false,
            file: None,
            reading: None,
            hopeless: None,
        }
    }

    /// `before` is the generation that had this inode until now.
    pub(super) fn discover(path: PathBuf, metadata: &Metadata, before: Option<&String>) -> Self {
        let (inode, created) = (metadata.ino(), time(metadata.created()));
        // Not random, so that a lost checkpoint makes no second letter for a line.
        let seed = match (before, created) {
            (Some(before), _) => before.clone(),
            (None, Some(created)) => format!("{inode} {}", created.as_nanosecond()),
            (None, None) => format!("{inode} {}", path.display()),
        };
        let saved = Saved {
            generation: hash(seed.as_bytes()),
            found_at: path.clone(),
            path,
            inode,
            created,
            modified: time(metadata.modified()),
            seen: Seen::default(),
            layout: Layout::default(),
            finished: Progress::default(),
        };
        Self { device: Some(metadata.dev()), is_matched: true, ..Self::restore(saved) }
    }

    pub(super) fn is(&self, metadata: &Metadata) -> bool {
        let created = self.saved.created.zip(time(metadata.created()));
        self.saved.inode == metadata.ino()
            && self.device.is_none_or(|device| device == metadata.dev())
            && created.is_none_or(|(ours, theirs)| ours == theirs)
    }

    /// Goes on in another file, which holds a copy. `seen` is what that was found to begin with.
    pub(super) fn move_to(&mut self, path: PathBuf, metadata: &Metadata, seen: Seen) {
        self.close();
        (self.saved.path, self.saved.seen) = (path, seen);
        (self.saved.inode, self.saved.created) = (metadata.ino(), time(metadata.created()));
        (self.device, self.is_gone) = (Some(metadata.dev()), false);
    }

    pub(super) fn rewind(&mut self) {
        self.close();
        (self.given, self.saved.finished) = Default::default();
    }

    pub(super) fn close(&mut self) {
        (self.file, self.reading) = (None, None);
    }

    pub(super) fn is_open(&self) -> bool {
        self.file.is_some()
    }

    pub(super) fn metadata(&self) -> io::Result<Metadata> {
        self.file.as_ref().map_or_else(|| fs::metadata(&self.saved.path), |file| file.metadata())
    }

    /// All that it holds, if it is open; else what was seen of it.
    pub(super) fn known(&self) -> io::Result<Seen> {
        let whole = |file| Content::open(file, &self.saved.path, u64::MAX).map(|content| content.seen());
        self.file.as_ref().map_or_else(|| Ok(self.saved.seen.clone()), whole)
    }

    /// How many bytes of a plain file were read.
    pub(super) fn position(&self) -> Option<u64> {
        self.reading.as_ref().filter(|(content, _)| !content.is_gzip()).map(|(content, _)| content.position)
    }

    /// Whether every byte of it is in a finished record.
    pub(super) fn is_finished(&self, metadata: &Metadata) -> bool {
        let at_end = self.position().is_some() && self.given.at.offset >= metadata.len();
        self.given == self.saved.finished && (at_end || self.is_settled(metadata) || metadata.len() == 0)
    }

    fn is_settled(&self, metadata: &Metadata) -> bool {
        [self.given.whole, self.hopeless].contains(&Some(Stamp::of(metadata)))
    }

    /// Opens it if need be, and tells whether it still holds what was read. It is `NotFound` if it has lost its name.
    pub(super) fn is_intact(&mut self, framing: &Arc<Framing>) -> io::Result<bool> {
        if let Some((content, _)) = &self.reading {
            return content.is_intact();
        }
        if self.is_settled(&self.metadata()?) {
            return Ok(true);
        }
        let file = self.file.clone().map_or_else(|| File::open(&self.saved.path).map(Arc::new), Ok)?;
        if !self.is(&file.metadata()?) {
            return Err(io::ErrorKind::NotFound.into());
        }
        self.file = Some(Arc::clone(&file));
        let content = Content::resume(&file, &self.saved.path, self.given.at.offset, &self.saved.seen)?;
        let Some(content) = content else { return Ok(false) };
        // A copy can end before the place that was reached in its original.
        self.given.at.offset = content.position;
        let (head, tail) = content.ends();
        let framer = Framer::resume(
            framing,
            Resumed { at: self.given.at, layout: self.saved.layout.clone(), head, tail },
        );
        self.reading = Some((content, framer));
        Ok(true)
    }

    /// Notes its first bytes, by which its copy is known after a crash. Returns whether they are new.
    pub(super) fn glimpse(&mut self) -> bool {
        let file = self.file.as_ref().filter(|_| self.saved.seen.length == 0);
        let content = file.and_then(|file| Content::open(file, &self.saved.path, WINDOW as u64).ok());
        let Some(content) = content.filter(|content| content.position > 0 && !content.is_gzip()) else {
            return false;
        };
        (self.saved.seen, self.reading) = (content.seen(), None);
        true
    }

    /// Reads one chunk. A file that cannot be read gives one entry that says so, and is tried again later.
    pub(super) fn look(&mut self, framing: &Arc<Framing>, follow: bool, buffer: &mut [u8]) -> (Look, Batch) {
        let error = match self.read(framing, follow, buffer) {
            Ok(read) => return read,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return (Look::Changed, Batch::default());
            }
            Err(error) => error,
        };
        self.reading = None;
        // The system's errors can pass by themselves.
        let is_content = error.raw_os_error().is_none();
        self.hopeless = self.metadata().ok().filter(|_| is_content).map(|metadata| Stamp::of(&metadata));
        let at = self.given.at;
        if self.given.unreadable.replace(at.offset) == Some(at.offset) {
            if !follow {
                tracing::warn!(
                    "{} has a letter, and still cannot be read: {error}",
                    self.saved.path.display()
                );
            }
            return (Look::End, Batch::default());
        }
        let mut entry = Entry::new(at.offset, Record::default());
        entry.detail = at.line;
        let failure = Failure::of_type("Unreadable", format!("cannot read the file: {error}"));
        (
            Look::End,
            Batch { entries: vec![entry.unreadable(failure, Incomplete::Pointer)], ..Batch::default() },
        )
    }

    fn read(&mut self, framing: &Arc<Framing>, follow: bool, buffer: &mut [u8]) -> io::Result<(Look, Batch)> {
        if self.reading.is_none() && !self.is_intact(framing)? {
            return Ok((Look::Changed, Batch::default()));
        }
        let metadata = self.metadata()?;
        let Some((content, framer)) = &mut self.reading else { return Ok((Look::End, Batch::default())) };
        if follow && self.saved.seen.length == 0 && !content.is_gzip() {
            // The next survey puts a glimpse into the checkpoint first.
            self.reading = None;
            return Ok((Look::End, Batch::default()));
        }
        let Some(bytes) = content.read(buffer)? else { return Ok((Look::Changed, Batch::default())) };
        if !bytes.is_empty() {
            framer.feed(bytes)?;
            (self.saved.seen, self.saved.modified) = (content.seen(), time(metadata.modified()));
            return Ok((Look::More, self.records(Rest::More)));
        }
        let (stamp, is_gzip, is_empty) = (Stamp::of(&metadata), content.is_gzip(), content.position == 0);
        let is_rotated = self.saved.path != self.saved.found_at || metadata.nlink() == 0;
        let is_over = !follow || is_gzip || is_rotated && stamp.is_still_for(LAST_WRITE);
        let batch = self.records(if is_over { Rest::End } else { Rest::Idle });
        self.given.whole = is_gzip.then_some(stamp);
        // An empty file has not shown yet whether it is packed.
        if is_gzip || is_empty {
            self.reading = None;
        }
        Ok((Look::End, batch))
    }

    pub(super) fn records(&mut self, rest: Rest) -> Batch {
        let Some((_, framer)) = &mut self.reading else { return Batch::default() };
        let batch = framer.records(rest);
        self.given.at = framer.mark();
        self.saved.layout.clone_from(framer.layout());
        batch
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_truncation_between_opening_and_the_first_read_is_seen() {
        let folder = tempfile::tempdir().unwrap();
        let (path, framing) =
            (folder.path().join("app.log"), Arc::new(Framing::new(&Default::default()).unwrap()));
        let opened = || {
            fs::write(&path, "old\n").unwrap();
            let mut file = Tracked::discover(path.clone(), &path.metadata().unwrap(), None);
            assert!(file.is_intact(&framing).unwrap() && file.glimpse() && file.is_intact(&framing).unwrap());
            fs::write(&path, "new\n").unwrap();
            file
        };
        assert!(!opened().is_intact(&framing).unwrap());
        let mut file = opened();
        let (look, batch) = file.look(&framing, true, &mut [0; 64]);
        assert!(look == Look::Changed && batch.entries.is_empty());
        assert!(!file.is_intact(&framing).unwrap(), "the survey sees it too");
    }
}
