//! The custom bots of Feishu and Lark, in plain text.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::Failure;
use super::http::{Endpoint, sign};
use crate::alerts::notification::Notification;
use crate::alerts::text::Text;

/// A request can have 20 kB, and JSON can double the bytes of the text.
const LONGEST_TEXT: usize = 9900;
const TOO_FAST: i64 = 11_232;

#[derive(Clone)]
pub(super) struct Feishu {
    pub(super) endpoint: Endpoint,
    pub(super) secret: Option<String>,
}

impl Feishu {
    pub(super) fn send(&self, notification: &Notification, now: Timestamp) -> Result<(), Failure> {
        // A tag such as `<at user_id="all">` works even in plain text.
        let text = Text::of(notification).whole(LONGEST_TEXT).replace('<', "[").replace('>', "]");
        let mut message = json!({"msg_type": "text", "content": {"text": text}});
        if let Some(secret) = &self.secret {
            // These are the key, and the message is empty.
            message["sign"] = sign(format!("{}\n{secret}", now.as_second()).as_bytes(), "").into();
            message["timestamp"] = now.as_second().to_string().into();
        }
        self.endpoint.post_for_code(&message, ["code", "msg"], |code, reason| {
            let is_limited = code == TOO_FAST || reason.contains("too many request");
            if is_limited {
                Failure::Limited(reason, SignedDuration::from_mins(1))
            } else {
                Failure::Refused(reason)
            }
        })
    }
}
