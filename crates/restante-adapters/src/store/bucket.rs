//! How to get into a bucket of each cloud.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::AmazonS3Builder;
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::client::{HttpClient, HttpConnector};
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::{ClientOptions, ObjectStore, RetryConfig};
use restante_core::http;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cloud {
    Amazon,
    Google,
    Azure,
}

impl Cloud {
    pub(super) fn scheme(self) -> &'static str {
        match self {
            Self::Amazon => "s3",
            Self::Google => "gs",
            Self::Azure => "az",
        }
    }

    pub(super) fn of_scheme(scheme: &str) -> Option<Self> {
        [Self::Amazon, Self::Google, Self::Azure].into_iter().find(|cloud| cloud.scheme() == scheme)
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
    /// Google's: the path of a key file, or its JSON.
    pub service_account: Option<String>,
    /// Azure's storage account.
    pub account: Option<String>,
    pub sas_token: Option<String>,
    pub instance_role: bool,
}

/// Leaves out the keys.
impl fmt::Debug for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bucket").field("region", &self.region).finish_non_exhaustive()
    }
}

type Build = Box<dyn FnOnce() -> object_store::Result<Arc<dyn ObjectStore>>>;

fn shared(store: impl ObjectStore) -> Arc<dyn ObjectStore> {
    Arc::new(store)
}

impl Bucket {
    /// With no keys each client would ask the machine's metadata service, so that must be asked for.
    pub(super) fn builder(&self, cloud: Cloud, name: &str) -> Result<Build, String> {
        let (builder, keys) = match cloud {
            Cloud::Amazon => (self.amazon(name), "either access_key and secret_key, or"),
            Cloud::Google => (self.google(name), "either service_account, or"),
            Cloud::Azure => (self.azure(name), "account, and one of access_key, sas_token and"),
        };
        let builder = builder.ok_or_else(|| format!("[bucket.{name}] needs {keys} instance_role = true"))?;
        if self.endpoint().is_some_and(|endpoint| http::url(endpoint).is_none()) {
            return Err(format!("the endpoint of [bucket.{name}] must begin with http:// or https://"));
        }
        Ok(builder)
    }

    fn endpoint(&self) -> Option<&str> {
        Some(self.endpoint.as_ref()?.trim_end_matches('/'))
    }

    fn connector(&self) -> Connector {
        Connector(self.endpoint().and_then(http::url))
    }

    fn amazon(&self, name: &str) -> Option<Build> {
        let builder = match (&self.access_key, &self.secret_key, self.instance_role) {
            (Some(id), Some(secret), false) => {
                let keyed = AmazonS3Builder::new().with_access_key_id(id).with_secret_access_key(secret);
                self.session_token.iter().fold(keyed, AmazonS3Builder::with_token)
            }
            (None, None, true) => AmazonS3Builder::from_env(),
            _ => return None,
        };
        let builder = self.endpoint().into_iter().fold(builder, AmazonS3Builder::with_endpoint);
        let builder = self.region.iter().fold(builder, AmazonS3Builder::with_region);
        // Objects are deleted one by one, and Alibaba and Google refuse the request for several.
        let builder = builder.with_disable_bulk_delete(true).with_bucket_name(name);
        let builder = builder.with_http_connector(self.connector()).with_retry(retry());
        Some(Box::new(|| builder.build().map(shared)))
    }

    fn google(&self, name: &str) -> Option<Build> {
        let builder = match (&self.service_account, self.instance_role) {
            // What is not JSON is taken for a path, and errors repeat a path.
            (Some(key), false) if key.contains('{') => {
                GoogleCloudStorageBuilder::new().with_service_account_key(key)
            }
            (Some(path), false) => GoogleCloudStorageBuilder::new().with_service_account_path(path),
            (None, true) => GoogleCloudStorageBuilder::from_env(),
            _ => return None,
        };
        let builder = self.endpoint().into_iter().fold(builder, GoogleCloudStorageBuilder::with_base_url);
        let builder =
            builder.with_bucket_name(name).with_http_connector(self.connector()).with_retry(retry());
        Some(Box::new(|| builder.build().map(shared)))
    }

    fn azure(&self, name: &str) -> Option<Build> {
        let builder = match (&self.access_key, &self.sas_token, self.instance_role) {
            (Some(key), None, false) => MicrosoftAzureBuilder::new().with_access_key(key),
            (None, Some(token), false) => {
                MicrosoftAzureBuilder::new().with_config(AzureConfigKey::SasKey, token)
            }
            (None, None, true) => MicrosoftAzureBuilder::from_env(),
            _ => return None,
        };
        let builder =
            self.endpoint().map(String::from).into_iter().fold(builder, MicrosoftAzureBuilder::with_endpoint);
        let builder = builder.with_account(self.account.as_ref()?).with_container_name(name);
        let builder = builder.with_http_connector(self.connector()).with_retry(retry());
        Some(Box::new(|| builder.build().map(shared)))
    }
}

/// Callers try again by themselves, and say so.
fn retry() -> RetryConfig {
    RetryConfig { max_retries: 2, retry_timeout: Duration::from_secs(10), ..RetryConfig::default() }
}

/// For the endpoint, if it is not the cloud's own.
#[derive(Debug)]
struct Connector(Option<reqwest::Url>);

impl HttpConnector for Connector {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        let client = http::client(self.0.as_ref(), Some(Duration::from_secs(60))).build();
        client
            .map(HttpClient::new)
            .map_err(|error| object_store::Error::Generic { store: "HTTP", source: error.into() })
    }
}
