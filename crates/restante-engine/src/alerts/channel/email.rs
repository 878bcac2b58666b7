//! Plain-text mail over SMTP.

use lettre::address::Envelope;
use lettre::message::Mailbox;
use lettre::message::header::{ContentType, HeaderName, HeaderValue};
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::extension::ClientId;
use lettre::transport::smtp::{self, SmtpTransport};
use lettre::{Message, Transport};
use serde::Deserialize;

use super::{Failure, TIMEOUT, Table, needed};
use crate::alerts::notification::Notification;
use crate::alerts::text::Text;
use crate::alerts::words::cut;

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Security {
    /// A server that does not offer it is refused.
    Starttls,
    Implicit,
    None,
}

#[derive(Clone)]
pub(super) struct Email {
    host: String,
    port: Option<u16>,
    /// The name that this machine gives in `EHLO`.
    helo: String,
    security: Security,
    credentials: Option<Credentials>,
    from: Mailbox,
    to: Vec<Mailbox>,
}

impl Email {
    pub(super) fn new(table: &mut Table) -> Result<Self, String> {
        let port = table.port.take();
        let usual =
            if port == Some(smtp::SUBMISSIONS_PORT) { Security::Implicit } else { Security::Starttls };
        let security = table.tls.take().unwrap_or(usual);
        let credentials = match (table.username.take(), table.password.take()) {
            (None, None) => None,
            (Some(_), Some(_)) if security == Security::None => {
                return Err("a password is sent only with TLS".into());
            }
            (Some(username), Some(password)) => Some(Credentials::new(username, password)),
            _ => return Err("username and password go together".into()),
        };
        let mailbox =
            |text: String| text.parse::<Mailbox>().map_err(|_| format!("`{text}` is not a mail address"));
        let to = needed(&mut table.to, "to")?.into_iter().map(mailbox).collect::<Result<Vec<_>, _>>()?;
        if to.is_empty() {
            return Err("`to` names nobody".into());
        }
        let (host, from) = (needed(&mut table.host, "host")?, mailbox(needed(&mut table.from, "from")?)?);
        // Strict relays want a full name, which a container's is not.
        let own =
            || whoami::hostname().ok().filter(|name| name.contains('.') && !name.starts_with("localhost"));
        let helo = table.helo.take().or_else(own).unwrap_or_else(|| from.email.domain().into());
        if !helo.chars().all(|c| c.is_ascii_graphic()) {
            return Err("`helo` is a host name in ASCII".into());
        }
        Ok(Self { host, port, helo, security, credentials, from, to })
    }

    pub(super) fn send(&self, notification: &Notification) -> Result<(), Failure> {
        let text = Text::of(notification);
        let message = self
            .to
            .iter()
            .cloned()
            .fold(Message::builder().from(self.from.clone()), |message, to| message.to(to));
        // Mail programs decode `=?…?=` in a subject, which would bring back what was taken out of it.
        let subject = cut(&text.title.replace("=?", "= ?"), 200);
        let automatic =
            HeaderValue::new(HeaderName::new_from_ascii_str("Auto-Submitted"), "auto-generated".into());
        let message = message
            .subject(subject)
            .message_id(Some(format!("<{}@{}>", notification.id, self.from.email.domain())))
            .header(ContentType::TEXT_PLAIN)
            .raw_header(automatic)
            .body(format!("{}\n\n{}\n", text.title, text.body()))
            .map_err(|error| Failure::Refused(error.to_string()))?;
        let transport = self.transport().map_err(|error| failure(&error))?;
        match transport.send(&message) {
            // One recipient that the server refuses ends the whole mail, so each gets a try alone.
            Err(error) if error.status().is_some() && self.to.len() > 1 => {
                self.send_singly(&transport, &message.formatted(), failure(&error))
            }
            sent => sent.map(drop).map_err(|error| failure(&error)),
        }
    }

    fn send_singly(&self, transport: &SmtpTransport, mail: &[u8], of_all: Failure) -> Result<(), Failure> {
        let missed = Vec::from_iter(self.to.iter().filter_map(|to| {
            let envelope = Envelope::new(Some(self.from.email.clone()), vec![to.email.clone()]).ok()?;
            transport
                .send_raw(&envelope, mail)
                .err()
                .map(|error| format!("{} did not get it: {}", to.email, failure(&error)))
        }));
        match missed.len() {
            0 => Ok(()),
            all if all == self.to.len() => Err(of_all),
            _ => Err(Failure::Partial(cut(&missed.join("; "), 600))),
        }
    }

    fn transport(&self) -> Result<SmtpTransport, smtp::Error> {
        let mut transport = match self.security {
            Security::Starttls => SmtpTransport::starttls_relay(&self.host)?,
            Security::Implicit => SmtpTransport::relay(&self.host)?,
            Security::None => SmtpTransport::builder_dangerous(&self.host),
        };
        if let Some(port) = self.port {
            transport = transport.port(port);
        }
        if let Some(credentials) = &self.credentials {
            transport = transport.credentials(credentials.clone());
        }
        Ok(transport.hello_name(ClientId::Domain(self.helo.clone())).timeout(Some(TIMEOUT)).build())
    }
}

fn failure(error: &smtp::Error) -> Failure {
    let reason = cut(&format!("SMTP: {error}"), 300);
    if error.is_permanent() { Failure::Refused(reason) } else { Failure::Unavailable(reason) }
}
