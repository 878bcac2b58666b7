//! A server's certificate, which is read again when its files change.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use native_tls::{Identity, Protocol};
use openssl::pkey::PKey;
use openssl::x509::X509;
use serde::Deserialize;
use tokio_native_tls::TlsAcceptor;

const LOOK_AGAIN: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Files {
    certificate: PathBuf,
    key: PathBuf,
}

type Contents = Result<[Vec<u8>; 2], String>;

#[derive(Clone)]
pub struct Tls {
    pub files: Files,
    /// As they were last seen, whether or not they could be used.
    seen: (Instant, Contents),
    acceptor: TlsAcceptor,
}

impl Files {
    fn read(&self) -> Contents {
        let read = |path: &PathBuf| {
            std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
        };
        Ok([read(&self.certificate)?, read(&self.key)?])
    }

    fn acceptor(&self, contents: &Contents) -> Result<TlsAcceptor, String> {
        let ([chain, key], [certificate_file, key_file]) =
            (contents.as_ref()?, [&self.certificate, &self.key].map(|path| path.display()));
        let public = X509::from_pem(chain)
            .and_then(|own| own.public_key())
            .map_err(|_| format!("{certificate_file} holds no certificate in PEM"))?;
        let key = PKey::private_key_from_pem_passphrase(key, b"").ok().filter(|key| key.public_eq(&public));
        let key = key.and_then(|key| key.private_key_to_pem_pkcs8().ok());
        let key = key.ok_or_else(|| {
            format!("{key_file} is not the key of {certificate_file}, in PEM and with no password")
        })?;
        let acceptor = Identity::from_pkcs8(chain, &key).and_then(|identity| {
            native_tls::TlsAcceptor::builder(identity).min_protocol_version(Some(Protocol::Tlsv12)).build()
        });
        acceptor.map(TlsAcceptor::from).map_err(|error| format!("{certificate_file} cannot be used: {error}"))
    }
}

impl Tls {
    pub fn open(files: Files) -> Result<Self, String> {
        let contents = files.read();
        Ok(Self { acceptor: files.acceptor(&contents)?, seen: (Instant::now(), contents), files })
    }

    /// Files that cannot be used, as when only one of the two is new yet, leave the old certificate in force.
    pub(crate) fn acceptor(&mut self) -> TlsAcceptor {
        if self.seen.0.elapsed() >= LOOK_AGAIN {
            let contents = self.files.read();
            if contents != self.seen.1 {
                match self.files.acceptor(&contents) {
                    Ok(acceptor) => {
                        self.acceptor = acceptor;
                        tracing::info!("the certificate is read again");
                    }
                    Err(reason) => tracing::error!("the old certificate stays in force: {reason}"),
                }
            }
            self.seen = (Instant::now(), contents);
        }
        self.acceptor.clone()
    }
}
