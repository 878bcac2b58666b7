//! Sessions. A cookie, or a terminal's bearer token, proves one by its seal, so any instance can check it. A token's session
//! is sealed with its secret, and ends with that; a person's with the ledger's key. Signing out is noted in the ledger.

use std::sync::Arc;

use axum::http::{Extensions, HeaderMap, header};
use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use cookie::{Cookie, SameSite};
use jiff::{SignedDuration, Timestamp};
use restante_engine::{Engine, Error};
use serde::{Deserialize, Serialize};

use crate::web::access::{Shown, bearer};
use crate::web::app::{App, Lane};
use crate::web::people::Person;
use crate::web::problem::Problem;
use crate::web::settings::{Settings, Token};

pub(crate) const COOKIE: &str = "restante";
pub(crate) const LIFE: SignedDuration = SignedDuration::from_hours(12);
/// Tells a session from an issuer's token.
const PREFIX: &str = "session_";

/// Among a request's extensions if it has a good one.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Session {
    pub(crate) id: String,
    pub(crate) until: Timestamp,
    /// With none, it is a token's.
    person: Option<Person>,
}

impl Session {
    pub(crate) fn new(person: Option<Person>, until: Timestamp) -> Self {
        Self { id: restante_ledger::random_id(), until, person }
    }

    pub(crate) fn sealed(&self, key: &blake3::Hash) -> String {
        let text = URL_SAFE_NO_PAD.encode(serde_json::to_vec(self).unwrap_or_default());
        format!("{PREFIX}{text}.{}", blake3::keyed_hash(key.as_bytes(), text.as_bytes()))
    }

    /// `people` is the key of their sessions, if any can sign in.
    fn open(sealed: &str, tokens: &[Token], people: Option<&blake3::Hash>) -> Option<(Self, Shown)> {
        let (text, seal) = sealed.strip_prefix(PREFIX)?.split_once('.')?;
        let seal = blake3::Hash::from_hex(seal).ok()?;
        let fits = |key: &blake3::Hash| blake3::keyed_hash(key.as_bytes(), text.as_bytes()) == seal;
        let session: Self = serde_json::from_slice(&URL_SAFE_NO_PAD.decode(text).ok()?).ok()?;
        let shown = match &session.person {
            Some(person) => people.filter(|key| fits(key)).map(|_| Shown::Person(person.clone()))?,
            None => Shown::Token(tokens.iter().find(|token| fits(&token.hash))?.caller.clone()),
        };
        (session.until > Timestamp::now()).then_some((session, shown))
    }
}

pub(crate) fn cookies<'h>(headers: &'h HeaderMap, name: &'h str) -> impl Iterator<Item = String> + 'h {
    let headers = headers.get_all(header::COOKIE).into_iter().filter_map(|value| value.to_str().ok());
    headers
        .flat_map(Cookie::split_parse)
        .flatten()
        .filter(move |cookie| cookie.name() == name)
        .map(|cookie| cookie.value().into())
}

/// Checks what a request shows that needs the ledger or the provider.
pub(crate) async fn identify(app: &Arc<App>, headers: &HeaderMap) -> Result<Extensions, Problem> {
    let (mut found, secret, own) = (Extensions::new(), bearer(headers), Arc::clone(app));
    if let (Some(provider), Some(token)) = (
        app.settings.provider.clone(),
        secret.filter(|secret| secret.matches('.').count() == 2 && app.settings.token(secret).is_none()),
    ) {
        let token = token.to_owned();
        found.insert(
            app.with_engine(Lane::Provider, move |_| provider.bearer(&token))
                .await?
                .map_or_else(Shown::Refused, Shown::Person),
        );
        return Ok(found);
    }
    let sealed = Vec::from_iter(
        secret
            .map(String::from)
            .into_iter()
            .chain(cookies(headers, COOKIE))
            .filter(|text| text.starts_with(PREFIX)),
    );
    if sealed.is_empty() {
        return Ok(found);
    }
    let check = move |engine: &Engine| {
        let settings = &own.settings;
        let people = (settings.provider.is_some() || settings.proxy.is_some())
            .then(|| key_for_people(&own, engine))
            .transpose()?;
        let Some((session, shown)) =
            sealed.iter().find_map(|text| Session::open(text, &settings.tokens, people.as_ref()))
        else {
            return Ok(None);
        };
        Ok((!engine.ledger.sessions().has_ended(&session.id)?).then_some((session, shown)))
    };
    if let Some((session, shown)) = app.with_engine(Lane::Session, check).await? {
        found.insert(session);
        found.insert(shown);
    }
    Ok(found)
}

/// 256 random bits, in hexadecimal.
pub fn random_secret() -> restante_engine::Result<String> {
    let mut bytes = [0; 32];
    openssl::rand::rand_bytes(&mut bytes).map_err(|error| Error::Failed(error.to_string()))?;
    Ok(blake3::Hash::from_bytes(bytes).to_string())
}

pub(crate) fn key_for_people(app: &App, engine: &Engine) -> restante_engine::Result<blake3::Hash> {
    if let Some(key) = app.session_key.get() {
        return Ok(*key);
    }
    let key = blake3::hash(engine.ledger.sessions().key(&random_secret()?)?.as_bytes());
    Ok(*app.session_key.get_or_init(|| key))
}

/// With no life, it makes a browser forget its own.
pub(crate) fn set_cookie(settings: &Settings, name: &str, value: &str, life: SignedDuration) -> String {
    let cookie = Cookie::build((name, value))
        .path(format!("{}/", settings.prefix()))
        .http_only(true)
        // Not Strict, or a link in an alert would find nobody signed in.
        .same_site(SameSite::Lax)
        .secure(settings.public_url.as_ref().map_or(settings.scheme(), url::Url::scheme) == "https")
        .max_age(cookie::time::Duration::seconds(life.as_secs()));
    cookie.to_string()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_session_ends_at_its_time_and_can_be_neither_made_longer_nor_renamed() {
        let token = json!({"name": "ops", "role": "viewer", "secret": "0123456789abcdef"});
        let (token, people) = (serde_json::from_value::<Token>(token).unwrap(), blake3::hash(b"people"));
        let opens =
            |sealed: &str| Session::open(sealed, std::slice::from_ref(&token), Some(&people)).is_some();
        let (past, future) = (Timestamp::now() - LIFE, Timestamp::now() + LIFE);
        let person = Person { name: "admin".into(), groups: Vec::new(), is_proxys: false };
        for (person, key, other) in [(None, &token.hash, &people), (Some(person), &people, &token.hash)] {
            let good = Session::new(person, future);
            let (ended, renamed) =
                (Session { until: past, ..good.clone() }, Session { id: "b".into(), ..good.clone() });
            let forged = |like: &Session| {
                format!(
                    "{}.{}",
                    good.sealed(key).split_once('.').unwrap().0,
                    like.sealed(key).split_once('.').unwrap().1
                )
            };
            assert!(opens(&good.sealed(key)) && opens(&forged(&good)));
            assert!(
                ![ended.sealed(key), forged(&ended), forged(&renamed), good.sealed(other)]
                    .iter()
                    .any(|sealed| opens(sealed))
            );
        }
    }
}
