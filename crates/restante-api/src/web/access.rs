//! Who is asking: a token, the cookie that signing in with one gave, or a trusted proxy's word.

use std::net::SocketAddr;

use axum::extract::ConnectInfo;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};

use crate::requests::Caller;
use crate::web::problem::Problem;
use crate::web::session::Session;
use crate::web::settings::{Settings, Token};

impl Settings {
    pub(crate) fn caller(&self, request: &Parts) -> Result<Caller, Problem> {
        if let Some(anyone) = &self.anyone {
            return Ok(anyone.clone());
        }
        let bearer =
            request.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let secret =
            bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, secret)| secret);
        let signed_in = || request.extensions.get::<Session>().map(|session| &session.caller);
        if let Some(caller) =
            secret.and_then(|secret| self.token(secret)).map(|token| &token.caller).or_else(signed_in)
        {
            return Ok(caller.clone());
        }
        // A proxy may send a bearer token of its own along with the name.
        self.vouched_for(request).unwrap_or_else(|| {
            let reason = if secret.is_some() { "the token is not known" } else { "this needs a token" };
            Err(Problem::new(
                StatusCode::UNAUTHORIZED,
                format!("{reason}; send one as `Authorization: Bearer`"),
            ))
        })
    }

    pub(crate) fn token(&self, secret: &str) -> Option<&Token> {
        let hash = blake3::hash(secret.trim().as_bytes());
        self.tokens.iter().find(|token| token.hash == hash)
    }

    fn vouched_for(&self, request: &Parts) -> Option<Result<Caller, Problem>> {
        let peer = request.extensions.get::<ConnectInfo<SocketAddr>>()?.ip().to_canonical();
        let proxy =
            self.proxy.as_ref().filter(|proxy| proxy.from.iter().any(|network| network.0.contains(&peer)))?;
        // Of two, one may be the client's own.
        let [name] = Vec::from_iter(request.headers.get_all(&proxy.header.0))[..] else { return None };
        let name = str::from_utf8(name.as_bytes()).ok().filter(|name| !name.is_empty())?;
        let role = proxy.roles.get(name).copied().or(proxy.role);
        let refusal = || Problem::new(StatusCode::FORBIDDEN, format!("{name} has no role here"));
        Some(role.map(|role| Caller { name: name.into(), role, query: None }).ok_or_else(refusal))
    }
}
