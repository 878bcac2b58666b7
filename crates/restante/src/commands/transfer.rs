use std::fs::File;
use std::io::{self, BufRead, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use restante_adapters::{LETTERS_ENDING, Store, lines};
use restante_api::requests::{BadLine, Export, Format, Import};
use restante_ledger::{Open, Stored};
use serde_json::json;

use crate::Usage;
use crate::context::Context;
use crate::output::{self, words};

pub(super) fn export(context: &Context, query: &str, csv: bool) -> Result<()> {
    let request = Export { q: query.into(), format: if csv { Format::Csv } else { Format::Jsonl } };
    match &context.server {
        Some(server) => server.export(&request, io::stdout().lock()),
        None => context.api()?.export(&request, io::stdout().lock()).map_err(|error| match error {
            // So that a closed pipe is known as one.
            restante_engine::Error::Io(error) => error.into(),
            other => other.into(),
        }),
    }
}

/// A file of letters.
enum Source {
    Stdin,
    File(PathBuf),
    Object(Box<Store>, String),
}

impl Source {
    /// A folder or a prefix stands for all such files under it.
    fn all(context: &Context, path: &Path) -> Result<Vec<Self>> {
        let text = path.to_string_lossy();
        if text == "-" {
            return Ok(vec![Self::Stdin]);
        }
        if !text.contains("://") && !path.is_dir() {
            File::open(path).with_context(|| format!("cannot read {text}"))?;
            return Ok(vec![Self::File(path.into())]);
        }
        let (prefix, only) = match text.rsplit_once('/') {
            Some((prefix, name)) if name.ends_with(LETTERS_ENDING) => (prefix, Some(name.to_owned())),
            _ => (&*text, None),
        };
        let store = prefix
            .parse()
            .and_then(|address| Store::new(&address, &context.config.buckets))
            .map_err(Usage)?;
        let mut names =
            only.map_or_else(|| store.letter_files(), |name| Ok(vec![name])).map_err(anyhow::Error::msg)?;
        ensure!(!names.is_empty(), "{store} holds no .jsonl or .jsonl.gz file");
        // Of a letter that was archived twice the first copy counts, and only the later knows that it was sent.
        names.chunk_by_mut(|a, b| Path::new(a).parent() == Path::new(b).parent()).for_each(<[_]>::reverse);
        Ok(names.into_iter().map(|name| Self::Object(store.clone().into(), name)).collect())
    }

    /// Its name and its text.
    fn open(self) -> Result<(String, Box<dyn BufRead + Send>)> {
        let (name, contents): (_, Box<dyn Read + Send>) = match self {
            Self::Stdin => ("-".into(), Box::new(io::stdin())),
            Self::File(path) => (path.display().to_string(), Box::new(File::open(path)?)),
            Self::Object(store, name) => {
                let found = store.get([name.as_str()]).map_err(anyhow::Error::msg)?.pop().flatten();
                let name = format!("{store}/{name}");
                let contents = found.with_context(|| format!("there is no {name}"))?;
                (name, Box::new(io::Cursor::new(contents)))
            }
        };
        let text = lines(&name, contents);
        Ok((name, text))
    }
}

pub(super) fn import(context: &Context, files: &[PathBuf]) -> Result<()> {
    // A mistyped name is found before anything is stored.
    let sources: Vec<_> = files.iter().map(|path| Source::all(context, path)).collect::<Result<_>>()?;
    let (mut stored, mut refused) = (Stored::default(), 0);
    for source in sources.into_iter().flatten() {
        let (name, lines) = source.open()?;
        let request = Import { name };
        let imported = match &context.server {
            Some(server) => server.import(&request, reqwest::blocking::Body::new(lines)),
            None => context.api_on(Open::Create)?.import(&request, lines).map_err(Into::into),
        };
        let imported = imported.with_context(|| format!("cannot import {}", request.name))?;
        for BadLine { line, reason } in &imported.bad_lines {
            output::note(format_args!("{}, line {line}: {reason}", request.name));
        }
        stored += imported.stored;
        refused += imported.refused;
    }
    let (new, repeats) = (words::count(stored.new, "new letter"), words::count(stored.repeats, "repeat"));
    let json = json!({"new": stored.new, "repeats": stored.repeats, "refused": refused});
    context.report(json, format_args!("Imported {new} and {repeats}."))?;
    ensure!(
        refused == 0,
        "{} could not be read; importing the corrected file creates no duplicates",
        words::count(refused, "line")
    );
    Ok(())
}
