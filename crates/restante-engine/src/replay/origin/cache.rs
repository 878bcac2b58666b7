//! Passes that wait for the confirmation of their preview, or for their job's worker. Whoever finds none reads again.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use restante_core::lock;

use super::Pass;

const MOST: usize = 3;
const KEPT_FOR: Duration = Duration::from_mins(10);

#[derive(Default)]
pub(crate) struct Passes(Mutex<Vec<(String, Instant, Pass)>>);

impl Passes {
    pub(crate) fn keep(&self, name: &str, pass: Pass) {
        let mut passes = lock(&self.0);
        passes.insert(0, (name.into(), Instant::now(), pass));
        passes.truncate(MOST);
    }

    pub(crate) fn take(&self, name: &str) -> Option<Pass> {
        self.expire();
        lock(&self.0).extract_if(.., |(kept, ..)| kept == name).next().map(|(.., pass)| pass)
    }

    pub(crate) fn expire(&self) {
        lock(&self.0).retain(|(_, since, _)| since.elapsed() < KEPT_FOR);
    }
}
