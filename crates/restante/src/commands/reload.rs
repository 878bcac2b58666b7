//! When `serve` reads its configuration again: at SIGHUP, or when one of its files has changed.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use restante_engine::Stop;

const LOOK: Duration = Duration::from_secs(1);
/// A configuration that has failed may lack only a file that it names.
const TRY_AGAIN: Duration = Duration::from_secs(30);

pub(super) struct Reloads(Arc<AtomicBool>);

/// By content, since Kubernetes swaps a link and keeps no times.
#[derive(PartialEq, Eq)]
pub(super) struct Contents(Vec<(PathBuf, Option<blake3::Hash>)>);

impl Contents {
    /// A pipe, as from `<(…)`, can be read only once.
    pub(super) fn of(files: impl IntoIterator<Item = PathBuf>) -> Self {
        let digest = |path: &PathBuf| Some(blake3::hash(&path.is_file().then(|| std::fs::read(path).ok())??));
        Self(files.into_iter().map(|path| (path.clone(), digest(&path))).collect())
    }

    fn again(&self) -> Self {
        Self::of(self.0.iter().map(|(path, _)| path.clone()))
    }
}

impl Reloads {
    pub(super) fn listen() -> Result<Self> {
        let is_asked = Arc::default();
        signal_hook::flag::register(signal_hook::consts::SIGHUP, Arc::clone(&is_asked))?;
        Ok(Self(is_asked))
    }

    /// Tries `load` at each occasion until it succeeds. Gives nothing once one of the `stops` is set.
    pub(super) fn next<T>(
        &self,
        loaded: &Contents,
        stops: [&Stop; 2],
        load: impl Fn() -> Result<T>,
    ) -> Option<T> {
        let (mut tried, mut seen, mut looked, mut failed) =
            (None, loaded.again(), Instant::now(), None::<(Instant, String)>);
        while !stops[0].wait(Duration::from_millis(50)) && !stops[1].is_set() {
            let mut is_due = self.0.swap(false, Ordering::Relaxed);
            if looked.elapsed() >= LOOK {
                let before = std::mem::replace(&mut seen, loaded.again());
                // One that is being written is different at the next look.
                is_due |= seen == before && seen != *tried.as_ref().unwrap_or(loaded);
                looked = Instant::now();
            }
            if !is_due && failed.as_ref().is_none_or(|(at, _)| at.elapsed() < TRY_AGAIN) {
                continue;
            }
            tried = Some(loaded.again());
            let reason = match load() {
                Ok(new) => return Some(new),
                Err(error) => format!("{error:#}"),
            };
            if is_due || failed.as_ref().is_some_and(|(_, before)| *before != reason) {
                tracing::error!("the old configuration stays in force: {reason}");
            }
            failed = Some((Instant::now(), reason));
        }
        None
    }
}
