//! Who may send records.

use std::net::SocketAddr;

use axum::http::{HeaderMap, StatusCode, header};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::refusal::Refusal;

const SHORTEST_TOKEN: usize = 16;

/// The token's hash, since hashes compare in constant time.
#[derive(Clone)]
pub(super) struct Access(Option<blake3::Hash>);

impl Access {
    pub(super) fn new(address: SocketAddr, token: Option<&str>) -> Result<Self, String> {
        match token.map(str::trim) {
            None if address.ip().is_loopback() => Ok(Self(None)),
            None => Err(format!(
                "anyone could send records to {address}; give a listen_token, or listen on 127.0.0.1"
            )),
            Some(token) if token.len() < SHORTEST_TOKEN => Err(format!(
                "a listen_token has at least {SHORTEST_TOKEN} characters, as from `openssl rand -hex 24`"
            )),
            Some(token) => Ok(Self(Some(blake3::hash(token.as_bytes())))),
        }
    }

    pub(super) fn check(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        match self.0 {
            // Any site that is open in a browser on this machine can post to loopback.
            _ if headers.contains_key(header::ORIGIN) => {
                Err(Refusal(StatusCode::FORBIDDEN, "a web page may not send records".into()))
            }
            Some(token) if shown(headers).is_none_or(|shown| blake3::hash(&shown) != token) => Err(Refusal(
                StatusCode::UNAUTHORIZED,
                "send the pipeline's listen_token, as a bearer token or as the password".into(),
            )),
            _ => Ok(()),
        }
    }
}

fn shown(headers: &HeaderMap) -> Option<Vec<u8>> {
    let (scheme, secret) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    match scheme.to_lowercase().as_str() {
        "bearer" => Some(secret.trim().into()),
        "basic" => STANDARD.decode(secret.trim()).ok()?.splitn(2, |byte| *byte == b':').nth(1).map(Vec::from),
        _ => None,
    }
}
