//! Where an object store is.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

use object_store::ObjectStore;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use serde::Deserialize;

use super::bucket::{Bucket, Cloud};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Address {
    Bucket { cloud: Cloud, bucket: String, prefix: String },
    Folder(PathBuf),
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong = || {
            "an object store is s3://BUCKET/PREFIX, gs://BUCKET/PREFIX, az://CONTAINER/PREFIX, or a folder's path with no ~".to_owned()
        };
        let cloud_of = |text: &str| Cloud::of_scheme(text.split_once(':')?.0);
        if let Some((cloud, (_, rest))) =
            cloud_of(text).zip(text.split_once("://").filter(|(scheme, _)| !scheme.contains(':')))
        {
            let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
            let is_name =
                !bucket.is_empty() && bucket.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
            let prefix = Path::parse(prefix).ok().filter(|_| is_name).ok_or_else(wrong)?;
            return Ok(Self::Bucket { cloud, bucket: bucket.into(), prefix: prefix.into() });
        }
        // A slip must not become a folder of that name.
        let is_slip = |path: &str| path.contains("://") || cloud_of(path).is_some() || path.starts_with('~');
        let path = Some(text.strip_prefix("folder:").unwrap_or(text)).filter(|path| !is_slip(path));
        path.and_then(|path| std::path::absolute(path).ok()).map(Self::Folder).ok_or_else(wrong)
    }
}

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bucket { cloud, bucket, prefix } => {
                f.write_str(format!("{}://{bucket}/{prefix}", cloud.scheme()).trim_end_matches('/'))
            }
            Self::Folder(path) => path.display().fmt(f),
        }
    }
}

/// A client, and the path under which the objects are.
pub(super) type Client = (Arc<dyn ObjectStore>, Path);

impl Address {
    pub(super) fn connect(&self, bucket: &Bucket) -> Result<Client, String> {
        match self {
            Self::Bucket { cloud, bucket: name, prefix } => {
                let client = bucket.builder(*cloud, name)?().map_err(|error| error.to_string())?;
                Ok((client, Path::parse(prefix).map_err(|error| error.to_string())?))
            }
            Self::Folder(path) => {
                std::fs::create_dir_all(path).map_err(|error| error.to_string())?;
                let client = LocalFileSystem::new_with_prefix(path).map_err(|error| error.to_string())?;
                Ok((Arc::new(client.with_fsync(true)), Path::default()))
            }
        }
    }
}
