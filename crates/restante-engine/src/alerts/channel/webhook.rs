//! The notification as JSON, signed as Standard Webhooks 1.0 lays down.

use base64::Engine as _;
use jiff::Timestamp;

use super::Failure;
use super::http::{Endpoint, sign};
use crate::alerts::notification::Notification;

#[derive(Clone)]
pub(super) struct Webhook {
    endpoint: Endpoint,
    key: Option<Vec<u8>>,
}

impl Webhook {
    pub(super) fn new(endpoint: Endpoint, secret: Option<String>) -> Result<Self, String> {
        let key = secret.map(|secret| match secret.strip_prefix("whsec_") {
            Some(encoded) => base64::engine::general_purpose::STANDARD.decode(encoded),
            None => Ok(secret.into_bytes()),
        });
        let key = key.transpose().map_err(|_| "a secret that begins with whsec_ must continue in Base64")?;
        Ok(Self { endpoint, key })
    }

    pub(super) fn send(&self, notification: &Notification, now: Timestamp) -> Result<(), Failure> {
        let (id, seconds, body) = (&notification.id, now.as_second(), notification.json());
        let mut headers = vec![("webhook-id", id.clone()), ("webhook-timestamp", seconds.to_string())];
        if let Some(key) = &self.key {
            headers
                .push(("webhook-signature", format!("v1,{}", sign(key, &format!("{id}.{seconds}.{body}")))));
        }
        self.endpoint.post(body, &headers).map(drop)
    }
}
