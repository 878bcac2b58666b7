//! Microsoft Teams: an Adaptive Card, for a workflow's webhook. Its text is in runs, which are not read as Markdown.

use serde_json::{Value, json};

use super::Failure;
use super::http::Endpoint;
use crate::alerts::notification::Notification;
use crate::alerts::text::Text;
use crate::alerts::words::cut;

/// A message can have 28 kB, which Teams counts in UTF-16.
const LONGEST_SECTIONS: usize = 12_000;

#[derive(Clone)]
pub(super) struct Teams(pub(super) Endpoint);

fn paragraph(mut run: Value, spacing: &str) -> Value {
    run["type"] = "TextRun".into();
    json!({"type": "RichTextBlock", "spacing": spacing, "inlines": [run]})
}

impl Teams {
    pub(super) fn send(&self, notification: &Notification) -> Result<(), Failure> {
        let Text { title, sections } = Text::of(notification);
        let (mut body, mut size) =
            (vec![paragraph(json!({"text": cut(&title, 600), "weight": "Bolder"}), "None")], 0);
        let link = |text: &str, url: &str| {
            paragraph(json!({"text": text, "selectAction": {"type": "Action.OpenUrl", "url": url}}), "Small")
        };
        for section in &sections {
            let lines = section.lines.iter().map(|line| paragraph(json!({"text": line}), "Small"));
            let blocks = Value::from_iter(lines.chain([link("Open in Restante", &section.url)]));
            size += blocks.to_string().len();
            if size > LONGEST_SECTIONS {
                body.push(link("More in Restante", &notification.url));
                break;
            }
            body.push(json!({"type": "Container", "separator": true, "items": blocks}));
        }
        let card =
            json!({"type": "AdaptiveCard", "version": "1.4", "body": body, "msteams": {"width": "Full"}});
        let attachment = json!({"contentType": "application/vnd.microsoft.card.adaptive", "content": card});
        let reply = self.0.post(json!({"type": "message", "attachments": [attachment]}).to_string(), &[])?;
        // The older connectors tell of a failure in the body of a 200.
        if reply.contains("returned HTTP error") {
            Err(Failure::Unavailable(self.0.quote(&reply)))
        } else {
            Ok(())
        }
    }
}
