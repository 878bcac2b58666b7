//! Slack's incoming webhooks. What comes from letters goes in `plain_text`, which has no links and no mentions.

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::Failure;
use super::http::Endpoint;
use crate::alerts::notification::Notification;
use crate::alerts::text::Text;
use crate::alerts::words::cut;

/// Slack takes about one message a second.
pub(super) const PAUSE: SignedDuration = SignedDuration::from_millis(1200);
const LONGEST_HEADER: usize = 150;
const LONGEST_TEXT: usize = 3000;

#[derive(Clone)]
pub(super) struct Slack(pub(super) Endpoint);

impl Slack {
    pub(super) fn send(&self, notification: &Notification) -> Result<(), Failure> {
        let Text { title, sections } = Text::of(notification);
        let (header, whole) = (escape(&title, LONGEST_HEADER), escape(&title, LONGEST_TEXT));
        let mut blocks = vec![json!({"type": "header", "text": plain(&header)})];
        blocks.extend((header != whole).then(|| json!({"type": "section", "text": plain(&whole)})));
        for section in sections {
            blocks.push(
                json!({"type": "section", "text": plain(&escape(&section.lines.join("\n"), LONGEST_TEXT))}),
            );
            let link = format!("<{}|Open in Restante>", escape(&section.url, LONGEST_TEXT - 20));
            blocks.push(
                json!({"type": "context", "elements": [{"type": "mrkdwn", "text": link, "verbatim": true}]}),
            );
        }
        let message = json!({"text": whole, "mrkdwn": false, "unfurl_links": false, "blocks": blocks});
        self.0.post(message.to_string(), &[]).map(drop)
    }
}

fn plain(text: &str) -> Value {
    json!({"type": "plain_text", "text": text, "emoji": false})
}

/// Slack wants just these three escaped. The limit counts what is sent, and no escape is cut in two.
fn escape(text: &str, limit: usize) -> String {
    let escaped = cut(&text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"), limit);
    match escaped.rsplit_once('&') {
        Some((whole, torn)) if !torn.contains(';') => format!("{whole}…"),
        _ => escaped,
    }
}
