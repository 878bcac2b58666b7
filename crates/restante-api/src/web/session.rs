//! The cookie that signing in gives. It proves that without holding the secret, so any instance can check it, and a
//! new secret ends it. Signing out is noted in the ledger.

use std::sync::Arc;

use axum::http::{HeaderMap, header};
use cookie::{Cookie, SameSite};
use jiff::{SignedDuration, Timestamp};

use crate::requests::Caller;
use crate::web::app::{App, Lane};
use crate::web::problem::Problem;
use crate::web::settings::{Settings, Token};

const NAME: &str = "restante";
const LIFE: SignedDuration = SignedDuration::from_hours(12);

/// Among a request's extensions if its cookie is good.
#[derive(Clone)]
pub(crate) struct Session {
    pub(crate) id: String,
    pub(crate) until: Timestamp,
    pub(crate) caller: Caller,
}

impl Session {
    pub(crate) async fn of(app: &Arc<App>, headers: &HeaderMap) -> Result<Option<Self>, Problem> {
        let Some(session) = Self::sealed(&app.settings, headers) else { return Ok(None) };
        let check = |engine: &restante_engine::Engine| {
            Ok((!engine.ledger.sessions().has_ended(&session.id)?).then_some(session))
        };
        app.with_engine(Lane::Session, check).await
    }

    fn sealed(settings: &Settings, headers: &HeaderMap) -> Option<Self> {
        let headers = headers.get_all(header::COOKIE).into_iter().filter_map(|value| value.to_str().ok());
        headers.flat_map(Cookie::split_parse).flatten().filter(|cookie| cookie.name() == NAME).find_map(
            |cookie| {
                let [id, until, given] = Vec::from_iter(cookie.value().split('.'))[..] else { return None };
                let until = Timestamp::from_second(until.parse().ok()?)
                    .ok()
                    .filter(|until| *until > Timestamp::now())?;
                let given = blake3::Hash::from_hex(given).ok()?;
                let token = settings.tokens.iter().find(|token| seal(token, id, until) == given)?;
                Some(Self { id: id.into(), until, caller: token.caller.clone() })
            },
        )
    }
}

fn seal(token: &Token, id: &str, until: Timestamp) -> blake3::Hash {
    blake3::keyed_hash(token.hash.as_bytes(), format!("session {id} until {}", until.as_second()).as_bytes())
}

/// The cookie that signs in with this token; with none, the one that makes a browser forget its own.
pub(crate) fn set_cookie(settings: &Settings, token: Option<&Token>) -> String {
    let (id, until) = (restante_ledger::random_id(), Timestamp::now() + LIFE);
    let value = token.map(|token| format!("{id}.{}.{}", until.as_second(), seal(token, &id, until)));
    let cookie = Cookie::build((NAME, value.unwrap_or_default()))
        .path(format!("{}/", settings.prefix()))
        .http_only(true)
        // Not Strict, or a link in an alert would find nobody signed in.
        .same_site(SameSite::Lax)
        .secure(settings.public_url.as_ref().is_some_and(|url| url.scheme() == "https"))
        .max_age(cookie::time::Duration::seconds(token.map_or(0, |_| LIFE.as_secs())));
    cookie.to_string()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_session_ends_at_its_time_and_can_be_neither_made_longer_nor_renamed() {
        let token = json!({"name": "ops", "role": "viewer", "secret": "0123456789abcdef"});
        let token: Token = serde_json::from_value(token).unwrap();
        let settings = Settings::new(Default::default(), vec![token.clone()], None, "").unwrap();
        let signs_in = |id: &str, until: Timestamp, sealed| {
            let cookie = format!("a=b; restante={id}.{}.{}", until.as_second(), seal(&token, "a", sealed));
            Session::sealed(&settings, &HeaderMap::from_iter([(header::COOKIE, cookie.parse().unwrap())]))
                .is_some()
        };
        let (past, future) = (Timestamp::now() - LIFE, Timestamp::now() + LIFE);
        assert!(signs_in("a", future, future));
        assert!(!signs_in("a", past, past) && !signs_in("a", future, past) && !signs_in("b", future, future));
    }
}
