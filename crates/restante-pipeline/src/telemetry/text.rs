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
    // UTF-16 with no byte-order mark is mostly valid UTF-8.
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| format!("{name} is not UTF-8 text; save it as UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

pub(crate) fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T, String> {
    let text = read(path)?;
    toml::from_str(&text).map_err(|error| {
        let before = text.bytes().take(error.span().unwrap_or_default().start);
        let line = 1 + before.filter(|byte| *byte == b'\n').count();
        format!("{}, line {line}: {}", path.display(), error.message())
    })
}
