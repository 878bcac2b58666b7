//! The server's part of the configuration. `docs/security.md` describes each key.

use std::collections::{BTreeMap, HashSet};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::http::HeaderName;
use ipnet::IpNet;
use restante_engine::settings::Wait;
use restante_http::tls;
use restante_ledger::Query;
use serde::Deserialize;
use url::Url;

use crate::requests::{Caller, Role};
use crate::web::oidc;
use crate::web::people::Roles;
pub use crate::web::people::Team;

const USUAL_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 7878);
const SHORTEST_SECRET: usize = 16;

/// `[web]`.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Web {
    pub listen: Option<SocketAddr>,
    hosts: Vec<String>,
    query_timeout: Option<Wait>,
    proxy: Option<Proxy>,
    tls: Option<tls::Files>,
    oidc: Option<oidc::Table>,
}

/// `[web.proxy]`: a reverse proxy that says who is asking.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Proxy {
    pub(crate) from: Vec<Network>,
    pub(crate) header: Header,
    /// Of everyone whom `roles` does not name. Without it they are refused.
    pub(crate) role: Option<Role>,
    #[serde(default)]
    pub(crate) roles: BTreeMap<String, Role>,
    pub(crate) groups_header: Option<Header>,
    #[serde(default)]
    pub(crate) groups: Roles,
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Network(pub(crate) IpNet);

impl TryFrom<String> for Network {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        network.map(Self).map_err(|_| format!("`{text}` is not an address or a network such as 10.0.0.0/24"))
    }
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Header(pub(crate) HeaderName);

impl TryFrom<String> for Header {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map(Self).map_err(|_| format!("`{text}` is not the name of a header"))
    }
}

/// `[[token]]`. Only a hash of the secret is kept, and hashes compare in constant time.
#[derive(Clone, Deserialize)]
#[serde(try_from = "TokenTable")]
pub struct Token {
    pub(crate) caller: Caller,
    pub(crate) hash: blake3::Hash,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TokenTable {
    name: String,
    role: Role,
    /// Any value, since the error for one of the wrong type would quote it.
    secret: serde_json::Value,
    query: Option<String>,
}

impl TryFrom<TokenTable> for Token {
    type Error = String;

    fn try_from(TokenTable { name, role, secret, query }: TokenTable) -> Result<Self, String> {
        let is_fit =
            |secret: &&str| secret.len() >= SHORTEST_SECRET && secret.chars().all(|c| c.is_ascii_graphic());
        let secret = secret.as_str().map(str::trim).filter(is_fit).ok_or_else(|| {
            format!("a token's secret is a string of at least {SHORTEST_SECRET} ASCII characters and no space, as from `openssl rand -hex 24`")
        })?;
        if name.trim().is_empty() {
            return Err("a token needs a name".into());
        }
        let parsed = query.as_deref().map(Query::parse).transpose().map_err(|error| error.to_string())?;
        if parsed.is_some_and(|query| query.is_empty()) {
            return Err("a token's query is empty; leave it out for a token that sees every letter".into());
        }
        Ok(Self { caller: Caller::new(name, role, query), hash: blake3::hash(secret.as_bytes()) })
    }
}

/// All that the server needs, checked as a whole.
pub struct Settings {
    pub listen: SocketAddr,
    pub(crate) hosts: Vec<String>,
    pub(crate) query_timeout: Duration,
    pub(crate) proxy: Option<Proxy>,
    pub(crate) provider: Option<Arc<oidc::Provider>>,
    pub(crate) tls: Option<tls::Tls>,
    pub(crate) teams: BTreeMap<String, Team>,
    pub(crate) tokens: Vec<Token>,
    pub(crate) public_url: Option<Url>,
    /// Who everyone is, if there is no authentication.
    pub(crate) anyone: Option<Caller>,
}

impl Settings {
    /// Without authentication, what is done goes by the name of `actor`.
    pub fn new(
        web: Web,
        tokens: Vec<Token>,
        teams: BTreeMap<String, Team>,
        public_url: Option<&str>,
        actor: &str,
    ) -> Result<Self, String> {
        let listen = web.listen.unwrap_or(USUAL_ADDRESS);
        let public_url = public_url.map(Url::parse).transpose().map_err(|error| error.to_string())?;
        let is_open = tokens.is_empty() && web.proxy.is_none() && web.oidc.is_none();
        if is_open && !listen.ip().to_canonical().is_loopback() {
            return Err(format!(
                "{listen} can be reached from other machines, so it needs authentication: add a [[token]], [web.oidc] or [web.proxy] to the configuration"
            ));
        }
        let (mut names, mut hashes) = (HashSet::new(), HashSet::new());
        if let Some(token) =
            tokens.iter().find(|token| !names.insert(&token.caller.name) || !hashes.insert(token.hash))
        {
            return Err(format!("the token {} has the name or the secret of another", token.caller.name));
        }
        // Otherwise everyone would get the proxy's common role, and nobody a team's.
        if web.oidc.is_none()
            && web.proxy.as_ref().is_some_and(|proxy| proxy.groups_header.is_none())
            && teams.values().any(|team| !team.groups.is_empty())
        {
            return Err("teams name groups, so [web.proxy] needs a groups_header".into());
        }
        let public_host = public_url.iter().filter_map(Url::host_str).map(String::from);
        Ok(Self {
            listen,
            hosts: web.hosts.into_iter().chain(public_host).chain(["localhost".into()]).collect(),
            query_timeout: web.query_timeout.map_or(Duration::from_secs(10), |wait| wait.0),
            proxy: web.proxy,
            provider: web.oidc.map(oidc::Provider::new).transpose()?.map(Arc::new),
            tls: web.tls.map(tls::Tls::open).transpose()?,
            teams,
            tokens,
            public_url,
            anyone: is_open.then(|| Caller::admin(actor)),
        })
    }

    pub fn scheme(&self) -> &'static str {
        if self.tls.is_some() { "https" } else { "http" }
    }

    /// Asks the sign-in provider, if there is one.
    pub fn check_provider(&self) -> Option<restante_engine::Result<String>> {
        self.provider.as_ref().map(|provider| provider.check())
    }

    /// Why a server with these settings cannot go over to the `new` ones while it runs.
    pub(crate) fn refuse_change(&self, new: &Self) -> Result<(), &'static str> {
        if self.listen != new.listen
            || self.tls.as_ref().map(|tls| &tls.files) != new.tls.as_ref().map(|tls| &tls.files)
        {
            Err("listen and [web.tls] change only with a restart")
        } else if self.anyone.is_none() && new.anyone.is_some() {
            Err("authentication is turned off only with a restart")
        } else {
            Ok(())
        }
    }

    /// The path that every route is under, with no slash at its end.
    pub(crate) fn prefix(&self) -> &str {
        self.public_url.as_ref().map_or("", |url| url.path().trim_end_matches('/'))
    }
}
