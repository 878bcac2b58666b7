use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};

/// Runs a request for a caller that is a plain thread.
pub fn wait<T>(request: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    static RUNTIME: LazyLock<std::io::Result<Runtime>> =
        LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build());
    RUNTIME.as_ref().map_err(ToString::to_string)?.block_on(request)
}
