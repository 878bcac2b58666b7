//! An `amqp://` or `amqps://` URL, with RabbitMQ's parameters for TLS and one for the management API.

use std::fs;
use std::path::PathBuf;
use std::str::FromStr;

use native_tls::{Certificate, Identity, TlsConnector};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::{Error, Result};

#[derive(Clone)]
pub struct Address {
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) vhost: String,
    pub(super) user: String,
    pub(super) password: String,
    pub(super) is_secure: bool,
    pub(super) management: Url,
    authorities: Option<PathBuf>,
    /// A certificate and its key.
    identity: [Option<PathBuf>; 2],
}

impl FromStr for Address {
    type Err = String;

    /// No error repeats the text, which has a password.
    fn from_str(text: &str) -> Result<Self, String> {
        let advice =
            "RabbitMQ's URL is like amqps://USER:PASSWORD@HOST/VHOST, with / in a password written %2F";
        let url =
            Url::parse(text).ok().filter(|url| matches!(url.scheme(), "amqp" | "amqps")).ok_or(advice)?;
        let (host, is_secure) = (url.host_str().ok_or(advice)?, url.scheme() == "amqps");
        let decode = |text: &str, usual: &str| {
            if text.is_empty() {
                usual.to_owned()
            } else {
                percent_decode_str(text).decode_utf8_lossy().into_owned()
            }
        };
        let mut management =
            if is_secure { format!("https://{host}:15671") } else { format!("http://{host}:15672") };
        let (mut authorities, mut identity) = (None, [None, None]);
        for (name, value) in url.query_pairs() {
            match &*name {
                "management" => management = value.into(),
                "cacertfile" => authorities = Some((&*value).into()),
                "certfile" => identity[0] = Some((&*value).into()),
                "keyfile" => identity[1] = Some((&*value).into()),
                _ => {
                    return Err(
                        "RabbitMQ's URL takes the parameters management, cacertfile, certfile and keyfile"
                            .into(),
                    );
                }
            }
        }
        if identity[0].is_some() != identity[1].is_some() {
            return Err("certfile and keyfile go together".into());
        }
        let vhost = decode(url.path().strip_prefix('/').unwrap_or_default(), "/");
        if vhost.len() > 255 {
            return Err(advice.into());
        }
        Ok(Self {
            host: host.into(),
            port: url.port().unwrap_or(if is_secure { 5671 } else { 5672 }),
            vhost,
            user: decode(url.username(), "guest"),
            password: decode(url.password().unwrap_or_default(), "guest"),
            is_secure,
            management: restante_core::http::url(&management)
                .ok_or("management is like https://HOST:15671")?,
            authorities,
            identity,
        })
    }
}

impl Address {
    pub fn id(&self) -> String {
        format!("rabbitmq://{}:{}/{}", self.host, self.port, if self.vhost == "/" { "" } else { &self.vhost })
    }

    pub(super) fn tls(&self) -> Result<TlsConnector> {
        let read = |path: &PathBuf| {
            fs::read(path).map_err(|error| Error::Usage(format!("cannot read {}: {error}", path.display())))
        };
        let unfit = |error: native_tls::Error| {
            Error::Usage(format!("the TLS files of {} cannot be used: {error}", self.id()))
        };
        let mut builder = TlsConnector::builder();
        if let Some(path) = &self.authorities {
            for authority in Certificate::stack_from_pem(&read(path)?).map_err(unfit)? {
                builder.add_root_certificate(authority);
            }
        }
        if let [Some(certificate), Some(key)] = &self.identity {
            builder.identity(Identity::from_pkcs8(&read(certificate)?, &read(key)?).map_err(unfit)?);
        }
        builder.build().map_err(unfit)
    }
}
