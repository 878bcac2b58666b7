//! Java's trust stores and key stores, as PEM.

use std::sync::LazyLock;

use openssl::pkcs12::Pkcs12;
use openssl::pkey::PKey;
use openssl::provider::Provider;
use openssl::x509::X509;
use regex::Regex;

use super::java_store::Store;
use super::{Reading, java_store, unhonoured};

pub(super) fn take(reading: &mut Reading) -> Result<(), String> {
    trusted(reading, "")?.into_iter().for_each(|pem| reading.set("ssl.ca.pem", pem));
    if let Some((certificates, key)) = identity(reading, "")? {
        reading.set("ssl.certificate.pem", certificates);
        reading.set("ssl.key.pem", key);
    }
    if let Some(algorithm) = reading.take("ssl.endpoint.identification.algorithm") {
        reading.set(
            "ssl.endpoint.identification.algorithm",
            if algorithm.is_empty() { "none".into() } else { algorithm.to_lowercase() },
        );
    }
    if reading.take("ssl.enabled.protocols").is_some_and(|protocols| !protocols.contains("TLSv1.2")) {
        return Err(unhonoured("ssl.enabled.protocols", "TLSv1.2 cannot be turned off"));
    }
    if let Some(suites) =
        reading.left.get_mut("ssl.cipher.suites").filter(|suites| suites.starts_with("TLS_"))
    {
        // Those of TLS 1.3 have no other name, and cannot be chosen among.
        let names = suites
            .split(',')
            .filter(|name| name.contains("_WITH_") && !name.contains('\0'))
            .map(|name| openssl::ssl::cipher_name(name.trim()));
        *suites = Vec::from_iter(names.filter(|name| *name != "(NONE)")).join(":");
        if suites.is_empty() {
            return Err(unhonoured("ssl.cipher.suites", "it names no suite of TLSv1.2"));
        }
    }
    Ok(())
}

pub(super) fn trusted(reading: &mut Reading, prefix: &str) -> Result<Option<String>, String> {
    let store = open(reading, &format!("{prefix}ssl.truststore"), &["certificates"], None)?;
    store
        .map(|store| pem(&store.certificates).ok_or(format!("{prefix}ssl.truststore holds no certificate")))
        .transpose()
}

/// The certificates, and the key.
pub(super) fn identity(reading: &mut Reading, prefix: &str) -> Result<Option<(String, String)>, String> {
    let password = format!("{prefix}ssl.key.password");
    let key_password = reading.left.get(&password).cloned();
    let Some(Store { key, certificates }) =
        open(reading, &format!("{prefix}ssl.keystore"), &["certificate.chain", "key"], Some(key_password))?
    else {
        return Ok(None);
    };
    reading.take(&password);
    let key = key.and_then(|key| String::from_utf8(key.private_key_to_pem_pkcs8().ok()?).ok());
    pem(&certificates)
        .zip(key)
        .map(Some)
        .ok_or(format!("{prefix}ssl.keystore holds no key with a certificate, or its password is wrong"))
}

fn pem(certificates: &[X509]) -> Option<String> {
    let pems: Option<Vec<_>> = certificates.iter().map(|certificate| certificate.to_pem().ok()).collect();
    String::from_utf8(pems?.concat()).ok().filter(|pem| !pem.is_empty())
}

/// Like Java, it goes by the content and not by the stated type. `key_password` is given for a key store.
fn open(
    reading: &mut Reading,
    name: &str,
    inline: &[&str],
    key_password: Option<Option<String>>,
) -> Result<Option<Store>, String> {
    let mut take = |key: &str| reading.take(&format!("{name}.{key}")).filter(|value| !value.is_empty());
    let (path, password, _) = (take("location"), take("password"), take("type"));
    let inline = String::from_iter(inline.iter().filter_map(|key| take(key)).map(|pem| with_lines(&pem)));
    let bytes = match &path {
        Some(path) => reading.file(path)?,
        None if inline.is_empty() => return Ok(None),
        None => inline.into_bytes(),
    };
    let key_password = key_password.map(|own| own.or(password.clone()).unwrap_or_default());
    let store = match bytes.first() {
        _ if bytes.starts_with(&java_store::MAGIC) => {
            java_store::read(&bytes, password.as_deref(), key_password.as_deref())
        }
        Some(0x30) => read_pkcs12(&bytes, &password.unwrap_or_default()),
        _ => read_pem(&bytes, &key_password.unwrap_or_default()),
    };
    store.map(Some).map_err(|reason| format!("{name} cannot be opened: {reason}"))
}

fn read_pkcs12(bytes: &[u8], password: &str) -> Result<Store, &'static str> {
    // Java 8 encrypts certificates with RC2.
    static LEGACY: LazyLock<Option<Provider>> =
        LazyLock::new(|| Provider::try_load(None, "legacy", true).ok());
    let store =
        Pkcs12::from_der(bytes).ok().filter(|_| !password.contains('\0')).ok_or("it is not PKCS #12")?;
    let parsed =
        store.parse2(password).ok().or_else(|| LEGACY.as_ref().and_then(|_| store.parse2(password).ok()));
    let parsed = parsed.ok_or("its password is wrong or missing")?;
    Ok(Store {
        key: parsed.pkey,
        certificates: parsed.cert.into_iter().chain(parsed.ca.into_iter().flatten()).collect(),
    })
}

fn read_pem(bytes: &[u8], password: &str) -> Result<Store, &'static str> {
    let certificates = X509::stack_from_pem(bytes).ok().filter(|found| !found.is_empty());
    let key = (!password.contains('\0'))
        .then(|| PKey::private_key_from_pem_passphrase(bytes, password.as_bytes()).ok());
    Ok(Store { key: key.flatten(), certificates: certificates.ok_or("it is none of JKS, PKCS #12 and PEM")? })
}

/// A continued line has lost its line breaks.
fn with_lines(pem: &str) -> String {
    static BLOCK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"-+BEGIN ([A-Z ]+)-+([^-]*)-+END [A-Z ]+-+").expect("the pattern is a constant")
    });
    String::from_iter(BLOCK.captures_iter(pem).map(|block| {
        let base64 = Vec::from_iter(block[2].chars().filter(|c| !c.is_whitespace()));
        let lines = Vec::from_iter(base64.chunks(64).map(String::from_iter)).join("\n");
        format!("-----BEGIN {0}-----\n{lines}\n-----END {0}-----\n", &block[1])
    }))
}
