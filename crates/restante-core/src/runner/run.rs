use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;

use tokio::sync::Semaphore;

use crate::runner::chain::Chain;
use crate::runner::crashes::CrashGuard;
use crate::runner::flag::Flag;
use crate::{Health, Policy, Processor, Totals};

/// What all lanes share.
pub(crate) struct Run {
    pub(crate) consumer: String,
    pub(crate) health: Health,
    pub(crate) totals: Totals,
    pub(crate) buffer: usize,
    pub(crate) lanes: AtomicUsize,
    pub(crate) stop: Flag,
    pub(crate) policy: Policy,
    pub(crate) processor: Processor,
    pub(super) chain: Chain,
    /// Bounds the calls of the handler, unless the order does.
    pub(crate) permits: Option<Semaphore>,
    pub(super) crash_guard: Option<CrashGuard>,
    pub(crate) log_messages: bool,
    /// Whether the message of an outage may be told. No hook has redacted it.
    pub(crate) tells_outages: bool,
    pub(crate) fault: OnceLock<String>,
}
