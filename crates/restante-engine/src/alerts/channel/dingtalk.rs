//! DingTalk's custom robots. Messages are plain text, since its Markdown has no escapes to rely on.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::Failure;
use super::http::{Endpoint, sign};
use crate::alerts::notification::Notification;
use crate::alerts::text::Text;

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
            "text": {"content": text.whole(LONGEST_TEXT)},
            "at": {"isAtAll": false},
        });
        let mut endpoint = self.endpoint.clone();
        if let Some(secret) = &self.secret {
            let timestamp = now.as_millisecond().to_string();
            endpoint.add_to_query("timestamp", &timestamp);
            endpoint.add_to_query("sign", &sign(secret.as_bytes(), &format!("{timestamp}\n{secret}")));
        }
        endpoint.post_for_code(&message, ["errcode", "errmsg"], |code, reason| match code {
            BUSY => Failure::Unavailable(reason),
            _ if TOO_FAST.contains(&code) => Failure::Limited(reason, BLOCKED),
            _ => Failure::Refused(reason),
        })
    }
}
