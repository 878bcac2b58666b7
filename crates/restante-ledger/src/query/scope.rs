//! The letters that exist for a confined caller.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Query;
use crate::Result;

/// A query; or for a person in several teams, one for each, of which any may match.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum Scope {
    One(String),
    Any(Vec<String>),
}

impl Scope {
    pub fn new(mut queries: Vec<String>) -> Self {
        if queries.len() == 1 { Self::One(queries.remove(0)) } else { Self::Any(queries) }
    }

    pub fn each(&self, now: Timestamp) -> Result<Vec<Query>> {
        let texts = match self {
            Self::One(text) => std::slice::from_ref(text),
            Self::Any(texts) => texts,
        };
        texts.iter().map(|text| Query::parse_at(text, now)).collect()
    }

    pub fn query(&self, now: Timestamp) -> Result<Query> {
        match self {
            Self::One(text) => Query::parse_at(text, now),
            Self::Any(texts) => {
                let none = self.each(now)?.into_iter().fold(Query::default(), Query::less);
                Ok(Query { text: format!("({})", texts.join(") or (")), ..Query::default().less(none) })
            }
        }
    }
}
