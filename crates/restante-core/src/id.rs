//! Letter ids. They are stored, so nothing here may change what it computes.

use std::fmt;
use std::ops::RangeInclusive;

use data_encoding::BASE32_DNSSEC;
use serde::{Deserialize, Serialize};

use crate::{Letter, MqttOrigin, Origin};

/// The bits of an MQTT message's place that hold the id of its packet.
const PACKET_ID: u64 = 0xffff;

/// A letter's identity: its [`Place`], then a digest. Ids of one partition or file sort by offset.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "_openapi", derive(utoipa::ToSchema), schema(value_type = String))]
#[serde(into = "String", from = "String")]
pub struct LetterId([u8; 16]);

impl LetterId {
    /// The id that these bytes stand for.
    pub const fn from_bytes(bytes: [u8; 16]) -> Self {
        Self(bytes)
    }

    /// The id as bytes, which sort as ids do.
    pub fn as_bytes(&self) -> &[u8; 16] {
        &self.0
    }

    /// The id that this text shows. Any other text is another system's id, and always gives the same one.
    pub fn from_text(text: &str) -> Self {
        let decoded = BASE32_DNSSEC.decode(text.as_bytes()).ok().and_then(|bytes| bytes.try_into().ok());
        Self(decoded.unwrap_or_else(|| Digest::new("name").add(Some(text)).finish()))
    }

    /// The place that the id begins with.
    pub fn place(&self) -> Place {
        Place(std::array::from_fn(|index| self.0[index]))
    }
}

impl fmt::Display for LetterId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        BASE32_DNSSEC.encode_write(&self.0, f)
    }
}

impl fmt::Debug for LetterId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<LetterId> for String {
    fn from(id: LetterId) -> Self {
        id.to_string()
    }
}

impl From<String> for LetterId {
    fn from(text: String) -> Self {
        Self::from_text(&text)
    }
}

/// A short hash of a partition or file, then an offset. Two partitions can share a hash, so a place only
/// narrows a search.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place([u8; 9]);

impl Place {
    /// The place of a Kafka record.
    pub fn kafka(cluster: Option<&str>, topic: &str, partition: i32, offset: i64) -> Self {
        Self::new(&Digest::partition(cluster, topic, partition), offset.cast_unsigned())
    }

    fn new(stream: &Digest, offset: u64) -> Self {
        let mut place: [u8; 9] = stream.finish();
        place[3..].copy_from_slice(&offset.to_be_bytes()[2..]);
        Self(place)
    }

    /// The place as bytes, which sort as places do.
    pub fn as_bytes(&self) -> &[u8; 9] {
        &self.0
    }

    /// Every id that a letter from here can have.
    pub fn ids(self) -> RangeInclusive<LetterId> {
        self.id([0; 16])..=self.id([0xff; 16])
    }

    fn id(self, mut digest: [u8; 16]) -> LetterId {
        digest[..9].copy_from_slice(&self.0);
        LetterId(digest)
    }
}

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
            return self.id.unwrap_or_else(|| LetterId(content()));
        };
        let place = Place::new(&digest, offset);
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

    fn origin_position(&self) -> Option<(Digest, u64)> {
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

    fn found_position(&self) -> Option<(Digest, u64)> {
        let found = self.found_at.as_ref()?;
        let partition = Digest::partition(found.cluster.as_deref(), &found.topic, found.partition);
        Some((partition, found.offset.cast_unsigned()))
    }
}

/// A hash of parts, in which no part can run into the next and null is not empty.
struct Digest(blake3::Hasher);

impl Digest {
    fn new(kind: &str) -> Self {
        let mut digest = Self(blake3::Hasher::new());
        digest.add(Some(kind));
        digest
    }

    fn partition(cluster: Option<&str>, topic: &str, partition: i32) -> Self {
        let mut digest = Self::new("kafka");
        digest.add(cluster).add(Some(topic)).add(Some(partition.to_be_bytes()));
        digest
    }

    fn add(&mut self, part: Option<impl AsRef<[u8]>>) -> &mut Self {
        let part = part.as_ref().map(AsRef::as_ref);
        self.0.update(&part.map_or(u64::MAX, |bytes| bytes.len() as u64).to_be_bytes());
        self.0.update(part.unwrap_or_default());
        self
    }

    fn finish<const N: usize>(&self) -> [u8; N] {
        let hash = self.0.finalize();
        std::array::from_fn(|index| hash.as_bytes()[index])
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
