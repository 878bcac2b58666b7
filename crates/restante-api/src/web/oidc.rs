//! `[web.oidc]`: the code flow with PKCE for pages, and the issuer's bearer tokens for the API. Its calls block.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreIdToken, CoreIdTokenVerifier,
    CoreJwsSigningAlgorithm as Algorithm, CoreProviderMetadata,
};
use openidconnect::{
    AuthType, AuthorizationCode, ClaimsVerificationError, ClientId, ClientSecret, CsrfToken, HttpRequest,
    HttpResponse, IssuerUrl, Nonce, NonceVerifier, OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier,
    RedirectUrl, RequestTokenError, Scope, TokenResponse,
};
use restante_core::{http, lock};
use restante_engine::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::requests::Role;
use crate::web::people::{Person, Roles};

/// None that needs only a shared secret, or nothing.
const ALGORITHMS: [Algorithm; 9] = [
    Algorithm::RsaSsaPkcs1V15Sha256,
    Algorithm::RsaSsaPkcs1V15Sha384,
    Algorithm::RsaSsaPkcs1V15Sha512,
    Algorithm::RsaSsaPssSha256,
    Algorithm::RsaSsaPssSha384,
    Algorithm::RsaSsaPssSha512,
    Algorithm::EcdsaP256Sha256,
    Algorithm::EcdsaP384Sha384,
    Algorithm::EdDsa,
];
const KEPT: Duration = Duration::from_hours(1);
/// A token with an unknown key makes the keys be fetched again, but no sooner than this.
const LEAST_KEPT: Duration = Duration::from_secs(10);
const TIMEOUT: Duration = Duration::from_secs(5);
const LONGEST_ANSWER: usize = 1 << 20;
const SKEW_SECONDS: i64 = 60;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Table {
    issuer: IssuerUrl,
    client_id: ClientId,
    /// Any value, since the error for one of the wrong type would quote it.
    client_secret: Option<Value>,
    /// Of bearer tokens.
    audience: Option<ClientId>,
    scopes: Option<Vec<String>>,
    name_claim: Option<String>,
    groups_claim: Option<String>,
    ca: Option<PathBuf>,
    /// Of everyone who can sign in.
    pub(crate) role: Option<Role>,
    #[serde(default)]
    pub(crate) groups: Roles,
}

pub(crate) struct Provider {
    pub(crate) table: Table,
    secret: Option<ClientSecret>,
    client: reqwest::Client,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    metadata: Option<Arc<CoreProviderMetadata>>,
    /// When it was last asked for, and why that failed.
    asked: Option<(Instant, Option<String>)>,
}

/// What a browser keeps while it is at the provider.
#[derive(Serialize, Deserialize)]
pub(crate) struct Pending {
    pub(crate) state: CsrfToken,
    nonce: Nonce,
    verifier: PkceCodeVerifier,
}

fn refused(reason: impl std::fmt::Display) -> Error {
    Error::Forbidden(format!("the sign-in failed: {reason}"))
}

impl Provider {
    pub(crate) fn new(table: Table) -> Result<Self, String> {
        let url = table.issuer.url();
        if url.scheme() != "https" && !matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            return Err("the issuer under [web.oidc] must begin with https://".into());
        }
        let secret = table
            .client_secret
            .as_ref()
            .map(|secret| secret.as_str().ok_or("client_secret is a string"))
            .transpose()?;
        let pem = table.ca.as_ref().map(|path| {
            std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
        });
        let authorities = reqwest::Certificate::from_pem_bundle(&pem.transpose()?.unwrap_or_default())
            .map_err(|_| "ca holds no certificate in PEM")?;
        let client = authorities
            .into_iter()
            .fold(http::client(Some(url), Some(TIMEOUT)), reqwest::ClientBuilder::add_root_certificate);
        let (secret, client) = (
            secret.map(|secret| ClientSecret::new(secret.into())),
            client.build().map_err(|error| error.to_string())?,
        );
        Ok(Self { table, secret, client, known: Mutex::default() })
    }

    fn send(&self, request: HttpRequest) -> io::Result<HttpResponse> {
        let (head, body) = request.into_parts();
        let request = self.client.request(head.method, head.uri.to_string()).headers(head.headers).body(body);
        let answer = restante_adapters::wait(async {
            http::send(request, LONGEST_ANSWER).await.map_err(|error| error.reason)
        });
        let answer = answer.map_err(io::Error::other)?;
        let mut response = HttpResponse::new(answer.body);
        *response.status_mut() = answer.status;
        Ok(response)
    }

    /// With its keys. While the provider is away, what it last said holds.
    fn metadata(&self, at_most: Duration) -> Result<Arc<CoreProviderMetadata>> {
        let known = &mut *lock(&self.known);
        if known
            .asked
            .as_ref()
            .is_none_or(|(at, failure)| at.elapsed() >= if failure.is_some() { LEAST_KEPT } else { at_most })
        {
            let found = CoreProviderMetadata::discover(&self.table.issuer, &|request| self.send(request));
            let failure = found.map(|found| known.metadata = Some(Arc::new(found))).err();
            let reason = |error: &(dyn std::error::Error + 'static)| {
                error.source().map_or_else(|| error.to_string(), |source| format!("{error}: {source}"))
            };
            known.asked = Some((Instant::now(), failure.map(|error| reason(&error))));
        }
        let reason = known.asked.as_ref().and_then(|(_, failure)| failure.as_deref()).unwrap_or_default();
        known.metadata.clone().ok_or_else(|| {
            Error::Remote(format!("the sign-in provider {} cannot be used: {reason}", *self.table.issuer))
        })
    }

    pub(crate) fn check(&self) -> Result<String> {
        self.metadata(Duration::ZERO).map(|_| format!("people sign in through {}", *self.table.issuer))
    }

    /// Returns where the browser goes.
    pub(crate) fn begin(&self, back: RedirectUrl) -> Result<(String, Pending)> {
        let metadata = self.metadata(KEPT)?;
        let is_offered = |scope: &&str| {
            metadata.scopes_supported().is_some_and(|all| all.iter().any(|one| one.as_str() == *scope))
        };
        let usual =
            || ["email", "profile", "groups"].into_iter().filter(is_offered).map(String::from).collect();
        let scopes = self
            .table
            .scopes
            .clone()
            .unwrap_or_else(usual)
            .into_iter()
            .filter(|scope| scope != "openid")
            .map(Scope::new);
        let client =
            CoreClient::from_provider_metadata((*metadata).clone(), self.table.client_id.clone(), None)
                .set_redirect_uri(back);
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let request = client.authorize_url(
            CoreAuthenticationFlow::AuthorizationCode,
            CsrfToken::new_random,
            Nonce::new_random,
        );
        let (url, state, nonce) = request.add_scopes(scopes).set_pkce_challenge(challenge).url();
        Ok((url.into(), Pending { state, nonce, verifier }))
    }

    pub(crate) fn finish(
        &self,
        back: RedirectUrl,
        code: String,
        Pending { nonce, verifier, .. }: Pending,
    ) -> Result<Person> {
        let metadata = self.metadata(KEPT)?;
        let takes_basic = metadata
            .token_endpoint_auth_methods_supported()
            .is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
        let client = CoreClient::from_provider_metadata(
            (*metadata).clone(),
            self.table.client_id.clone(),
            self.secret.clone(),
        );
        let client = client.set_redirect_uri(back).set_auth_type(if takes_basic {
            AuthType::BasicAuth
        } else {
            AuthType::RequestBody
        });
        let exchange =
            client.exchange_code(AuthorizationCode::new(code)).map_err(refused)?.set_pkce_verifier(verifier);
        // Only an error's code, since its description can quote the request.
        let tokens = exchange.request(&|request| self.send(request)).map_err(|error| match error {
            RequestTokenError::ServerResponse(answer) => {
                refused(format_args!("the provider says {}", answer.error()))
            }
            RequestTokenError::Request(error) => {
                Error::Remote(format!("the sign-in provider does not answer: {error}"))
            }
            _ => refused("the provider's answer cannot be read"),
        })?;
        let token = tokens.id_token().ok_or_else(|| refused("the provider gave no ID token"))?;
        let mut claims = self.verify(token, &self.table.client_id, &nonce)?.map_err(refused)?;
        // Some providers keep the groups out of the ID token.
        if let Some(url) = metadata.userinfo_endpoint().filter(|_| self.groups(&claims).is_none()) {
            let request = self.client.get(url.url().clone()).bearer_auth(tokens.access_token().secret());
            let answer = restante_adapters::wait(async {
                http::send(request, LONGEST_ANSWER).await.map_err(|error| error.reason)
            });
            let more = answer
                .ok()
                .and_then(|answer| serde_json::from_slice::<Value>(&answer.body).ok())
                .filter(|more| more["sub"] == claims["sub"]);
            if let (Some(Value::Object(more)), Value::Object(claims)) = (more, &mut claims) {
                more.into_iter().for_each(|(name, value)| _ = claims.entry(name).or_insert(value));
            }
        }
        self.person(&claims).map_err(refused)
    }

    /// The inner error says why the token is refused.
    pub(crate) fn bearer(&self, token: &str) -> Result<Result<Person, &'static str>> {
        let Ok(token) = token.parse() else { return Ok(Err("it is no signed token of the issuer")) };
        let audience = self.table.audience.as_ref().unwrap_or(&self.table.client_id);
        Ok(self.verify(&token, audience, |_: Option<&Nonce>| Ok(()))?.and_then(|claims| self.person(&claims)))
    }

    /// Returns all its claims.
    fn verify(
        &self,
        token: &CoreIdToken,
        audience: &ClientId,
        nonce: impl NonceVerifier + Copy,
    ) -> Result<Result<Value, &'static str>> {
        let check = |at_most| -> Result<_> {
            let verifier = CoreIdTokenVerifier::new_public_client(
                audience.clone(),
                self.table.issuer.clone(),
                self.metadata(at_most)?.jwks().clone(),
            );
            let verifier = verifier
                .set_allowed_algs(ALGORITHMS)
                .set_other_audience_verifier_fn(|_| true)
                .allow_all_jose_types();
            Ok(token.claims(&verifier, nonce).map(drop))
        };
        let checked = match check(KEPT)? {
            Err(ClaimsVerificationError::SignatureVerification(_)) => check(LEAST_KEPT)?,
            checked => checked,
        };
        let claims = || {
            serde_json::from_slice::<Value>(
                &URL_SAFE_NO_PAD.decode(token.to_string().split('.').nth(1)?).ok()?,
            )
            .ok()
        };
        let has_begun = |claims: &Value| {
            claims["nbf"].as_i64().is_none_or(|from| from <= Timestamp::now().as_second() + SKEW_SECONDS)
        };
        Ok(match checked {
            Ok(()) => claims().filter(has_begun).ok_or("it is not valid yet"),
            Err(ClaimsVerificationError::Expired(_)) => Err("it has expired"),
            Err(ClaimsVerificationError::InvalidAudience(_)) => Err("it is for another audience"),
            Err(ClaimsVerificationError::InvalidIssuer(_)) => Err("it is of another issuer"),
            Err(_) => Err("it is no signed token of the issuer"),
        })
    }

    /// The claim's name can be a URL, or a path such as `realm_access.roles`.
    fn groups(&self, claims: &Value) -> Option<Vec<String>> {
        let name = self.table.groups_claim.as_deref().unwrap_or("groups");
        match claims.get(name).or_else(|| name.split('.').try_fold(claims, |value, key| value.get(key)))? {
            Value::Array(groups) => Some(groups.iter().filter_map(Value::as_str).map(String::from).collect()),
            group => Some(vec![group.as_str()?.into()]),
        }
    }

    fn person(&self, claims: &Value) -> Result<Person, &'static str> {
        // An address that nobody has verified could be a colleague's.
        let is_verified =
            !matches!(&claims["email_verified"], Value::Bool(false)) && claims["email_verified"] != "false";
        let names = match &self.table.name_claim {
            Some(claim) => vec![claim.as_str()],
            None => is_verified.then_some("email").into_iter().chain(["preferred_username", "sub"]).collect(),
        };
        let name = names.into_iter().find_map(|claim| {
            claims[claim].as_str().filter(|name| !name.is_empty() && !name.contains(char::is_control))
        });
        Ok(Person {
            name: name.ok_or("it names nobody")?.into(),
            groups: self.groups(claims).unwrap_or_default(),
            is_proxys: false,
        })
    }
}
