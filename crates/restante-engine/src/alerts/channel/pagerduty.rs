//! PagerDuty's Events API, version 2. An alert's id is its incident's key, so a repeat opens no second one.

use serde_json::{Value, json};

use super::Failure;
use super::http::Endpoint;
use crate::alerts::notification::{Change, Item, Notification};
use crate::alerts::text::inert;
use crate::alerts::words::cut;

pub(super) const URL: &str = "https://events.pagerduty.com/v2/enqueue";
const LONGEST_SUMMARY: usize = 1024;

#[derive(Clone)]
pub(super) struct Pagerduty {
    pub(super) endpoint: Endpoint,
    pub(super) routing_key: String,
}

impl Pagerduty {
    pub(super) fn send(&self, notification: &Notification) -> Result<(), Failure> {
        if notification.alerts.is_empty() {
            let payload = json!({"summary": notification.title, "source": "restante", "severity": "info"});
            self.event(&notification.id, json!({"event_action": "trigger", "payload": payload}))?;
            return self.event(&notification.id, json!({"event_action": "resolve"}));
        }
        notification.alerts.iter().try_for_each(|item| self.event(&item.alert.id, event(item)))
    }

    fn event(&self, id: &str, mut event: Value) -> Result<(), Failure> {
        (event["routing_key"], event["dedup_key"]) =
            (self.routing_key.as_str().into(), format!("restante-{id}").into());
        self.endpoint.post(event.to_string(), &[]).map(drop).map_err(|mut failure| {
            let (Failure::Refused(reason)
            | Failure::Unavailable(reason)
            | Failure::Limited(reason, _)
            | Failure::Partial(reason)) = &mut failure;
            *reason = reason.replace(&self.routing_key, "[hidden]");
            failure
        })
    }
}

fn event(Item { change, alert, .. }: &Item) -> Value {
    if *change == Change::Resolved {
        return json!({"event_action": "resolve"});
    }
    let cause = alert.causes.first();
    let payload = json!({
        "summary": cut(&inert(&alert.summary), LONGEST_SUMMARY),
        "source": cause.map_or("restante", |cause| &cause.consumer),
        "severity": alert.severity,
        "timestamp": alert.started_at,
        "component": cause.and_then(|cause| cause.topic.as_deref()).unwrap_or("restante"),
        "class": alert.rule,
        "custom_details": {"letters": alert.letters, "causes": alert.causes, "labels": alert.labels, "finding": alert.finding, "example": alert.example},
    });
    json!({"event_action": "trigger", "payload": payload, "client": "Restante", "client_url": alert.url, "links": [{"href": alert.url, "text": "Open in Restante"}]})
}
