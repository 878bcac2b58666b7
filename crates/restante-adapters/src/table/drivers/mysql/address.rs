//! A `mysql://` URL. `ssl-mode` and `ssl-ca` mean what they do for MySQL's own client.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use mysql::{Conn, DriverError, OptsBuilder, SslOpts};
use percent_encoding::percent_decode_str;
use url::{Host, Url};

use crate::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(60);
/// The protocol's limit. The server's own is for what it is sent.
const LARGEST_ROW: usize = 1 << 30;

pub(in crate::table) struct Address {
    pub(super) shown: String,
    options: OptsBuilder,
    tls: Option<SslOpts>,
    needs_tls: bool,
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let advice =
            "MySQL's URL is like mysql://USER:PASSWORD@HOST:3306/DATABASE, with the password percent-encoded";
        let url = Url::parse(text).ok().filter(|url| url.fragment().is_none()).ok_or(advice)?;
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let database =
            Some(url.path().trim_matches('/')).filter(|path| !path.is_empty() && !path.contains('@'));
        let (host, database) = url.host().zip(database).ok_or(advice)?;
        let (mut mode, mut roots, port) = (None, None, url.port().unwrap_or(3306));
        for (key, value) in url.query_pairs() {
            match key.to_lowercase().replace(['-', '_'], "").as_str() {
                "sslmode" => mode = Some(value.to_lowercase().replace('-', "_")),
                "sslca" => roots = Some(PathBuf::from(&*value)),
                _ => return Err("the parameters of MySQL's URL are ssl-mode and ssl-ca".into()),
            }
        }
        let verified = SslOpts::default().with_root_cert_path(roots.clone());
        let any_name = verified.clone().with_danger_skip_domain_validation(true);
        let anyone = any_name.clone().with_danger_accept_invalid_certs(true);
        let (tls, needs_tls) = match (mode.as_deref(), &roots) {
            (Some("disabled"), _) => (None, false),
            (None | Some("preferred"), None) => (Some(anyone), false),
            (Some("required"), None) => (Some(anyone), true),
            (Some("preferred" | "required" | "verify_ca"), Some(_)) => (Some(any_name), true),
            (None | Some("verify_identity"), _) => (Some(verified), true),
            (Some("verify_ca"), None) => return Err("ssl-mode=VERIFY_CA needs ssl-ca=FILE".into()),
            _ => return Err("ssl-mode is DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY".into()),
        };
        let options = OptsBuilder::new()
            .ip_or_hostname(Some(if let Host::Ipv6(address) = host { address.to_string() } else { host.to_string() }))
            .tcp_port(port)
            .user(Some(decoded(url.username())))
            .pass(url.password().map(decoded))
            .db_name(Some(decoded(database)))
            // Or it would leave a tunnel for whatever server has that socket here.
            .prefer_socket(false)
            .tcp_connect_timeout(Some(CONNECT_TIMEOUT))
            .read_timeout(Some(TIMEOUT))
            .write_timeout(Some(TIMEOUT))
            .max_allowed_packet(Some(LARGEST_ROW))
            // Whatever the server's defaults are: each query sees new rows, and each write is committed.
            .init(vec!["SET NAMES utf8mb4, time_zone = '+00:00', autocommit = 1, sql_select_limit = 18446744073709551615"]);
        Ok(Self { shown: format!("mysql://{host}:{port}/{database}"), options, tls, needs_tls })
    }
}

impl Address {
    pub(super) fn open(&self) -> Result<Conn> {
        match Conn::new(self.options.clone().ssl_opts(self.tls.clone())) {
            Err(mysql::Error::DriverError(DriverError::TlsNotSupported)) if !self.needs_tls => {
                Conn::new(self.options.clone())
            }
            opened => opened,
        }
        .map_err(|error| fault(&self.shown, &error))
    }
}

pub(super) fn code(error: &mysql::Error) -> Option<u16> {
    if let mysql::Error::MySqlError(error) = error { Some(error.code) } else { None }
}

pub(super) fn fault(address: &str, error: &mysql::Error) -> Error {
    // A full disk, too many connections, a shutdown, locks, a read-only server, and queries that were ended.
    const PASSING: [u16; 14] =
        [1021, 1040, 1053, 1114, 1203, 1205, 1213, 1226, 1290, 1317, 1412, 1836, 1927, 4031];
    let (reason, may_pass) = match error {
        mysql::Error::MySqlError(error) => (error.message.clone(), PASSING.contains(&error.code)),
        mysql::Error::IoError(error) => (error.to_string(), error.kind() != std::io::ErrorKind::NotFound),
        mysql::Error::CodecError(error) => (error.to_string(), true),
        mysql::Error::DriverError(reason) => {
            (reason.to_string(), error.is_connectivity_error() && *reason != DriverError::TlsNotSupported)
        }
        // A server that goes down can break off a handshake, but a certificate stays wrong.
        mysql::Error::TlsError(error) => (error.to_string(), !error.to_string().contains("certificate")),
        other => (other.to_string(), false),
    };
    match may_pass {
        true => Error::Remote(format!("{address} cannot be reached: {reason}")),
        false => Error::Failed(format!("{address} refuses: {reason}")),
    }
}
