//! An object store: a prefix in a cloud's bucket, or a folder. Its calls block.

mod address;
mod bucket;

use std::fmt::{self, Display};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::{Arc, OnceLock};

pub use address::Address;
use address::Client;
pub use bucket::{Bucket, Buckets, Cloud};
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use object_store::path::Path;
use object_store::{Error, ObjectStore, ObjectStoreExt};
use restante_core::{Bytes, Letter, LetterSink, Refusal};

/// Of an object of letters.
pub const LETTERS_ENDING: &str = ".jsonl.gz";
const AT_ONCE: usize = 8;

#[derive(Clone)]
pub struct Store {
    name: String,
    address: Address,
    bucket: Bucket,
    /// Made when it is first needed, since most commands never need it.
    client: Arc<OnceLock<Client>>,
}

impl Store {
    pub fn new(address: &Address, buckets: &Buckets) -> Result<Self, String> {
        let bucket = match address {
            Address::Bucket { cloud, bucket: name, .. } => {
                let bucket = buckets.get(name).cloned().unwrap_or_default();
                bucket.builder(*cloud, name).map(|_| bucket)?
            }
            Address::Folder(_) => Bucket::default(),
        };
        Ok(Self { name: address.to_string(), address: address.clone(), bucket, client: Arc::default() })
    }

    fn client(&self) -> Result<&Client, String> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        let client = self.address.connect(&self.bucket).map_err(|reason| format!("{self}: {reason}"))?;
        Ok(self.client.get_or_init(|| client))
    }

    /// Azure's shared access signature is part of each URL, which errors repeat.
    fn fault(&self, error: &Error) -> String {
        let error = format!("{self}: {error}");
        let mut pieces = error.split("sig=");
        let first = pieces.next().unwrap_or_default();
        let is_secret = |c: char| c.is_ascii_alphanumeric() || "%+/=".contains(c);
        pieces.fold(first.into(), |shown, piece| shown + "sig=…" + piece.trim_start_matches(is_secret))
    }

    /// Does `work` for each item, several at a time, and keeps their order.
    fn each<'a, I, T>(
        &self,
        items: impl IntoIterator<Item = (&'a str, I)>,
        work: impl AsyncFn(&Arc<dyn ObjectStore>, Path, I) -> object_store::Result<T>,
    ) -> Result<Vec<T>, String> {
        let ((client, root), work) = (self.client()?, &work);
        let each = stream::iter(items).map(|(name, item)| async move {
            work(client, Path::parse(format!("{root}/{name}"))?, item).await
        });
        crate::wait(async { each.buffered(AT_ONCE).try_collect().await.map_err(|error| self.fault(&error)) })
    }

    /// Returns when all are durable. Nobody sees a part of one.
    pub fn put<'a>(&self, objects: impl IntoIterator<Item = (&'a str, Bytes)>) -> Result<(), String> {
        self.each(objects, async |client, path, bytes| client.put(&path, bytes.into()).await).map(drop)
    }

    /// Nothing for one that is missing.
    pub fn get<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Result<Vec<Option<Bytes>>, String> {
        self.each(names.into_iter().map(|name| (name, ())), async |client, path, ()| {
            match client.get(&path).await {
                Err(Error::NotFound { .. }) => Ok(None),
                found => found?.bytes().await.map(Some),
            }
        })
    }

    pub fn delete<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Result<(), String> {
        let delete = async |client: &Arc<dyn ObjectStore>, path, ()| match client.delete(&path).await {
            Err(Error::NotFound { .. }) => Ok(()),
            deleted => deleted,
        };
        self.each(names.into_iter().map(|name| (name, ())), delete).map(drop)
    }

    /// Whether its objects are files, which can be seen while they are written.
    pub fn is_folder(&self) -> bool {
        matches!(self.address, Address::Folder(_))
    }

    /// The names of the objects of letters, at any depth, in order.
    pub fn letter_files(&self) -> Result<Vec<String>, String> {
        let (client, root) = self.client()?;
        let names = client.list(Some(root)).try_filter_map(async |object| {
            let name =
                object.location.as_ref().strip_prefix(root.as_ref()).map(|name| name.trim_start_matches('/'));
            Ok(name
                .filter(|name| name.ends_with(LETTERS_ENDING) || name.ends_with(".jsonl"))
                .map(String::from))
        });
        let mut names: Vec<_> =
            crate::wait(async { names.try_collect().await.map_err(|error| self.fault(&error)) })?;
        names.sort_unstable();
        Ok(names)
    }
}

impl Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Store").field(&self.name).finish()
    }
}

/// The contents of an object of letters, each given as one line of JSON.
pub fn gzip(lines: impl IntoIterator<Item = serde_json::Result<Vec<u8>>>) -> io::Result<Bytes> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    for line in lines {
        encoder.write_all(&line?)?;
        encoder.write_all(b"\n")?;
    }
    encoder.finish().map(Bytes::from)
}

/// The text of a file of letters, which its name says is compressed or not.
pub fn lines(name: &str, contents: impl Read + Send + 'static) -> Box<dyn BufRead + Send> {
    if name.ends_with(".gz") {
        Box::new(BufReader::new(MultiGzDecoder::new(contents)))
    } else {
        Box::new(BufReader::new(contents))
    }
}

impl LetterSink for Store {
    fn name(&self) -> &str {
        &self.name
    }

    async fn store(&self, letters: &[Letter]) -> Result<(), Refusal> {
        let time = Timestamp::now().strftime("%Y%m%dT%H%M%S");
        let name = format!("{time}-{:016x}{LETTERS_ENDING}", fastrand::u64(..));
        let (store, contents) = (self.clone(), gzip(letters.iter().map(serde_json::to_vec))?);
        Ok(tokio::task::spawn_blocking(move || store.put([(name.as_str(), contents)])).await??)
    }
}
