use restante_adapters::{Address, Bucket, Buckets, Store};
use restante_core::{Letter, LetterSink, Refusal};

use crate::{Error, ErrorKind};

/// Keeps letters in a bucket of S3, Google Cloud Storage or Azure, or in a folder, from which Restante collects them.
///
/// ```
/// # fn main() -> Result<(), restante_kafka::Error> {
/// let store = restante_kafka::ObjectStore::builder("s3://letters/inbox").region("eu-west-1").keys("id", "secret").build()?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct ObjectStore(Store);

/// Says how to reach an [`ObjectStore`]. A bucket needs its cloud's keys, or [`instance_role`](Self::instance_role).
#[derive(Clone, Debug)]
#[must_use]
pub struct ObjectStoreBuilder {
    address: String,
    bucket: Bucket,
}

impl ObjectStore {
    /// `address` is `s3://BUCKET/PREFIX`, `gs://BUCKET/PREFIX`, `az://CONTAINER/PREFIX`, or a folder's path.
    pub fn builder(address: impl Into<String>) -> ObjectStoreBuilder {
        ObjectStoreBuilder { address: address.into(), bucket: Bucket::default() }
    }
}

impl ObjectStoreBuilder {
    /// The URL of a server other than the cloud's own.
    pub fn endpoint(mut self, url: impl Into<String>) -> Self {
        self.bucket.endpoint = Some(url.into());
        self
    }

    /// The default is `us-east-1`.
    pub fn region(mut self, region: impl Into<String>) -> Self {
        self.bucket.region = Some(region.into());
        self
    }

    /// Signs requests to S3 with these.
    pub fn keys(mut self, access_key: impl Into<String>, secret_key: impl Into<String>) -> Self {
        (self.bucket.access_key, self.bucket.secret_key) = (Some(access_key.into()), Some(secret_key.into()));
        self
    }

    /// For Google: the path of a service account's key file, or its JSON.
    pub fn service_account(mut self, key: impl Into<String>) -> Self {
        self.bucket.service_account = Some(key.into());
        self
    }

    /// For Azure: the storage account.
    pub fn account(mut self, name: impl Into<String>) -> Self {
        self.bucket.account = Some(name.into());
        self
    }

    /// For Azure: the storage account's access key.
    pub fn account_key(mut self, key: impl Into<String>) -> Self {
        self.bucket.access_key = Some(key.into());
        self
    }

    /// Takes credentials from the `AWS_*`, `GOOGLE_*` or `AZURE_*` variables, or from the pod's, the task's or the machine's role.
    pub fn instance_role(mut self) -> Self {
        self.bucket.instance_role = true;
        self
    }

    /// Checks the settings. Nothing is sent yet.
    pub fn build(self) -> Result<ObjectStore, Error> {
        let store = self.address.parse().and_then(|address| match &address {
            Address::Bucket { bucket, .. } => {
                Store::new(&address, &Buckets::from([(bucket.clone(), self.bucket)]))
            }
            Address::Folder(_) => Store::new(&address, &Buckets::new()),
        });
        store.map(ObjectStore).map_err(|reason| Error::new(ErrorKind::Settings, reason))
    }
}

impl LetterSink for ObjectStore {
    fn name(&self) -> &str {
        self.0.name()
    }

    async fn store(&self, letters: &[Letter]) -> Result<(), Refusal> {
        self.0.store(letters).await
    }
}
