//! `[channel.NAME]`: where notifications go.

mod dingtalk;
mod email;
mod feishu;
mod http;
mod pagerduty;
mod slack;
mod teams;
mod webhook;
mod wecom;

use std::fmt;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use restante_ledger::alerts::Severity;
use serde::Deserialize;

use super::notification::Notification;

const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Deserialize)]
#[serde(try_from = "Table")]
pub struct Channel {
    service: Service,
    pub(super) min_severity: Severity,
}

#[derive(Clone, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
enum Service {
    Webhook(webhook::Webhook),
    Slack(slack::Slack),
    Dingtalk(dingtalk::Dingtalk),
    Email(Box<email::Email>),
    Pagerduty(pagerduty::Pagerduty),
    Teams(teams::Teams),
    Feishu(feishu::Feishu),
    Wecom(wecom::Wecom),
}

/// Why a notification did not arrive. The reason holds no secret.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    /// It is likely to be refused again.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Unavailable(String),
    /// With the time that the service wants to be left alone.
    #[error("{0}")]
    Limited(String, SignedDuration),
    /// It has reached some of its recipients, who must not get it again.
    #[error("{0}")]
    Partial(String),
}

impl Channel {
    pub fn kind(&self) -> &'static str {
        (&self.service).into()
    }

    /// Whether it opens and closes an incident for each alert.
    pub(super) fn is_paging(&self) -> bool {
        matches!(self.service, Service::Pagerduty(_))
    }

    /// The least time between two attempts.
    pub(super) fn pause(&self) -> SignedDuration {
        match self.service {
            Service::Slack(_) => slack::PAUSE,
            Service::Dingtalk(_) => dingtalk::PAUSE,
            Service::Wecom(_) => wecom::PAUSE,
            Service::Teams(_) | Service::Feishu(_) => SignedDuration::from_secs(1),
            Service::Webhook(_) | Service::Email(_) | Service::Pagerduty(_) => SignedDuration::ZERO,
        }
    }

    pub(super) fn send(&self, notification: &Notification, now: Timestamp) -> Result<(), Failure> {
        match &self.service {
            Service::Webhook(webhook) => webhook.send(notification, now),
            Service::Slack(slack) => slack.send(notification),
            Service::Dingtalk(dingtalk) => dingtalk.send(notification, now),
            Service::Email(email) => email.send(notification),
            Service::Pagerduty(pagerduty) => pagerduty.send(notification),
            Service::Teams(teams) => teams.send(notification),
            Service::Feishu(feishu) => feishu.send(notification, now),
            Service::Wecom(wecom) => wecom.send(notification),
        }
    }
}

/// Only the kind, since even a URL is a secret.
impl fmt::Debug for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind())
    }
}

#[derive(Clone, Copy, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum Kind {
    Webhook,
    Slack,
    Dingtalk,
    Email,
    Pagerduty,
    Teams,
    Feishu,
    Wecom,
}

/// The keys of every kind in one table, so that a misspelt key is found on its own line.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    kind: Kind,
    min_severity: Option<Severity>,
    url: Option<String>,
    secret: Option<String>,
    routing_key: Option<String>,
    helo: Option<String>,
    host: Option<String>,
    port: Option<u16>,
    tls: Option<email::Security>,
    username: Option<String>,
    password: Option<String>,
    from: Option<String>,
    to: Option<Vec<String>>,
}

impl Table {
    fn endpoint(&mut self) -> Result<http::Endpoint, String> {
        needed(&mut self.url, "url")?.parse()
    }

    fn secret(&mut self) -> Result<Option<String>, String> {
        match self.secret.take() {
            Some(secret) if secret.is_empty() => Err("its secret is empty".into()),
            secret => Ok(secret),
        }
    }

    /// A key that the kind has not taken.
    fn left_over(&self) -> Option<&'static str> {
        let keys = [
            ("url", self.url.is_some()),
            ("secret", self.secret.is_some()),
            ("routing_key", self.routing_key.is_some()),
            ("helo", self.helo.is_some()),
            ("host", self.host.is_some()),
            ("port", self.port.is_some()),
            ("tls", self.tls.is_some()),
            ("username", self.username.is_some()),
            ("password", self.password.is_some()),
            ("from", self.from.is_some()),
            ("to", self.to.is_some()),
        ];
        keys.into_iter().find_map(|(key, given)| given.then_some(key))
    }

    fn service(&mut self) -> Result<Service, String> {
        let service = match self.kind {
            Kind::Webhook => Service::Webhook(webhook::Webhook::new(self.endpoint()?, self.secret()?)?),
            Kind::Slack => Service::Slack(slack::Slack(self.endpoint()?)),
            Kind::Dingtalk => {
                Service::Dingtalk(dingtalk::Dingtalk { endpoint: self.endpoint()?, secret: self.secret()? })
            }
            Kind::Email => Service::Email(Box::new(email::Email::new(self)?)),
            Kind::Pagerduty => {
                self.url.get_or_insert_with(|| pagerduty::URL.into());
                Service::Pagerduty(pagerduty::Pagerduty {
                    endpoint: self.endpoint()?,
                    routing_key: needed(&mut self.routing_key, "routing_key")?,
                })
            }
            Kind::Teams => Service::Teams(teams::Teams(self.endpoint()?)),
            Kind::Feishu => {
                Service::Feishu(feishu::Feishu { endpoint: self.endpoint()?, secret: self.secret()? })
            }
            Kind::Wecom => Service::Wecom(wecom::Wecom(self.endpoint()?)),
        };
        self.left_over().map_or(Ok(service), |key| Err(format!("it takes no `{key}`")))
    }
}

fn needed<T>(value: &mut Option<T>, key: &str) -> Result<T, String> {
    value.take().ok_or_else(|| format!("it needs `{key}`"))
}

impl TryFrom<Table> for Channel {
    type Error = String;

    fn try_from(mut table: Table) -> Result<Self, String> {
        let service =
            table.service().map_err(|reason| format!("in this {} channel: {reason}", table.kind))?;
        Ok(Self { service, min_severity: table.min_severity.unwrap_or(Severity::Info) })
    }
}
