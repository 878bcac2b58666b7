//! A file's bytes, plain or gzip, and how to tell that they are still the ones that were read.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use flate2::bufread::MultiGzDecoder;
use serde::{Deserialize, Serialize};

use crate::source::CHUNK;

pub(crate) const GZIP: &[u8] = b"\x1f\x8b";
pub(super) const WINDOW: usize = 1024;

/// How far a file was read, with hashes of its first bytes and of the last ones before there.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Seen {
    pub(super) length: u64,
    pub(super) head: String,
    tail: String,
}

pub(super) fn hash(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..16].into()
}

pub(super) fn is_named_gzip(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

/// Reads without moving the file's own offset, so that readers can share it.
struct From(Arc<File>, u64);

impl Read for From {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read_at(buffer, self.1).inspect(|read| self.1 += *read as u64)
    }
}

pub(super) struct Content {
    file: Arc<File>,
    gzip: Option<MultiGzDecoder<BufReader<From>>>,
    /// In the unpacked bytes.
    pub(super) position: u64,
    head: Vec<u8>,
    tail: Vec<u8>,
    /// What an earlier reader saw. Until this one is as far, its own notes cannot vouch for the file.
    ahead: Seen,
}

impl Content {
    /// Stands at `offset`, or at the end if that comes first.
    pub(super) fn open(file: &Arc<File>, path: &Path, offset: u64) -> io::Result<Self> {
        let start = range(file, 0, GZIP.len())?;
        if start != GZIP && (start.is_empty() || !is_named_gzip(path)) {
            return Self::plain(file, offset);
        }
        // What one buffer unpacks to is lost with an error in it, so it is small.
        let gzip = MultiGzDecoder::new(BufReader::with_capacity(4096, From(Arc::clone(file), 0)));
        let mut content = Self { gzip: Some(gzip), ..Self::plain(file, 0)? };
        let mut buffer = vec![0; CHUNK];
        while content.position < offset {
            let left = (offset - content.position).min(CHUNK as u64) as usize;
            if content.read(&mut buffer[..left])?.is_none_or(<[u8]>::is_empty) {
                break;
            }
        }
        Ok(content)
    }

    fn plain(file: &Arc<File>, offset: u64) -> io::Result<Self> {
        let position = offset.min(file.metadata()?.len());
        let window = position.min(WINDOW as u64);
        let head = range(file, 0, window as usize)?;
        let tail = range(file, position - window, window as usize)?;
        Ok(Self { file: Arc::clone(file), gzip: None, position, head, tail, ahead: Seen::default() })
    }

    /// The same as `open`, if the file still begins with what was seen.
    pub(super) fn resume(
        file: &Arc<File>,
        path: &Path,
        offset: u64,
        seen: &Seen,
    ) -> io::Result<Option<Self>> {
        let content = Self { ahead: seen.clone(), ..Self::open(file, path, offset)? };
        // Afterwards, so that it vouches for what `content` has noted.
        Ok(Self::holds(file, path, seen)?.then_some(content))
    }

    /// Whether the file begins with what was seen.
    pub(super) fn holds(file: &Arc<File>, path: &Path, seen: &Seen) -> io::Result<bool> {
        Ok(seen.length == 0 || Self::open(file, path, seen.length)?.seen() == *seen)
    }

    pub(super) fn is_gzip(&self) -> bool {
        self.gzip.is_some()
    }

    /// Its first bytes, and the last ones before its position.
    pub(super) fn ends(&self) -> (&[u8], &[u8]) {
        (&self.head, &self.tail)
    }

    pub(super) fn seen(&self) -> Seen {
        Seen { length: self.position, head: hash(&self.head), tail: hash(&self.tail) }
    }

    pub(super) fn is_intact(&self) -> io::Result<bool> {
        let holds = |offset, bytes: &[u8]| io::Result::Ok(range(&self.file, offset, bytes.len())? == bytes);
        Ok(self.is_gzip()
            || holds(0, &self.head)?
                && holds(self.position - self.tail.len() as u64, &self.tail)?
                && (self.position >= self.ahead.length
                    || Self::plain(&self.file, self.ahead.length)?.seen() == self.ahead))
    }

    /// The next bytes, none at the end; or `None`, without moving on, if the file has changed.
    pub(super) fn read<'a>(&mut self, buffer: &'a mut [u8]) -> io::Result<Option<&'a [u8]>> {
        let length = match &mut self.gzip {
            Some(gzip) => gzip.read(buffer)?,
            None => self.file.read_at(buffer, self.position)?,
        };
        // After the read, so that a truncation cannot slip in between.
        if !self.is_intact()? {
            return Ok(None);
        }
        let bytes = &buffer[..length];
        self.position += length as u64;
        self.head.extend(bytes.iter().take(WINDOW - self.head.len()));
        self.tail.extend(&bytes[length.saturating_sub(WINDOW)..]);
        self.tail.drain(..self.tail.len().saturating_sub(WINDOW));
        Ok(Some(bytes))
    }
}

/// Shorter if the file is.
fn range(file: &Arc<File>, offset: u64, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length);
    From(Arc::clone(file), offset).take(length as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
