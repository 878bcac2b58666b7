mod files;
mod following;
mod listening;
mod places;
mod replays;
pub(crate) mod service;
mod sinks;

use std::io::Write;

use flate2::write::GzEncoder;
use restante_testkit::Process;
use serde_json::Value;

use crate::support::Desk;

/// `{"n":0}` and so on, a line each.
pub(crate) fn numbered(numbers: impl IntoIterator<Item = u64>) -> String {
    numbers.into_iter().map(|n| format!("{{\"n\":{n}}}\n")).collect()
}

pub(crate) fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut packed = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(bytes.as_ref()).unwrap();
    packed.finish().unwrap()
}

/// Delivered, filtered and dead, which must add up to what was read.
#[track_caller]
pub(crate) fn outcomes(summary: &str) -> [u64; 3] {
    let summary: Value = serde_json::from_str(summary.lines().last().unwrap()).unwrap();
    let outcomes = ["delivered", "filtered", "dead"].map(|name| summary[name].as_u64().unwrap());
    assert_eq!(summary["read"], outcomes.iter().sum::<u64>(), "{summary}");
    outcomes
}

impl Desk {
    /// The [`outcomes`] of a run whose sink is not standard output.
    #[track_caller]
    pub(crate) fn pipe(&self, arguments: &str) -> [u64; 3] {
        outcomes(&self.run(&format!("--json run {arguments}")))
    }

    pub(crate) fn text_of(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub(crate) fn append(&self, name: &str, text: &str) {
        let file = std::fs::File::options().create(true).append(true).open(self.path(name));
        file.unwrap().write_all(text.as_bytes()).unwrap();
    }

    /// Waits until `out.jsonl` has as many bytes as `expected`, which it must then equal.
    #[track_caller]
    pub(crate) fn wait_for_lines(&self, process: &Process, expected: &str) {
        let found = process.wait_for("the output", || {
            Some(self.text_of("out.jsonl")).filter(|text| text.len() >= expected.len())
        });
        assert_eq!(found, expected);
    }
}
