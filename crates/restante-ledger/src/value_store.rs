//! Where large values are kept.

use std::sync::Mutex;
use std::time::Instant;

use restante_core::Bytes;

pub trait ValueStore: Send + Sync {
    fn name(&self) -> &str;
    /// Returns when all are durable.
    fn put(&self, values: Vec<(&str, Bytes)>) -> Result<(), String>;
    /// Nothing for one that is missing.
    fn get(&self, names: Vec<&str>) -> Result<Vec<Option<Bytes>>, String>;
}

pub struct LargeValues {
    pub(crate) above: usize,
    pub(crate) store: Box<dyn ValueStore>,
    pub(crate) failed_at: Mutex<Option<Instant>>,
}

impl LargeValues {
    pub fn new(above: usize, store: impl ValueStore + 'static) -> Self {
        Self { above, store: Box::new(store), failed_at: Mutex::default() }
    }
}
