//! The messages that the broker has yet to hear of. It sends them again on each connection, and each is still handled once.

use std::collections::{HashMap, VecDeque};

use rumqttc::Publish;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

#[derive(Default)]
pub(super) struct Unacknowledged {
    /// By packet id, which a broker gives to no other message of the session until it is acknowledged.
    messages: HashMap<u16, Known>,
    /// The ids that this connection has brought, in order, each with its position in the lane.
    due: VecDeque<(u16, u64)>,
}

struct Known {
    position: u64,
    digest: u128,
    is_due: bool,
}

impl Unacknowledged {
    pub(super) fn is_empty(&self) -> bool {
        self.due.is_empty()
    }

    /// A message is acknowledged only on a connection that has brought it.
    pub(super) fn reconnected(&mut self, has_session: bool) {
        self.due.clear();
        self.messages.retain(|_, known| {
            known.is_due = false;
            has_session
        });
    }

    /// Returns whether the message is new, and so takes the position `next`.
    pub(super) fn note(&mut self, message: &Publish, next: u64) -> bool {
        let digest = xxh3_128_with_seed(&message.payload, xxh3_64(message.topic.as_bytes()));
        match self.messages.get_mut(&message.pkid).filter(|known| message.dup && known.digest == digest) {
            Some(known) => {
                self.due.extend(
                    (!std::mem::replace(&mut known.is_due, true)).then_some((message.pkid, known.position)),
                );
                false
            }
            None => {
                self.messages.insert(message.pkid, Known { position: next, digest, is_due: true });
                self.due.push_back((message.pkid, next));
                true
            }
        }
    }

    /// The ids to acknowledge once the lane has finished this far, in the order of arrival, as MQTT demands.
    pub(super) fn take_before(&mut self, finished: u64) -> Vec<u16> {
        let ids = Vec::from_iter(
            std::iter::from_fn(|| self.due.pop_front_if(|(_, position)| *position < finished))
                .map(|(id, _)| id),
        );
        ids.iter().for_each(|id| _ = self.messages.remove(id));
        ids
    }
}

#[cfg(test)]
mod tests {
    use rumqttc::QoS;

    use super::*;

    fn message(pkid: u16, dup: bool, payload: &str) -> Publish {
        Publish { pkid, dup, ..Publish::new("iot/d-1", QoS::AtLeastOnce, payload) }
    }

    #[test]
    fn a_resend_is_acknowledged_with_its_original_and_only_a_resend() {
        let mut open = Unacknowledged::default();
        assert!(open.note(&message(1, false, "a"), 0) && open.note(&message(2, false, "a"), 1));
        open.reconnected(true);
        assert!(open.take_before(1).is_empty(), "this connection has not brought it yet");
        for id in [1, 2, 2] {
            assert!(!open.note(&message(id, true, "a"), 2));
        }
        assert_eq!([open.take_before(1), open.take_before(2)], [[1], [2]]);
        assert!(open.note(&message(1, true, "a"), 2), "its id was free again");
        open.reconnected(false);
        assert!(open.note(&message(1, true, "a"), 3), "another session has other messages");
        assert!(open.note(&message(1, true, "b"), 4));
    }
}
