//! Where a PostgreSQL server is, and how far it is trusted. The `ssl…` parameters mean what they do in libpq.

use std::path::PathBuf;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use native_tls::{Certificate, Identity, TlsConnector};
use openssl::pkey::PKey;
use postgres_native_tls::MakeTlsConnector;
use tokio_postgres::Config;
use tokio_postgres::config::{SslMode, TargetSessionAttrs};
use url::form_urlencoded;

use crate::{Error, Result};

#[derive(Clone)]
pub struct Server {
    pub(crate) config: Config,
    verify: Verify,
    /// Without them, the system's.
    roots: Option<PathBuf>,
    /// `sslcert` and `sslkey`, and the key's password.
    identity: Option<([PathBuf; 2], String)>,
    connector: Arc<OnceLock<MakeTlsConnector>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verify {
    Nothing,
    Issuer,
    IssuerAndName,
}

impl FromStr for Server {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // The driver refuses what it does not know.
        let (address, query) = text.split_once('?').unwrap_or((text, ""));
        let (mut mode, mut roots, mut others) = (None, None, Vec::new());
        let (mut certificate, mut key_file, mut key_password) = (None, None, String::new());
        for pair in query.split('&') {
            match form_urlencoded::parse(pair.as_bytes()).next() {
                Some((key, value)) if key == "sslmode" => mode = Some(value),
                Some((key, value)) if key == "sslrootcert" => roots = Some(value),
                Some((key, value)) if key == "sslcert" => certificate = Some(PathBuf::from(&*value)),
                Some((key, value)) if key == "sslkey" => key_file = Some(PathBuf::from(&*value)),
                Some((key, value)) if key == "sslpassword" => key_password = value.into(),
                Some((key, value)) if key == "ssl" && value == "true" => {
                    mode = mode.or(Some("require".into()))
                }
                Some((key, value)) if key == "target_session_attrs" && value == "primary" => {
                    others.push("target_session_attrs=read-write")
                }
                // For other drivers, or what is done anyway.
                Some((key, _)) if ["pgbouncer", "supa", "sslsni", "client_encoding"].contains(&&*key) => {}
                Some((key, value)) if key == "gssencmode" && value != "require" => {}
                None => {}
                _ => others.push(pair),
            }
        }
        let config = format!("{address}?{}", others.join("&")).trim_end_matches('?').parse::<Config>();
        let mut config = config.map_err(|error| {
            format!("the database's URL is not valid ({error}); percent-encode the password")
        })?;
        // A standby would refuse every write.
        if config.get_hosts().len() > 1 && !query.contains("target_session_attrs") {
            config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        let identity = match (certificate, key_file) {
            (Some(certificate), Some(key)) => Some(([certificate, key], key_password)),
            (None, None) => None,
            _ => return Err("sslcert and sslkey go together".into()),
        };
        let (mode, verify) = match mode.as_deref() {
            None if roots.is_some() => (SslMode::Require, Verify::IssuerAndName),
            Some("disable") => (SslMode::Disable, Verify::Nothing),
            None | Some("allow" | "prefer") => (SslMode::Prefer, Verify::Nothing),
            Some("require") if roots.is_none() => (SslMode::Require, Verify::Nothing),
            Some("require" | "verify-ca") => (SslMode::Require, Verify::Issuer),
            Some("verify-full") => (SslMode::Require, Verify::IssuerAndName),
            Some(_) => return Err("sslmode is disable, prefer, require, verify-ca or verify-full".into()),
        };
        config.ssl_mode(mode);
        let roots = roots.filter(|path| path != "system").map(|path| PathBuf::from(&*path));
        // A public authority certifies anyone, so only the name could tell our server from a stranger's.
        if verify == Verify::Issuer && roots.is_none() {
            return Err(
                "this sslmode checks no host name, so it needs sslrootcert=FILE with the server's own \
                        authority; for the system's authorities, use sslmode=verify-full"
                    .into(),
            );
        }
        Ok(Self { config, verify, roots, identity, connector: Arc::default() })
    }
}

impl Server {
    pub(crate) fn connector(&self) -> Result<MakeTlsConnector> {
        if let Some(connector) = self.connector.get() {
            return Ok(connector.clone());
        }
        let mut builder = TlsConnector::builder();
        builder.danger_accept_invalid_certs(self.verify < Verify::Issuer);
        builder.danger_accept_invalid_hostnames(self.verify < Verify::IssuerAndName);
        if let Some(path) = &self.roots {
            let refusal = |reason: String| Error::Failed(format!("sslrootcert {}: {reason}", path.display()));
            let pem = std::fs::read(path).map_err(|error| refusal(error.to_string()))?;
            let roots = Certificate::stack_from_pem(&pem).ok().filter(|roots| !roots.is_empty());
            builder.disable_built_in_roots(true);
            for root in roots.ok_or_else(|| refusal("it holds no certificate in PEM".into()))? {
                builder.add_root_certificate(root);
            }
        }
        if let Some((files, password)) = &self.identity {
            builder.identity(identity(files, password).map_err(Error::Failed)?);
        }
        let connector = builder.build().map_err(|error| Error::Failed(error.to_string()))?;
        Ok(self.connector.get_or_init(|| MakeTlsConnector::new(connector)).clone())
    }
}

/// Providers give out keys in PKCS #1, which the driver does not take.
fn identity(files: &[PathBuf; 2], password: &str) -> Result<Identity, String> {
    let [certificate, key] = files
        .each_ref()
        .map(|path| std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display())));
    let key = PKey::private_key_from_pem_passphrase(&key?, password.replace('\0', "").as_bytes())
        .and_then(|key| key.private_key_to_pem_pkcs8());
    let key = key.map_err(|_| "sslkey holds no key in PEM, or sslpassword is wrong")?;
    Identity::from_pkcs8(&certificate?, &key).map_err(|_| "sslcert holds no certificate in PEM".into())
}
