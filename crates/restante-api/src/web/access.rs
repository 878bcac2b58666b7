//! Who is asking: a token, a session, or a trusted proxy's word.

use std::net::SocketAddr;

use axum::extract::ConnectInfo;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};

use crate::requests::Caller;
use crate::web::people::{Person, Roles};
use crate::web::problem::Problem;
use crate::web::settings::{Header, Settings, Token};

/// Among a request's extensions, once its cookie or its bearer token has been checked.
#[derive(Clone)]
pub(crate) enum Shown {
    Token(Caller),
    Person(Person),
    /// A token of the issuer's that is refused, and why.
    Refused(&'static str),
}

pub(crate) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, secret) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| secret.trim())
}

impl Settings {
    pub(crate) fn caller(&self, request: &Parts) -> Result<Caller, Problem> {
        let (secret, shown) = (bearer(&request.headers), request.extensions.get::<Shown>());
        let of_cookie = if let Some(Shown::Token(caller)) = shown { Some(caller) } else { None };
        if let Some(caller) =
            self.anyone.as_ref().or_else(|| Some(&self.token(secret?)?.caller)).or(of_cookie)
        {
            return Ok(caller.clone());
        }
        if let Some(person) = self.person(request) {
            return self.caller_for(&person).ok_or_else(|| {
                Problem::new(StatusCode::FORBIDDEN, format!("{} has no role here", person.name))
            });
        }
        let reason = match (shown, secret) {
            (Some(Shown::Refused(why)), _) => format!("the token is refused, since {why}"),
            (_, Some(_)) => "the token is not known".into(),
            (_, None) => "this needs a token".into(),
        };
        Err(Problem::new(StatusCode::UNAUTHORIZED, format!("{reason}; send one as `Authorization: Bearer`")))
    }

    pub(crate) fn token(&self, secret: &str) -> Option<&Token> {
        let hash = blake3::hash(secret.trim().as_bytes());
        self.tokens.iter().find(|token| token.hash == hash)
    }

    /// A proxy may send a bearer token of its own along with the name.
    pub(crate) fn person(&self, request: &Parts) -> Option<Person> {
        if let Some(Shown::Person(person)) = request.extensions.get() {
            Some(person.clone())
        } else {
            self.vouched_for(request)
        }
    }

    /// By today's configuration, whenever they signed in.
    pub(crate) fn caller_for(&self, person: &Person) -> Option<Caller> {
        let (own, common) = self.roles_on_all(person)?;
        Caller::person(&person.name, person.grants(own, common, &self.teams))
    }

    fn roles_on_all(&self, person: &Person) -> Option<(Option<crate::requests::Role>, &Roles)> {
        if person.is_proxys {
            self.proxy
                .as_ref()
                .map(|proxy| (proxy.roles.get(&person.name).copied().or(proxy.role), &proxy.groups))
        } else {
            self.provider.as_ref().map(|provider| (provider.table.role, &provider.table.groups))
        }
    }

    /// People have hundreds of groups, and a cookie has room for a few.
    pub(crate) fn with_known_groups(&self, mut person: Person) -> Person {
        let common = self.roles_on_all(&person).map(|(_, common)| common);
        person.groups.retain(|group| {
            self.teams.values().map(|team| &team.groups).chain(common).any(|roles| roles.contains_key(group))
        });
        person
    }

    fn vouched_for(&self, request: &Parts) -> Option<Person> {
        let peer = request.extensions.get::<ConnectInfo<SocketAddr>>()?.ip().to_canonical();
        let proxy =
            self.proxy.as_ref().filter(|proxy| proxy.from.iter().any(|network| network.0.contains(&peer)))?;
        // Of two, one may be the client's own.
        let only = |header: &Header| match Vec::from_iter(request.headers.get_all(&header.0))[..] {
            [only] => str::from_utf8(only.as_bytes()).ok().filter(|text| !text.is_empty()),
            _ => None,
        };
        let groups =
            proxy.groups_header.as_ref().and_then(only).into_iter().flat_map(|groups| groups.split(','));
        Some(Person {
            name: only(&proxy.header)?.into(),
            groups: groups.map(|group| group.trim().into()).collect(),
            is_proxys: true,
        })
    }
}
