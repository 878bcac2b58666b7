//! DingTalk's custom robots. Messages are plain text, since its Markdown has no escapes to rely on.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::Failure;
use super::http::{Endpoint, sign};
use crate::alerts::notification::Notification;
use crate::alerts::text::Text;
use crate::alerts::words::cut;

/// A robot that sends more than 20 messages in a minute is blocked for 10 minutes.
pub(super) const PAUSE: SignedDuration = SignedDuration::from_secs(4);
const BLOCKED: SignedDuration = SignedDuration::from_secs(610);
/// A request can have 20,000 bytes, and JSON can double those of the text.
const LONGEST_TEXT: usize = 9900;

const BUSY: i64 = -1;
/// The documented code, and the one that came before it.
const TOO_FAST: [i64; 2] = [410_100, 130_101];

#[derive(Clone)]
pub(super) struct Dingtalk {
    pub(super) endpoint: Endpoint,
    pub(super) secret: Option<String>,
}

impl Dingtalk {
    pub(super) fn send(&self, notification: &Notification, now: Timestamp) -> Result<(), Failure> {
        let text = Text::of(notification);
        let message = json!({
            "msgtype": "text",
            "msgUuid": notification.id,
            "text": {"content": cut(&format!("{}\n\n{}", text.title, text.body()), LONGEST_TEXT)},
            "at": {"isAtAll": false},
        });
        let mut endpoint = self.endpoint.clone();
        if let Some(secret) = &self.secret {
            let timestamp = now.as_millisecond().to_string();
            endpoint.add_to_query("timestamp", &timestamp);
            endpoint.add_to_query("sign", &sign(secret.as_bytes(), &format!("{timestamp}\n{secret}")));
        }
        let reply = endpoint.post(message.to_string(), &[])?;

        // A refusal has status 200 too, and its code can be a number or a string.
        let answer: Value = serde_json::from_str(&reply).unwrap_or_default();
        let code = answer["errcode"].as_i64().or_else(|| answer["errcode"].as_str()?.parse().ok());
        let Some(code) = code else {
            return Err(Failure::Unavailable(format!(
                "the reply has no errcode: {}",
                endpoint.quote(&reply)
            )));
        };
        let reason =
            format!("errcode {code}: {}", endpoint.quote(answer["errmsg"].as_str().unwrap_or_default()));
        match code {
            0 => Ok(()),
            BUSY => Err(Failure::Unavailable(reason)),
            _ if TOO_FAST.contains(&code) => Err(Failure::Limited(reason, BLOCKED)),
            _ => Err(Failure::Refused(reason)),
        }
    }
}
