//! OAuth's client credentials grant, under librdkafka's names for its properties.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Certificate, Url};
use restante_core::http;
use serde_json::Value;

use super::Token;
use crate::Settings;

pub(super) const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const KNOWN: [&str; 9] = [
    "method",
    "token.endpoint.url",
    "client.id",
    "client.secret",
    "scope",
    "audience",
    "extensions",
    "grant.type",
    "sub.claim.name",
];
const TIMEOUT: Duration = Duration::from_secs(5);
const LONGEST_ANSWER: usize = 1 << 20;
/// For a token that does not tell its life.
const USUAL_LIFE: Duration = Duration::from_mins(5);

pub(super) struct ClientCredentials {
    url: Url,
    id: String,
    secret: String,
    form: String,
    client: reqwest::Client,
}

impl ClientCredentials {
    pub(super) fn new(settings: &Settings) -> Result<Self, String> {
        let given = |name: &str| settings.property(&format!("sasl.oauthbearer.{name}"));
        let needed = |name: &str| {
            given(name).map(String::from).ok_or_else(|| format!("OAuth needs sasl.oauthbearer.{name}"))
        };
        let mut names = settings
            .properties
            .keys()
            .filter_map(|name| name.strip_prefix("sasl.oauthbearer."))
            .map(|name| name.trim_start_matches("client.credentials."));
        if let Some(name) = names.find(|name| {
            !KNOWN.contains(name) || *name == "grant.type" && given(name) != Some("client_credentials")
        }) {
            return Err(format!(
                "sasl.oauthbearer.{name} cannot be honoured: tokens are got with a client id and a secret"
            ));
        }
        let url = http::url(&needed("token.endpoint.url")?)
            .ok_or("sasl.oauthbearer.token.endpoint.url is no http(s) URL")?;
        let more = ["scope", "audience"]
            .into_iter()
            .filter_map(|name| Some(format!("&{name}={}", utf8_percent_encode(given(name)?, RESERVED))));
        let pem = match settings.property("https.ca.location").filter(|path| *path != "probe") {
            Some(path) => std::fs::read(path).map_err(|error| format!("cannot read {path}: {error}"))?,
            None => settings.property("https.ca.pem").unwrap_or_default().into(),
        };
        let authorities =
            Certificate::from_pem_bundle(&pem).map_err(|_| "https.ca holds no certificate in PEM")?;
        let client = authorities
            .into_iter()
            .fold(http::client(Some(&url), Some(TIMEOUT)), reqwest::ClientBuilder::add_root_certificate);
        Ok(Self {
            client: client.pool_max_idle_per_host(0).build().map_err(|error| error.to_string())?,
            url,
            id: needed("client.id")?,
            secret: needed("client.secret")?,
            form: format!("grant_type=client_credentials{}", String::from_iter(more)),
        })
    }

    pub(super) async fn token(&self) -> Result<Token, String> {
        let (issuer, asked) = (self.url.origin().ascii_serialization(), Timestamp::now());
        // As Java's client does, the id and the secret go as they are.
        let request = self.client.post(self.url.clone()).basic_auth(&self.id, Some(&self.secret));
        let request =
            request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(self.form.clone());
        let answer = http::send(request, LONGEST_ANSWER)
            .await
            .map_err(|error| format!("cannot reach {issuer}: {error}"))?;
        let json: Value = serde_json::from_slice(&answer.body).unwrap_or_default();
        let Some(value) = json["access_token"].as_str().filter(|_| answer.status.is_success()) else {
            // Only the code, since a description can quote the secret.
            let code = json["error"]
                .as_str()
                .filter(|code| code.len() < 40 && *code != self.secret)
                .unwrap_or("no token");
            return Err(format!("{issuer} answers {}: {code}", answer.status));
        };
        let life = json["expires_in"].as_u64().or_else(|| json["expires_in"].as_str()?.parse().ok());
        let by_life = life.and_then(|life| asked.checked_add(Duration::from_secs(life)).ok());
        let expires = by_life.into_iter().chain(claimed_expiry(value)).min();
        Ok(Token { value: value.into(), expires: expires.unwrap_or(asked + USUAL_LIFE) })
    }
}

fn claimed_expiry(token: &str) -> Option<Timestamp> {
    let claims: Value =
        serde_json::from_slice(&URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()?;
    Timestamp::from_second(claims["exp"].as_i64()?).ok()
}
