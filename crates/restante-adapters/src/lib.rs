//! Internal to Restante, with no stable interface: HTTP endpoints, the search cluster, and object stores.

pub mod bulk;
mod endpoint;
mod indices;
#[cfg(feature = "server")]
mod registry;
#[cfg(feature = "server")]
mod schemas;
mod store;
mod verdict;

use std::sync::LazyLock;

pub use endpoint::{Answer, Endpoint};
pub use indices::{Indices, Write};
pub use store::{Address, Bucket, Buckets, LETTERS_ENDING, Store, gzip, lines};
use tokio::runtime::{Builder, Runtime};
pub use verdict::{Fault, Statuses, Verdict};
#[cfg(feature = "server")]
pub use {
    registry::Registry,
    schemas::{SchemaFile, Schemas},
};

/// Runs a request for a caller that is a plain thread.
fn wait<T>(request: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    static RUNTIME: LazyLock<std::io::Result<Runtime>> =
        LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build());
    RUNTIME.as_ref().map_err(ToString::to_string)?.block_on(request)
}
