//! The files that people write: the models and the registry.

use std::io::Read;
use std::path::Path;

use serde::de::DeserializeOwned;

/// A registry of this size has over a million devices, which are better kept in a table.
const LARGEST: u64 = 64 << 20;

pub(crate) fn read(path: &Path) -> Result<String, String> {
    let (name, mut bytes) = (path.display(), Vec::new());
    let read = std::fs::File::open(path).and_then(|file| file.take(LARGEST + 1).read_to_end(&mut bytes));
    if read.map_err(|error| format!("cannot read {name}: {error}"))? as u64 > LARGEST {
        return Err(format!("{name} is larger than {} MiB", LARGEST >> 20));
    }
    restante_formats::text::read(&bytes).map_err(|error| format!("cannot read {name}: {error}"))
}

pub(crate) fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T, String> {
    let text = read(path)?;
    toml::from_str(&text).map_err(|error| {
        let before = text.bytes().take(error.span().unwrap_or_default().start);
        let line = 1 + before.filter(|byte| *byte == b'\n').count();
        format!("{}, line {line}: {}", path.display(), error.message())
    })
}
