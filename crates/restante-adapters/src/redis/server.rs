//! Which streams hold dead letters.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use restante_core::lock;
use restante_formats::dialect::Dialects;
use restante_formats::topic;

use super::address::{Address, Connection};
use crate::kafka::Collect;
use crate::{Result, Seen};

const SCAN_LASTS: Duration = Duration::from_secs(3);

pub(super) struct Server {
    pub(super) id: String,
    pub(super) address: Address,
    /// With any, no other is looked for.
    pub(super) named: BTreeSet<String>,
    pub(super) dialects: Dialects,
    pub(super) seen: Mutex<Seen>,
    /// For short questions.
    pub(super) control: Mutex<Connection>,
    collect: Collect,
    /// With the time at which they are outdated.
    found: Mutex<Option<(Instant, BTreeSet<String>)>>,
}

impl Server {
    pub(super) fn new(address: Address, named: Vec<String>, collect: Collect, dialects: Dialects) -> Self {
        let (control, (seen, found)) = (Mutex::new(Connection::new(&address)), Default::default());
        Self {
            id: address.id(),
            address,
            named: named.into_iter().collect(),
            dialects,
            seen,
            control,
            collect,
            found,
        }
    }

    pub(super) fn is_dead(&self, name: &str) -> bool {
        if !self.named.is_empty() {
            return self.named.contains(name) && self.collect.allows(name);
        }
        let is_asked_for = self.collect.asks_for(name)
            && (topic::hints_at_failure(&name.replace(':', ".")) || self.collect.names_exactly(name));
        topic::is_usual_queue(name) && self.collect.allows(name) || is_asked_for
    }

    pub(super) fn dead_letter_streams(&self) -> Result<BTreeSet<String>> {
        if !self.named.is_empty() {
            return Ok(self.named.iter().filter(|name| self.is_dead(name)).cloned().collect());
        }
        let (mut found, began) = (lock(&self.found), Instant::now());
        if let Some((_, streams)) = found.as_ref().filter(|(until, _)| began < *until) {
            return Ok(streams.clone());
        }
        let (mut all, mut cursor) = (BTreeSet::new(), 0_u64);
        loop {
            let keys: Vec<Vec<u8>>;
            (cursor, keys) = lock(&self.control)
                .ask(::redis::cmd("SCAN").arg((cursor, "COUNT", 2000, "TYPE", "stream")))?;
            all.extend(keys.into_iter().filter_map(|key| String::from_utf8(key).ok()));
            if cursor == 0 {
                break;
            }
        }
        let dead = BTreeSet::from_iter(all.iter().filter(|name| self.is_dead(name)).cloned());
        lock(&self.seen).topics = Some(all);
        // A scan reads every key, so a large database is scanned for a small share of the time.
        *found = Some((Instant::now() + SCAN_LASTS.max(100 * began.elapsed()), dead.clone()));
        Ok(dead)
    }
}
