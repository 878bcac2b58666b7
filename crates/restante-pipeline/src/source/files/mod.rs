//! Files, as a source.
//!
//! The `survey` knows which files there are and which are only `copies`. Each is a `tracked` generation whose `content`
//! is read in turn. Records go through the `outbox` to the runner, and how far they have finished goes into the
//! `checkpoint`.

mod checkpoint;
mod content;
mod copies;
mod globs;
mod outbox;
mod rotation;
mod survey;
mod tracked;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use checkpoint::{Checkpoint, Store};
pub(super) use content::GZIP;
pub(crate) use globs::Globs;
use globs::awaits_files;
use outbox::Outbox;
use restante_core::source::{Feed, Source};
use restante_core::{Alarm, BoxError, Trouble};
use survey::Survey;
use tokio::runtime::Handle;
use tracked::Look;

use super::framer::Rest;
use super::{CHUNK, Framing, drain, pause};
use crate::Extent;
use crate::sink::file::{OutputFile, OutputMark};

/// How often followed files are looked at.
const LOOK: Duration = Duration::from_millis(200);
/// How often the checkpoint is saved.
const SAVE: Duration = Duration::from_secs(1);
/// Longer than a followed file's last record can be held back, in case it goes on.
const CATCH_UP: Duration = Duration::from_secs(12);

pub(crate) struct Files {
    survey: Survey,
    store: Arc<Store>,
    output: Option<Arc<OutputFile>>,
    output_mark: Option<OutputMark>,
}

/// The files that a pipeline writes.
pub(crate) struct Written<'a> {
    pub(crate) checkpoints: &'a Path,
    pub(crate) output: Option<Arc<OutputFile>>,
    /// These are never read, even if a glob matches them.
    pub(crate) all: Vec<PathBuf>,
}

impl Files {
    pub(crate) fn open(
        name: &str,
        sources: &[String],
        framing: Arc<Framing>,
        extent: Extent,
        written: Written<'_>,
    ) -> Result<Self> {
        // Each followed file stays open, so that it can be read to its end after it is deleted.
        rlimit::increase_nofile_limit(u64::MAX).ok();
        let globs = Globs::new(sources, written.all)?;
        let (store, checkpoint) = Store::open(written.checkpoints, name)?;
        let mut survey = Survey::new(globs, framing, extent.follow, checkpoint.files);
        survey.update();
        for source in survey.unmatched() {
            ensure!(extent.follow, "no file matches {source}");
            if awaits_files(source) {
                tracing::warn!("no file matches {source} yet");
            }
        }
        if extent.from_start {
            survey.files.values_mut().filter(|file| file.is_matched).for_each(tracked::Tracked::rewind);
        }
        let crashed = checkpoint.output.filter(|_| !extent.from_start);
        let output_mark = written.output.as_ref().map(|output| output.resume(crashed)).transpose()?;
        let files = Self { survey, store: Arc::new(store), output: written.output, output_mark };
        files.store.save(&files.checkpoint()).with_context(|| files.unsaved())?;
        Ok(files)
    }

    fn checkpoint(&self) -> Checkpoint {
        let files = self.survey.files.values().map(|file| &file.saved).chain(&self.survey.others);
        Checkpoint::new(files.cloned().collect(), self.output_mark)
    }

    fn unsaved(&self) -> String {
        format!("cannot save the checkpoint {}", self.store.path.display())
    }
}

impl Source for Files {
    async fn run(self, feed: Feed) -> Result<(), BoxError> {
        let runtime = Handle::current();
        Ok(tokio::task::spawn_blocking(move || Reader::new(self, feed, runtime).run()).await??)
    }
}

struct Reader {
    files: Files,
    feed: Feed,
    runtime: Handle,
    outbox: Outbox,
    buffer: Vec<u8>,
    next_survey: Instant,
    next_save: Instant,
    saved: Option<Checkpoint>,
    /// Syncing a large output takes a while, in which reading goes on.
    saving: Option<JoinHandle<io::Result<()>>>,
    unsaved: Alarm,
    unmatched: Alarm,
}

impl Reader {
    fn new(files: Files, feed: Feed, runtime: Handle) -> Self {
        let mut sources = files.survey.globs.patterns.iter().map(|(source, _)| source.as_str());
        let first = sources.next().unwrap_or_default();
        let name = if sources.next().is_some() { format!("{first} and others") } else { first.into() };
        Self {
            outbox: Outbox::open(&feed, &name),
            unsaved: feed.health().alarm(Trouble::Source, "checkpoint"),
            unmatched: feed.health().alarm(Trouble::Source, name),
            files,
            feed,
            runtime,
            buffer: vec![0; CHUNK],
            next_survey: Instant::now(),
            next_save: Instant::now() + SAVE,
            saved: None,
            saving: None,
        }
    }

    fn run(mut self) -> Result<()> {
        let began = Instant::now();
        loop {
            let (mut next, mut is_busy) = (0, false);
            while let Some(key) = self.files.survey.files.range(next..).next().map(|(key, _)| *key)
                && !self.feed.is_stopping()
            {
                is_busy |= self.take_turn(key);
                next = key + 1;
            }
            if self.is_catching_up() && (!self.files.survey.follow || began.elapsed() >= CATCH_UP) {
                // Every record that the crashed run had read has now been read again.
                self.await_records();
                self.files
                    .output
                    .iter()
                    .filter(|_| !self.feed.is_stopping())
                    .for_each(|output| output.end_catching_up());
            }
            if self.feed.is_stopping() || !self.files.survey.follow {
                break;
            }
            self.tend();
            if !is_busy {
                self.runtime.block_on(async { tokio::time::timeout(LOOK, self.feed.stopping()).await.ok() });
            }
        }
        self.finish()
    }

    /// Reads a file as far as it reaches now, so that a fast writer cannot keep the others waiting. Returns whether it
    /// has more.
    fn take_turn(&mut self, key: u64) -> bool {
        let mut size = None;
        loop {
            self.wait_for_room();
            let survey = &mut self.files.survey;
            let Some(file) = survey.files.get_mut(&key).filter(|_| !self.feed.is_stopping()) else {
                return false;
            };
            let size = *size.get_or_insert_with(|| file.metadata().map_or(0, |metadata| metadata.len()));
            let before = file.given;
            let (look, batch) = file.look(&survey.framing, survey.follow, &mut self.buffer);
            if !batch.entries.is_empty() || file.given != before {
                self.outbox.push(key, file, batch);
            }
            match look {
                Look::More if file.position().is_some_and(|position| position > size) => return true,
                Look::More => {}
                Look::End if survey.follow => return false,
                Look::End => {
                    file.close();
                    return false;
                }
                Look::Changed => self.survey(),
            }
        }
    }

    fn wait_for_room(&mut self) {
        while self.tend() && !self.feed.is_stopping() {
            self.runtime.block_on(pause(&self.feed, &self.outbox.lane, LOOK));
        }
    }

    /// Surveys and saves when that is due, also while the sink is away. Returns whether reading must wait.
    fn tend(&mut self) -> bool {
        let now = Instant::now();
        if self.files.survey.follow && now >= self.next_survey {
            self.survey();
            // With very many files, looking takes a small share of the time.
            self.next_survey = Instant::now() + LOOK.max(now.elapsed() * 10);
        }
        if now >= self.next_save && self.saving.as_ref().is_none_or(JoinHandle::is_finished) {
            if !self.settle() && !self.is_catching_up() {
                return true;
            }
            self.save();
            self.next_save = Instant::now() + SAVE;
        }
        self.outbox.lane.fill() >= 1.0
    }

    fn survey(&mut self) {
        let changes = self.files.survey.update();
        for mut file in changes.lost {
            let batch = file.records(Rest::End);
            self.outbox.push(u64::MAX, &file, batch);
        }
        if changes.any {
            // Before any of its records is read: after a crash and a rename, only the checkpoint leads to a file.
            self.save();
            self.await_save().ok();
        }
        match self.files.survey.unmatched().into_iter().find(|source| !awaits_files(source)) {
            Some(source) if self.files.survey.follow => {
                self.unmatched.raise(format_args!("no file matches {source} yet"))
            }
            _ => self.unmatched.clear(),
        }
    }

    fn is_catching_up(&self) -> bool {
        self.files.output.as_ref().is_some_and(|output| output.is_catching_up())
    }

    /// Notes how far the files have finished. With an output file, that must be at a moment when it holds exactly the
    /// finished records; returns false if this is none.
    fn settle(&mut self) -> bool {
        if let Some(output) = &self.files.output {
            if self.outbox.lane.first_unfinished().is_some() || output.is_catching_up() {
                return false;
            }
            self.files.output_mark = Some(output.mark());
        }
        let files = &mut self.files.survey.files;
        self.outbox.settle(|key, note| {
            files.get_mut(&key).into_iter().for_each(|file| note(&mut file.saved.finished))
        });
        true
    }

    fn save(&mut self) {
        self.await_save().ok();
        let checkpoint = self.files.checkpoint();
        if self.saved.as_ref() != Some(&checkpoint) {
            self.saved = Some(checkpoint.clone());
            let (store, output) = (Arc::clone(&self.files.store), self.files.output.clone());
            self.saving = Some(thread::spawn(move || {
                output.map_or(Ok(()), |output| output.sync())?;
                store.save(&checkpoint)
            }));
        }
    }

    /// Without a checkpoint nothing is lost, so reading goes on.
    fn await_save(&mut self) -> io::Result<()> {
        let Some(saving) = self.saving.take() else { return Ok(()) };
        let saved = saving.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        match &saved {
            Ok(()) => self.unsaved.clear(),
            Err(error) => {
                self.saved = None;
                self.unsaved.raise(format_args!("{}: {error}", self.files.unsaved()));
            }
        }
        saved
    }

    /// Waits for the records that were read, and saves as they finish.
    fn await_records(&mut self) {
        while !self.outbox.lane.is_idle() && !self.feed.is_stopping() {
            self.tend();
            self.runtime.block_on(pause(&self.feed, &self.outbox.lane, LOOK));
        }
    }

    fn finish(mut self) -> Result<()> {
        self.await_records();
        // An output file is quick, and has a checkpoint only once all that was read is in it.
        self.runtime.block_on(drain(&self.feed, &self.outbox.lane, self.files.output.is_none()));
        if self.settle() {
            self.files.output_mark = None;
        }
        self.save();
        self.await_save().with_context(|| self.files.unsaved())
    }
}
