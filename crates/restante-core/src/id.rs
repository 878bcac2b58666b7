//! Letter ids. They are stored, so nothing here may change what it computes.

use std::fmt;
use std::ops::RangeInclusive;

use data_encoding::BASE32_DNSSEC;
use serde::{Deserialize, Serialize};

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

    pub(crate) fn new(stream: &Digest, offset: u64) -> Self {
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

    pub(crate) fn id(self, mut digest: [u8; 16]) -> LetterId {
        digest[..9].copy_from_slice(&self.0);
        LetterId(digest)
    }
}

/// A hash of parts, in which no part can run into the next and null is not empty.
pub(crate) struct Digest(blake3::Hasher);

impl Digest {
    pub(crate) fn new(kind: &str) -> Self {
        let mut digest = Self(blake3::Hasher::new());
        digest.add(Some(kind));
        digest
    }

    pub(crate) fn partition(cluster: Option<&str>, topic: &str, partition: i32) -> Self {
        let mut digest = Self::new("kafka");
        digest.add(cluster).add(Some(topic)).add(Some(partition.to_be_bytes()));
        digest
    }

    pub(crate) fn add(&mut self, part: Option<impl AsRef<[u8]>>) -> &mut Self {
        let part = part.as_ref().map(AsRef::as_ref);
        self.0.update(&part.map_or(u64::MAX, |bytes| bytes.len() as u64).to_be_bytes());
        self.0.update(part.unwrap_or_default());
        self
    }

    pub(crate) fn finish<const N: usize>(&self) -> [u8; N] {
        let hash = self.0.finalize();
        std::array::from_fn(|index| hash.as_bytes()[index])
    }
}
