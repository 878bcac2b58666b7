//! What a fix is asked to do, and why it may fail.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use restante_core::{Bytes, Record};
use serde::{Deserialize, Serialize};

/// The schema to encode values under, instead of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum SchemaChoice {
    /// Of each letter's subject.
    Latest,
    Version(u32),
    Id(u32),
}

impl FromStr for SchemaChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |prefix| text.strip_prefix(prefix)?.parse().ok().filter(|number| *number > 0);
        let choice = number("v").map(Self::Version).or_else(|| number("id").map(Self::Id));
        let choice = choice.or((text == "latest").then_some(Self::Latest));
        choice.ok_or_else(|| "a schema is `latest`, a version such as v4, or an id such as id57".into())
    }
}

impl TryFrom<String> for SchemaChoice {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for SchemaChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Latest => f.write_str("latest"),
            Self::Version(version) => write!(f, "v{version}"),
            Self::Id(id) => write!(f, "id{id}"),
        }
    }
}

impl From<SchemaChoice> for String {
    fn from(choice: SchemaChoice) -> Self {
        choice.to_string()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Fix {
    /// jq, over the value.
    pub value: Option<String>,
    /// jq, over the key.
    pub key: Option<String>,
    /// jq, over the array of headers.
    pub headers: Option<String>,
    /// A command that reads the value and prints the new one. Only the command line may supply it.
    pub exec: Option<String>,
    /// Its value replaces the letter's.
    pub edited: Option<Record>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<SchemaChoice>,
    /// What `schema` stood for in the preview, by cluster and subject. A later version must not change the job.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub schema_ids: BTreeMap<String, u32>,
}

impl Fix {
    pub fn in_words(&self) -> impl Iterator<Item = String> {
        let parts = [
            ("fix", &self.value),
            ("key fix", &self.key),
            ("headers fix", &self.headers),
            ("fix by", &self.exec),
        ];
        let parts = parts.into_iter().filter_map(|(name, text)| Some(format!("{name} `{}`", text.as_ref()?)));
        let parts = parts.chain(self.edited.as_ref().map(|_| "edited by hand".into()));
        parts.chain(self.schema.map(|schema| format!("under the schema {schema}")))
    }
}

/// Editors and line tools end text with a line break, which the record did not have.
pub fn without_added_newline(mut new: Vec<u8>, old: &[u8]) -> Bytes {
    if !old.ends_with(b"\n") && str::from_utf8(&new).is_ok() && new.pop_if(|last| *last == b'\n').is_some() {
        new.pop_if(|last| *last == b'\r');
    }
    new.into()
}

/// Why a fix gave no record.
pub(crate) enum Fault {
    Failed(String),
    Overran(String),
}
