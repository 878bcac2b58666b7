//! What a status means for a record.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

use restante_core::{Failure, HandlerError, Kind};
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Verdict {
    Delivered,
    Failed(Kind),
}

impl Verdict {
    fn of_http(status: u16) -> Self {
        Self::Failed(match status {
            200..300 => return Self::Delivered,
            // A redirect is not followed, and like a missing permission it would fail every record.
            300..400 | 401 | 403 | 407 | 429 | 502..=504 => Kind::Unavailable,
            408 | 425 => Kind::Transient,
            400..500 => Kind::Permanent,
            _ => Kind::Transient,
        })
    }
}

impl FromStr for Verdict {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(Self::Failed(match text {
            "delivered" => return Ok(Self::Delivered),
            "permanent" => Kind::Permanent,
            "transient" => Kind::Transient,
            "unavailable" => Kind::Unavailable,
            _ => {
                return Err(format!(
                    "`{text}` is not one of delivered, permanent, transient and unavailable"
                ));
            }
        }))
    }
}

impl TryFrom<String> for Verdict {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// The configured meanings of statuses, each named as `409` or as `4xx`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "BTreeMap<String, Verdict>")]
pub struct Statuses(BTreeMap<String, Verdict>);

impl Statuses {
    pub fn get(&self, status: u16) -> Option<Verdict> {
        if self.0.is_empty() {
            return None;
        }
        self.0.get(&status.to_string()).or_else(|| self.0.get(&format!("{}xx", status / 100))).copied()
    }

    pub(crate) fn of_http(&self, status: u16) -> Verdict {
        self.get(status).unwrap_or_else(|| Verdict::of_http(status))
    }
}

impl TryFrom<BTreeMap<String, Verdict>> for Statuses {
    type Error = String;

    fn try_from(verdicts: BTreeMap<String, Verdict>) -> Result<Self, String> {
        let is_status = |name: &str| {
            name.parse::<u16>().is_ok_and(|status| status < 600 && status.to_string() == name)
                || matches!(name.as_bytes(), [b'1'..=b'5', b'x', b'x'])
        };
        match verdicts.keys().find(|name| !is_status(name)) {
            Some(name) => Err(format!("`{name}` is not a status such as 409 or 5xx")),
            None => Ok(Self(verdicts)),
        }
    }
}

/// Why a record was not delivered.
#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: Kind,
    pub failure: Box<Failure>,
    pub retry_after: Duration,
}

impl Fault {
    pub fn new(kind: Kind, r#type: impl Into<String>, message: impl ToString) -> Self {
        let failure = Box::new(Failure::of_type(r#type, message.to_string()));
        Self { kind, failure, retry_after: Duration::ZERO }
    }

    pub fn into_error(self) -> HandlerError {
        HandlerError::described(self.kind, *self.failure).retry_after(self.retry_after)
    }
}
