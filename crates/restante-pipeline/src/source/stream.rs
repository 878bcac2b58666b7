//! Standard input or a named pipe: read once, with no checkpoint.

use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use flate2::bufread::MultiGzDecoder;
use restante_core::source::{Feed, Source};
use restante_core::{BoxError, FileOrigin, Origin};
use tokio::sync::mpsc;

use super::files::GZIP;
use super::framer::{Framer, Rest};
use super::{CHUNK, Framing, drain, pause};

const TICK: Duration = Duration::from_millis(250);

pub(crate) struct Stream {
    /// `None` for standard input.
    pub(crate) path: Option<PathBuf>,
    pub(crate) framing: Arc<Framing>,
}

impl Source for Stream {
    async fn run(self, feed: Feed) -> Result<(), BoxError> {
        let mut origin =
            FileOrigin::new(self.path.as_ref().map_or("-".into(), |path| path.to_string_lossy()));
        (origin.host, origin.generation) =
            (whoami::hostname().ok(), Some(format!("{:016x}", fastrand::u64(..))));
        let name = origin.path.clone();
        let lane = feed.open(&name, -1, move |entry| {
            let mut origin = origin.clone();
            (origin.offset, origin.line) = (Some(entry.position), Some(entry.detail));
            Some(Origin::File(origin))
        });
        let (sender, mut chunks) = mpsc::channel(1);
        // Nothing can interrupt its read, so nobody waits for this thread.
        std::thread::spawn(move || {
            read(self.path, &sender).map_err(|error| sender.blocking_send(Err(error)).is_ok())
        });

        let mut framer = Framer::new(&self.framing);
        let ended = loop {
            if feed.is_stopping() {
                break Ok(());
            }
            if lane.fill() >= 1.0 {
                pause(&feed, &lane, TICK).await;
                continue;
            }
            let rest = match tokio::time::timeout(TICK, chunks.recv()).await {
                Ok(Some(chunk)) => match chunk.and_then(|chunk| framer.feed(&chunk)) {
                    Ok(()) => Rest::More,
                    Err(error) => break Err(error),
                },
                Ok(None) => Rest::End,
                Err(_) => Rest::Idle,
            };
            lane.push(framer.records(rest).entries, framer.mark().offset);
            if rest == Rest::End {
                break Ok(());
            }
        };
        drain(&feed, &lane, false).await;
        // No letter could point at the rest, since it cannot be read again.
        ended.map_err(|error| format!("cannot read {name} from line {} on: {error}", framer.mark().line))?;
        match lane.first_unfinished() {
            Some((_, line)) => {
                Err(format!("stopped with records of {name} unfinished, from line {line} on").into())
            }
            None => Ok(()),
        }
    }
}

fn read(path: Option<PathBuf>, chunks: &mpsc::Sender<io::Result<Vec<u8>>>) -> io::Result<()> {
    let input: Box<dyn Read> = match path {
        Some(path) => Box::new(std::fs::File::open(path)?),
        None => Box::new(io::stdin()),
    };
    let mut input = BufReader::with_capacity(CHUNK, input);
    let mut input: Box<dyn BufRead> = match input.fill_buf()?.starts_with(GZIP) {
        true => Box::new(BufReader::with_capacity(CHUNK, MultiGzDecoder::new(input))),
        false => Box::new(input),
    };
    loop {
        let chunk = input.fill_buf()?.to_vec();
        input.consume(chunk.len());
        if chunk.is_empty() || chunks.blocking_send(Ok(chunk)).is_err() {
            return Ok(());
        }
    }
}
