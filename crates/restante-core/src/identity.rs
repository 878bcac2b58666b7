//! What makes two failures one letter.

use std::ops::RangeInclusive;

use crate::id::Digest;
use crate::{BrokerKind, Letter, LetterId, MqttOrigin, Origin, Place};

/// The bits of an MQTT message's place that hold the id of its packet.
pub(crate) const PACKET_ID: u64 = 0xffff;

impl Letter {
    /// The id that this failure has in every ledger, however often and by whichever way it arrives.
    ///
    /// It follows from the origin position, the consumer, the replay id, the key and the value. Without an
    /// origin position, the place where the letter was found stands in; without that, the id that the letter
    /// names; and at last its whole content. MQTT has no positions, so there the topic and the time of
    /// arrival stand in.
    pub fn identity(&self) -> LetterId {
        // Its id followed from bytes that it may no longer have.
        if let Some(id) = self.id.filter(|_| self.incomplete.is_some()) {
            return id;
        }
        let Some((mut digest, offset)) = self.origin_position().or_else(|| self.found_position()) else {
            let content = || Digest::new("content").add(serde_json::to_vec(self).ok()).finish();
            return self.id.unwrap_or_else(|| LetterId::from_bytes(content()));
        };
        let found = self.found_at.as_ref().filter(|_| self.origin.is_none());
        let kind = found.and_then(|found| found.cluster.as_deref()).map(BrokerKind::of_cluster);
        // A place has 48 bits, and an entry's id must keep its order in them.
        let at = if kind == Some(BrokerKind::Redis) {
            offset >> 20 << 7 | (offset & 0xfffff).min(127)
        } else {
            offset
        };
        let place = Place::new(&digest, at);
        // Two collectors can count alike.
        if let Some(arrival) =
            found.and_then(|found| found.timestamp).filter(|_| kind == Some(BrokerKind::RabbitMq))
        {
            digest.add(Some(arrival.as_nanosecond().to_be_bytes()));
        }
        // A row's offset only sorts it, and a table that is emptied gives its ids out again.
        if let Some(row) = found.filter(|found| found.is_row()) {
            digest.add(row.timestamp.map(|time| time.as_nanosecond().to_be_bytes()));
            row.headers.iter().for_each(|column| _ = digest.add(column.value.as_ref()));
        }
        digest.add(Some(offset.to_be_bytes())).add(Some(&self.consumer)).add(self.replay_id.as_ref());
        digest.add(self.record.key.as_ref()).add(self.record.value.as_ref());
        if let Some(Origin::Mqtt(MqttOrigin { received_at: Some(arrival), retained: false, .. })) =
            &self.origin
        {
            digest.add(Some(arrival.as_nanosecond().to_be_bytes()));
        }
        place.id(digest.finish())
    }

    /// Whether something other than its content tells this failure from an equal one.
    pub fn has_position(&self) -> bool {
        match &self.origin {
            Some(Origin::Mqtt(origin)) => origin.received_at.is_some(),
            _ => self.origin_position().is_some() || self.found_at.is_some(),
        }
    }

    /// If a broker may have delivered its message before: the ids that the letter of that delivery can have.
    pub fn earlier_deliveries(&self) -> Option<RangeInclusive<LetterId>> {
        let Some(Origin::Mqtt(origin)) = self.origin.as_ref().filter(|_| self.replay_id.is_none()) else {
            return None;
        };
        let (topic, offset) = self.origin_position()?;
        let (first, last) = match origin {
            MqttOrigin { retained: true, .. } => (offset & !PACKET_ID, offset | PACKET_ID),
            MqttOrigin { redelivered: true, .. } => (offset, offset),
            _ => return None,
        };
        Some(*Place::new(&topic, first).ids().start()..=*Place::new(&topic, last).ids().end())
    }

    pub(crate) fn origin_position(&self) -> Option<(Digest, u64)> {
        match self.origin.as_ref()? {
            Origin::Kafka(origin) => {
                let (topic, partition, offset) = origin.position()?;
                Some((Digest::partition(origin.cluster.as_deref(), topic, partition), offset.cast_unsigned()))
            }
            Origin::File(origin) => {
                let mut file = Digest::new("file");
                file.add(origin.host.as_ref());
                match &origin.generation {
                    Some(generation) => file.add(Some(generation)),
                    None => file.add(Some(&origin.path)).add(origin.inode.map(u64::to_be_bytes)),
                };
                Some((file, origin.offset.or(origin.line)?))
            }
            Origin::Mqtt(origin) => {
                let mut topic = Digest::new("mqtt");
                topic.add(Some(&origin.topic));
                // Letters of one place count as those of one record, so the payload stands in for an offset.
                let payload = Digest::new("payload").add(self.record.value.as_ref()).finish();
                let (payload, packet) =
                    (u64::from_be_bytes(payload), origin.packet_id.filter(|_| !origin.retained));
                Some((topic, packet.map_or(payload, |packet| payload & !PACKET_ID | u64::from(packet))))
            }
        }
    }

    pub(crate) fn found_position(&self) -> Option<(Digest, u64)> {
        let found = self.found_at.as_ref()?;
        let partition = Digest::partition(found.cluster.as_deref(), &found.topic, found.partition);
        Some((partition, found.offset.cast_unsigned()))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::{Failure, FoundAt, KafkaOrigin, Record};

    fn letter(offset: i64) -> Letter {
        let mut letter = Letter::new("billing", Record::new("v").with_key("k"), Failure::new("m"));
        letter.origin = Some(Origin::Kafka(KafkaOrigin::new("orders", 3, offset)));
        letter
    }

    #[test]
    fn stored_ids_do_not_change() {
        assert_eq!(letter(8812).identity().to_string(), "v1pfg00000024r4guj2jdvc0p4");
    }

    #[test]
    fn the_same_failure_has_one_id_by_any_way_in() {
        let mut again = letter(7);
        again.found_at = Some(FoundAt::new("orders.DLT", 0, 41));
        again.failure = Failure::new("another message");
        assert_eq!(again.identity(), letter(7).identity());
    }

    #[test]
    fn each_part_of_the_identity_counts() {
        let changes: [fn(&mut Letter); 7] = [
            |_| {},
            |letter| letter.consumer = "email".into(),
            |letter| letter.replay_id = Some("r".into()),
            |letter| letter.record.key = None,
            |letter| letter.record.key = Some("".into()),
            |letter| letter.record = Record::new("").with_key("kv"),
            |letter| letter.origin = None,
        ];
        let ids: BTreeSet<_> = changes
            .iter()
            .map(|change| {
                let mut letter = letter(7);
                change(&mut letter);
                letter.identity()
            })
            .collect();
        assert_eq!(ids.len(), changes.len());
    }

    #[test]
    fn an_mqtt_message_with_no_time_of_arrival_is_known_by_its_topic_and_payload() {
        let id = |topic: &str, payload: &'static str, failure: &str| {
            let mut letter = Letter::new("devices", Record::new(payload), Failure::new(failure));
            letter.origin = Some(Origin::Mqtt(MqttOrigin::new(topic)));
            letter.identity()
        };
        assert_eq!(id("a", "1", "at first"), id("a", "1", "on redelivery"));
        assert_ne!(id("a", "1", "m").place(), id("a", "2", "m").place());
        assert_ne!(id("a", "1", "m").place(), id("b", "1", "m").place());
    }

    #[test]
    fn ids_sort_by_offset_and_read_back() {
        let ids = [0, 255, 256, 1 << 40].map(|offset| letter(offset).identity());
        assert!(ids.is_sorted() && ids.map(|id| id.to_string()).is_sorted());
        assert!(Place::kafka(None, "orders", 3, 255).ids().contains(&ids[1]));
        assert_eq!(LetterId::from_text(&ids[2].to_string()), ids[2]);
    }
}
