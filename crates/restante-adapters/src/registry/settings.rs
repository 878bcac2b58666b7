//! `schema_registry`: a URL, or a table. No error repeats a value, which may be a secret.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::OnceLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, Identity, Url};
use restante_rdkafka::properties::RegistryAccess as Access;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{Client, Registry};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Table {
    url: String,
    user: Option<String>,
    password: Option<String>,
    token: Option<String>,
    headers: BTreeMap<String, String>,
    context: Option<String>,
    ca: Option<PathBuf>,
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
}

impl Table {
    fn registry(self) -> Result<Registry, String> {
        let is_one = |url: &Url| ["http", "https"].contains(&url.scheme()) && !self.url.contains(",http");
        let url = Url::parse(&self.url).ok().filter(is_one);
        let url = url.ok_or("a schema registry needs one URL such as https://registry.example.com")?;
        let (headers, authorities, identity) = (self.headers(&url)?, self.authorities()?, self.identity()?);
        let context = self.context.map(|name| format!(".{}", name.trim_matches([':', '.'])));
        Ok(Registry::new(Client { url, headers, authorities, identity, context, http: OnceLock::new() }))
    }

    fn headers(&self, url: &Url) -> Result<HeaderMap, String> {
        let authorization = match (&self.user, &self.password, &self.token, url.authority().contains('@')) {
            (None, None, None, _) => None,
            (Some(user), Some(password), None, false) => {
                Some(format!("Basic {}", STANDARD.encode(format!("{user}:{password}"))))
            }
            (None, None, Some(token), false) => Some(format!("Bearer {}", token.trim())),
            _ => return Err("a schema registry takes one `user` with a `password`, or one `token`".into()),
        };
        let accept = ("accept", "application/vnd.schemaregistry.v1+json, application/json;q=0.9");
        let own = [accept].into_iter().chain(authorization.as_deref().map(|value| ("authorization", value)));
        let header = |(name, value): (&str, &str)| {
            let pair = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            pair.ok_or_else(|| format!("the schema registry's header `{name}` cannot be sent by HTTP"))
        };
        own.chain(self.headers.iter().map(|(name, value)| (&name[..], &value[..]))).map(header).collect()
    }

    fn authorities(&self) -> Result<Vec<Certificate>, String> {
        let Some(path) = &self.ca else { return Ok(Vec::new()) };
        let found = Certificate::from_pem_bundle(&read(path)?).ok().filter(|found| !found.is_empty());
        found.ok_or_else(|| format!("{} holds no certificate in PEM", path.display()))
    }

    fn identity(&self) -> Result<Option<Identity>, String> {
        match (&self.certificate, &self.key) {
            (None, None) => Ok(None),
            (Some(certificate), Some(key)) => Identity::from_pkcs8_pem(&read(certificate)?, &read(key)?)
                .map(Some)
                .map_err(|_| "`certificate` must be PEM, and `key` PKCS #8 in PEM with no password".into()),
            _ => Err("a schema registry takes a `certificate` only with its `key`".into()),
        }
    }
}

impl TryFrom<Access> for Registry {
    type Error = String;

    fn try_from(
        Access { url, basic, token, headers, authorities, identity }: Access,
    ) -> Result<Self, String> {
        let (user, password) = basic.unzip();
        let mut registry = Table { url, user, password, token, headers, ..Table::default() }.registry()?;
        let identity = identity
            .map(|(certificate, key)| Identity::from_pkcs8_pem(certificate.as_bytes(), key.as_bytes()))
            .transpose();
        let authorities = Certificate::from_pem_bundle(authorities.unwrap_or_default().as_bytes());
        (registry.client.identity, registry.client.authorities) =
            identity.ok().zip(authorities.ok()).ok_or("the schema registry's stores cannot be used")?;
        Ok(registry)
    }
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
}

impl FromStr for Registry {
    type Err = String;

    fn from_str(url: &str) -> Result<Self, String> {
        Table { url: url.into(), ..Table::default() }.registry()
    }
}

impl<'de> Deserialize<'de> for Registry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Table::default())
    }
}

impl<'de> Visitor<'de> for Table {
    type Value = Registry;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a URL, or a table with `url`")
    }

    fn visit_str<E: Error>(self, url: &str) -> Result<Registry, E> {
        url.parse().map_err(E::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Registry, A::Error> {
        Self::deserialize(MapAccessDeserializer::new(map))?.registry().map_err(Error::custom)
    }
}
