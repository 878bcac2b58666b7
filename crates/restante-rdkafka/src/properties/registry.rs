//! The keys of Confluent's schema registry client.

use super::jaas::Jaas;
use super::{Properties, Reading, tls, unhonoured};

const PREFIX: &str = "schema.registry.";

#[derive(Clone, Default)]
pub struct RegistryAccess {
    pub url: String,
    /// A user and a password.
    pub basic: Option<(String, String)>,
    pub token: Option<String>,
    pub headers: Properties,
    /// In PEM, as is the identity's certificate and key.
    pub authorities: Option<String>,
    pub identity: Option<(String, String)>,
}

pub(super) fn take(reading: &mut Reading) -> Result<Option<RegistryAccess>, String> {
    let mut take =
        |key: &str| [reading.take(&format!("{PREFIX}{key}")), reading.take(key)].into_iter().flatten().next();
    let (info, source) = (take("basic.auth.user.info"), take("basic.auth.credentials.source"));
    let (token, token_source) = (take("bearer.auth.token"), take("bearer.auth.credentials.source"));
    let headers = [
        ("bearer.auth.logical.cluster", "target-sr-cluster"),
        ("bearer.auth.identity.pool.id", "confluent-identity-pool-id"),
    ];
    let headers = headers.into_iter().filter_map(|(key, header)| Some((header.into(), take(key)?))).collect();
    if token_source.is_some_and(|source| source != "STATIC_TOKEN") {
        return Err(unhonoured(
            "bearer.auth.credentials.source",
            "a registry takes a user and a password, or a STATIC_TOKEN",
        ));
    }
    let basic = match source.as_deref() {
        Some("SASL_INHERIT") => {
            let mut options = reading
                .left
                .get("sasl.jaas.config")
                .and_then(|text| Jaas::parse(text))
                .map(|jaas| jaas.options)
                .unwrap_or_default();
            options.remove("username").zip(options.remove("password"))
        }
        None | Some("USER_INFO" | "URL") => {
            let split =
                |info: String| info.split_once(':').map(|(user, password)| (user.into(), password.into()));
            info.map(|info| split(info).ok_or("basic.auth.user.info is not USER:PASSWORD")).transpose()?
        }
        Some(_) => return Err(unhonoured("basic.auth.credentials.source", "it names a class of Java's")),
    };
    let (authorities, identity) = (tls::trusted(reading, PREFIX)?, tls::identity(reading, PREFIX)?);
    // Several are instances of one registry.
    let url =
        reading.take("schema.registry.url").and_then(|urls| Some(urls.split(',').next()?.trim().to_owned()));
    Ok(url.filter(|url| !url.is_empty()).map(|url| RegistryAccess {
        url,
        basic,
        token,
        headers,
        authorities,
        identity,
    }))
}
