use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;
use std::sync::atomic::AtomicI64;

use restante_formats::mask::Masks;
use restante_sql::Database;

use crate::LargeValues;
use crate::dictionary::Dictionaries;

/// What every subject's handle works with.
pub(crate) struct Shared {
    pub(crate) database: Database,
    /// What this process goes by among the others.
    pub(crate) process: String,
    pub(crate) dictionaries: Dictionaries,
    pub(crate) configured_labels: BTreeSet<String>,
    pub(crate) masks: Masks,
    /// Causes' messages as the masks leave them, by id and message.
    pub(crate) masked_messages: Mutex<HashMap<String, String>>,
    /// No letter up to this seq is still being stored.
    pub(crate) settled_to: AtomicI64,
    pub(crate) replay_limit: u32,
    pub(crate) large_values: Option<LargeValues>,
}
