//! Their part of the configuration. `docs/storage.md` describes each key.

use std::collections::BTreeMap;
use std::time::Duration;

use bytesize::ByteSize;
use restante_adapters::{Address, Buckets, Indices, Store};
use restante_ledger::Query;
use serde::Deserialize;

use crate::values::Wait;

const MONTH: Duration = Duration::from_hours(30 * 24);

/// The tables, with each store found in its bucket.
#[derive(Clone, Debug, Default)]
pub struct Storage {
    pub(crate) inboxes: Vec<Store>,
    pub(crate) large_values: Option<(usize, Store)>,
    /// Each with its archive.
    pub(crate) retention: Vec<(Retention, Option<Store>)>,
    pub(crate) mirror: Option<Mirror>,
}

impl Storage {
    pub fn new(
        buckets: &Buckets,
        inboxes: &[Address],
        large_values: Option<LargeValues>,
        retention: Vec<Retention>,
        mirror: Option<Mirror>,
    ) -> Result<Self, String> {
        let store = |address: &Address| Store::new(address, buckets);
        let large = |LargeValues { above, store: address }| {
            store(&address).map(|store| (above.0.try_into().unwrap_or(usize::MAX), store))
        };
        let rule =
            |rule: Retention| rule.archive.as_ref().map(store).transpose().map(|archive| (rule, archive));
        Ok(Self {
            inboxes: inboxes.iter().map(store).collect::<Result<_, _>>()?,
            large_values: large_values.map(large).transpose()?,
            retention: retention.into_iter().map(rule).collect::<Result<_, _>>()?,
            mirror,
        })
    }

    pub fn has_inboxes(&self) -> bool {
        !self.inboxes.is_empty()
    }

    /// Each once.
    pub(crate) fn archives(&self) -> impl Iterator<Item = &Store> {
        let archives = self.retention.iter().flat_map(|(_, archive)| archive);
        BTreeMap::from_iter(archives.map(|store| (store.to_string(), store))).into_values()
    }

    pub(crate) fn values(&self) -> Option<&Store> {
        self.large_values.as_ref().map(|(_, store)| store)
    }
}

/// `[large_values]`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LargeValues {
    #[serde(default = "usual_threshold")]
    above: ByteSize,
    store: Address,
}

fn usual_threshold() -> ByteSize {
    ByteSize::kib(256)
}

/// `[[retention]]`. The default is the rule for the letters that no other takes.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Retention {
    #[serde(default)]
    pub(crate) query: Checked,
    pub(crate) after: Age,
    archive: Option<Address>,
    #[serde(default = "month")]
    pub(crate) remember: Age,
}

impl Default for Retention {
    fn default() -> Self {
        Self { query: Checked::default(), after: month(), archive: None, remember: month() }
    }
}

/// A query's text, which can be parsed.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Checked(pub(crate) String);

impl TryFrom<String> for Checked {
    type Error = restante_ledger::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Query::parse(&text).map(|_| Self(text))
    }
}

/// A length of time, or with none, `forever`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Age(pub(crate) Option<Duration>);

impl TryFrom<String> for Age {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if ["forever", "never"].contains(&text.as_str()) {
            return Ok(Self(None));
        }
        text.parse().map(|Wait(time)| Self(Some(time)))
    }
}

fn month() -> Age {
    Age(Some(MONTH))
}

/// `[mirror]`.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mirror {
    url: Origin,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    #[serde(default)]
    prefix: Prefix,
    #[serde(default = "month")]
    pub(crate) keep: Age,
}

impl Mirror {
    pub(crate) fn indices(&self) -> crate::Result<Indices> {
        Indices::new(self.url.0.as_str(), &self.headers, &self.prefix.0).map_err(crate::Error::Usage)
    }
}

/// Leaves out the URL and the headers, which hold passwords.
impl std::fmt::Debug for Mirror {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Mirror").field("prefix", &self.prefix.0).finish_non_exhaustive()
    }
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
struct Origin(url::Url);

impl TryFrom<String> for Origin {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let url = text.parse().ok().filter(|url: &url::Url| ["http", "https"].contains(&url.scheme()));
        url.map(Self).ok_or("the mirror's url must begin with http:// or https://")
    }
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
struct Prefix(String);

impl Default for Prefix {
    fn default() -> Self {
        Self("dead-letter".into())
    }
}

impl TryFrom<String> for Prefix {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        let is_fit = text.len() <= 200
            && text.starts_with(is_plain)
            && text.chars().all(|c| is_plain(c) || "._-".contains(c));
        is_fit.then(|| Self(text.trim_end_matches('-').into())).ok_or(
            "an index's prefix begins with a lower-case letter or a digit, and has only those, dots, underscores and dashes",
        )
    }
}
