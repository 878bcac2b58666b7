//! WeCom's group robots, in plain text.

use jiff::SignedDuration;
use serde_json::json;

use super::Failure;
use super::http::Endpoint;
use crate::alerts::notification::Notification;
use crate::alerts::text::Text;

/// A robot may send 20 messages a minute.
pub(super) const PAUSE: SignedDuration = SignedDuration::from_secs(4);
const LONGEST_TEXT: usize = 2048;
const BUSY: i64 = -1;
const TOO_FAST: [i64; 2] = [45_009, 45_033];

#[derive(Clone)]
pub(super) struct Wecom(pub(super) Endpoint);

impl Wecom {
    pub(super) fn send(&self, notification: &Notification) -> Result<(), Failure> {
        // It makes a link of an anchor even in plain text.
        let content = Text::of(notification).whole(LONGEST_TEXT).replace('<', "[").replace('>', "]");
        self.0.post_for_code(
            &json!({"msgtype": "text", "text": {"content": content}}),
            ["errcode", "errmsg"],
            |code, reason| match code {
                BUSY => Failure::Unavailable(reason),
                _ if TOO_FAST.contains(&code) => Failure::Limited(reason, SignedDuration::from_mins(1)),
                _ => Failure::Refused(reason),
            },
        )
    }
}
