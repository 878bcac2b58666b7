//! When the registry may be asked. Any bytes can look like a schema id, and neither they nor an outage may cause
//! a request for each record.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use restante_formats::schema::Unread;

use super::client::Failure;
use super::fetch::Key;

/// So many requests can be in vain at once, and then one in each pace.
const BURST: u32 = 30;
const PACE: Duration = Duration::from_millis(500);
/// How long an answer about one id stands.
const LACKING: Duration = Duration::from_mins(5);
const REFUSED: Duration = Duration::from_secs(5);
/// The rest after an outage, which doubles.
const FIRST_REST: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(30);

pub(super) struct Restraint {
    /// When all requests in vain will have been paid for.
    paid_at: Instant,
    /// Each until it lapses. The pace bounds their number.
    answers: HashMap<Key, (Instant, Unread)>,
    outage: Option<Outage>,
}

struct Outage {
    reason: String,
    rest: Duration,
    until: Instant,
}

impl Restraint {
    pub(super) fn new(now: Instant) -> Self {
        Self { paid_at: now, answers: HashMap::new(), outage: None }
    }

    pub(super) fn allow(&self, id: impl Into<Key>, now: Instant) -> Result<(), Unread> {
        if let Some((_, answer)) = self.answers.get(&id.into()).filter(|(until, _)| now < *until) {
            return Err(answer.clone());
        }
        if let Some(outage) = self.outage.as_ref().filter(|outage| now < outage.until) {
            return Err(Unread::Waiting(outage.reason.clone()));
        }
        if self.paid_at.saturating_duration_since(now) > PACE * (BURST - 1) {
            let reason = "the schema registry is asked slowly, since many schema ids were asked for in vain";
            return Err(Unread::Waiting(reason.into()));
        }
        Ok(())
    }

    pub(super) fn failed(&mut self, id: impl Into<Key>, failure: Failure, now: Instant) -> Unread {
        let (stands, unread) = match failure {
            Failure::Away(reason) => {
                if self.outage.is_none() {
                    tracing::warn!("{reason}; records of new schemas are decoded when it is back");
                }
                let rest = self.outage.as_ref().map_or(FIRST_REST, |last| LONGEST_REST.min(last.rest * 2));
                self.outage = Some(Outage { reason: reason.clone(), rest, until: now + rest });
                return Unread::Waiting(reason);
            }
            Failure::Refused(reason) => (REFUSED, Unread::Waiting(reason)),
            Failure::Lacking(reason) => (LACKING, Unread::NoSchema(reason)),
        };
        self.succeeded();
        self.count_in_vain(now);
        self.answers.retain(|_, (until, _)| now < *until);
        self.answers.insert(id.into(), (now + stands, unread.clone()));
        unread
    }

    pub(super) fn count_in_vain(&mut self, now: Instant) {
        self.paid_at = self.paid_at.max(now) + PACE;
    }

    pub(super) fn succeeded(&mut self) {
        if self.outage.take().is_some() {
            tracing::info!("the schema registry answers again");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The requests for a record in each millisecond of so many seconds.
    fn requests(seconds: u32, id: fn(u32) -> u32, failure: fn(String) -> Failure) -> usize {
        let start = Instant::now();
        let mut restraint = Restraint::new(start);
        let asked = (0..seconds * 1000).filter(|millis| {
            let now = start + Duration::from_millis((*millis).into());
            let is_allowed = restraint.allow(id(*millis), now).is_ok();
            if is_allowed {
                restraint.failed(id(*millis), failure(String::new()), now);
            }
            is_allowed
        });
        asked.count()
    }

    #[test]
    fn requests_in_vain_are_few_and_never_cease() {
        assert_eq!(requests(60, |record| record, Failure::Lacking), 30 + 119);
        assert_eq!(requests(301, |_| 7, Failure::Lacking), 2);
        assert_eq!(requests(60, |_| 7, Failure::Refused), 12);
        assert_eq!(requests(120, |record| record, Failure::Away), [0, 1, 3, 7, 15, 31, 61, 91].len());
    }
}
