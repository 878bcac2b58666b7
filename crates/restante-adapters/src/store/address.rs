//! Where an object store is, and how to get in.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::AmazonS3Builder;
use object_store::client::{HttpClient, HttpConnector};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ClientOptions, ObjectStore, RetryConfig};
use restante_core::http;
use serde::Deserialize;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Address {
    S3 { bucket: String, prefix: String },
    Folder(PathBuf),
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong = || "an object store is s3://BUCKET/PREFIX, or a folder's path with no ~".to_owned();
        if let Some(rest) = text.strip_prefix("s3://") {
            let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
            let is_name =
                !bucket.is_empty() && bucket.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
            let prefix = Path::parse(prefix).ok().filter(|_| is_name).ok_or_else(wrong)?;
            return Ok(Self::S3 { bucket: bucket.into(), prefix: prefix.into() });
        }
        // A slip must not become a folder of that name.
        let is_slip = |path: &str| path.contains("://") || path.starts_with("s3:") || path.starts_with('~');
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
            Self::S3 { bucket, prefix } => {
                f.write_str(format!("s3://{bucket}/{prefix}").trim_end_matches('/'))
            }
            Self::Folder(path) => path.display().fmt(f),
        }
    }
}

/// By name.
pub type Buckets = BTreeMap<String, Bucket>;

/// `[bucket.NAME]`.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Bucket {
    pub endpoint: Option<String>,
    pub region: Option<String>,
    pub access_key: Option<String>,
    pub secret_key: Option<String>,
    pub session_token: Option<String>,
    pub instance_role: bool,
}

/// Leaves out the keys.
impl fmt::Debug for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bucket").field("region", &self.region).finish_non_exhaustive()
    }
}

impl Bucket {
    /// With no keys the client would ask the machine's metadata service, so that must be asked for.
    pub(super) fn builder(&self, name: &str) -> Result<AmazonS3Builder, String> {
        let mut builder = match (&self.access_key, &self.secret_key, self.instance_role) {
            (Some(id), Some(secret), false) => {
                let keyed = AmazonS3Builder::new().with_access_key_id(id).with_secret_access_key(secret);
                self.session_token.iter().fold(keyed, AmazonS3Builder::with_token)
            }
            (None, None, true) => AmazonS3Builder::from_env(),
            _ => {
                return Err(format!(
                    "[bucket.{name}] needs either access_key and secret_key, or instance_role = true"
                ));
            }
        };
        if let Some(endpoint) = &self.endpoint {
            let url = http::url(endpoint);
            url.ok_or_else(|| {
                format!("the endpoint of [bucket.{name}] must begin with http:// or https://")
            })?;
            builder = builder.with_endpoint(endpoint.trim_end_matches('/'));
        }
        let connector = Connector(self.endpoint.as_deref().and_then(http::url));
        // Callers try again by themselves, and say so.
        let retry =
            RetryConfig { max_retries: 2, retry_timeout: Duration::from_secs(10), ..RetryConfig::default() };
        let builder = self.region.iter().fold(builder, AmazonS3Builder::with_region);
        // Objects are deleted one by one, and Alibaba and Google refuse the request for several.
        Ok(builder
            .with_disable_bulk_delete(true)
            .with_bucket_name(name)
            .with_http_connector(connector)
            .with_retry(retry))
    }
}

/// For the endpoint, if it is not Amazon's.
#[derive(Debug)]
struct Connector(Option<reqwest::Url>);

impl HttpConnector for Connector {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        let client = http::client(self.0.as_ref(), Some(Duration::from_secs(60))).build();
        client
            .map(HttpClient::new)
            .map_err(|error| object_store::Error::Generic { store: "S3", source: error.into() })
    }
}

/// A client, and the path under which the objects are.
pub(super) type Client = (Arc<dyn ObjectStore>, Path);

impl Address {
    pub(super) fn connect(&self, bucket: &Bucket) -> Result<Client, String> {
        match self {
            Self::S3 { bucket: name, prefix } => {
                let client = bucket.builder(name)?.build().map_err(|error| error.to_string())?;
                Ok((Arc::new(client), Path::parse(prefix).map_err(|error| error.to_string())?))
            }
            Self::Folder(path) => {
                std::fs::create_dir_all(path).map_err(|error| error.to_string())?;
                let client = LocalFileSystem::new_with_prefix(path).map_err(|error| error.to_string())?;
                Ok((Arc::new(client.with_fsync(true)), Path::default()))
            }
        }
    }
}
